//! Rolls through storage that runs in the cluster, and guards itself with budgets.

use std::time::Duration;

use serde_json::{Value, json};

use super::{ALL, REBOOT_TIME, assert_ends, events, finish, run, spawn, traces, user};
use crate::harness::fixtures::{App, Longhorn, Osds, Rook};
use crate::harness::{Cluster, Machines, items, node_path, text, wait_until};

const NODES: [&str; 3] = ["node-1", "node-2", "node-3"];

/// A pod on node-1 that uses the claim `shop/data`, and may be restarted.
fn start_user(cluster: &Cluster) -> App {
    let app = App::stateful_set("shop/wiki", 1).mounting("data").preferring(["node-1", "node-2"]);
    app.start(cluster);
    app
}

#[test]
fn longhorn_is_rebooted_and_replaced_and_never_loses_its_last_copy() {
    let cluster = Cluster::start();
    cluster.add_nodes(&NODES);
    let longhorn = Longhorn::start(&cluster, "shop/data", &NODES[..2]);
    let wiki = start_user(&cluster);
    let (sre, machines) =
        (user(&cluster, "drainguard-drain"), Machines::start(&cluster, REBOOT_TIME));
    let flags = "--max-parallel 3 --accept-downtime --yes";

    let reboot = format!("{ALL} --reboot {flags} --exec '{}'", machines.command());
    let output = finish(spawn(&cluster, &sre, &reboot));
    let log = machines.log();
    assert!(log.rebooted.len() == 3 && log.killed.is_empty(), "{log:?}\n{output}");
    assert_eq!((longhorn.fewest_copies(), traces(&cluster)), (1, Vec::new()), "{output}");

    cluster.add_nodes(&["new-1", "new-2"]);
    let both = format!("node-1 node-2 --delete {flags}");
    assert_ends(&run(&cluster, &sre, &both), 1, &["pv-shop-data", "Nothing was changed"]);
    for node in NODES {
        wait_until("two healthy replicas", || {
            let replicas = cluster.api.list("/apis/longhorn.io/v1beta2/replicas");
            let is_healthy =
                |it: &&Value| it["spec"]["healthyAt"] != "" && it["spec"]["failedAt"] == "";
            let is_kept =
                |it: &&Value| cluster.api.find(&node_path(text(&it["spec"]["nodeID"]))).is_some();
            replicas.iter().filter(is_healthy).filter(is_kept).count() == 2
        });
        finish(spawn(&cluster, &sre, &format!("{node} --delete {flags}")));
    }
    assert!(cluster.node_of(&wiki.wait_until_whole(&cluster)[0]).starts_with("new-"));
    assert_eq!(longhorn.fewest_copies(), 1);
}

#[test]
fn no_machine_is_destroyed_while_its_data_is_hidden_or_only_its_kubelet_is_dead() {
    let cluster = Cluster::start();
    cluster.add_nodes(&NODES[..1]);
    let _longhorn = Longhorn::start(&cluster, "shop/data", &NODES[..1]);
    let sre = user(&cluster, "drainguard-drain");
    let destroy =
        "drain node-1 --delete --accept-downtime --accept-stranded --yes --exec 'touch lost'";
    let ask = |line: &str| cluster.sandbox.run(&mut sre.drainguard(line));
    let all_end = |code, needle| {
        for line in ["check node-1 --delete", "check --all --replace", destroy] {
            assert_ends(&ask(line), code, &[needle]);
        }
        assert!(!cluster.sandbox.folder().join("lost").exists());
    };
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/drainguard-drain";
    let set_rules = |rules: &[&Value], may_list: bool| {
        cluster.api.patch(role, &json!({"rules": rules}));
        wait_until("the role to apply", || {
            (sre.run("get replicas.longhorn.io -A").code == Some(0)) == may_list
        });
    };
    let shipped = cluster.api.get(role)["rules"].take();
    let (all, others) = (items(&shipped).iter(), |it: &&Value| it["apiGroups"][0] != "longhorn.io");

    set_rules(&Vec::from_iter(all.clone().filter(others)), false);
    all_end(2, "you may not list replicas.longhorn.io");
    set_rules(&Vec::from_iter(all), true);
    cluster.blip_node("node-1");
    cluster.kill_node("node-1");
    all_end(1, "drainguard allow node node-1");

    cluster.drainguard("allow node node-1 --reason 'the disk is gone'").expect_success();
    ask(destroy).expect_success();
    assert!(cluster.api.find(&node_path("node-1")).is_none());
}

#[test]
fn rook_is_rebooted_one_host_at_a_time_and_its_users_leave_first() {
    let cluster = Cluster::start();
    cluster.add_nodes(&NODES);
    Rook::start(&cluster, &NODES).add_ceph_cluster(&cluster);
    let osds = Osds::start(&cluster, &NODES);
    let (sre, machines) =
        (user(&cluster, "drainguard-drain"), Machines::start(&cluster, REBOOT_TIME));
    let reboot = format!("{ALL} --reboot --max-parallel 3 --yes --exec '{}'", machines.command());
    // A healthy Ceph needs no acceptance.
    run(&cluster, &sre, &format!("{reboot} --dry-run")).expect_success();

    cluster.add_claim_of("shop/data", Osds::DRIVER);
    let (_attacher, _wiki) = (cluster.attach_as_needed(Osds::DRIVER), start_user(&cluster));
    let output = finish(spawn(&cluster, &sre, &format!("{reboot} --accept-downtime -o json")));
    let log = machines.log();
    assert!(log.rebooted.len() == 3 && log.killed.is_empty(), "{log:?}\n{output}");
    assert_eq!((osds.most_unclean(), log.most_at_once), (1, 1), "{output}");
    let evicted = events(&output, "evicted");
    let first = evicted.iter().find(|it| it["node"] == "node-1").expect("an eviction");
    assert!(first["pod"].to_string().contains("wiki"), "{output}");
    let report = events(&output, "report").remove(0);
    assert!(!report["downtime"].to_string().contains("rook"), "{report}");
}

#[test]
fn rook_on_claims_is_replaced_one_host_at_a_time() {
    let cluster = Cluster::start();
    cluster.add_nodes(&NODES);
    cluster.kubelet.backdate_ready("rook-ceph/rook-ceph-mon-*", Duration::from_hours(1));
    cluster.kubelet.delay_ready("rook-ceph/*", Duration::from_secs(1));
    Rook::movable_mons(&['a', 'b', 'c']).iter().for_each(|object| _ = cluster.create(object));
    Rook::add_ceph_cluster_of(&cluster, 3);
    let osds = Osds::start_portable(&cluster, &["claim-1", "claim-2", "claim-3"]);
    cluster.wait_for_ready("rook-ceph/rook-ceph-mon-*", 3);
    let (sre, replace) = (
        user(&cluster, "drainguard-drain"),
        "node-1 node-2 node-3 --delete --max-parallel 3 --yes",
    );
    assert_ends(&run(&cluster, &sre, replace), 1, &["Nothing was changed"]);

    cluster.add_nodes(&["new-1", "new-2", "new-3"]);
    let output = finish(spawn(&cluster, &sre, &format!("{replace} -o json")));
    let pods = cluster.wait_for_ready("rook-ceph/*", 6);
    assert!(pods.iter().all(|pod| cluster.node_of(pod).starts_with("new-")), "{output}");
    assert_eq!((osds.most_unclean(), cluster.api.list("/api/v1/nodes").len()), (1, 3), "{output}");
    assert_eq!(events(&output, "report")[0]["downtime"], json!([]));
}
