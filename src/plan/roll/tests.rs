use serde_json::json;

use super::*;
use crate::api::Reason;
use crate::scene::*;

type Build = fn(&mut Scene) -> &mut Scene;

fn terms(finish: Finish) -> Terms {
    Terms::new(finish, Flags::default(), Default::default())
}

fn in_a_roll<T>(scene: &Scene, ask: impl FnOnce(World) -> T) -> T {
    scene.with_world(|world| ask(World { policy: &world.policy.for_a_roll(), ..world }))
}

fn schedule(scene: &Scene, finish: Finish, nodes: &str, skip_refused: bool) -> Schedule {
    let nodes: Vec<Name> = nodes.split(' ').map(Name::from).collect();
    let request = Request {
        nodes: &nodes,
        max_parallel: 3,
        skip_refused,
        is_proven: true,
        ..Request::default()
    };
    in_a_roll(scene, |world| Schedule::new(world, &terms(finish), &request))
}

fn waves(schedule: &Schedule) -> String {
    schedule.waves.iter().map(|wave| wave.join(" ")).collect::<Vec<_>>().join(", ")
}

fn control_plane(scene: &mut Scene, nodes: usize) -> &mut Scene {
    let role = labels(json!({"node-role.kubernetes.io/control-plane": ""}));
    (1..=nodes).fold(scene, |scene, at| scene.patch(&format!("n{at}"), role.clone()))
}

fn tolerant() -> serde_json::Value {
    json!({"tolerations": [{"operator": "Exists"}]})
}

fn large() -> serde_json::Value {
    json!({"containers": [{"resources": {"requests": {"cpu": "3"}}}]})
}

#[test]
fn nodes_go_together_while_groups_budgets_and_room_allow() {
    let table: [(&str, Build, &str); 8] = [
        ("empty nodes", |s| s, "n1 n2 n3"),
        ("a pair", |s| s.web(&["n1", "n2"]), "n1 n3, n2"),
        ("the control plane goes in turn", |s| control_plane(s, 3), "n1, n2, n3"),
        ("five replicas spare two", |s| s.web(&["n1", "n2", "n3", "n4", "n4"]), "n1 n2, n3"),
        (
            "a budget spares fewer",
            |s| s.web(&["n1", "n2", "n3", "n4", "n4"]).add(budget("app/pdb", json!({}), 5, 4, 5)),
            "n1, n2, n3",
        ),
        ("the primary goes last", |s| s.postgres(2), "n2 n3, n1"),
        (
            "one spare node has room for one large pod",
            |s| {
                s.deployment("a", &["n1"], json!({}), large())
                    .deployment("b", &["n2"], json!({}), large())
                    .deployment("c", &["n3"], json!({}), large())
            },
            "n1, n2, n3",
        ),
        (
            "a pod that waits for its own node holds up no other",
            |s| s.deployment("a", &["n1"], json!({}), pinned("n1")),
            "n1 n2 n3",
        ),
    ];
    for (name, build, expected) in table {
        let mut schedule = schedule(&Scene::new(4).built(build), Finish::Reboot, "n1 n2 n3", false);
        schedule.waves.iter_mut().for_each(|wave| wave.sort());
        assert_eq!(waves(&schedule), expected, "{name}");
    }
}

#[test]
fn the_plan_names_what_each_node_costs() {
    use Finish::{Delete, Reboot};
    let table: [(&str, Finish, Build, &[&str]); 23] = [
        ("a pair", Reboot, |s| s.web(&["n1", "n1"]), &[]),
        ("a sole replica is surged", Reboot, |s| s.web(&["n1"]), &["Handover SurgeInProgress"]),
        (
            "also past its budget",
            Reboot,
            |s| s.web(&["n1"]).add(budget("app/pdb", json!({}), 1, 1, 1)),
            &["Handover SurgeInProgress"],
        ),
        (
            "whatever the policy's mode and exceptions",
            Reboot,
            |s| {
                let off = json!([{"rules": ["availability"], "mode": "Disabled"}]);
                s.deployment("web", &["n1"], json!({}), pinned("n1"))
                    .policy(json!({"mode": "Warn", "exceptions": off}))
            },
            &["Downtime Downtime"],
        ),
        (
            "a primary is switched over",
            Reboot,
            |s| s.postgres(2).patroni_config(json!({})),
            &["Handover SwitchoverInProgress"],
        ),
        (
            "a surge that was begun is waited for, whatever the budget allows",
            Reboot,
            |s| {
                s.web(&["n1", "n2"])
                    .patch("web", json!({"spec": {"replicas": 1}}))
                    .patch("web-1", ready(false))
                    .add(budget("app/pdb", json!({}), 1, 0, 1))
            },
            &["Wait LastReplica"],
        ),
        (
            "a surge loses a marked pod's work",
            Reboot,
            |s| {
                s.web(&["n1"])
                    .patch("web-0", annotations(json!({"karpenter.sh/do-not-disrupt": "true"})))
            },
            &["Downtime WorkLost", "Handover SurgeInProgress"],
        ),
        (
            "a sole replica that tolerates the cordon may end with the node",
            Reboot,
            |s| s.deployment("web", &["n1"], json!({}), tolerant()),
            &["Downtime ComesBack", "Handover SurgeInProgress"],
        ),
        (
            "one of a pair only may come back",
            Reboot,
            |s| s.deployment("web", &["n1", "n2"], json!({}), tolerant()),
            &["Notice ComesBack"],
        ),
        (
            "a budget holds on a dead node",
            Delete,
            |s| s.web(&["n1"]).add(budget("app/pdb", json!({}), 1, 1, 1)).patch("n1", dead()),
            &["Blocked BudgetExhausted", "Notice DeadNode"],
        ),
        (
            "a node under someone else's cordon does not come back",
            Reboot,
            |s| {
                s.deployment("web", &["n1", "n2", "n3"], json!({}), apart(json!({"app": "web"})))
                    .patch("n1", cordoned())
            },
            &["Downtime NowhereToGo", "Notice other"],
        ),
        ("one of three of the control plane", Reboot, |s| control_plane(s, 3), &[]),
        (
            "while another is dead",
            Reboot,
            |s| control_plane(s, 3).patch("n2", unready_since("2030-01-01T10:00:00Z")),
            &["Blocked other"],
        ),
        ("its only node", Reboot, |s| control_plane(s, 1), &["Downtime other"]),
        ("which is never deleted", Delete, |s| control_plane(s, 1), &["Blocked other"]),
        ("a sole primary", Reboot, |s| s.postgres(1), &["Blocked SolePrimary"]),
        (
            "goes with an override of its own",
            Reboot,
            |s| s.postgres(1).patch("pg-0", annotations(json!({"drainguard.dev/allow": "agreed"}))),
            &["Downtime SolePrimary"],
        ),
        (
            "but not with its node's",
            Reboot,
            |s| {
                s.postgres(1).patch("n1", annotations(json!({"drainguard.dev/allow": "backed up"})))
            },
            &["Blocked SolePrimary"],
        ),
        ("no owner", Reboot, |s| s.add(pod("app/shell", "n1", json!({}))), &["Blocked other"]),
        (
            "an emptyDir",
            Reboot,
            |s| {
                s.deployment(
                    "web",
                    &["n1", "n2"],
                    json!({}),
                    json!({"volumes": [{"emptyDir": {}}]}),
                )
            },
            &["Blocked other"],
        ),
        (
            "a marked Job is waited for",
            Reboot,
            |s| {
                s.add(with(pod("app/train", "n1", json!({})), owner("Job", "train")))
                    .patch("train", annotations(json!({"karpenter.sh/do-not-disrupt": "true"})))
                    .patch("train", json!({"metadata": {"ownerReferences": [
                        {"apiVersion": "batch/v1", "kind": "Job", "name": "train", "controller": true},
                    ]}}))
            },
            &["Wait WorkLost"],
        ),
        (
            "a replica that only this node fits waits for a reboot",
            Reboot,
            |s| s.deployment("web", &["n1", "n2", "n3"], json!({}), apart(json!({"app": "web"}))),
            &[],
        ),
        (
            "and is lost with the node",
            Delete,
            |s| s.deployment("web", &["n1", "n2", "n3"], json!({}), apart(json!({"app": "web"}))),
            &["Downtime NowhereToGo"],
        ),
    ];
    for (name, finish, build, expected) in table {
        let schedule = schedule(&Scene::new(3).built(build), finish, "n1", false);
        let short = |concern: &Concern| {
            format!("{:?} {}", concern.impact, concern.reason.map_or("other", Reason::name))
        };
        let concerns: Vec<_> = schedule.concerns().collect();
        assert_eq!(
            concerns.iter().copied().map(short).collect::<Vec<_>>(),
            expected,
            "{name}: {concerns:?}"
        );
    }
}

#[test]
fn a_node_that_is_left_out_makes_room_for_the_others() {
    let scene = Scene::new(3).built(|s| s.postgres(1).web(&["n2", "n3"]));
    let whole = schedule(&scene, Finish::Delete, "n1 n2", false);
    assert!(whole.nodes.iter().any(|node| node.is_refused(&terms(Finish::Delete))));

    let rest = schedule(&scene, Finish::Delete, "n1 n2", true);
    assert_eq!((waves(&rest), rest.skipped[0].name.as_str()), ("n2".into(), "n1"));
}

#[test]
fn for_want_of_room_only_some_nodes_are_left_out() {
    let scene = Scene::new(4).built(|s| s.deployment("web", &["n1", "n2"], json!({}), large()));
    let rest = schedule(&scene, Finish::Delete, "n1 n2 n3 n4", true);
    assert_eq!((rest.nodes.len(), rest.skipped.len()), (2, 2), "{rest:?}");
    let scene = Scene::new(4).built(|s| s.web(&["n1", "n2", "n3", "n4"]));
    assert_eq!(schedule(&scene, Finish::Delete, "n1 n2 n3 n4", true).nodes.len(), 3);
}

#[test]
fn a_run_starts_a_node_only_once_its_groups_have_recovered() {
    let table: [(&str, Build, bool); 4] = [
        ("whole", |s| s, true),
        ("a sibling is starting", |s| s.patch("web-1", ready(false)), false),
        ("a sibling waits for a node", |s| s.patch("web-1", pending()), false),
        (
            "a sibling was broken before",
            |s| s.patch("web-1", unready_since("2030-01-01T10:00:00Z")),
            true,
        ),
    ];
    for (name, build, starts) in table {
        let scene = Scene::new(3).built(|s| build(s.web(&["n1", "n2", "n3"])));
        let started =
            in_a_roll(&scene, |world| {
                let expectation = Expectation { began: world.now, expects_missing: true };
                Waves::new(world, &terms(Finish::Reboot), Pace { expectation, ..Pace::default() })
                    .fill(&[], &mut vec!["n1".into()], 1, |_| true)
            });
        assert_eq!(!started.is_empty(), starts, "{name}");
    }
}

#[test]
fn a_run_takes_down_only_what_the_plan_named() {
    let scene = Scene::new(2).built(|s| s.deployment("web", &["n1"], json!({}), pinned("n1")));
    let mut terms = terms(Finish::Reboot);
    let concern = |terms: &Terms| {
        in_a_roll(&scene, |world| before_start(world, terms, &"n1".into(), &Away::default()))
    };
    assert_eq!(concern(&terms).map(|concern| concern.impact), Some(Impact::Blocked));

    terms.flags.downtime = true;
    terms.agree(schedule(&scene, Finish::Reboot, "n1", false).concerns());
    assert_eq!(concern(&terms), None);
}

fn static_pod(component: &str, node: &str) -> serde_json::Value {
    let mirror = annotations(json!({"kubernetes.io/config.mirror": "1"}));
    with(
        pod(&format!("kube-system/{component}-{node}"), node, json!({"component": component})),
        mirror,
    )
}

/// etcd on n1 to n3, and API servers on n4 and n5.
fn split_control_plane(scene: &mut Scene) -> &mut Scene {
    let etcd = ["n1", "n2", "n3"].map(|node| static_pod("etcd", node));
    let servers = ["n4", "n5"].map(|node| static_pod("kube-apiserver", node));
    etcd.into_iter().chain(servers).fold(scene, Scene::add)
}

fn lone_web(scene: &mut Scene) -> &mut Scene {
    scene.web(&["n1"])
}

fn quota(used: &str) -> serde_json::Value {
    let status = json!({"hard": {"pods": "5"}, "used": {"pods": used}});
    object("v1", "ResourceQuota", "app/team", json!({"status": status}))
}

#[test]
fn the_plan_says_why() {
    use Finish::{Delete, Reboot};
    let table: [(&str, Finish, &str, Build, &str); 13] = [
        ("etcd is whole", Reboot, "n1", split_control_plane, ""),
        (
            "a member's mirror pod has failed",
            Reboot,
            "n1",
            |s| {
                let s =
                    split_control_plane(s).patch("etcd-n2", unready_since("2030-01-01T10:00:00Z"));
                s.patch("etcd-n2", json!({"status": {"phase": "Failed"}}))
            },
            "Blocked without n1, etcd has 1 of 3 members up",
        ),
        (
            "members that the roll deletes may still count",
            Delete,
            "n1 n2",
            split_control_plane,
            "1 of 3 members up, which is too few. Those that the roll deletes still count",
        ),
        (
            "a dead node has the last copy",
            Delete,
            "n1",
            |s| s.volume("app", Some("n1")).patch("n1", dead()),
            "Blocked teardown/LocalData",
        ),
        (
            "a member of etcd is dead",
            Reboot,
            "n1",
            |s| split_control_plane(s).patch("n2", unready_since("2030-01-01T10:00:00Z")),
            "Blocked without n1, etcd has 1 of 3 members up",
        ),
        (
            "the only API server",
            Delete,
            "n4",
            |s| split_control_plane(s).remove("kube-apiserver-n5"),
            "Blocked without n4, kube-apiserver has 0 of 1 members up",
        ),
        ("a quota with room", Reboot, "n1", |s| lone_web(s).add(quota("4")), "Handover"),
        (
            "a full quota",
            Reboot,
            "n1",
            |s| lone_web(s).add(quota("5")),
            "ResourceQuota team has too little pods left",
        ),
        (
            "a claim that several may only read",
            Reboot,
            "n1",
            |s| {
                let modes = json!({"spec": {"accessModes": ["ReadWriteOnce", "ReadOnlyMany"]}});
                s.deployment("web", &["n1"], json!({}), mounting())
                    .volume("app", None)
                    .patch("data", modes)
            },
            "two nodes cannot mount its claim data at once",
        ),
        (
            "a pod that counts only after minutes",
            Reboot,
            "n1",
            |s| lone_web(s).patch("web", json!({"spec": {"minReadySeconds": 400}})),
            "its minReadySeconds of 400 would outlast a hand-over",
        ),
        (
            "an override that ends",
            Reboot,
            "n1",
            |s| s.postgres(1).patch("pg-0", allowed(Some("2030-01-01T12:10:00Z"))),
            "The override ends in 10m",
        ),
        (
            "a volume in a zone that goes",
            Delete,
            "n1",
            |s| {
                let zone = |name| labels(json!({"topology.kubernetes.io/zone": name}));
                s.stateful("db", &["n1", "n2"], false)
                    .patch("pv-db-0", zone("c"))
                    .patch("n1", zone("c"));
                ["n2", "n3", "n4", "n5"].into_iter().fold(s, |s, node| s.patch(node, zone("a")))
            },
            "no remaining node is in zone c",
        ),
        (
            "Karpenter adds a node",
            Delete,
            "n1",
            |s| {
                let karpenters = json!({"metadata": {"finalizers": ["karpenter.sh/termination"]}});
                s.deployment("web", &["n1"], json!({}), large()).patch("n1", karpenters);
                ["n2", "n3", "n4", "n5"].into_iter().fold(s, Scene::remove)
            },
            "Handover",
        ),
    ];
    for (name, finish, node, build, expected) in table {
        let schedule = schedule(&Scene::new(5).built(build), finish, node, false);
        let said: String =
            schedule.concerns().map(|it| format!("{:?} {}\n", it.impact, it.message)).collect();
        assert!(
            said.contains(expected) && said.is_empty() == expected.is_empty(),
            "{name}: {said}"
        );
    }
}

#[test]
fn a_step_with_no_reboot_or_deletion_may_still_stop_the_control_plane() {
    let impacts = |scene: &Scene, has_command, nodes: &[&str]| {
        let flags = Flags { has_command, ..Flags::default() };
        let terms = Terms::new(Finish::Cordon, flags, Default::default());
        let nodes = Vec::from_iter(nodes.iter().copied().map(Name::from));
        let request = Request { nodes: &nodes, max_parallel: 1, ..Request::default() };
        let schedule = in_a_roll(scene, |world| Schedule::new(world, &terms, &request));
        Vec::from_iter(schedule.concerns().map(|concern| concern.impact))
    };
    let mut scene = Scene::new(5).built(split_control_plane);
    assert_eq!(impacts(&scene, true, &["n1", "n4"]), []);
    assert_eq!(impacts(&scene, true, &["n1", "n2"]), [Impact::Blocked]);
    assert_eq!(impacts(&scene, false, &["n1", "n2"]), []);
    scene.patch("n2", unready_since("2030-01-01T10:00:00Z"));
    assert_eq!(impacts(&scene, true, &["n1"]), [Impact::Blocked]);
    assert_eq!(impacts(&scene, false, &["n1"]), []);
}

#[test]
fn the_plan_names_the_majority_that_is_lost_with_the_second_deleted_node() {
    let scene = Scene::new(4).built(|s| s.stateful("db", &["n1", "n2", "n3"], true));
    let schedule = schedule(&scene, Finish::Delete, "n1 n2", false);
    let lost = schedule.concerns().find(|it| it.reason == Some(Reason::MajorityAtRisk));
    assert_eq!(lost.map(|it| it.impact), Some(Impact::Downtime));
}

#[test]
fn the_plan_names_a_surge_that_has_no_readiness_probe() {
    let probed = json!({"containers": [{"readinessProbe": {"tcpSocket": {"port": 1}}}]});
    let scene =
        Scene::new(2).built(|s| s.web(&["n1"]).deployment("probed", &["n1"], json!({}), probed));
    let gaps = schedule(&scene, Finish::Reboot, "n1", false).gaps;
    assert_eq!(
        Vec::from_iter(gaps.without_readiness_probe.iter().map(|it| it.name.as_str())),
        ["web"]
    );
}

#[test]
fn a_restart_that_its_workload_accepts_is_counted_and_comes_late() {
    let accepted = annotations(json!({"drainguard.dev/downtime": "accepted"}));
    let scene = Scene::new(2).built(|s| s.stateful("db", &["n1"], false).patch("db", accepted));
    let schedule = schedule(&scene, Finish::Reboot, "n1 n2", false);
    let counted = Vec::from_iter(schedule.concerns().map(|it| (it.impact, it.times)));
    assert_eq!((counted, waves(&schedule)), (vec![(Impact::Notice, Some(1))], "n2, n1".into()));
}
