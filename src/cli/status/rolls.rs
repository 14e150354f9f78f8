//! The unfinished rolls: how far each is, and what it waits for.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::api::{Finish, Roll, Stage, command};
use crate::cli::Connection;
use crate::cli::drain::commands;
use crate::groups::{World, down_for};
use crate::model::{Name, Phase, Pod};
use crate::text::{abridged, plain, quoted};

const STARTS_WITHIN: SignedDuration = SignedDuration::from_mins(10);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RollStatus {
    finish: Finish,
    selector: Option<String>,
    user: Name,
    began: Timestamp,
    running: bool,
    paused: bool,
    revision: Option<Name>,
    left_out: Vec<Name>,
    done: usize,
    /// Without those that are left out.
    nodes: usize,
    out: Vec<OutNode>,
    waiting: Option<String>,
    failure: Option<String>,
    give_up: String,
    #[serde(skip)]
    has_stopped: bool,
    #[serde(skip)]
    title: String,
    #[serde(skip)]
    ways_on: String,
}

#[derive(Serialize)]
struct OutNode {
    name: Name,
    stage: Stage,
    waiting: Option<String>,
}

impl RollStatus {
    pub fn new(roll: &Roll, connection: &Connection, now: Timestamp) -> Self {
        let out = roll.nodes.iter().filter(|node| node.stage.is_under_way()).map(|node| OutNode {
            name: node.name.clone(),
            stage: node.stage,
            waiting: node.visit.waiting.clone(),
        });
        let nodes = roll.names(|stage| stage != Stage::LeftOut);
        let which = roll.selector.clone().unwrap_or_else(|| abridged(&nodes, ", "));
        let what = match roll.finish {
            Finish::Cordon => "drain",
            Finish::Reboot => "reboot",
            Finish::Delete => "deletion",
        };
        let has_stopped = roll.has_stopped(now);
        Self {
            finish: roll.finish,
            selector: roll.selector.clone(),
            user: roll.user.clone(),
            began: roll.began,
            running: roll.may_be_running(now),
            paused: roll.is_paused && !has_stopped,
            revision: roll.due.revision.clone(),
            left_out: roll.names(|stage| stage == Stage::LeftOut),
            done: roll.names(|stage| stage == Stage::Done).len(),
            nodes: nodes.len(),
            out: out.collect(),
            waiting: roll.waiting.clone(),
            failure: roll.failure.clone(),
            give_up: commands::abort(roll, connection),
            has_stopped,
            title: format!("{what} of {which} by {}", quoted(&roll.user)),
            ways_on: commands::both_ways(roll, connection),
        }
    }

    /// A roll that has stopped keeps its cordons until someone acts.
    pub fn problem(&self) -> Option<String> {
        self.has_stopped.then(|| format!("the {} has stopped. {}", self.title, self.ways_on))
    }

    fn text(&self) -> String {
        let Self { title, done, nodes, .. } = self;
        let state = match (self.running, self.has_stopped) {
            (true, false) => "running",
            (true, true) => "stopping",
            (false, false) => "paused",
            (false, true) => "stopped",
        };
        let mut lines = vec![format!("  {title}: {state}, {done} of {nodes} nodes done")];
        lines.extend(self.failure.iter().map(|cause| format!("    failed: {cause}")));
        if !self.left_out.is_empty() {
            lines.push(format!("    left out: {}", abridged(&self.left_out, ", ")));
        }
        lines.extend(self.waiting.iter().map(|awaited| format!("    waiting for {awaited}")));
        for OutNode { name, stage, waiting } in &self.out {
            let awaited =
                waiting.as_ref().map(|it| format!(", waiting for {it}")).unwrap_or_default();
            lines.push(format!("    {name}: {stage}{awaited}"));
        }
        lines.iter().map(|line| plain(line).into_owned() + "\n").collect()
    }
}

/// A run that never starts stores no roll, and its CronJob starts no other meanwhile.
pub fn unstarted_runs(world: World) -> impl Iterator<Item = String> {
    let is_stuck = move |pod: &&Pod| {
        pod.labels.has(Roll::POD_LABEL, "run")
            && pod.phase == Phase::Pending
            && down_for(world, pod) > STARTS_WITHIN
    };
    world.snapshot.pods.iter().filter(is_stuck).map(|pod| {
        format!(
            "the scheduled run {} does not start, and holds back the next. Mend that and delete its Job. Look at: kubectl describe pod {}",
            pod.key,
            command::target(&pod.key)
        )
    })
}

pub fn text(rolls: &[RollStatus]) -> String {
    let text: String = rolls.iter().map(RollStatus::text).collect();
    if text.is_empty() { text } else { format!("\nRolls:\n{text}") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::scene::{AN_HOUR_AGO, NOW, Scene, pending, pod, unready_since};

    #[test]
    fn a_scheduled_run_that_stays_pending_is_a_problem() {
        let problems = |is_pending: bool, since: &str| {
            let mut scene = Scene::new(1);
            scene.add(pod("rolls/weekly-1", "n1", json!({Roll::POD_LABEL: "run"})));
            if is_pending {
                scene.patch("weekly-1", pending());
            }
            scene.patch("weekly-1", unready_since(since));
            scene.with_world(|world| unstarted_runs(world).count())
        };
        let found =
            [problems(true, AN_HOUR_AGO), problems(true, NOW), problems(false, AN_HOUR_AGO)];
        assert_eq!(found, [1, 0, 0]);
    }

    #[test]
    fn a_roll_is_a_problem_from_its_failure_or_the_loss_of_its_process() {
        let now = Timestamp::UNIX_EPOCH;
        // Whether it has a process, has paused and has failed.
        let table = [
            ((true, false, false), "running", false),
            ((true, false, true), "stopping", true),
            ((false, true, false), "paused", false),
            ((false, true, true), "stopped", true),
            ((false, false, false), "stopped", true),
        ];
        for ((has_process, is_paused, has_failed), state, is_problem) in table {
            let roll = Roll {
                holder: has_process.then(|| "a process".into()),
                failure: has_failed.then(|| "a cause".into()),
                is_paused,
                ..Roll::default()
            };
            let status = RollStatus::new(&roll, &Connection::default(), now);
            assert!(status.text().contains(&format!(": {state},")), "{}", status.text());
            assert_eq!(status.problem().is_some(), is_problem, "{state}");
        }
    }
}
