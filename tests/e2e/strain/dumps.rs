//! `check` on what real kubectl saves of a cluster.

use serde_json::json;

use super::with_huge_limit;
use crate::faults::minimal::{self, add_pod};
use crate::harness::fixtures::pod;

#[test]
fn every_way_that_kubectl_saves_a_cluster_gives_the_live_answer() {
    let cluster = minimal::cluster();
    add_pod(&cluster, &pod("shop/web", "node-1", &json!({"commit": "1234e567"})));
    add_pod(&cluster, &with_huge_limit(pod("shop/greedy", "node-1", &json!({}))));
    let live = cluster.drainguard("check node-1 -o json").json();

    let ways = [
        "kubectl get nodes,pods -A -o yaml > dump",
        "kubectl get nodes,pods -A -o json > dump",
        "kubectl cluster-info dump -A > dump",
        "kubectl cluster-info dump -A -o yaml > dump",
        "kubectl cluster-info dump -A --output-directory dump",
        "kubectl cluster-info dump -A -o yaml --output-directory dump",
    ];
    let misread = ways.map(|way| {
        cluster.kubectl.paste(&format!("rm -rf dump && {way}")).expect_success();
        let output = cluster.drainguard("check node-1 --from dump -o json");
        let is_right = output.code == Some(1) && output.json()["nodes"] == live["nodes"];
        (!is_right).then(|| format!("{way}: {output:?}\n"))
    });
    assert_eq!(misread.into_iter().flatten().collect::<String>(), "");
    assert_eq!(live["nodes"][0]["pods"].as_array().map(Vec::len), Some(3), "{live}");
}
