//! Pods and nodes that take more than an eviction.

use std::slice::from_ref;
use std::time::Duration;

use serde_json::json;

use super::{
    ALL, REBOOT_TIME, assert_ends, events, finish, run, spawn, traces, user, wait_for_the_end,
};
use crate::harness::fixtures::App;
use crate::harness::{Cluster, Kubectl, Machines, Outages, pod_path, wait_until};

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
    assert_ends(&stopped, 1, &["cannot be handed over", "changes are frozen", "To go on, run: "]);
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
fn a_pod_that_tolerates_the_cordon_is_moved_once_and_its_downtime_is_named() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1", "node-2"]);
    let tolerant = |app: App| app.pod_spec("tolerations", json!([{"operator": "Exists"}]));
    let (sre, machines) =
        (user(&cluster, "drainguard-drain"), Machines::start(&cluster, REBOOT_TIME));
    let roll = format!("node-1 --reboot --yes -o json --exec '{}'", machines.command());

    // Its successor has only the same node to go to, but its sibling serves meanwhile.
    let agent = tolerant(App::deployment("ops/agent", 2).apart());
    agent.start(&cluster);
    let outages = Outages::watch(&cluster, from_ref(&agent));
    let output = run(&cluster, &sre, &roll).expect_success().stdout;
    assert_eq!(events(&output, "evicted").len(), 1, "{output}");
    agent.wait_until_whole(&cluster);

    tolerant(App::deployment("ops/relay", 1).preferring(["node-1", "node-2"])).start(&cluster);
    assert_ends(&run(&cluster, &sre, &roll), 1, &["ops/relay", "goes down with the node"]);
    assert_eq!(machines.log().rebooted.len(), 1);
    run(&cluster, &sre, &format!("{roll} --accept-downtime")).expect_success();
    assert_eq!((machines.log().rebooted.len(), traces(&cluster)), (2, Vec::new()));
    assert!(outages.so_far().is_empty(), "{:?}", outages.so_far());
}

#[test]
fn strimzis_drain_cleaner_is_sent_the_eviction_that_its_budget_refuses() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1", "node-2", "node-3", "node-4"]);
    let kafka = App::stateful_set("data/kafka", 3).label("strimzi.io/cluster", "main");
    let mut kafka = kafka.apart().max_unavailable(0);
    kafka.budget.as_mut().expect("a budget")["metadata"]["ownerReferences"] = json!([{
        "apiVersion": "kafka.strimzi.io/v1", "kind": "Kafka",
        "name": "main", "uid": "main", "controller": true,
    }]);
    let broker = kafka.start(&cluster).remove(0);
    let (sre, roll) =
        (user(&cluster, "drainguard-drain"), format!("{} --yes", cluster.node_of(&broker)));
    assert_ends(&run(&cluster, &sre, &roll), 1, &["install Strimzi's Drain Cleaner"]);

    App::deployment("strimzi/strimzi-drain-cleaner", 2).apart().start(&cluster);
    let roll = spawn(&cluster, &sre, &roll);
    // The test stands in for the Drain Cleaner, which acts only on a request, and for the operator.
    let refused = [r#"subresource="eviction""#, r#"code="429""#];
    wait_until("an eviction", || {
        cluster.api_server_metric("apiserver_request_total", &refused) > 0.0
    });
    cluster.api.delete(&pod_path(&broker));
    assert!(finish(roll).contains("No workload was down"));
}

#[test]
fn the_control_plane_is_rebooted_one_node_at_a_time() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1", "node-2", "node-3"]);
    let (sre, machines) =
        (user(&cluster, "drainguard-drain"), Machines::start(&cluster, REBOOT_TIME));
    let roll = format!("{ALL} --reboot --max-parallel 3 --yes --exec '{}'", machines.command());
    let role = "node-role.kubernetes.io/control-plane";

    cluster.kubectl.run(&format!("label nodes --all {role}=")).expect_success();
    run(&cluster, &sre, &roll).expect_success();
    assert_eq!((machines.log().rebooted.len(), machines.log().most_at_once), (3, 1));

    cluster.kubectl.run(&format!("label nodes node-2 node-3 {role}-")).expect_success();
    assert_ends(&run(&cluster, &sre, &roll), 1, &["the API server may be away"]);
    run(&cluster, &sre, &format!("{roll} --accept-downtime")).expect_success();
    assert_eq!(machines.log().rebooted.len(), 6);
}
