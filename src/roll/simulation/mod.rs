//! Drives the real step through random rolls in virtual time, under an oracle that knows what is
//! really up. docs/evidence.md gives the method.

mod cluster;
mod layout;
mod mirror;
mod oracle;
mod process;
mod scenario;
mod session;
mod stories;

use std::collections::BTreeMap;

use self::layout::Kind;
use self::oracle::Fault;
use self::scenario::{Mishap, Scenario};
use self::session::{Session, Without};
use crate::api::{Finish, Stage};
use crate::roll::Outcome;

/// A person who has been stopped so often gives the roll up.
const MOST_STOPS: usize = 5;
const MOST_KILLS: usize = 4;
const MOST_PAUSES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum End {
    Succeeded,
    Refused,
    GivenUp,
}

/// What is counted over all the seeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Count {
    Roll(End),
    Kill,
    Pause,
    Stop,
    Rerun,
    Outage,
    Step,
}

/// A person between two runs.
#[derive(Clone, Default)]
struct Turn {
    next_run: Option<i64>,
    end: Option<End>,
    stops: usize,
    kills: usize,
    pauses: usize,
}

fn strike(session: &mut Session, mishap: Mishap) {
    let (now, cluster) = (session.cluster.now, &mut session.cluster);
    let apps_on = |machine| {
        Vec::from_iter(
            cluster.pods.iter().filter(|it| it.machine == Some(machine)).map(|it| it.app),
        )
    };
    match mishap {
        Mishap::Blip(machine, lasts) => {
            session.oracle.blurred.extend(apps_on(machine));
            cluster.machines[machine].silent = now..now + lasts;
        }
        Mishap::Death(machine) => {
            session.oracle.struck.extend(apps_on(machine));
            cluster.machines[machine].off_since.get_or_insert(now);
            cluster.machines[machine].stays_off = true;
        }
        Mishap::Rollout(app)
            if cluster.apps[app].kind == Kind::Deployment && !cluster.apps[app].is_apart =>
        {
            cluster.apps[app].revision += 1
        }
        Mishap::Rollout(_) => {}
    }
    // With two old revisions, a Deployment's controller removes a pod that only reads not Ready.
    // No load balancer sends to such a pod either.
    let is_lost = |app: &&usize| {
        session.cluster.apps[**app].revision > 0 || session.cluster.apps[**app].is_balanced
    };
    session.oracle.struck.extend(session.oracle.blurred.iter().filter(is_lost));
}

/// What a person does about a stop, before going on.
fn mend(session: &mut Session, who: usize) -> bool {
    let cluster = &mut session.cluster;
    for app in cluster.apps.iter_mut().filter(|app| app.breaks) {
        let broken = app.homes.iter().filter(|it| cluster.machines[**it].is_patched).count();
        session
            .oracle
            .require(broken <= session.people.len(), Fault::BadPatchSpread, || app.name.clone());
        app.breaks = broken == 0;
    }
    cluster.machines.iter_mut().for_each(|machine| machine.stays_off = machine.is_destroyed);
    let failures = session.people[who].report.iter().flat_map(|report| &report.failures);
    let reruns =
        failures.clone().any(|it| it.contains("--rerun-step") || it.contains("new boot ID"));
    session.people[who].command.rerun_step = reruns;
    reruns
}

/// Whether a pod on one of the roll's machines cannot be moved off it without harm. The scheduler's
/// own choices can bring that about, though the plan had found a way.
fn has_immovable_pod(session: &Session, who: usize) -> bool {
    let (cluster, person) = (&session.cluster, &session.people[who]);
    let finish = person.command.finish;
    let mut pods = cluster.pods.iter().filter(|pod| cluster.apps[pod.app].takes_room());
    pods.any(|pod| {
        let Some(at) = pod.machine.filter(|it| person.machines.contains(it)) else { return false };
        let (app, places) = (&cluster.apps[pod.app], cluster.places(pod));
        let has_volume = app.kind == Kind::StatefulSet && !app.is_local;
        let keeps_its_volume_there =
            app.tolerates_all && has_volume && cluster.machines[at].is_cordoned();
        match finish {
            // A surge of several replicas needs two places.
            _ if app.max_unavailable == Some(0) => places < app.homes.len().min(2),
            Finish::Reboot => false,
            Finish::Cordon => places == 0,
            Finish::Delete => places == 0 || keeps_its_volume_there,
        }
    })
}

/// Runs the command, with the flags that a refused first plan asks for.
fn begin(session: &mut Session, who: usize) -> bool {
    if session.people[who].command.rerun_step {
        for node in
            session.stored.iter().flat_map(|it| &it.nodes).filter(|it| it.stage >= Stage::Running)
        {
            *session.oracle.reruns.entry(session.cluster.machine_named(&node.name)).or_default() +=
                1;
        }
    }
    let is_first = session.people[who].machines.is_empty();
    let has_begun = (0..if is_first { 4 } else { 1 }).any(|attempt| {
        let command = &mut session.people[who].command;
        command.flags.downtime |= attempt >= 1;
        command.choices.skip_refused |= attempt >= 2 && session.cluster.random.bool();
        command.flags.stranded |= attempt >= 3;
        session.begin(who).unwrap_or(false)
    });
    session.people[who].command.rerun_step = false;
    has_begun
}

fn check_success(session: &mut Session, who: usize) {
    let (cluster, person, oracle) = (&session.cluster, &session.people[who], &mut session.oracle);
    let (report, is_alone) = (person.report.as_ref().unwrap(), session.people.len() == 1);
    for node in &report.nodes {
        let machine = &cluster.machines[cluster.machine_named(&node.name)];
        let is_done = match person.command.finish {
            Finish::Reboot => machine.is_patched && machine.node.is_some(),
            Finish::Delete => machine.node.is_none(),
            Finish::Cordon => machine.is_cordoned(),
        };
        let is_left_out =
            node.outcome == Outcome::NotStarted && person.command.choices.skip_refused;
        oracle.require(is_done || is_left_out, Fault::UntrueReport, || format!("{node:?}"));
    }
    for (at, app) in cluster
        .apps
        .iter()
        .enumerate()
        .filter(|(at, _)| is_alone && !oracle.struck.contains(at))
        .collect::<Vec<_>>()
    {
        let up = cluster.pods_of(at).filter(|pod| cluster.runs(pod)).count();
        let may_be_short =
            !app.takes_room() || person.command.flags.stranded || oracle.blurred.contains(&at);
        oracle.require(up >= app.homes.len() || may_be_short, Fault::UntrueReport, || {
            format!("{} has {up} up", app.name)
        });
        let reported =
            report.downtime.iter().find(|it| it.workload.name == app.name).map_or(0, |it| it.times);
        let real = oracle.outages.get(&app.name).copied().unwrap_or(0);
        // A pod that shows as not Ready is out of its Services, and a step that was begun may have
        // taken its machine down.
        let may_overstate = oracle.blurred.contains(&at)
            || (person.command.finish == Finish::Cordon
                || !oracle.reruns.is_empty()
                || person.tried.len()
                    != person
                        .events
                        .iter()
                        .filter(|it| matches!(it.1, crate::roll::Event::Drained { .. }))
                        .count())
                && (app.stays() || app.tolerates_all);
        // A pod that stays on a node counts as down from its step until that node is back, though it
        // may be up for a part of that time.
        let stays_through_steps = app.tolerates_all && real <= reported * 2;
        let is_true = reported == real || stays_through_steps || (may_overstate && reported > real);
        oracle.require(is_true, Fault::UntrueReport, || {
            format!("{} was down {real} times, not {reported}", app.name)
        });
    }
}

fn check_nothing_is_left(session: &mut Session, who: usize, end: End) {
    let person = &session.people[who];
    for machine in person.machines.iter().map(|at| &session.cluster.machines[*at]) {
        let may_stay_cordoned = person.command.finish == Finish::Cordon && end == End::Succeeded;
        let is_clean = machine.node.as_ref().is_none_or(|it| {
            (!it.is_cordoned || may_stay_cordoned)
                && !it.has_intent
                && !it.is_tainted
                && it.excluded_since.is_none()
                && it.opt_outs.is_empty()
        });
        session.oracle.require(is_clean, Fault::LeftBehind, || format!("{machine:?}"));
    }
}

fn simulate(seed: u64, without: Option<Without>, counts: &mut BTreeMap<Count, usize>) -> Session {
    let Scenario { mut session, mishaps, kills, may_stop } = Scenario::new(seed);
    session.without = without;
    session.people[0].command.window = seed.is_multiple_of(5).then_some(90);
    let mut count = |what| *counts.entry(what).or_default() += 1;
    let mut turns = Vec::from_iter(
        (0..session.people.len() as i64)
            .map(|at| Turn { next_run: Some(9 * at), ..Turn::default() }),
    );
    while turns.iter().any(|turn| turn.end.is_none()) {
        let now = session.cluster.now;
        if now > 12 * 3600 {
            session.oracle.require(false, Fault::NoEnd, String::new);
            break;
        }
        mishaps.iter().filter(|it| it.0 == now).for_each(|it| strike(&mut session, it.1));
        for (who, turn) in turns.iter_mut().enumerate().filter(|it| it.1.end.is_none()) {
            let person = &session.people[who];
            if person.run.is_some() {
                if turn.kills < MOST_KILLS
                    && kills.is_some_and(|odds| session.cluster.random.usize(..odds) == 0)
                {
                    session.kill(who);
                    (turn.kills, turn.next_run) =
                        (turn.kills + 1, Some(now + session.cluster.random.i64(12..90)));
                    count(Count::Kill);
                }
            } else if let Some(at) = turn.next_run {
                if at <= now && !session.api_is_down.contains(&now) {
                    turn.next_run = None;
                    if turn.stops == MOST_STOPS || !begin(&mut session, who) {
                        let has_begun = !session.people[who].machines.is_empty();
                        session.abort(who);
                        turn.end = Some(if has_begun { End::GivenUp } else { End::Refused });
                    }
                }
            } else if person.report.as_ref().is_some_and(|report| report.paused) {
                check_nothing_is_left(&mut session, who, End::Succeeded);
                (turn.pauses, turn.next_run) = (turn.pauses + 1, Some(now + 120));
                session.people[who].command.window.take_if(|_| turn.pauses == MOST_PAUSES);
                count(Count::Pause);
            } else if person.report.as_ref().is_some_and(|report| report.succeeded) {
                check_success(&mut session, who);
                turn.end = Some(End::Succeeded);
            } else {
                // Accepted downtime or a second roll may leave too little room to go on.
                let is_plain = !may_stop
                    && session.people.len() == 1
                    && !person.command.flags.stranded
                    && session.oracle.blurred.is_empty()
                    && !has_immovable_pod(&session, who);
                let failures =
                    || format!("{:?}", session.people[who].report.as_ref().map(|it| &it.failures));
                session.oracle.require(!is_plain, Fault::NeedlessStop, failures);
                count(Count::Stop);
                if mend(&mut session, who) {
                    count(Count::Rerun);
                }
                (turn.stops, turn.next_run) = (turn.stops + 1, Some(now + 120));
            }
            if let Some(end) = turn.end {
                check_nothing_is_left(&mut session, who, end);
                count(Count::Roll(end));
            }
        }
        session.tick();
    }
    (0..session.oracle.outages.values().sum()).for_each(|_| count(Count::Outage));
    (0..session.oracle.steps.values().sum()).for_each(|_| count(Count::Step));
    session
}

fn seeds(default: u64) -> std::ops::Range<u64> {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let first = setting("DRAINGUARD_FIRST_SEED", 0);
    first..first + setting("DRAINGUARD_SIMULATIONS", default)
}

#[test]
fn the_rules_hold_and_every_roll_ends() {
    let (mut counts, mut faults, seeds) = (BTreeMap::new(), Vec::new(), seeds(20));
    for seed in seeds.clone() {
        let session = simulate(seed, None, &mut counts);
        faults.extend(session.oracle.faults.first().map(|fault| format!("seed {seed}: {fault:?}")));
        if seeds.end - seeds.start == 1 {
            println!("{}", session.story());
        }
    }
    println!("{} seeds: {counts:?}", seeds.end - seeds.start);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(counts[&Count::Roll(End::Succeeded)] * 2 > seeds.count(), "{counts:?}");
}

#[test]
fn a_blip_does_not_make_a_single_replica_restart_twice() {
    let session = simulate(81, None, &mut BTreeMap::new());
    assert!(!session.oracle.blurred.is_empty(), "the seed has no blip any more");
    assert!(session.oracle.faults.is_empty(), "{}", session.story());
}

#[test]
fn it_finds_the_faults_of_a_roll_that_lacks_a_guard() {
    let table = [
        (Without::NewStatus, Fault::NotBack, 2),
        (Without::Copies, Fault::DataLost, 6),
        (Without::LastWait, Fault::SecondStep, 174),
    ];
    // Each search starts where it last found one, to be quick.
    for (without, fault, first) in table {
        let finds = |seed: &u64| {
            let Scenario { session, kills, .. } = Scenario::new(*seed);
            let could_show = match without {
                Without::Copies => session.people[0].command.finish == Finish::Delete,
                Without::LastWait => kills.is_some(),
                Without::NewStatus => true,
            };
            let faults = || simulate(*seed, Some(without), &mut BTreeMap::new()).oracle.faults;
            could_show && faults().iter().any(|it| it.0 == fault)
        };
        let seed =
            (first..2000).find(finds).unwrap_or_else(|| panic!("no {fault:?} without {without:?}"));
        println!("without {without:?}: {fault:?} at seed {seed}");
    }
}
