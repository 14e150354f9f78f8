//! The Grafana dashboard: its queries are valid, use metrics that exist, and show what happened.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use super::alerts::words_starting;
use crate::faults::minimal::{self, SOLE_PRIMARY, metric};
use crate::harness::{Drainguard, Sandbox, items, text, wait_until};

const DASHBOARD: &str = include_str!("../../../manifests/components/dashboard/drainguard.json");
const CASE: &str = include_str!("dashboard.test.yaml");

/// By panel title, with Grafana's variables filled in.
fn queries() -> BTreeMap<String, String> {
    let filled = DASHBOARD
        .replace("$__range", "10m")
        .replace("$__interval", "10m")
        .replace("$__rate_interval", "5m");
    let dashboard: Value = serde_json::from_str(&filled).expect("JSON");
    let query = |panel: &Value| {
        let [target] = items(&panel["targets"]) else { panic!("one query a panel: {panel}") };
        (text(&panel["title"]).to_owned(), text(&target["expr"]).to_owned())
    };
    let queries: BTreeMap<_, _> = items(&dashboard["panels"]).iter().map(query).collect();
    assert_eq!(queries.len(), items(&dashboard["panels"]).len(), "two panels share a title");
    queries
}

#[test]
#[ignore = "needs promtool, which conda-forge's Prometheus lacks"]
fn every_panel_shows_what_happened() {
    let case: Value = serde_saphyr::from_str(CASE).expect("YAML");
    let check = |(title, query): (String, String)| {
        assert!(case["panels"][&title].is_array(), "no expected result for {title}");
        json!({"expr": query, "eval_time": "20m", "exp_samples": case["panels"][&title]})
    };
    let checks: Vec<Value> = queries().into_iter().map(check).collect();
    let test =
        json!({"interval": "1m", "input_series": case["series"], "promql_expr_test": checks});
    let sandbox = Sandbox::new();
    sandbox.write("cases.json", json!({"tests": [test]}).to_string());
    let mut promtool = Command::new("promtool");
    promtool.args(["test", "rules", "cases.json"]);
    sandbox.run(promtool.current_dir(sandbox.folder())).expect_success();
}

#[test]
fn a_replica_and_the_api_server_have_its_metrics() {
    let cluster = minimal::cluster();
    let mut guard = Drainguard::start(&cluster);
    let replica = &guard.replicas[0];
    let expect_gauges = |wanted: f64| {
        let holds = r#"drainguard_holds{rule="primary",reason="SolePrimary",namespace="db"}"#;
        for series in ["drainguard_draining_nodes", holds] {
            wait_until(&format!("{series} to be {wanted}"), || metric(replica, series) == wanted);
        }
    };
    expect_gauges(0.0);
    cluster.cordon("node-1");
    assert_eq!(cluster.api.evict(SOLE_PRIMARY).code, 429);
    expect_gauges(1.0);
    cluster.uncordon("node-1");
    expect_gauges(0.0);
    let own = replica.ops_get("/metrics").expect("metrics").body;

    Drainguard::wait_for_backstop(&cluster, SOLE_PRIMARY, true);
    guard.replicas[0].process.kill();
    assert!(cluster.api.evict_dry_run(SOLE_PRIMARY).failed_closed());
    let of_api_server = cluster.kubectl.run("get --raw /metrics").expect_success().stdout;
    let queries = Vec::from_iter(queries().into_values()).join(" ");
    for (prefix, exported) in [("drainguard_", text(&own)), ("apiserver_", &of_api_server)] {
        let (used, exported) = (words_starting(prefix, &queries), words_starting(prefix, exported));
        assert!(!used.is_empty(), "{prefix}");
        assert_eq!(Vec::from_iter(used.difference(&exported)), [&""; 0]);
    }
}
