//! What is asked and shown before anything changes.

use std::time::Duration;

use super::{ALL, assert_ends, run, traces, user};
use crate::harness::fixtures::App;
use crate::harness::{Cluster, ON_A_TERMINAL, Outages, items, tools};

#[test]
fn a_plan_is_the_same_from_a_dump_and_a_terminal_is_asked_once() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1", "node-2", "node-3"]);
    let apps = [
        App::deployment("shop/admin", 1).preferring(["node-1", "node-2"]),
        App::stateful_set("shop/ledger", 1).local_volumes(&["node-3"]),
    ];
    apps.iter().for_each(|app| drop(app.start(&cluster)));
    cluster.kubelet.delay_ready("*", Duration::from_secs(2));
    let (sre, outages) = (user(&cluster, "drainguard-drain"), Outages::watch(&cluster, &apps));

    let kinds = "nodes,pods,deployments,replicasets,statefulsets,pvc,pv";
    let dump = cluster.kubectl.run(&format!("get {kinds} -A -o yaml")).expect_success();
    cluster.sandbox.write("dump.yaml", dump.stdout);
    let ask = format!("{ALL} --reboot --dry-run -o json");
    let live = run(&cluster, &sre, &ask);
    let offline = run(&cluster, &sre, &format!("{ask} --from dump.yaml"));
    assert_eq!((live.code, offline.code, live.json()), (Some(1), Some(1), offline.json()));
    let rest = run(&cluster, &sre, &format!("{ask} --skip-blocked")).expect_success().json();
    assert!(items(&rest["nodes"]).len() == 2 && rest["skipped"][0]["name"] == "node-3", "{rest}");

    let answer = |answer: &str| {
        let mut shell = sre.command("sh");
        shell.args(["-c", r#"echo "$1" | python3 -c "$2" "$3" drain node-1"#, "sh"]);
        cluster.sandbox.run(shell.args([answer, ON_A_TERMINAL]).arg(tools::drainguard()))
    };
    assert_ends(&answer("n"), 1, &["shop/admin", "Go ahead? [y/N]"]);
    assert_eq!(traces(&cluster), [""; 0]);
    let agreed = answer("y");
    assert_ends(&agreed, 0, &["node-1: done (1 of 1)", "No workload was down"]);
    assert_eq!(agreed.stdout.matches("Go ahead?").count(), 1);
    assert_eq!(traces(&cluster), ["node-1 cordoned"]);
    assert!(outages.so_far().is_empty(), "{:?}", outages.so_far());
}
