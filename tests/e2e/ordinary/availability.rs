//! The `availability` rule and local data, with no policy, at two replicas of drainguard.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::pool::{
    AUTOSCALER_TAINT, Degraded, KARPENTER_TAINT, Pool, assert_says, expect_count, message_of,
    scene, side_by_side,
};
use super::{DOWNTIME, LAST_REPLICA, MAJORITY_AT_RISK, NOWHERE_TO_GO, PROTECT, WORK_LOST};
use crate::harness::fixtures::{App, Webhook};
use crate::harness::{Availability, Cluster, Verdict, pod_path, suggested_commands, wait_until};

#[test]
fn a_pod_is_delayed_while_waiting_saves_its_workload() {
    side_by_side(
        &scene(2),
        &[
            the_last_replica_waits_for_its_sibling,
            an_override_ends_the_delay,
            of_two_evictions_at_once_one_passes,
            a_stateful_set_keeps_its_majority,
            a_budget_has_said_what_the_workload_can_bear,
            a_marked_job_holds_its_own_autoscaler,
            a_protected_job_is_waited_for,
        ],
    );
}

#[test]
fn what_goes_down_is_announced_before_and_recorded_only_once_it_has() {
    let scene = scene(2);
    let refused = evictions_that_others_refuse(&scene);
    side_by_side(
        &scene,
        &[
            |cluster| a_single_replica_goes_down(cluster, "one", App::deployment("one/web", 1)),
            |cluster| a_single_replica_goes_down(cluster, "set", App::stateful_set("set/db", 1)),
            a_job_loses_its_work,
            a_pod_that_tolerates_the_cordon_may_come_back,
            local_data_holds_the_node,
        ],
    );

    // Records of later evictions have been written, so these have had their time.
    for pod in refused {
        let records = scene.records_of(&pod);
        assert!(records.iter().all(|record| record["reason"] != DOWNTIME), "{records:?}");
    }
    expect_count(&scene, "drainguard_downtime_total", DOWNTIME, 3);
    expect_count(&scene, "drainguard_downtime_total", WORK_LOST, 1);
}

fn the_last_replica_waits_for_its_sibling(cluster: &Cluster) {
    let pool = Pool::new(cluster, "last", 3);
    let Degraded { app, up, down } = pool.run_degraded(App::deployment("last/web", 2));
    let denial = pool.expect_eviction(&up, Verdict::Denied(&[LAST_REPLICA]));
    assert_says(denial.message(), &[&up, "Waiting helps"]);
    pool.expect_eviction(&down, Verdict::Untouched);
    pool.expect_check(&up, "waits");

    let serving = Availability::watch(cluster, &app.pods());
    let mut drain = pool.kubectl.drain(&pool.node_of(&up));
    assert_says(&drain.wait_for_line("error when evicting"), &[LAST_REPLICA]);
    pool.kubelet.release(&down);
    drain.wait_for_success();

    assert_eq!(serving.lowest(), 1);
    pool.expect_record(&up, &json!({"reason": LAST_REPLICA, "decision": "Denied"}));
    assert_eq!(pool.records_of(&up).len(), 1);
}

fn an_override_ends_the_delay(cluster: &Cluster) {
    let pool = Pool::new(cluster, "hurry", 3);
    let Degraded { up, .. } = pool.run_degraded(App::deployment("hurry/web", 2));
    pool.expect_eviction(&up, Verdict::Denied(&[LAST_REPLICA]));

    pool.api.annotate(&pod_path(&up), "drainguard.dev/allow", Some("the node is on fire"));

    pool.evict_in_the_end(&up);
    pool.expect_record(&up, &json!({"decision": "Overridden", "override": "the node is on fire"}));
}

/// As the descheduler does, with no cordon.
fn of_two_evictions_at_once_one_passes(cluster: &Cluster) {
    let pool = Pool::new(cluster, "race", 3);
    for round in 0..4 {
        let app = App::deployment(&format!("race/web{round}"), 2);
        let pods = pool.run(app.clone());
        pool.kubelet.delay_ready(&app.pods(), Duration::from_hours(1));
        for pod in &pods {
            pool.expect_eviction_by(&pool.api, pod, Verdict::Untouched);
        }

        let gate = Barrier::new(2);
        let evict = |pod| {
            gate.wait();
            cluster.api.evict(pod)
        };
        let mut replies = thread::scope(|scope| {
            let other = scope.spawn(|| evict(&pods[0]));
            [evict(&pods[1]), other.join().expect("a reply")]
        });

        replies.sort_by_key(|reply| reply.code);
        assert!(replies[0].is_success() && replies[1].causes() == [LAST_REPLICA], "{replies:?}");
    }
}

fn a_stateful_set_keeps_its_majority(cluster: &Cluster) {
    let pool = Pool::new(cluster, "majority", 4);
    pool.run(App::stateful_set("majority/queue", 3).apart());
    pool.expect_eviction("majority/queue-0", Verdict::Untouched);
    pool.expect_check("majority/queue-0", "safe");

    pool.kubelet.hold_unready("majority/queue-2");
    pool.expect_eviction("majority/queue-0", Verdict::Denied(&[MAJORITY_AT_RISK]));
    pool.expect_eviction("majority/queue-2", Verdict::Untouched);

    pool.kubelet.release("majority/queue-2");
    assert_eq!(pool.evict_in_the_end("majority/queue-0").warnings, [""; 0]);
}

fn a_budget_has_said_what_the_workload_can_bear(cluster: &Cluster) {
    let pool = Pool::new(cluster, "lax", 3);
    let Degraded { up, .. } = pool.run_degraded(App::deployment("lax/web", 2).max_unavailable(2));

    pool.expect_eviction(&up, Verdict::Warned(&[DOWNTIME]));
}

fn a_marked_job_holds_its_own_autoscaler(cluster: &Cluster) {
    let pool = Pool::new(cluster, "marked", 2);
    let job = App::job("marked/train").annotation("karpenter.sh/do-not-disrupt", "true");
    let pod = &pool.run(job)[0];
    let node = pool.node_of(pod);
    pool.expect_eviction(pod, Verdict::Warned(&[WORK_LOST]));

    pool.set_taint(&node, Some(KARPENTER_TAINT));
    let denial = pool.expect_eviction(pod, Verdict::Denied(&[WORK_LOST]));
    assert_says(denial.message(), &["do-not-disrupt", "Waiting helps"]);

    pool.set_taint(&node, Some(AUTOSCALER_TAINT));
    pool.expect_eviction(pod, Verdict::Warned(&[WORK_LOST]));

    pool.set_taint(&node, Some(KARPENTER_TAINT));
    pool.expect_eviction_by(&pool.api, pod, Verdict::Denied(&[WORK_LOST]));
    pool.finish(pod);
    pool.expect_eviction_by(&pool.api, pod, Verdict::Untouched);
}

fn a_protected_job_is_waited_for(cluster: &Cluster) {
    let pool = Pool::new(cluster, "protected", 2);
    let pod = &pool.run(App::job("protected/migrate").label(PROTECT, "true"))[0];
    pool.expect_eviction(pod, Verdict::Denied(&[WORK_LOST]));
    pool.expect_check(pod, "waits");

    let mut drain = pool.kubectl.drain(&pool.node_of(pod));
    assert_says(&drain.wait_for_line("error when evicting"), &[WORK_LOST, "Waiting helps"]);
    pool.finish(pod);
    drain.wait_for_success();

    wait_until("the Job to succeed", || {
        pool.api.get("/apis/batch/v1/namespaces/protected/jobs/migrate")["status"]["succeeded"] == 1
    });
}

/// Returns two single replicas that drainguard approved, and that are still there.
fn evictions_that_others_refuse(cluster: &Cluster) -> [String; 2] {
    let pool = Pool::new(cluster, "refused", 2);
    let budgeted = pool.run(App::deployment("frozen/web", 1).max_unavailable(0)).remove(0);
    let machine = pool.run(App::deployment("virt/machine", 1)).remove(0);
    let migrator = App::deployment("virt/migrator", 2);
    pool.run(migrator.clone());
    let _webhook = Webhook::refusing_evictions(cluster, &migrator);
    wait_until("the other webhook to be asked", || {
        let reply = pool.api.evict_dry_run(&machine);
        reply.message().contains("being migrated") && reply.warning(DOWNTIME).is_some()
    });

    [budgeted, machine].map(|pod| {
        assert_eq!(pool.api.evict(&pod).code, 429);
        pod
    })
}

fn a_single_replica_goes_down(cluster: &Cluster, name: &'static str, app: App) {
    let pool = Pool::new(cluster, name, 2);
    let pod = &pool.run(app)[0];
    let node = pool.node_of(pod);
    pool.expect_eviction(pod, Verdict::Warned(&[DOWNTIME]));
    let findings = pool.expect_check(pod, "downtime");
    assert_says(message_of(&findings, DOWNTIME), &[pod]);
    assert_eq!(pool.drainguard(&format!("check {node} --fail-on downtime")).code, Some(1));
    let cordon = pool.kubectl.run(&format!("cordon {node}")).expect_success();
    assert_says(&cordon.stderr, &[DOWNTIME, pod]);
    assert_eq!(pool.records_of(pod), [] as [Value; 0], "nothing has gone down yet");

    let output = pool.kubectl.drain(&node).wait_for_success();

    assert!(output.contains(DOWNTIME) && !output.contains("error"), "{output}");
    let fields = json!({"reason": DOWNTIME, "decision": "Warned", "node": node, "caller": "admin"});
    assert_eq!(pool.expect_record(pod, &fields)["outcome"], "Allowed");
    pool.expect_event(pod, DOWNTIME);
    pool.drainguard(&format!("check {node} --fail-on downtime")).expect_success();
}

fn a_job_loses_its_work(cluster: &Cluster) {
    let pool = Pool::new(cluster, "jobs", 2);
    let mut retried = App::job("jobs/retried");
    retried.object["spec"]["backoffLimit"] = json!(6);
    pool.expect_eviction(&pool.run(retried)[0], Verdict::Untouched);

    let pod = &pool.run(App::job("jobs/once"))[0];
    pool.expect_eviction(pod, Verdict::Warned(&[WORK_LOST]));
    pool.expect_check(pod, "downtime");
    pool.kubectl.drain(&pool.node_of(pod)).wait_for_success();

    pool.expect_record(pod, &json!({"reason": WORK_LOST, "decision": "Warned"}));
    pool.expect_event(pod, WORK_LOST);
}

fn a_pod_that_tolerates_the_cordon_may_come_back(cluster: &Cluster) {
    let pool = Pool::new(cluster, "tolerant", 2);
    let app = App::deployment("tolerant/tunnel", 3);
    let pod = &pool.run(app.pod_spec("tolerations", json!([{"operator": "Exists"}])))[0];
    pool.cordon(&pool.node_of(pod));

    pool.expect_eviction(pod, Verdict::Warned(&["availability/ComesBack"]));
}

fn local_data_holds_the_node(cluster: &Cluster) {
    let pool = Pool::new(cluster, "local", 2);
    let pod = &pool.run(App::stateful_set("local/store", 1).local_volumes(&["local-1"]))[0];
    let reply = pool.expect_eviction(pod, Verdict::Warned(&[NOWHERE_TO_GO, DOWNTIME]));
    assert_says(reply.warning(NOWHERE_TO_GO).unwrap_or_default(), &["data"]);
    pool.kubectl.drain("local-1").wait_for_success();

    pool.expect_node_deletion("local-2", Verdict::Untouched);
    let denial = pool.expect_node_deletion("local-1", Verdict::Denied(&["teardown/LocalData"]));
    assert_says(denial.message(), &["data-store-0", "Waiting will not help"]);
    let refusal = pool.kubectl.run("delete node local-1").expect_failure();
    assert_says(&refusal.stderr, &["teardown/LocalData"]);

    let commands = suggested_commands(denial.message());
    pool.kubectl.paste(commands.last().expect("a way out")).expect_success();
    pool.expect_node_deletion("local-1", Verdict::Allowed);
    pool.kubectl.run("delete node local-1").expect_success();
}
