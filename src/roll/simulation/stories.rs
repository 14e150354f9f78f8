//! Rolls that once went wrong, each on the simulation and under its oracle.

use super::cluster::Cluster;
use super::layout::{App, Kind, Machine};
use super::session::{Command, Session};
use crate::api::Finish::{self, Cordon, Delete, Reboot};
use crate::api::Stage;
use crate::roll::opening::Unopened;
use crate::roll::{Event, Report};

/// `old-0` and up, and then `new-0` and up.
fn machines(old: usize, new: usize) -> Vec<Machine> {
    let pool = |name, size| (0..size).map(move |at| Machine::new(format!("{name}-{at}"), name));
    pool("old", old).chain(pool("new", new)).collect()
}

fn session(machines: Vec<Machine>, apps: &[App], finish: Finish, max_parallel: usize) -> Session {
    Session::new(
        Cluster::new(machines, apps.to_vec()),
        vec![Command::new("pool=old", finish, max_parallel)],
    )
}

fn web(homes: &[usize]) -> App {
    App::new("web", Kind::Deployment, homes)
}

fn ingress(homes: &[usize]) -> App {
    App { has_service: true, start: 22, ..App::new("ingress", Kind::DaemonSet, homes) }
}

fn etcd(homes: &[usize]) -> App {
    App { start: 20, ..App::new("etcd", Kind::Etcd, homes) }
}

impl Session {
    fn typed(&mut self) -> &mut Command {
        &mut self.people[0].command
    }

    #[track_caller]
    fn start(&mut self) -> &mut Self {
        assert!(self.begin(0).unwrap(), "{}", self.story());
        self
    }

    /// Waits for every run to end, and gives the first person's report.
    #[track_caller]
    fn end(&mut self) -> Report {
        let has_ended = self.until(|it| it.people.iter().all(|person| person.run.is_none()));
        assert!(has_ended && self.oracle.faults.is_empty(), "{}", self.story());
        self.people[0].report.clone().unwrap()
    }

    #[track_caller]
    fn succeeds(&mut self) -> Report {
        let report = self.end();
        assert!(report.succeeded && self.stored.is_empty(), "{}", self.story());
        report
    }

    #[track_caller]
    fn stops(&mut self, cause: &str) {
        let failures = self.end().failures.join("\n");
        assert!(failures.contains(cause), "{}", self.story());
    }

    #[track_caller]
    fn is_refused(&mut self, cause: &str) {
        assert!(!self.begin(0).unwrap() && self.story().contains(cause), "{}", self.story());
    }

    fn until_a_node_is(&mut self, stage: Stage) {
        assert!(
            self.until(|it| it.stored.iter().flat_map(|it| &it.nodes).any(|it| it.stage == stage))
        );
    }

    fn pass(&mut self, seconds: i64) {
        (0..seconds).for_each(|_| self.tick());
    }

    fn steps(&self) -> usize {
        self.oracle.steps.values().sum()
    }

    fn started_at(&self) -> i64 {
        self.people[0].events.iter().find(|it| matches!(it.1, Event::Started { .. })).unwrap().0
    }
}

#[test]
fn a_patch_that_breaks_a_daemon_set_stops_at_the_first_node_that_has_it() {
    for homes in [&[0, 1, 2, 3][..], &[2, 3, 4]] {
        let mut roll =
            session(machines(6, 0), &[App { breaks: true, ..ingress(homes) }], Reboot, 4);
        roll.start().stops("DaemonSet apps/ingress to be up again");
        let broken = |roll: &Session| {
            homes.iter().filter(|it| roll.cluster.machines[**it].is_patched).count()
        };
        assert_eq!(broken(&roll), 1);
        roll.start().stops("DaemonSet apps/ingress to be up again");
        assert_eq!(broken(&roll), 1);
        roll.cluster.apps[0].breaks = false;
        roll.start().succeeds();
        assert_eq!(roll.steps(), 6);
    }
}

#[test]
fn etcd_keeps_its_quorum_through_quick_and_slow_reboots() {
    for reboot in [8, 30, 90] {
        let machines = machines(3, 0).into_iter().map(|it| Machine { reboot, ..it }).collect();
        assert!(
            session(machines, &[etcd(&[0, 1, 2])], Reboot, 3)
                .start()
                .succeeds()
                .downtime
                .is_empty()
        );
    }
}

#[test]
fn a_daemon_set_behind_a_service_keeps_a_pod_up() {
    let mut roll = session(machines(6, 0), &[ingress(&[4, 5])], Reboot, 6);
    assert!(roll.start().succeeds().downtime.is_empty());

    let mut alone = session(machines(2, 0), &[ingress(&[1])], Reboot, 1);
    alone.is_refused("serves from no other node");
    alone.typed().flags.downtime = true;
    let report = alone.start().succeeds();
    assert_eq!((report.downtime[0].times, report.downtime[0].ended), (1, true));
}

#[test]
fn two_rolls_take_turns_where_they_share_a_group() {
    let apps = [etcd(&[0, 1, 2]), App { is_apart: true, start: 30, ..web(&[0, 1]) }];
    for app in apps {
        let mut machines = machines(1, 1);
        machines.push(Machine::new("other", "other"));
        machines.iter_mut().for_each(|machine| machine.shutdown = 60);
        let commands = ["pool=old", "pool=new"].map(|pool| Command::new(pool, Reboot, 1));
        let mut both = Session::new(Cluster::new(machines, vec![app]), commands.into());
        both.start().pass(9);
        assert!(both.begin(1).unwrap());
        both.succeeds();
        assert!(
            both.people[1].report.as_ref().unwrap().succeeded && both.oracle.outages.is_empty()
        );
    }
}

#[test]
fn the_copies_of_a_volume_are_not_all_deleted() {
    let mut roll = session(machines(20, 2), &[], Delete, 20);
    roll.cluster.copies = vec![vec![4, 17]];
    roll.is_refused("last healthy copy of Longhorn volume");
    roll.typed().choices.skip_refused = true;
    assert_eq!(roll.start().succeeds().nodes.len(), 19);
}

#[test]
fn accepted_downtime_strands_no_pod() {
    let mut machines = machines(2, 2);
    machines.iter_mut().zip(["a", "b", "a", "a"]).for_each(|(it, zone)| it.zone = Some(zone));
    let mut roll = session(
        machines,
        &[App { zone: Some("b"), ..App::new("db", Kind::StatefulSet, &[1]) }],
        Delete,
        1,
    );
    roll.typed().flags.downtime = true;
    roll.is_refused("NowhereToGo");
    roll.typed().flags.stranded = true;
    let report = roll.start().succeeds();
    assert!(report.seconds < 120.0 && !report.downtime[0].ended, "{report:?}");
}

#[test]
fn a_stranded_replica_is_no_consent_to_take_the_last_one() {
    let mut roll =
        session(machines(2, 1), &[App { is_apart: true, breaks: true, ..web(&[0, 1]) }], Delete, 1);
    roll.typed().flags.stranded = true;
    roll.typed().flags.downtime = true;
    roll.start();
    roll.cluster.machines[2].is_patched = true;
    roll.stops("web");
    roll.begin(0).unwrap();
    assert!(!roll.end().succeeded && roll.oracle.outages.is_empty());
}

#[test]
fn a_protected_job_outlasts_a_blip() {
    let job = App { start: 400, is_protected: true, ..App::new("training", Kind::Job, &[0]) };
    let mut roll = session(machines(1, 1), &[job], Delete, 1);
    roll.cluster.machines[0].silent = 50..53;
    assert!(roll.start().succeeds().seconds > 400.0);
}

#[test]
fn the_step_waits_for_volumes_balancers_and_autoscalers() {
    let apps = [App::new("db", Kind::StatefulSet, &[0, 1]), App { is_balanced: true, ..web(&[0]) }];
    let report = session(machines(2, 1), &apps, Reboot, 2).start().succeeds();
    let waits = format!("{:?}", report.nodes);
    assert!(
        waits.contains("its volumes to detach") && waits.contains("load balancers to let it go"),
        "{waits}"
    );
    assert!(report.downtime.is_empty());
}

#[test]
fn nodes_that_go_together_are_in_one_zone() {
    let mut machines = machines(9, 0);
    machines
        .iter_mut()
        .zip(["a", "b", "c"].iter().cycle())
        .for_each(|(it, zone)| it.zone = Some(zone));
    let mut roll = session(machines, &[], Reboot, 3);
    roll.start().succeeds();
    assert_eq!(
        Vec::from_iter(roll.people[0].plan.as_ref().unwrap().waves.iter().map(Vec::len)),
        [1, 2, 3, 3]
    );
}

#[test]
fn a_surge_brings_a_node_where_an_autoscaler_adds_one() {
    let full = || vec![Machine { room: 1, ..Machine::new("old-0", "old") }];
    session(full(), &[web(&[0])], Delete, 1).is_refused("no other node is known to have a place");
    let mut roll = session(full(), &[web(&[0])], Delete, 1);
    (roll.cluster.is_autoscaled, roll.typed().flags.autoscaled) = (true, true);
    assert!(roll.start().succeeds().downtime.is_empty());
}

#[test]
fn a_single_replica_goes_down_once_where_a_finished_node_can_take_it() {
    let single = |at: usize| App::new(&format!("db{at}"), Kind::Recreated, &[1 + at % 8]);
    let mut roll = session(machines(9, 0), &Vec::from_iter((0..12).map(single)), Reboot, 3);
    roll.typed().flags.downtime = true;
    let report = roll.start().succeeds();
    assert_eq!(Vec::from_iter(report.downtime.iter().map(|it| it.times)), [1; 12]);

    // With one on every node, those of the first have only nodes to go to that are still to be done.
    let mut roll = session(
        machines(2, 0),
        &[0, 1].map(|at| App::new(&format!("db{at}"), Kind::Recreated, &[at])),
        Reboot,
        1,
    );
    roll.typed().flags.downtime = true;
    roll.start().succeeds();
    assert_eq!(Vec::from_iter(roll.oracle.accepted.values().copied()), [Some(2), Some(1)]);
    assert_eq!(Vec::from_iter(roll.oracle.outages.values().copied()), [2, 1]);
}

#[test]
fn a_deployment_that_only_its_budget_holds_is_surged() {
    let frozen =
        || session(machines(2, 1), &[App { max_unavailable: Some(0), ..web(&[0, 1]) }], Reboot, 1);
    assert!(frozen().start().succeeds().downtime.is_empty());
    let mut roll = frozen();
    roll.typed().flags.no_surge = true;
    roll.is_refused("BudgetExhausted");
}

#[test]
fn a_stop_during_the_last_wait_reboots_nothing_again() {
    let mut roll = session(machines(2, 1), &[App { start: 200, ..web(&[1, 2]) }], Reboot, 1);
    roll.typed().timeout = Some(120);
    roll.start().stops("the timeout passed while waiting for Deployment apps/web to recover");
    roll.typed().timeout = None;
    roll.start().succeeds();
    assert_eq!(roll.steps(), 2);
}

#[test]
fn going_on_leaves_the_replacements_alone() {
    let mut roll = session(machines(1, 1), &[], Delete, 1);
    roll.cluster.replaces_machines = true;
    roll.start().until(|it| !it.people[0].running.is_empty());
    roll.kill(0);
    roll.pass(10);
    roll.cluster.delete_node(0);
    roll.pass(100);
    roll.typed().rerun_step = true;
    roll.start().succeeds();
    assert!(roll.cluster.machines[2].node.is_some() && roll.steps() == 1);
}

#[test]
fn going_on_accepts_nothing_new() {
    let apps = [App::new("db", Kind::Recreated, &[0]), App { has_bad_revision: true, ..web(&[0]) }];
    let mut roll = session(machines(1, 1), &apps, Reboot, 1);
    roll.typed().flags.downtime = true;
    roll.start().stops("became Ready in five minutes");
    roll.start().stops("the plan did not accept");
    assert_eq!((roll.cluster.apps[1].revision, roll.oracle.outages.get("web")), (1, None));
}

#[test]
fn a_command_that_failed_runs_again_although_the_machine_was_restarted() {
    let mut roll = session(machines(1, 1), &[], Reboot, 1);
    roll.cluster.machines[0].failures = 1;
    roll.start().stops("the command failed");
    roll.cluster.machines[0].goes_down_at = Some(0);
    roll.pass(60);
    roll.start().succeeds();
    assert_eq!(roll.steps(), 1);
}

#[test]
fn a_roll_that_was_left_for_a_day_begins_afresh() {
    let mut roll = session(machines(2, 0), &[], Reboot, 1);
    roll.cluster.machines[1].failures = 1;
    roll.start().stops("the command failed");
    roll.cluster.now += 30 * 24 * 3600;
    roll.oracle.steps.clear();
    roll.start().succeeds();
    assert!(roll.steps() == 2 && roll.cluster.machines.iter().all(|it| !it.is_cordoned()));
}

#[test]
fn a_failed_job_stops_the_roll_however_long_it_is_left() {
    let mut roll = session(machines(2, 0), &[], Reboot, 1);
    roll.cluster.machines[0].failures = 1;
    roll.start().stops("the command failed");
    let failed = roll.stored[0].nodes.iter_mut().find(|it| it.stage == Stage::Failed).unwrap();
    failed.visit.lasting_failure = Some("the Job failed".into());
    roll.cluster.now += 30 * 24 * 3600;
    roll.start().stops("the Job failed");
    assert_eq!(roll.steps(), 0);
    roll.typed().rerun_step = true;
    assert_eq!((roll.start().succeeds().nodes.len(), roll.steps()), (2, 2));
}

#[test]
fn a_failed_step_is_not_done_just_because_its_node_has_gone() {
    for goes_after_the_resume in [false, true] {
        let mut roll = session(machines(2, 1), &[], Delete, 1);
        roll.cluster.machines[0].failures = 1;
        roll.start().stops("the command failed");
        if goes_after_the_resume {
            roll.start().pass(1);
        }
        roll.cluster.delete_node(0);
        if !goes_after_the_resume {
            roll.start();
        }
        roll.stops("Finish the step by hand");
        roll.start().stops("Finish the step by hand");
        assert_eq!(roll.steps(), 0);
        roll.typed().rerun_step = true;
        roll.start().succeeds();
        assert_eq!(roll.steps(), 1);
    }
}

#[test]
fn a_roll_does_not_go_on_without_its_step() {
    let mut roll = session(machines(2, 1), &[], Delete, 1);
    roll.cluster.machines[0].failures = 1;
    roll.start().stops("the command failed");
    roll.typed().flags.has_command = false;
    assert!(matches!(roll.begin(0), Err(Unopened::LacksStep(_))));
    roll.typed().flags.has_command = true;
    roll.start().succeeds();
    assert_eq!(roll.steps(), 2);
}

#[test]
fn a_command_that_breaks_a_daemon_set_without_a_reboot_stops_at_the_first_node() {
    let mut roll = session(machines(3, 0), &[ingress(&[0, 1, 2])], Cordon, 3);
    roll.start().until(|it| !it.people[0].running.is_empty());
    roll.cluster.pods[0].up_at = Some(1000);
    roll.oracle.struck.insert(0);
    roll.stops("it to be well after its step");
    assert_eq!(roll.steps(), 1);
    roll.typed().rerun_step = true;
    roll.oracle.reruns.insert(0, 1);
    roll.start().succeeds();
    assert_eq!(roll.steps(), 4);
}

#[test]
fn a_node_that_was_finished_with_no_step_takes_the_one_that_is_added() {
    let mut roll = session(machines(2, 1), &[], Cordon, 1);
    roll.typed().flags.has_command = false;
    roll.start().until_a_node_is(Stage::Done);
    roll.kill(0);
    roll.pass(20);
    roll.cluster.machines[0].node.as_mut().unwrap().is_cordoned = false;
    (roll.typed().flags.has_command, roll.people[0].has_done_one) = (true, true);
    roll.start().succeeds();
    assert_eq!(roll.steps(), 2);
}

#[test]
fn a_replacement_with_the_same_name_does_not_take_the_step_that_is_run_again() {
    let mut roll = session(machines(1, 1), &[], Delete, 1);
    roll.start().until(|it| !it.people[0].running.is_empty());
    roll.kill(0);
    roll.flights.clear();
    let own = &mut roll.stored[0].nodes[0];
    (own.uid, own.boot_id) = ("an earlier Node".into(), "an earlier machine".into());
    roll.typed().rerun_step = true;
    roll.start().succeeds();
    assert!(roll.cluster.machines[0].node.is_some() && roll.steps() == 0);
}

#[test]
fn a_finished_node_that_was_uncordoned_does_not_take_its_step_again() {
    let mut roll = session(machines(2, 1), &[], Cordon, 1);
    roll.cluster.machines[1].failures = 1;
    roll.start().stops("the command failed");
    roll.cluster.machines[0].node.as_mut().unwrap().is_cordoned = false;
    roll.start().succeeds();
    assert!(roll.steps() == 2 && roll.cluster.machines[0].is_cordoned());
}

#[test]
fn a_command_that_overlaps_an_unfinished_roll_is_refused_until_that_is_given_up() {
    let mut roll = session(machines(3, 0), &[], Reboot, 1);
    roll.cluster.machines[0].failures = 1;
    roll.typed().selector = "kubernetes.io/hostname=old-0".into();
    roll.start().stops("the command failed");
    roll.typed().selector = "pool=old".into();
    assert!(matches!(roll.begin(0), Err(Unopened::Overlaps(..))));
    roll.abort(0);
    assert_eq!(roll.cluster.machines[0].node, Machine::new("", "").node);
    roll.people[0].machines.clear();
    assert_eq!(roll.start().succeeds().nodes.len(), 3);
}

#[test]
fn a_command_whose_end_is_not_known_stops_the_roll_until_a_person_says() {
    let mut roll = session(machines(2, 0), &[], Cordon, 1);
    roll.start().until(|it| !it.people[0].running.is_empty());
    roll.kill(0);
    roll.start().stops("--rerun-step");
    roll.pass(10);
    roll.typed().rerun_step = true;
    roll.oracle.reruns.insert(0, 1);
    roll.start().succeeds();
    assert_eq!(roll.steps(), 3);
}

#[test]
fn it_rides_out_a_node_that_registers_again_and_an_absent_api_server() {
    let mut roll = session(machines(2, 0), &[ingress(&[0, 1])], Reboot, 1);
    roll.cluster.machines[0].registers_again = true;
    roll.start().until_a_node_is(Stage::Running);
    roll.api_is_down = roll.cluster.now + 1..roll.cluster.now + 600;
    roll.succeeds();
    assert_eq!(roll.steps(), 2);
}

#[test]
fn a_node_that_keeps_getting_short_jobs_is_cordoned_and_then_waited_for() {
    let jobs = App { start: 20, recurs: true, ..App::new("cron", Kind::Job, &[0]) };
    let mut roll = session(machines(1, 1), &[jobs], Reboot, 1);
    let job = roll.cluster.pods.remove(0);
    roll.start();
    roll.cluster.pods.push(job);
    assert!(roll.succeeds().seconds < 90.0 && roll.started_at() < 10);
}

#[test]
fn a_node_whose_only_pod_is_not_ready_starts_at_once() {
    let mut roll = session(machines(1, 1), &[App::new("db", Kind::Recreated, &[0])], Reboot, 1);
    roll.cluster.pods[0].up_at = Some(1000);
    roll.oracle.struck.insert(0);
    roll.pass(2);
    roll.start().succeeds();
    assert!(roll.started_at() < 10);
}

#[test]
fn a_node_that_stays_off_stops_the_roll_before_another_goes() {
    let mut roll = session(machines(3, 0), &[], Reboot, 3);
    roll.cluster.machines[0].stays_off = true;
    roll.start().stops("gave up after 30m");
    assert_eq!(roll.steps(), 1);
}

#[test]
fn pods_that_move_together_do_not_take_each_others_only_place() {
    let mut machines = machines(1, 2);
    machines[1] = Machine { room: 1, zone: Some("a"), ..machines[1].clone() };
    // The scheduler prefers the emptier node, which is the only one for the database.
    let db = App { zone: Some("a"), ..App::new("db", Kind::StatefulSet, &[0]) };
    machines[0].zone = Some("a");
    let mut roll = session(machines, &[web(&[0, 2]), db], Delete, 1);
    roll.typed().flags.downtime = true;
    let report = roll.start().succeeds();
    assert!(format!("{:?}", report.nodes).contains("as room is short"), "{report:?}");
}

#[test]
fn a_node_that_another_roll_has_taken_out_of_the_balancers_is_waited_for() {
    let commands = ["pool=old", "pool=new"].map(|pool| Command::new(pool, Reboot, 1));
    let apps = vec![App { is_balanced: true, ..ingress(&[0, 1]) }];
    let mut both = Session::new(Cluster::new(machines(1, 1), apps), commands.into());
    both.start().until_a_node_is(Stage::Emptying);
    assert!(both.begin(1).unwrap(), "{}", both.story());
    both.succeeds();
    assert!(both.people[1].report.as_ref().unwrap().succeeded && both.oracle.outages.is_empty());
}

#[test]
fn a_node_in_the_queue_of_another_roll_is_no_place_to_stay() {
    let commands = ["pool=old", "pool=new"].map(|pool| Command::new(pool, Reboot, 1));
    let single = |at: usize| App::new(&format!("db{at}"), Kind::Recreated, &[at]);
    let cluster = Cluster::new(machines(2, 2), vec![single(2), single(3)]);
    let mut both = Session::new(cluster, commands.into());
    both.people[1].command.flags.downtime = true;
    both.start().until_a_node_is(Stage::Emptying);
    assert!(both.begin(1).unwrap());
    assert_eq!(both.oracle.accepted.values().max(), Some(&Some(2)));
}

#[test]
fn a_pod_that_comes_back_with_its_volume_stops_a_deletion_with_a_way_out() {
    let db = App { tolerates_all: true, ..App::new("db", Kind::StatefulSet, &[0, 1, 1]) };
    session(machines(1, 1), &[db], Delete, 1).start().stops("Remove that toleration");
}

#[test]
fn a_single_replica_stays_while_a_node_that_could_be_finished_first_has_to_wait() {
    let apps = [App::new("db", Kind::Recreated, &[0]), App { is_apart: true, ..web(&[1, 2]) }];
    let mut machines = machines(2, 1);
    machines[2].room = 1;
    let mut roll = session(machines, &apps, Reboot, 1);
    roll.typed().flags.downtime = true;
    roll.start();
    roll.cluster.pods[2].up_at = Some(60);
    roll.oracle.struck.insert(1);
    assert_eq!(
        roll.succeeds().downtime.iter().find(|it| it.workload.name == "db").unwrap().times,
        1
    );
}

#[test]
fn replicas_that_repel_each_other_do_not_both_leave_for_one_place() {
    let db = App { is_apart: true, ..App::new("db", Kind::StatefulSet, &[0, 1, 2, 3, 4]) };
    let mut roll = session(machines(2, 5), &[App { max_unavailable: Some(2), ..db }], Cordon, 2);
    roll.typed().flags.has_command = false;
    roll.start();
    roll.cluster.machines[6].node.as_mut().unwrap().is_cordoned = true;
    roll.stops("--accept-stranded");
    assert!(roll.cluster.pods.iter().all(|pod| pod.machine.is_some()), "{}", roll.story());
}
