//! The story of a hand-over.

use std::time::Duration;

use serde_json::json;

use super::terminal::{Drain, run, say};
use crate::harness::fixtures::deployment;
use crate::harness::{Availability, Scene, Verdict, wait_until};

const SURGE: &str = "replacement/SurgeInProgress";
const POLICY: &str = "\
apiVersion: drainguard.dev/v1alpha1
kind: DrainPolicy
metadata: {name: default}
spec: {handover: [Surge]}";

pub fn successor_comes_first() {
    let cluster = Scene::start(&["node-1", "node-2"]);
    let labels = json!({"app": "web", "drainguard.dev/protect": "true"});
    let pod = &cluster.deploy(&deployment("shop/web", 1, &labels))[0];
    let node = cluster.node_of(pod);
    let serving = Availability::watch(&cluster, "shop/*");

    say("A Deployment of one replica would go down on every drain.");
    say("manifests/handover is applied, and a policy switches Surge on.");
    cluster.grant_handover();
    let apply = format!("kubectl apply --validate=false -f - <<EOF\n{POLICY}\nEOF");
    run(&cluster.kubectl, &apply).expect_success();
    run(&cluster.kubectl, &format!("kubectl cordon {node}")).expect_success();
    cluster.expect_eviction(pod, Verdict::Denied(&[SURGE]));

    let start_up = Duration::from_secs(2);
    cluster.kubelet.delay_ready("shop/*", start_up);
    let mut drain = Drain::start(&cluster.kubectl, &node);
    drain.expect_denial(SURGE);
    drain.expect_drained();
    assert_eq!(serving.lowest(), 1);

    say("Nobody stepped in, and a watch saw a Ready pod at every moment.");
    let records = "get drainrecords -o custom-columns=REASON:.spec.reason,OUTCOME:.spec.outcome";
    wait_until("a record of the hand-over", || {
        cluster.kubectl.run(records).stdout.contains("HandedOver")
    });
    run(&cluster.kubectl, &format!("kubectl {records}"));
}
