//! Surges and switchovers that go wrong.

use std::slice::from_ref;
use std::time::Duration;

use serde_json::json;

use super::{assert_ends, run, spawn, user, wait_for_the_end};
use crate::harness::fixtures::{App, Patroni};
use crate::harness::{Cluster, Kubectl, Outages, Signal, path_of, wait_until};

/// A Deployment's only pod on node-1, with room for a surge on node-2.
struct SingleReplica {
    admin: App,
    pod: String,
    sre: Kubectl,
    outages: Outages,
    cluster: Cluster,
}

impl SingleReplica {
    fn start() -> Self {
        let cluster = Cluster::start();
        cluster.add_nodes(&["node-1", "node-2"]);
        let admin = App::deployment("shop/admin", 1).preferring(["node-1", "node-2"]);
        let pod = admin.start(&cluster).remove(0);
        let (sre, outages) =
            (user(&cluster, "drainguard-drain"), Outages::watch(&cluster, from_ref(&admin)));
        Self { admin, pod, sre, outages, cluster }
    }

    #[track_caller]
    fn expect_a_drain_with_no_outage(&self) {
        let Self { cluster, admin, sre, outages, .. } = self;
        assert_ends(&run(cluster, sre, "node-1 --yes"), 0, &["No workload was down"]);
        assert_eq!(cluster.node_of(&admin.wait_until_whole(cluster)[0]), "node-2");
        assert!(outages.so_far().is_empty(), "{:?}", outages.so_far());
    }
}

#[test]
fn a_pod_whose_surge_is_refused_stays_until_the_cause_is_mended() {
    let single = SingleReplica::start();
    let SingleReplica { cluster, pod, sre, .. } = &single;

    // A change freeze, which a review of the user's rights does not show.
    let freeze = |kind: &str, spec| {
        cluster.create(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": kind,
            "metadata": {"name": "freeze"},
            "spec": spec,
        }))
    };
    let updates = json!({
        "apiGroups": ["apps"], "apiVersions": ["v1"],
        "operations": ["UPDATE"], "resources": ["deployments"],
    });
    let refusal = json!({"expression": "false", "message": "changes are frozen"});
    freeze(
        "ValidatingAdmissionPolicy",
        json!({"matchConstraints": {"resourceRules": [updates]}, "validations": [refusal]}),
    );
    freeze(
        "ValidatingAdmissionPolicyBinding",
        json!({"policyName": "freeze", "validationActions": ["Deny"]}),
    );
    let is_frozen = || {
        let change = "annotate deployment -n shop admin a=b --dry-run=server";
        cluster.kubectl.run(change).code != Some(0)
    };
    wait_until("the freeze to begin", is_frozen);

    let stopped = run(cluster, sre, "node-1 --yes");
    assert_ends(&stopped, 1, &["could not begin", "changes are frozen", "To go on, run: "]);
    assert!(cluster.living_uid(pod).is_some());

    cluster.kubectl.run("delete validatingadmissionpolicybinding freeze").expect_success();
    wait_until("the freeze to end", || !is_frozen());
    single.expect_a_drain_with_no_outage();
}

#[test]
#[ignore = "waits for five minutes"]
fn a_pod_whose_surge_never_turns_ready_stays_until_a_later_run() {
    let single = SingleReplica::start();
    let SingleReplica { cluster, admin, pod, sre, .. } = &single;

    cluster.kubelet.delay_ready(&admin.pods(), Duration::from_secs(3600));
    let mut roll = spawn(cluster, sre, "node-1 --yes --accept-downtime");
    wait_for_the_end(&mut roll);
    let (code, said) = (roll.wait().code(), roll.output());
    let needles = ["became Ready in five minutes", "kubectl rollout undo", "To go on, run: "];
    assert!(code == Some(1) && needles.iter().all(|it| said.contains(it)), "{code:?}: {said}");
    assert!(cluster.living_uid(pod).is_some());

    cluster.kubelet.delay_ready(&admin.pods(), Duration::ZERO);
    single.expect_a_drain_with_no_outage();
}

#[test]
fn an_owner_that_undoes_the_surge_gets_one_restart() {
    let single = SingleReplica::start();
    let SingleReplica { cluster, admin, pod, sre, .. } = &single;
    cluster.kubelet.delay_ready(&admin.pods(), Duration::from_secs(3600));
    let path = path_of(&admin.object);
    let own = path.clone();
    let _owner = cluster.api.control(move |api| {
        let deployment = api.get(&own);
        // Undone any sooner, a restart would leave no ReplicaSet to count.
        let is_seen =
            deployment["status"]["observedGeneration"] == deployment["metadata"]["generation"];
        if is_seen && deployment["spec"]["template"]["metadata"]["annotations"].is_object() {
            api.patch(&own, &json!({"spec": {"template": {"metadata": {"annotations": null}}}}));
        }
    });
    assert_ends(&run(cluster, sre, "node-1 --yes"), 1, &["its owner undoes the restart"]);
    assert_ends(&run(cluster, sre, "node-1 --yes"), 1, &["shop/admin"]);
    let sets = cluster.api.list("/apis/apps/v1/namespaces/shop/replicasets");
    assert_eq!(sets.len(), 2, "{}", cluster.api.get(&path));
    assert!(cluster.living_uid(pod).is_some());
}

#[test]
fn the_plan_knows_that_a_full_quota_leaves_no_room_for_a_surge() {
    let single = SingleReplica::start();
    let SingleReplica { cluster, sre, .. } = &single;
    let one = json!({"pods": "1"});
    let quota = path_of(&cluster.create(&json!({
        "apiVersion": "v1", "kind": "ResourceQuota",
        "metadata": {"namespace": "shop", "name": "tight"}, "spec": {"hard": one},
    })));
    cluster.api.patch(&format!("{quota}/status"), &json!({"status": {"hard": one, "used": one}}));
    assert_ends(&run(cluster, sre, "node-1 --yes"), 1, &["shop/admin", "Nothing was changed"]);
    cluster.api.delete(&quota);
    single.expect_a_drain_with_no_outage();
}

#[test]
fn a_roll_that_stops_withdraws_its_request_for_a_switchover() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1", "node-2", "node-3"]);
    cluster.kubelet.backdate_ready("db/*", Duration::from_secs(3600));
    // The stand-in for Patroni never answers.
    let patroni = Patroni::new("db/pg", 2).apart().start(&cluster);
    let labels = json!({"application": "spilo", "cluster-name": "pg"});
    cluster.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {
        "namespace": "db", "name": "pg-config", "labels": labels, "annotations": {"config": "{}"},
    }}));
    let is_asked = || {
        let request = cluster.api.find("/api/v1/namespaces/db/configmaps/pg-failover");
        request.is_some_and(|it| it["metadata"]["annotations"]["member"].is_string())
    };
    let (sre, node) = (user(&cluster, "drainguard-drain"), cluster.node_of(&patroni.primary()));

    for signal in [Signal::Terminate, Signal::Kill] {
        let mut roll = spawn(&cluster, &sre, &format!("{node} --yes"));
        wait_until("the request", || roll.is_running() && is_asked());
        roll.signal(signal);
        assert!(!roll.wait().success());
        assert_eq!(is_asked(), matches!(signal, Signal::Kill), "{}", roll.output());
    }
    run(&cluster, &sre, &format!("{node} --abort")).expect_success();
    assert!(!is_asked());
}
