//! The flags, exit codes, JSON fields, routes, metrics, reasons and Helm values in the manual.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{RECORDS, assert_includes, path, read};
use crate::harness::fixtures::pod;
use crate::harness::tools::{self, HELM};
use crate::harness::{
    ClusterOptions, DrainguardOptions, PROJECT, Sandbox, Scene, Verdict, eventually, node_path,
    path_of, text, wait_until,
};

/// The kinds that the release's manual tells users to dump.
const DUMP: &str = "get nodes,namespaces,pods,deployments,replicasets,statefulsets,pdb,pvc,pv,\
    volumeattachments,configmaps,endpoints -A -o json";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Invocation {
    run: String,
    code: i32,
    json: Option<Value>,
    /// For a command that prints one JSON value a line.
    lines: Option<Value>,
    /// The beginning of what it prints.
    #[serde(default)]
    starts: String,
}

#[derive(Deserialize)]
struct MetricFamily {
    r#type: String,
    /// Each without the family's name.
    series: Vec<String>,
}

fn offered<T: DeserializeOwned>(name: &str) -> T {
    serde_saphyr::from_str(&read(&format!("offered/{name}"))).expect(name)
}

/// The output of a program that has no cluster to talk to.
#[track_caller]
fn run_alone<'a>(program: &Path, arguments: impl IntoIterator<Item = &'a str>) -> String {
    let sandbox = Sandbox::new();
    let mut command = Command::new(program);
    command.env_clear().env("HOME", sandbox.folder()).args(arguments);
    sandbox.run(&mut command).expect_success().stdout
}

#[test]
fn every_flag_is_still_there_with_its_default() {
    let commands: BTreeMap<String, BTreeMap<String, Option<String>>> = offered("flags");
    for (command, flags) in commands {
        let help = run_alone(tools::drainguard(), command.split_whitespace().chain(["--help"]));
        let options = described_options(&help);
        for (flag, default) in flags {
            let names_it = |option: &&String| option.split([' ', ',']).take(3).any(|it| it == flag);
            let option = options.iter().find(names_it);
            let option = option.unwrap_or_else(|| panic!("{command} has no {flag}:\n{help}"));
            if let Some(default) = default {
                assert!(option.contains(&format!("[default: {default}]")), "{command}: {option}");
            }
        }
    }
}

/// Each option of a help text, with its description, as one line.
fn described_options(help: &str) -> Vec<String> {
    let mut options: Vec<Vec<&str>> = Vec::new();
    for line in help.lines() {
        if line.starts_with("  -") || line.starts_with("      --") {
            options.push(Vec::new());
        }
        if let Some(option) = options.last_mut() {
            option.extend(line.split_whitespace());
        }
    }
    options.iter().map(|words| words.join(" ")).collect()
}

#[test]
fn every_helm_value_still_has_its_effect() {
    let (chart, values) = (format!("{PROJECT}/manifests/helm/drainguard"), path("offered/values"));
    let render = |source: &str| {
        let source = format!("--set=tls.source={source}");
        let arguments = ["template", "drainguard", &chart, "--values", &values, &source];
        let yaml = run_alone(&HELM.program("helm"), arguments);
        Value::Array(serde_saphyr::from_multiple(&yaml).expect("YAML"))
    };
    let objects = render("cert-manager");
    for expected in offered::<Vec<Value>>("rendered") {
        assert_includes(&objects, &json!([expected]));
    }
    for (source, mounts_a_secret) in [("self", false), ("secret", true)] {
        let objects = render(source).to_string();
        assert_eq!(objects.contains("drainguard-serving"), mounts_a_secret, "{source}");
    }
}

#[test]
fn commands_metrics_and_reasons_are_still_offered() {
    let cluster = Scene::start_with(
        ClusterOptions::api_server_only(),
        DrainguardOptions::default(),
        &["node-1", "node-2", "node-3"],
    );
    let primary = json!({"application": "spilo", "cluster-name": "pg", "spilo-role": "master"});
    cluster.create(&pod("db/pg-0", "node-1", &primary));
    cluster.create(&pod("db/tool", "node-2", &json!({})));
    cluster.wait_for_ready("db/*", 2);
    cluster.api.annotate(&node_path("node-2"), "hold.drainguard.dev/backup", Some("running"));
    cluster.expect_node_deletion("node-2", Verdict::Denied(&["teardown/Held"]));
    cluster.expect_eviction("db/pg-0", Verdict::Denied(&["primary/SolePrimary"]));
    assert_eq!(cluster.api.evict("db/pg-0").code, 429);
    wait_until("the denial's record", || !cluster.api.list(RECORDS).is_empty());

    the_log_line_has_its_fields(&cluster);
    routes_and_metrics_are_served(&cluster);
    commands_answer_alike(&cluster);
    reasons_are_accepted_and_counted(&cluster);
}

fn the_log_line_has_its_fields(cluster: &Scene) {
    let line = cluster.guard.wait_for_log(&["SolePrimary", r#""dry_run":false"#]);
    let expected = json!({
        "target": "audit", "decision": "deny", "reasons": "primary/SolePrimary",
        "kind": "Pod", "namespace": "db", "name": "pg-0", "uid": "<text>", "node": "node-1",
        "caller": "admin", "message": "<text>",
    });
    assert_includes(&line, &expected);
}

fn get(cluster: &Scene, route: &str) -> String {
    let reply = cluster.guard.replicas[0].ops_get(route).expect(route);
    text(&reply.expect_success()).to_owned()
}

fn routes_and_metrics_are_served(cluster: &Scene) {
    get(cluster, "/healthz");
    get(cluster, "/readyz");
    let metrics = get(cluster, "/metrics");
    for (name, family) in offered::<BTreeMap<String, MetricFamily>>("metrics") {
        let series = family.series.iter().map(|series| format!("\n{name}{series} "));
        for line in series.chain([format!("# TYPE {name} {}\n", family.r#type)]) {
            assert!(metrics.contains(&line), "no {line:?} in\n{metrics}");
        }
    }
}

fn commands_answer_alike(cluster: &Scene) {
    cluster.sandbox.write("cluster.json", cluster.kubectl.run(DUMP).expect_success().stdout);
    for Invocation { run, code, json, lines, starts } in offered::<Vec<Invocation>>("commands") {
        let output = cluster.drainguard(&run);
        assert_eq!(output.code, Some(code), "{run}: {output:?}");
        assert!(output.stdout.starts_with(&starts), "{run}: {output:?}");
        if let Some(expected) = json {
            assert_includes(&output.json(), &expected);
        }
        if let Some(expected) = lines {
            let printed = output.stdout.lines().map(|line| line.parse::<Value>().expect(line));
            assert_includes(&printed.collect(), &expected);
        }
    }
}

#[test]
fn every_pinned_json_field_is_in_the_manual() {
    let page = |name| std::fs::read_to_string(format!("{PROJECT}/docs/{name}.md")).expect(name);
    let manual = ["cli", "drain"].map(page).concat();
    let invocations = offered::<Vec<Invocation>>("commands").into_iter();
    let mut values: Vec<Value> = invocations.flat_map(|it| [it.json, it.lines]).flatten().collect();
    while let Some(value) = values.pop() {
        match value {
            Value::Array(items) => values.extend(items),
            Value::Object(fields) => {
                for (name, value) in fields {
                    assert!(manual.contains(&format!("`{name}`")), "the manual lacks {name}");
                    values.push(value);
                }
            }
            _ => {}
        }
    }
}

fn reasons_are_accepted_and_counted(cluster: &Scene) {
    let reasons: Vec<String> = offered("reasons");
    let policy = cluster.api.create(&json!({
        "apiVersion": "drainguard.dev/v1alpha1",
        "kind": "DrainPolicy",
        "metadata": {"name": "default"},
        "spec": {"exceptions": [{"rules": reasons, "mode": "Warn"}]},
    }));
    eventually("the policy to be valid", || match &cluster.api.get(&path_of(&policy))["status"] {
        status if status["valid"] == true => Ok(()),
        status => Err(status.to_string()),
    });

    let metrics = get(cluster, "/metrics");
    for reason in &reasons {
        cluster.drainguard(&format!("audit --reason {reason}")).expect_success();
        let (rule, name) = reason.split_once('/').expect("rule/Reason");
        let labels = format!(r#"{{rule="{rule}",reason="{name}",decision="would_deny","#);
        assert!(metrics.contains(&labels), "no series with {labels}");
    }
}
