//! The story of the `replacement` rule.

use super::terminal::{Drain, say};
use crate::harness::fixtures::router;
use crate::harness::{Scene, Verdict};

pub fn nowhere_to_go() {
    let cluster = Scene::start(&["node-1", "node-2"]);
    let pod = &cluster.deploy(&router(2))[0];
    cluster.expect_eviction(pod, Verdict::Denied(&["replacement/NowhereToGo"]));

    say("Two routers that must not share a node, on two nodes. A replacement would stay Pending.");
    let mut drain = Drain::start(&cluster.kubectl, &cluster.node_of(pod));
    let message = drain.expect_denial("replacement/NowhereToGo");
    assert!(message.contains("anti-affinity"), "{message}");
    assert!(cluster.living_uid(pod).is_some());

    say("A third node joins, and the router moves there.");
    cluster.add_nodes(&["node-3"]);
    drain.expect_drained();
    let routers = cluster.wait_for_ready("openshift-ingress/*", 2);
    assert!(routers.iter().any(|pod| cluster.node_of(pod) == "node-3"));
}
