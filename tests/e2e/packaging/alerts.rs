//! The service-monitor component: its alerts fire when they should, on metrics that exist.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;

use super::render;
use crate::faults::minimal::{self, EVICTION_ROUTE};
use crate::harness::{Drainguard, Sandbox, text};

const CASES: &str = include_str!("alerts.test.yaml");
const PAGE: &str = include_str!("../../../docs/monitoring.md");
const COMPONENT: &str = "manifests/components/service-monitor";

fn rules() -> Value {
    render::with_component(COMPONENT)["PrometheusRule/drainguard"]["spec"].clone()
}

pub(super) fn words_starting<'a>(prefix: &str, text: &'a str) -> BTreeSet<&'a str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with(prefix)).collect()
}

#[test]
#[ignore = "needs promtool, which conda-forge's Prometheus lacks"]
fn every_alert_fires_when_it_should_and_not_before() {
    let sandbox = Sandbox::new();
    sandbox.write("rules.json", rules().to_string());
    sandbox.write("cases.yaml", CASES);
    let mut promtool = Command::new("promtool");
    promtool.args(["test", "rules", "cases.yaml"]);
    sandbox.run(promtool.current_dir(sandbox.folder())).expect_success();
}

#[test]
fn every_alert_has_a_case_and_is_documented() {
    let rules = rules().to_string();
    let alerts = words_starting("Drainguard", &rules);
    assert_eq!(words_starting("Drainguard", CASES), alerts);
    assert_eq!(words_starting("Drainguard", PAGE), alerts);
}

#[test]
fn the_monitor_selects_the_ops_port_of_the_service() {
    let objects = render::with_component(COMPONENT);
    let monitor = &objects["ServiceMonitor/drainguard"]["spec"];
    let service = &objects["Service/drainguard"];
    assert_eq!(monitor["selector"]["matchLabels"], service["metadata"]["labels"]);
    let mut ports = service["spec"]["ports"].as_array().into_iter().flatten();
    let port = ports.find(|port| port["name"] == monitor["endpoints"][0]["port"]);
    assert_eq!(port.expect("the scraped port")["targetPort"], "ops");
}

#[test]
fn the_alerts_and_the_docs_name_the_metrics_that_a_replica_has() {
    let cluster = minimal::cluster();
    let guard = Drainguard::start(&cluster);
    minimal::expect_guarded_drain(&cluster);
    assert_eq!(guard.post(EVICTION_ROUTE, "not a review").code, 400);

    let metrics = guard.replicas[0].ops_get("/metrics").expect("metrics").body;
    let mut exported = words_starting("drainguard_", text(&metrics));
    let rules = rules().to_string();
    let alerted = words_starting("drainguard_", &rules);
    assert_eq!(Vec::from_iter(alerted.difference(&exported)), [&""; 0]);

    // The docs list a counter by its samples' name, and a histogram by its own.
    let all = exported.clone();
    exported.retain(|name| {
        let is_part = ["_bucket", "_count", "_sum"].iter().any(|end| name.ends_with(end));
        !is_part && !all.contains(format!("{name}_total").as_str())
    });
    assert_eq!(words_starting("drainguard_", PAGE), exported);
}
