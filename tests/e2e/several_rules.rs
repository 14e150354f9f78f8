//! One group under both `primary` and `quorum`.

use std::thread;

use serde_json::{Value, json};

use crate::harness::fixtures::App;
use crate::harness::{
    Cluster, ClusterOptions, Drainguard, DrainguardOptions, Scene, Verdict, items, pod_path, text,
};

const NO_STANDBY: &str = "primary/NoReadyStandby";
const QUORUM: &str = "quorum/QuorumAtRisk";
const MEMBERS: [&str; 3] = ["db/raft-0", "db/raft-1", "db/raft-2"];

fn set_role(cluster: &Cluster, pod: &str, role: &str) {
    cluster.api.patch(&pod_path(pod), &json!({"metadata": {"labels": {"role": role}}}));
}

#[test]
fn either_rule_holds_a_member_and_both_share_one_lease() {
    let guard = DrainguardOptions { processes: 2, ..DrainguardOptions::default() };
    let nodes = ["node-1", "node-2", "node-3", "node-4"];
    let cluster = Scene::start_with(ClusterOptions::default(), guard, &nodes);
    let raft = App::stateful_set("db/raft", 3).apart();
    cluster.set_policy(&json!({"profiles": [{
        "name": "raft",
        "rules": ["primary", "quorum"],
        "selector": {"matchLabels": raft.selector()},
        "primary": {"matchLabels": {"role": "leader"}},
        "standby": {"matchLabels": {"role": "follower"}},
    }]}));
    raft.start(&cluster);
    let [leader, follower, witness] = MEMBERS;
    set_role(&cluster, leader, "leader");
    set_role(&cluster, witness, "witness");

    // The quorum could spare the leader, but nobody could take over.
    cluster.expect_eviction(leader, Verdict::Denied(&[NO_STANDBY]));
    set_role(&cluster, follower, "follower");
    cluster.expect_eviction(leader, Verdict::Allowed);

    // The follower could take over, but the quorum can spare nobody.
    cluster.kubelet.hold_unready(witness);
    cluster.expect_eviction(leader, Verdict::Denied(&[QUORUM]));
    cluster.expect_eviction(follower, Verdict::Denied(&[QUORUM]));
    cluster.expect_eviction(witness, Verdict::Allowed);
    cluster.kubelet.release(witness);

    cluster.kubelet.hold_unready(follower);
    cluster.expect_eviction(leader, Verdict::Denied(&[NO_STANDBY, QUORUM]));
    cluster.kubelet.release(follower);
    for member in MEMBERS {
        cluster.expect_eviction(member, Verdict::Allowed);
    }

    let groups = cluster.drainguard("status -o json").json()["groups"].take();
    let rules: Vec<&Value> = items(&groups).iter().map(|group| &group["rules"]).collect();
    assert_eq!(rules, [&json!(["primary", "quorum"])]);
    of_three_evictions_at_once_one_passes(&cluster);
}

fn of_three_evictions_at_once_one_passes(cluster: &Cluster) {
    cluster.kubelet.hold_terminating("db/*");
    let replies = thread::scope(|scope| {
        let requests =
            MEMBERS.map(|member| scope.spawn(move || (member, cluster.api.evict(member))));
        requests.map(|request| request.join().expect("a reply"))
    });
    let passed: Vec<_> = replies.iter().filter(|(_, reply)| reply.is_success()).collect();
    let [(gone, _)] = passed[..] else { panic!("{replies:#?}") };

    let leases = cluster.api.list(Drainguard::LEASES);
    let [lease] = &leases[..] else { panic!("{leases:#?}") };
    let ledger = text(&lease["metadata"]["annotations"]["drainguard.dev/ledger"]);
    let ledger: Value = serde_json::from_str(ledger).expect("a ledger");
    let reserved =
        items(&ledger["reservations"]).iter().map(|held| format!("db/{}", text(&held["pod"])));
    assert_eq!(reserved.collect::<Vec<_>>(), [*gone]);
}
