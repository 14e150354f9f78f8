use serde_json::json;

use crate::engine::scene::*;

const GOES: &[&str] = &["warned PinnedMon"];
const NO_TARGET: &[&str] = &["action NoFailoverTarget"];
const DISABLED: &[&str] = &["action FailoverDisabled"];

fn placed_on(label: &str) -> serde_json::Value {
    let terms = json!([{"matchExpressions": [{"key": label, "operator": "Exists"}]}]);
    json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}})
}

fn health_check(scene: &mut Scene, check: serde_json::Value) -> &mut Scene {
    scene.ceph(json!({"spec": {"healthCheck": {"daemonHealth": {"mon": check}}}}))
}

#[test]
#[rustfmt::skip]
fn a_pinned_mon_needs_a_node_to_fail_over_to() {
    check(|| Scene::new(4).built(|s| s.mons(&["a", "b", "c"])), |s| s.evict("rook/mon-a"), &[
        ("a spare node", |s| s, GOES, "about 20 min. Once it has gone, cut that to 10 min with: kubectl scale deployment -n rook rook-ceph-mon-a --replicas=0"),
        ("no spare node", |s| s.remove("n4"), NO_TARGET, "0/3 nodes fit: 1 being drained (n1), 2 ruled out by its anti-affinity (n2, n3)"),
        ("spare is cordoned", |s| s.patch("n4", cordoned()), NO_TARGET, "1 cordoned (n4)"),
        ("spare is full", |s| s.patch("n4", json!({"status": {"allocatable": {"pods": "0"}}})), &["warned NowhereToGo", "warned PinnedMon"], "short of pods"),
        ("reboot intent", |s| s.remove("n4").patch("n1", annotations(json!({"drainguard.dev/intent": "reboot"}))), &[], ""),
        ("a known rebooter", |s| s.remove("n4").called_by("system:serviceaccount:kube-system:kured", None), &[], ""),
        ("not pinned", |s| s.patch("mon-a", json!({"spec": {"nodeSelector": null}})), &[], ""),
        ("pinned by a custom label", |s| s.patch("mon-a", json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": null, "host": "n1"}}})), GOES, ""),
        ("pinned by its volume", |s| s.remove("n4").volume("rook", Some("n1")).patch("mon-a", json!({"spec": with(mounting(), json!({"nodeSelector": null}))})).patch("mon-a", json!({"spec": {"nodeSelector": null}})), NO_TARGET, ""),
        ("placement excludes the spare", |s| s.ceph(json!({"spec": {"placement": {"all": placed_on("storage")}}})), NO_TARGET, "selector or affinity"),
        ("mon placement outranks all", |s| s.ceph(json!({"spec": {"placement": {"all": placed_on("storage"), "mon": placed_on("kubernetes.io/hostname")}}})), GOES, ""),
        ("tolerations add up", |s| s.patch("n4", tainted("storage", "NoSchedule")).ceph(json!({"spec": {"placement": {"all": {"tolerations": [{"key": "storage", "operator": "Exists"}]}, "mon": {}}}})), GOES, ""),
        ("several on a node", |s| s.remove("n4").ceph(json!({"spec": {"mon": {"allowMultiplePerNode": true}}})), GOES, ""),
        ("but not on the host network", |s| s.remove("n4").ceph(json!({"spec": {"mon": {"allowMultiplePerNode": true}, "network": {"provider": "host"}}})), NO_TARGET, ""),
        ("a stretch mon keeps its zone", |s| s.patch("n1", labels(json!({"topology.kubernetes.io/zone": "a"}))).ceph(json!({"spec": {"mon": {"stretchCluster": {"zones": []}}}})), NO_TARGET, ""),
        ("garbled placement", |s| s.ceph(json!({"spec": {"placement": {"mon": {"tolerations": 7}}}})), NO_TARGET, "cannot be read (spec.placement.mon"),
        ("a shorter timeout", |s| health_check(s, json!({"timeout": "2m"})), GOES, "about 4 min"),
        ("timeout 0", |s| health_check(s, json!({"timeout": "0"})), DISABLED, ""),
        ("check disabled", |s| health_check(s, json!({"disabled": true})), DISABLED, ""),
        ("another mon is not reconciled", |s| s.add(with(workload("Deployment", "rook/rook-ceph-mon-b", 1, &json!({"app": "rook-ceph-mon"}), &json!({})), labels(json!({"ceph.rook.io/do-not-reconcile": ""})))), DISABLED, "rook/rook-ceph-mon-b"),
        ("no advice to stop a mon that must stay", |s| s.patch("mon-b", ready(false)), &["wait QuorumAtRisk"], ""),
        ("every finding is given", |s| s.remove("n4").patch("mon-b", ready(false)), &["wait QuorumAtRisk", "action NoFailoverTarget"], ""),
    ]);
}
