//! What a roll sets on its nodes, what `status` shows of it, and how it is taken back.

use serde_json::json;

use super::{ALL, REBOOT_TIME, assert_ends, run, spawn, traces, user};
use crate::harness::fixtures::App;
use crate::harness::{Cluster, ClusterOptions, Machines, Signal, node_path, path_of};

#[test]
fn a_node_leaves_the_load_balancers_first_and_only_the_rolls_own_marks_are_taken_back() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1", "node-2"]);
    let web = App::deployment("shop/web", 2);
    web.start(&cluster);
    let mut service = web.service("web", 80);
    service["spec"]["type"] = json!("LoadBalancer");
    let address = json!({"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}});
    cluster.api.patch(&format!("{}/status", path_of(&cluster.create(&service))), &address);
    cluster.api.annotate(&node_path("node-2"), "karpenter.sh/do-not-disrupt", Some("true"));
    let before = traces(&cluster);
    let (sre, machines) =
        (user(&cluster, "drainguard-drain"), Machines::start(&cluster, REBOOT_TIME));
    let roll = format!("{ALL} --reboot --yes --exec '{}'", machines.command());

    let mut first = spawn(&cluster, &sre, &roll);
    let line = first.wait_for_line("the load balancers to let it go");
    let (out, queued) =
        if line.contains("node-1") { ("node-1", "node-2") } else { ("node-2", "node-1") };
    let marks = [
        format!("{out} cordoned"),
        format!("{out} node.kubernetes.io/exclude-from-external-load-balancers"),
        format!("{out} cluster-autoscaler.kubernetes.io/scale-down-disabled"),
        format!("{out} karpenter.sh/do-not-disrupt"),
        format!("{queued} drainguard.dev/queued"),
    ];
    let set = traces(&cluster);
    assert!(marks.iter().all(|mark| set.contains(mark)), "{set:?}");
    let status = cluster.drainguard("status").stdout;
    assert!(status.contains("0 of 2") && status.contains("the load balancers"), "{status}");
    first.signal(Signal::Terminate);
    assert_eq!((first.wait().code(), machines.log().rebooted.len()), (Some(1), 0));

    assert_ends(
        &run(&cluster, &sre, &format!("{out} --delete --yes")),
        1,
        &["an unfinished roll by", "--abort"],
    );
    assert_ends(&run(&cluster, &sre, &format!("{ALL} --abort")), 0, &["taken back"]);
    assert_eq!(traces(&cluster), before);
    run(&cluster, &sre, &format!("{roll} --deregister-for 1s")).expect_success();
    assert_eq!((machines.log().rebooted.len(), traces(&cluster)), (2, before));
}

#[test]
fn an_unreadable_mark_stops_only_a_roll_of_its_own_node() {
    let cluster = Cluster::start_with(ClusterOptions::api_server_only());
    cluster.add_nodes(&["node-1", "node-2"]);
    cluster.api.annotate(&node_path("node-2"), "drainguard.dev/drain", Some("{cut sho"));
    let sre = user(&cluster, "drainguard-drain");

    assert_ends(&run(&cluster, &sre, "node-1 --yes"), 0, &["1 of 1 nodes"]);
    let way_out = "kubectl annotate node node-2 drainguard.dev/drain-";
    assert_ends(&run(&cluster, &sre, "node-2 --yes"), 2, &[way_out]);
    cluster.kubectl.paste(way_out).expect_success();
    assert_ends(&run(&cluster, &sre, "node-2 --yes"), 0, &["1 of 1 nodes"]);
}
