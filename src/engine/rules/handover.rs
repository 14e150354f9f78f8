//! Hand-over: where the policy asks for it, drainguard moves the work off a pod before it goes.

#[cfg(test)]
mod tests;

use super::primary::Succession;
use crate::engine::case::Case;
use crate::engine::placement::Search;
use crate::engine::profiles::{health, patroni};
use crate::engine::{Action, Attempt, Caller, Finding, Group, GroupId, Handover, World, guards};
use crate::model::{Key, Kind, Labels, Outlook, Pod, Reason, Rule};

impl Action {
    pub fn reason(&self) -> Reason {
        match self {
            Self::Switchover { .. } => Reason::SwitchoverInProgress,
            Self::Surge { .. } => Reason::SurgeInProgress,
        }
    }
}

impl Attempt {
    /// A dry run or a forecast begins nothing, and must not say that it has.
    fn finding(&self, is_real: bool) -> Finding {
        let (asks, restarts) =
            if is_real { ("is asking", "is restarting") } else { ("would ask", "would restart") };
        let (risk, exit) = match &self.action {
            Action::Switchover { candidate, .. } => (
                format!(
                    "drainguard {asks} Patroni to move the primary role from {} to {candidate}",
                    self.pod
                ),
                "the eviction passes once the role has moved",
            ),
            Action::Surge { deployment } => (
                format!(
                    "{} is the only replica of Deployment \"{deployment}\", so drainguard {restarts} it with its successor first",
                    self.pod
                ),
                "the Deployment removes it once the new pod is Ready",
            ),
        };
        Finding::deny(self.action.reason(), Outlook::Wait, risk, exit)
    }
}

/// Adds to the plain rules' findings, and gives the attempt to begin, if any.
pub fn judge(
    case: &Case,
    group: &Group,
    dry_run: bool,
    findings: &mut Vec<Finding>,
) -> Option<(GroupId, Attempt)> {
    let (world, pod, leniency) = (case.world, case.pod, case.leniency());
    let earlier = world.ledgers.get(&group.guard.id).and_then(|ledger| ledger.attempt.as_ref());
    if let Some(attempt) = earlier {
        let running = attempt.is_running(world.now) && !has_succeeded(world, attempt);
        let involved = pod.uid.is(&attempt.uid)
            || matches!(&attempt.action, Action::Switchover { candidate, .. } if *candidate == pod.key.name);
        if running && involved && attempt.action.reason().rule() == group.guard.rule {
            findings.retain(|finding| finding.reason != Reason::ReplacementNotReady);
            findings.push(attempt.finding(true));
        }
        // A standby may recover, so a switchover is tried again. A second restart would not help.
        let resting = attempt.action.kind() == Handover::Surge
            || world.now.duration_since(attempt.started) < Attempt::LIMIT * 2;
        if running || (pod.uid.is(&attempt.uid) && resting) {
            return None;
        }
    }

    let wanted =
        |kind| world.policy.handover.contains(&kind) && case.node.is_draining() && pod.is_ready();
    let action = match group.guard.rule {
        Rule::Primary if wanted(Handover::Switchover) => switchover(case, group)?,
        Rule::Replacement if wanted(Handover::Surge) => surge(case, group)?,
        _ => return None,
    };
    if !leniency.enforces(action.reason()) {
        return None;
    }
    if world.policy.handover_without_access.contains(&action.kind()) {
        let risk = format!(
            "{} is switched on, but drainguard lacks the RBAC for it, so the plain rules decide",
            action.kind()
        );
        let exit =
            "Grant it with manifests/handover, or the Helm value handover.enabled".to_owned();
        findings.push(Finding { exit, ..Finding::warn(Reason::HandoverUnavailable, risk) });
        return None;
    }
    let attempt = Attempt {
        action,
        pod: pod.key.clone(),
        uid: pod.uid.to_name(),
        node: case.node.name().clone(),
        caller: crate::model::text::clipped(&case.caller.user, 253).into(),
        started: world.now,
        failed: false,
    };
    findings.push(attempt.finding(!dry_run));
    (!dry_run).then(|| (group.guard.id.clone(), attempt))
}

fn switchover(case: &Case, group: &Group) -> Option<Action> {
    let profile = group.guard.profile.filter(|profile| profile.is_primary(case.pod))?;
    let (_, scope) = profile.patroni_scope(case.pod)?;
    patroni_store(case.world, &case.pod.key, scope)?;
    let succession = Succession::new(case.world, group, case.pod)?;
    let cluster = succession.patroni.as_ref()?;
    let heirs = group.others(case.pod).filter(|standby| succession.heir(standby, case).is_ok());
    let candidate = heirs.min_by_key(|standby| {
        let draining = case.world.snapshot.node_of(standby).is_none_or(|node| node.is_draining());
        (
            draining,
            patroni::running(standby)
                .ok()
                .and_then(|status| cluster.lag(status))
                .unwrap_or(u64::MAX),
        )
    })?;
    Some(Action::Switchover { scope: scope.clone(), candidate: candidate.key.name.clone() })
}

/// The kind in which Patroni keeps this cluster's state, and the labels by which it finds it.
pub fn patroni_store<'a>(
    world: World<'a>,
    member: &Key,
    scope: &str,
) -> Option<(Kind, &'a Labels)> {
    let found = ["-config", "-leader", ""]
        .into_iter()
        .find_map(|suffix| patroni::object(world.snapshot, member, scope, suffix));
    found.map(|(kind, object)| (kind, &object.labels))
}

fn surge(case: &Case, group: &Group) -> Option<Action> {
    let (snapshot, namespace) = (case.world.snapshot, &case.pod.key.namespace);
    let deployment = super::replacement::deployment_of(case)?;
    let rollout = deployment.rollout;
    let shareable =
        |claim| snapshot.claim(namespace, claim).is_some_and(|claim| !claim.single_writer);
    if group.size != 1
        || !rollout.surges_first
        || rollout.paused
        || rollout.in_progress
        || !case.pod.claims.iter().all(shareable)
    {
        return None;
    }
    // The new pod has a new hash, which anti-affinity may go by.
    let mut template = deployment.template.clone();
    let hash = ("pod-template-hash".into(), "surge".into());
    template.labels =
        crate::model::Shared::new(template.labels.iter().cloned().chain([hash]).collect());
    let placement =
        Search::new(snapshot, namespace, &template).closing(Some(case.node.name())).run();
    (placement.found.is_ok() && placement.unmodelled.is_none())
        .then_some(Action::Surge { deployment: deployment.key.name.clone() })
}

/// The pod that the attempt is about, unless it has left.
fn subject<'a>(world: World<'a>, attempt: &Attempt) -> Option<&'a Pod> {
    world
        .snapshot
        .pods()
        .get(&attempt.pod)
        .filter(|pod| pod.uid.is(&attempt.uid) && pod.is_active())
}

fn group_of<'a>(world: World<'a>, pod: &'a Pod) -> Option<Group<'a>> {
    guards(world, pod).into_iter().next().map(|guard| Group::of(world, guard, pod))
}

fn is_primary(world: World, pod: &Pod) -> bool {
    guards(world, pod)
        .iter()
        .any(|guard| guard.profile.is_some_and(|profile| profile.is_primary(pod)))
}

fn can_switch(world: World, primary: &Pod, candidate: &str) -> Option<bool> {
    let group = group_of(world, primary).filter(|_| is_primary(world, primary))?;
    let candidate = group.others(primary).find(|other| other.key.name == candidate)?;
    let case = Case {
        world,
        pod: primary,
        node: world.snapshot.node_of(primary)?,
        caller: &Caller::default(),
    };
    Some(Succession::new(world, &group, primary)?.heir(candidate, &case).is_ok())
}

fn has_succeeded(world: World, attempt: &Attempt) -> bool {
    let Some(pod) = subject(world, attempt) else { return false };
    let Some(group) =
        group_of(world, pod).filter(|_| attempt.action.kind() == Handover::Switchover)
    else {
        return false;
    };
    !is_primary(world, pod)
        && Succession::new(world, &group, pod)
            .is_some_and(|succession| succession.primary_beside(pod).is_some())
}

/// Where an attempt stands.
#[derive(Debug, PartialEq)]
pub enum Progress {
    /// It should be begun, if it has not been.
    Wanted,
    /// Nothing is to be asked for now: the primary has stepped down, or its candidate is unfit.
    UnderWay,
    /// It should not be begun any more, for this reason.
    Unwanted(&'static str),
    Succeeded,
    /// The pod left by other means.
    Moot,
    TimedOut(String),
}

pub fn progress(world: World, attempt: &Attempt) -> Progress {
    let Some(pod) = subject(world, attempt) else {
        let replaced = |name| {
            let deployment =
                world.snapshot.deployments.get(&attempt.pod.sibling(Clone::clone(name)));
            let pods = deployment.map(|deployment| {
                world.snapshot.pods_matching(&attempt.pod.namespace, &deployment.selector)
            });
            pods.unwrap_or_default().into_iter().any(|pod| health::serving(world, pod).is_ok())
        };
        // The drain's next retry may take the old primary before anyone has looked.
        let leads = |name| {
            let pod = world.snapshot.pods().get(&attempt.pod.sibling(Clone::clone(name)));
            pod.is_some_and(|pod| is_primary(world, pod))
        };
        return match &attempt.action {
            Action::Surge { deployment } if replaced(deployment) => Progress::Succeeded,
            Action::Switchover { candidate, .. } if leads(candidate) => Progress::Succeeded,
            _ => Progress::Moot,
        };
    };
    if has_succeeded(world, attempt) {
        return Progress::Succeeded;
    }
    if !attempt.failed && !attempt.is_running(world.now) {
        return Progress::TimedOut(why_not(world, attempt, pod));
    }
    let namespace = world.snapshot.namespace_labels(&attempt.pod.namespace);
    let enforced =
        world.policy.mode_of(attempt.action.reason(), namespace) == crate::engine::Mode::Enforce;
    if !world.snapshot.node(&attempt.node).is_some_and(|node| node.is_draining()) {
        Progress::Unwanted("its node is no longer draining")
    } else if !enforced || !world.policy.handover.contains(&attempt.action.kind()) {
        Progress::Unwanted("the policy no longer asks for it")
    } else if matches!(&attempt.action, Action::Switchover { candidate, .. } if can_switch(world, pod, candidate) != Some(true))
    {
        Progress::UnderWay
    } else {
        Progress::Wanted
    }
}

fn why_not(world: World, attempt: &Attempt, pod: &Pod) -> String {
    let others: Vec<&Pod> =
        group_of(world, pod).map(|group| group.others(pod).collect()).unwrap_or_default();
    let state = |other: &&Pod| {
        let shortfall = health::serving(world, other).err()?;
        Some(format!("{} {}", other.key.name, health::explain(world, other, shortfall)))
    };
    let states = crate::model::text::some(others.iter().filter_map(state), "; ");
    let states = if states.is_empty() { states } else { format!(" ({states})") };
    match &attempt.action {
        Action::Switchover { candidate, .. } => format!(
            "Patroni did not move the role from {} to {candidate} in five minutes{states}",
            pod.key
        ),
        Action::Surge { deployment } => format!(
            "no successor of {} became Ready in five minutes{states}. To drop it, run: kubectl rollout undo deployment {}",
            pod.key,
            crate::engine::remedy::target(&pod.key.sibling(deployment.clone()))
        ),
    }
}
