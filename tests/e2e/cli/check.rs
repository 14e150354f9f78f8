//! `check`, `allow` and `status` where drainguard is not installed.

use serde_json::{Value, json};

use super::assert_one_line_error;
use crate::harness::fixtures::{Patroni, budget, deployment};
use crate::harness::{Cluster, ClusterOptions, Port, text};

const KINDS: &str = "nodes,namespaces,pods,deployments,replicasets,statefulsets,pdb,pvc,pv,volumeattachments,configmaps,endpoints";

fn fates(report: &Value) -> Vec<String> {
    let pods = report["nodes"][0]["pods"].as_array().unwrap().iter();
    pods.map(|pod| format!("{} {}", text(&pod["namespace"]), text(&pod["fate"]))).collect()
}

#[test]
fn check_previews_a_drain_with_read_access_or_from_a_dump() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1"]);
    let _pair = Patroni::new("db/pg", 2).start(&cluster);
    let web = json!({"app": "web"});
    cluster.deploy(&deployment("shop/web", 1, &web));
    cluster.add_budget(&budget("shop/web", &web, 1));
    cluster.add_nodes(&["node-2"]);

    cluster.kubectl.run("create serviceaccount reader -n shop").expect_success();
    let reader = cluster.kubectl_with(&cluster.token("shop/reader", None));
    let as_reader = |arguments| cluster.sandbox.run(&mut reader.drainguard(arguments));
    assert_one_line_error(
        as_reader("check node-1"),
        &["cannot list", "forbidden", "Ask for that permission"],
    );
    let kinds = KINDS.replace("pdb", "poddisruptionbudgets");
    cluster
        .kubectl
        .run(&format!("create clusterrole reader --verb=list --resource={kinds}"))
        .expect_success();
    cluster
        .kubectl
        .run("create clusterrolebinding reader --clusterrole=reader --serviceaccount=shop:reader")
        .expect_success();
    crate::harness::wait_until("the role to apply", || as_reader("check node-2").code == Some(0));

    // The standby goes before its primary, and the budget holds a pod that drainguard does not guard.
    let live = as_reader("check node-1 -o json");
    assert_eq!(live.code, Some(1));
    assert_eq!(fates(&live.json()), ["db goes", "db goesLater", "shop blocked"]);
    let plain = as_reader("check -l kubernetes.io/hostname=node-1");
    assert!(
        plain.stdout.contains("budget/BudgetExhausted: PodDisruptionBudget shop/web"),
        "{plain:?}"
    );
    assert!(!plain.stdout.contains('\u{1b}') && plain.stderr.is_empty(), "{plain:?}");
    assert!(as_reader("check --all").stdout.contains("1 of 2 nodes clear"));

    for format in ["yaml", "json"] {
        cluster
            .sandbox
            .write("dump", cluster.kubectl.run(&format!("get {KINDS} -A -o {format}")).stdout);
        let dumped =
            cluster.drainguard("check node-1 --from dump --kubeconfig /nonexistent -o json");
        assert_eq!((dumped.code, &dumped.json()["nodes"]), (Some(1), &live.json()["nodes"]));
    }
    cluster.sandbox.write("dump", cluster.kubectl.run("get nodes,pods -A -o yaml").stdout);
    assert!(
        cluster
            .drainguard("check node-1 --from dump")
            .stdout
            .contains("The dump has no namespaces, deployments")
    );

    let status = cluster.drainguard("status -o json");
    assert_eq!((status.code, &status.json()["reached"]), (Some(1), &json!(false)));
    assert_eq!(status.json()["groups"][0]["name"], r#"Postgres cluster "pg""#);
}

#[test]
fn check_delete_waits_until_the_volumes_have_detached() {
    let cluster = Cluster::start_with(ClusterOptions::api_server_only());
    cluster.add_nodes(&["node-1"]);
    let attachment = cluster.attach("pv-1", "node-1");

    let timed_out = cluster.drainguard("check node-1 --delete --wait --timeout 1s");
    assert_eq!(timed_out.code, Some(1));
    assert!(timed_out.stdout.contains("teardown/VolumesAttached"), "{timed_out:?}");

    let mut waiting =
        cluster.sandbox.spawn(&mut cluster.kubectl.drainguard("check node-1 --delete --wait"));
    waiting.wait_for_line("Waiting for: node-1 (teardown/VolumesAttached)");
    cluster.api.delete(&attachment);
    assert!(waiting.wait_for_success().contains("node-1: safe\n"));

    cluster.kill_node("node-1");
    assert!(cluster.drainguard("check node-1").stdout.contains("safe (the node is dead"));
}

#[test]
fn a_mistake_gets_one_line_with_its_cause_and_the_next_step() {
    let cluster = Cluster::start_with(ClusterOptions::api_server_only());
    cluster.add_nodes(&["node-1"]);
    cluster.sandbox.write("broken.yaml", "apiVersion: v1\nitems:\n- [");
    let table: [(&str, &[&str]); 10] = [
        ("check node-9", &[r#"no node "node-9""#, "kubectl get nodes"]),
        ("check -l pool=none", &["no node matches", "--show-labels"]),
        ("check -l 'a b'", &["is not a label key", "--help"]),
        ("check node-1 --context other", &["other", "--context"]),
        ("check --all --from broken.yaml", &["broken.yaml", "not valid YAML", "kubectl get"]),
        ("check --all --from absent.yaml", &["absent.yaml", "No such file"]),
        ("audit", &["not installed"]),
        ("audit --since yesterday", &["such as 12h"]),
        ("allow node node-9 --reason x", &["node-9", "not found"]),
        ("allow node node-1 --reason x --until 2020-01-01T00:00:00Z", &["has passed"]),
    ];
    for (arguments, needles) in table {
        assert_one_line_error(cluster.drainguard(arguments), needles);
    }

    let closed = Port::reserve();
    let nowhere = cluster.kubectl_via(&format!("https://{}", closed.address()), "token");
    let output = cluster.sandbox.run(&mut nowhere.drainguard("check node-1"));
    assert_one_line_error(output, &["cannot be reached", "--kubeconfig"]);

    let completions = cluster.drainguard("completions bash").expect_success().stdout;
    cluster.sandbox.write("completions", &completions);
    cluster
        .kubectl
        .paste("bash -c 'source completions && complete -p drainguard'")
        .expect_success();
}
