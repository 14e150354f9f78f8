use proptest::prelude::*;
use serde_json::json;

use super::objects::Mons;
use crate::scene::*;

const WAIT: &[&str] = &["wait QuorumAtRisk"];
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
        (
            "a spare node",
            |s| s,
            GOES,
            "about 20 min. Once it has gone, cut that to 10 min with: kubectl scale deployment -n rook rook-ceph-mon-a --replicas=0",
        ),
        (
            "no spare node",
            |s| s.remove("n4"),
            NO_TARGET,
            "0/3 nodes fit: 1 being drained (n1), 2 ruled out by its anti-affinity (n2, n3)",
        ),
        ("spare is cordoned", |s| s.patch("n4", cordoned()), NO_TARGET, "1 cordoned (n4)"),
        (
            "spare is full",
            |s| s.patch("n4", json!({"status": {"allocatable": {"pods": "0"}}})),
            &["warned NowhereToGo", "warned PinnedMon"],
            "short of pods",
        ),
        (
            "reboot intent",
            |s| s.remove("n4").patch("n1", annotations(json!({"drainguard.dev/intent": "reboot"}))),
            &[],
            "",
        ),
        (
            "a known rebooter",
            |s| s.remove("n4").called_by("system:serviceaccount:kube-system:kured", None),
            &[],
            "",
        ),
        ("not pinned", |s| s.patch("mon-a", json!({"spec": {"nodeSelector": null}})), &[], ""),
        (
            "pinned by a custom label",
            |s| s.patch(
                "mon-a",
                json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": null, "host": "n1"}}}),
            ),
            GOES,
            "",
        ),
        (
            "pinned by its volume",
            |s| s.remove("n4")
                .volume("rook", Some("n1"))
                .patch("mon-a", json!({"spec": with(mounting(), json!({"nodeSelector": null}))}))
                .patch("mon-a", json!({"spec": {"nodeSelector": null}})),
            NO_TARGET,
            "",
        ),
        (
            "placement excludes the spare",
            |s| s.ceph(json!({"spec": {"placement": {"all": placed_on("storage")}}})),
            NO_TARGET,
            "selector or affinity",
        ),
        (
            "mon placement outranks all",
            |s| s.ceph(json!({"spec": {"placement": {
                "all": placed_on("storage"),
                "mon": placed_on("kubernetes.io/hostname"),
            }}})),
            GOES,
            "",
        ),
        (
            "tolerations add up",
            |s| s.patch("n4", tainted("storage", "NoSchedule"))
                .ceph(json!({"spec": {"placement": {
                    "all": {"tolerations": [{"key": "storage", "operator": "Exists"}]},
                    "mon": {},
                }}})),
            GOES,
            "",
        ),
        (
            "several on a node",
            |s| s.remove("n4").ceph(json!({"spec": {"mon": {"allowMultiplePerNode": true}}})),
            GOES,
            "",
        ),
        (
            "but not on the host network",
            |s| s.remove("n4")
                .ceph(json!({"spec": {
                    "mon": {"allowMultiplePerNode": true},
                    "network": {"provider": "host"},
                }})),
            NO_TARGET,
            "",
        ),
        (
            "a stretch mon keeps its zone",
            |s| s.patch("n1", labels(json!({"topology.kubernetes.io/zone": "a"})))
                .ceph(json!({"spec": {"mon": {"stretchCluster": {"zones": []}}}})),
            NO_TARGET,
            "",
        ),
        (
            "garbled placement",
            |s| s.ceph(json!({"spec": {"placement": {"mon": {"tolerations": 7}}}})),
            NO_TARGET,
            "cannot be read (spec.placement.mon",
        ),
        ("a shorter timeout", |s| health_check(s, json!({"timeout": "2m"})), GOES, "about 4 min"),
        ("timeout 0", |s| health_check(s, json!({"timeout": "0"})), DISABLED, ""),
        ("check disabled", |s| health_check(s, json!({"disabled": true})), DISABLED, ""),
        (
            "another mon is not reconciled",
            |s| s.add(with(
                workload(
                    "Deployment",
                    "rook/rook-ceph-mon-b",
                    1,
                    &json!({"app": "rook-ceph-mon"}),
                    &json!({}),
                ),
                labels(json!({"ceph.rook.io/do-not-reconcile": ""})),
            )),
            DISABLED,
            "rook/rook-ceph-mon-b",
        ),
        (
            "no advice to stop a mon that must stay",
            |s| s.patch("mon-b", ready(false)),
            &["wait QuorumAtRisk"],
            "",
        ),
        (
            "every finding is given",
            |s| s.remove("n4").patch("mon-b", ready(false)),
            &["wait QuorumAtRisk", "action NoFailoverTarget"],
            "",
        ),
    ]);
}

/// On a node that is coming back, so that `mon-failover` has nothing to say.
fn mons() -> Scene {
    Scene::new(5).built(|s| {
        s.mons(&["a", "b", "c"])
            .patch("n1", annotations(json!({"drainguard.dev/intent": "reboot"})))
    })
}

fn list(scene: &mut Scene, data: serde_json::Value) -> &mut Scene {
    scene.patch("rook-ceph-mon-endpoints", json!({"data": data}))
}

fn health<'a>(scene: &'a mut Scene, check: &str, message: &str) -> &'a mut Scene {
    scene.ceph(json!({"status": {"ceph": {"details": {check: {"message": message}}}}}))
}

#[test]
#[rustfmt::skip]
fn the_other_mons_must_be_a_majority() {
    check(mons, |s| s.evict("rook/mon-a"), &[
        ("all up", |s| s, &[], ""),
        (
            "one not Ready",
            |s| s.patch("mon-b", ready(false)),
            WAIT,
            "1 of 3 members up, and quorum needs 2: mon b (mon-b) is not Ready",
        ),
        ("one has no pod", |s| s.remove("mon-b"), WAIT, "mon b has no pod"),
        ("one reserved", |s| s.reserve("mon-c"), WAIT, "reserved"),
        (
            "one Ready for 59 s",
            |s| s.patch("mon-b", ready_since("2030-01-01T11:59:01Z")),
            WAIT,
            "less than 60 s",
        ),
        ("one Ready for 60 s", |s| s.patch("mon-b", ready_since("2030-01-01T11:59:00Z")), &[], ""),
        (
            "a canary is no mon",
            |s| s.patch("mon-b", labels(json!({"mon_canary": "true"}))),
            WAIT,
            "no pod",
        ),
        (
            "an unlisted pod has no vote",
            |s| s.patch("mon-b", labels(json!({"mon": "z"}))),
            WAIT,
            "no pod",
        ),
        ("one out of quorum", |s| list(s, json!({"outOfQuorum": "b"})), WAIT, "out of quorum"),
        ("itself out of quorum", |s| list(s, json!({"outOfQuorum": "a"})).remove("mon-b"), &[], ""),
        ("itself not Ready", |s| s.patch("mon-a", ready(false)).remove("mon-b"), &[], ""),
        (
            "MON_DOWN names the healthy",
            |s| health(s, "MON_DOWN", "1/3 mons down, quorum a,b"),
            WAIT,
            "mon c (mon-c) is out of quorum",
        ),
        ("MON_DOWN leaves it out", |s| health(s, "MON_DOWN", "1/3 mons down, quorum b,c"), &[], ""),
        (
            "but counts on one that has gone since",
            |s| health(s, "MON_DOWN", "1/3 mons down, quorum b,c").patch("mon-b", ready(false)),
            WAIT,
            "mon b (mon-b) is not Ready",
        ),
        ("MON_DOWN garbled", |s| health(s, "MON_DOWN", "trouble"), WAIT, "names no quorum"),
        ("Ceph unreachable", |s| health(s, "error", "timed out"), WAIT, "cannot reach Ceph"),
        ("another warning", |s| health(s, "OSD_DOWN", "1 osds down"), &[], ""),
        (
            "an external mon is up while listed",
            |s| list(s, json!({"externalMons": "c"})).remove("mon-c"),
            &[],
            "",
        ),
        (
            "five listed, three pods",
            |s| list(s, json!({"data": "a=1,b=1,c=1,d=1,e=1"})),
            WAIT,
            "2 of 5",
        ),
        (
            "two mons",
            |s| list(s, json!({"data": "a=1,b=1"})),
            &["action QuorumAtRisk"],
            "drainguard allow",
        ),
        (
            "no list",
            |s| s.remove("rook-ceph-mon-endpoints"),
            WAIT,
            "rook/rook-ceph-mon-endpoints is missing",
        ),
        (
            "garbled list",
            |s| list(s, json!({"data": "a=1,oops"})),
            WAIT,
            r#"cannot be read ("oops" is not id=address)"#,
        ),
    ]);
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn a_mon_list_that_is_read_has_distinct_members(data in "([a-c ]{0,2}=?\\PC{0,3},?){0,6}") {
        if let Ok(mons) = Mons::parse(&[("data".to_owned(), data)].into()) {
            prop_assert!(!mons.members.is_empty() && mons.members.is_sorted_by(|a, b| a < b));
        }
    }
}

/// Nodes `n1` to `n3` are in the zones `z1` to `z3`, and the spare one in this.
fn spare_in<'a>(scene: &'a mut Scene, spare: &str) -> &'a mut Scene {
    for (node, zone) in [("n1", "z1"), ("n2", "z2"), ("n3", "z3"), ("n4", spare)] {
        scene.patch(node, labels(json!({"topology.kubernetes.io/zone": zone})));
    }
    scene
}

fn zones(names: &[&str]) -> serde_json::Value {
    json!({"zones": names.iter().map(|name| json!({"name": name})).collect::<Vec<_>>()})
}

fn arbiter_on(label: &str) -> serde_json::Value {
    let mut stretch = zones(&["z1", "z2", "z3"]);
    stretch["zones"][0]["arbiter"] = json!(true);
    let placement = json!({"arbiter": placed_on(label), "mon": placed_on("storage")});
    json!({"spec": {"mon": {"stretchCluster": stretch}, "placement": placement}})
}

#[test]
#[rustfmt::skip]
fn a_new_mon_goes_where_rook_would_put_it() {
    check(|| Scene::new(4).built(|s| s.mons(&["a", "b", "c"])), |s| s.evict("rook/mon-a"), &[
        (
            "the spare node is in a zone that has a mon",
            |s| spare_in(s, "z2").ceph(json!({"spec": {"mon": zones(&["z1", "z2", "z3"])}})),
            NO_TARGET,
            "",
        ),
        (
            "it is in the mon's own zone",
            |s| spare_in(s, "z1").ceph(json!({"spec": {"mon": zones(&["z1", "z2", "z3"])}})),
            GOES,
            "",
        ),
        (
            "it is in the first free zone",
            |s| spare_in(s, "z0").ceph(json!({"spec": {"mon": zones(&["z0", "z1", "z2", "z3"])}})),
            GOES,
            "",
        ),
        ("the arbiter's placement bars it", |s| spare_in(s, "z1").ceph(arbiter_on("x")), NO_TARGET, ""),
        (
            "the arbiter's placement takes the place of the mons'",
            |s| spare_in(s, "z1").ceph(arbiter_on("kubernetes.io/hostname")),
            GOES,
            "",
        ),
        (
            "a floating mon switches failover off",
            |s| s.ceph(json!({"spec": {"mon": {"floatingMon": {"name": "c"}}}})),
            DISABLED,
            "has a floating one",
        ),
    ]);
}
