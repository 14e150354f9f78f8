//! Critical services, which are found from the API and need no label.

use std::time::Duration;

use serde_json::json;

use super::pool::{Degraded, Pool, assert_says, scene, side_by_side};
use super::{DOWNTIME, NOT_READY, NOWHERE_TO_GO};
use crate::harness::fixtures::{App, Webhook, pod};
use crate::harness::{Availability, Cluster, Verdict, split_id, wait_until};

const BLOCKS_ITSELF: &str = "replacement/BlocksItself";

#[test]
fn only_the_last_replica_of_a_critical_service_is_denied() {
    let scene = scene(1);
    // An ordinary pod would go at once, so each denial below is one with no time limit.
    scene.set_policy(&json!({"patience": "1s"}));
    side_by_side(
        &scene,
        &[
            dns_waits_for_its_sibling,
            a_critical_pod_needs_somewhere_to_go,
            a_webhook_that_would_refuse_its_own_replacement,
            a_webhook_is_critical_only_while_it_fails_closed,
        ],
    );
    // Each of these two disturbs the whole cluster.
    a_sole_webhook_pod_goes_and_says_what_it_takes_along(&scene);
    an_aggregated_api_waits_for_its_sibling(&scene);
}

fn dns_waits_for_its_sibling(cluster: &Cluster) {
    let pool = Pool::new(cluster, "dns", 3);
    let Degraded { app, up, down } = pool.run_degraded(App::dns(2));
    pool.create(&app.service("kube-dns", 53));
    pool.expect_eviction(&up, Verdict::Denied(&[NOT_READY]));
    pool.expect_eviction(&down, Verdict::Allowed);
    pool.expect_check(&up, "waits");

    let serving = Availability::watch(cluster, &app.pods());
    let mut drain = pool.kubectl.drain(&pool.node_of(&up));
    wait_until("a retry that is later than the patience", || {
        drain.assert_running();
        drain.output().matches("error when evicting").count() >= 2
    });
    pool.kubelet.release(&down);
    drain.wait_for_success();
    assert_eq!(serving.lowest(), 1);
}

fn a_critical_pod_needs_somewhere_to_go(cluster: &Cluster) {
    let pool = Pool::new(cluster, "tight", 2);
    let pair = pool.run(App::deployment("tight/pair", 2).cluster_critical().apart());
    pool.expect_eviction(&pair[0], Verdict::Warned(&[NOWHERE_TO_GO]));

    let pool = Pool::new(cluster, "lone", 1);
    let pod = &pool.run(App::deployment("lone/metrics", 1).cluster_critical())[0];
    let denial = pool.expect_eviction(pod, Verdict::Denied(&[NOWHERE_TO_GO]));
    assert_says(denial.message(), &["Waiting will not help"]);
    pool.expect_check(pod, "blocked");

    pool.add_node(2);
    pool.expect_eviction(pod, Verdict::Warned(&[DOWNTIME]));
}

fn a_webhook_that_would_refuse_its_own_replacement(cluster: &Cluster) {
    let pool = Pool::new(cluster, "mesh", 2);
    let app = pool.confine(App::deployment("mesh/injector", 1));
    let pod = &app.start(cluster)[0];
    let webhook = Webhook::on_its_own_pods(cluster, &app);
    let denial = pool.expect_eviction(pod, Verdict::Denied(&[BLOCKS_ITSELF]));
    assert_says(denial.message(), &["injector", "Waiting will not help"]);
    pool.expect_check(pod, "blocked");

    // A second replica answers for the first one's replacement.
    pool.kubectl.run("scale deployment -n mesh injector --replicas 2").expect_success();
    pool.wait_for_ready(&app.pods(), 2);
    pool.evict_in_the_end(pod);
    pool.wait_for_ready(&app.pods(), 2);
    assert!(webhook.answered() > 0 && webhook.failed() == 0);
}

fn a_webhook_is_critical_only_while_it_fails_closed(cluster: &Cluster) {
    let pool = Pool::new(cluster, "lenient", 3);
    let Degraded { app, up, .. } = pool.run_degraded(App::deployment("lenient/hook", 2));
    let webhook = Webhook::on_its_own_pods(cluster, &app);
    wait_until("the last replica to be denied", || {
        pool.api.evict_dry_run(&up).causes().iter().any(|it| it.starts_with("replacement/"))
    });

    let ignore = json!({"name": "hook.lenient.example.com", "failurePolicy": "Ignore"});
    pool.api.patch_strategically(&webhook.registration, &json!({"webhooks": [ignore]}));
    pool.expect_eviction(&up, Verdict::Warned(&[DOWNTIME]));
}

fn a_sole_webhook_pod_goes_and_says_what_it_takes_along(cluster: &Cluster) {
    let pool = Pool::new(cluster, "policy", 2);
    let app = pool.confine(App::deployment("policy/admission", 1));
    let sole = &app.start(cluster)[0];
    let webhook = Webhook::on_pod_creation(cluster, &app);
    let named = [DOWNTIME, "pod creation", "admission.policy.example.com"];
    pool.expect_eviction(sole, Verdict::Warned(&named));
    pool.kubelet.delay_ready(&app.pods(), Duration::from_hours(1));

    pool.kubectl.drain(&pool.node_of(sole)).wait_for_success();

    let record = pool.expect_record(sole, &json!({"reason": DOWNTIME}));
    assert_says(&record["message"].to_string(), &named);
    let probe = pod("default/probe", "policy-1", &json!({}));
    let create = || pool.api.send("POST", "/api/v1/namespaces/default/pods?dryRun=All", &probe);
    wait_until("pod creation to fail", || create().message().contains("failed calling webhook"));
    pool.api.delete(&webhook.registration);
}

fn an_aggregated_api_waits_for_its_sibling(cluster: &Cluster) {
    let pool = Pool::new(cluster, "custom", 3);
    let Degraded { app, up, down } = pool.run_degraded(App::deployment("custom/adapter", 2));
    pool.expect_eviction(&up, Verdict::Warned(&[DOWNTIME]));

    let (namespace, name) = split_id(&app.id);
    pool.create(&app.service(name, 443));
    pool.create(&json!({
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "metadata": {"name": "v1.metrics.example.com"},
        "spec": {
            "group": "metrics.example.com", "version": "v1",
            "groupPriorityMinimum": 100, "versionPriority": 100,
            "service": {"namespace": namespace, "name": name},
        },
    }));
    pool.expect_eviction(&up, Verdict::Denied(&[NOT_READY]));

    pool.kubelet.release(&down);
    pool.expect_eviction(&up, Verdict::Untouched);
}
