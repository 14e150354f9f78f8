//! `check --with` foretells what a chart will do to drains.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::fixtures::{App, Charts, budget};
use crate::harness::{Cluster, Output, Sandbox, items, text, tools};

fn manifests(apps: &[App]) -> String {
    let objects = apps.iter().flat_map(|app| [Some(&app.object), app.budget.as_ref()]).flatten();
    objects.map(|object| format!("---\n# Source: chart\n{object}\n")).collect()
}

fn offline(manifests: &str, arguments: &str) -> Output {
    let sandbox = Sandbox::new();
    sandbox.write("chart.yaml", manifests);
    let mut command = Command::new(tools::drainguard());
    command.env_clear().current_dir(sandbox.folder()).args(["check", "--all"]);
    sandbox.run(command.args(arguments.split(' ').map(|it| it.replace("DUMP", Charts::DUMP))))
}

fn findings(report: &Value) -> Vec<String> {
    let pods = items(&report["nodes"]).iter().flat_map(|node| items(&node["pods"]));
    let of_pod = |pod: &'_ Value| {
        let app = text(&pod["name"]).split('-').next().unwrap_or_default().to_owned();
        Vec::from_iter(
            items(&pod["findings"]).iter().map(|it| format!("{app} {}", text(&it["reason"]))),
        )
    };
    let mut all = Vec::from_iter(pods.flat_map(of_pod));
    all.sort();
    all.dedup();
    all
}

#[test]
fn the_answer_before_a_deploy_is_the_answer_after_it() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1", "node-2", "node-3"]);
    App::deployment("other/lone", 1).start(&cluster);
    let apps = [
        App::deployment("shop/web", 2).apart(),
        App::deployment("shop/admin", 1),
        App::deployment("shop/frozen", 2).apart().max_unavailable(0),
        App::stateful_set("shop/queue", 3).apart().max_unavailable(1).cloud_volumes(),
    ];
    cluster.sandbox.write("chart.yaml", manifests(&apps));
    let before = cluster.drainguard("check --all --with chart.yaml -o json");
    assert_eq!(before.code, Some(1));

    apps.iter().for_each(|app| drop(app.start(&cluster)));
    let mut after = findings(&cluster.drainguard("check --all -o json").json());
    after.retain(|finding| !finding.starts_with("lone"));
    assert!(after.contains(&"frozen budget/BudgetExhausted".into()), "{after:?}");
    assert_eq!(findings(&before.json()), after);

    // An upgrade takes the place of what is deployed.
    cluster.sandbox.write(
        "chart.yaml",
        manifests(&[App::deployment("shop/frozen", 2).apart().max_unavailable(1)]),
    );
    cluster.drainguard("check --all --with chart.yaml").expect_success();

    // A budget that the manifests do not mention is counted again.
    cluster.add_budget(&budget("shop/web", &apps[0].selector(), 1));
    cluster.sandbox.write("chart.yaml", manifests(&[App::deployment("shop/web", 1)]));
    let scaled_down = cluster.drainguard("check --all --with chart.yaml -o json").json();
    assert_eq!(findings(&scaled_down), ["web budget/BudgetExhausted"]);
}

#[test]
fn with_no_cluster_or_beside_a_dump() {
    let web = manifests(&[App::deployment("shop/web", 2).max_unavailable(1)]);
    let nameless = |text: String| {
        text.replace(r#""namespace":"shop","#, "").replace(r#","namespace":"shop""#, "")
    };
    let scaled = json!({
        "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web", "namespace": "shop"},
        "spec": {"minReplicas": 3, "scaleTargetRef": {"kind": "Deployment", "name": "web"}},
    });
    let operated = json!({"apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster", "metadata": {"name": "pg"}});
    let (alone, single) =
        ("--with chart.yaml --nodes 3", manifests(&[App::deployment("shop/web", 1)]));
    let frozen = |version: &str, selector: Value| {
        let budget = json!({
            "apiVersion": version, "kind": "PodDisruptionBudget", "metadata": {"name": "all", "namespace": "shop"},
            "spec": {"maxUnavailable": 0, "selector": selector},
        });
        format!("{}---\n{budget}", manifests(&[App::deployment("shop/web", 2)]))
    };
    let of_web = json!({"matchLabels": App::deployment("shop/web", 2).selector()});
    let table = [
        (frozen("policy/v1", json!({})), alone, 1, "BudgetExhausted"),
        (frozen("policy/v1beta1", of_web), alone, 1, "BudgetExhausted"),
        (frozen("policy/v1beta1", json!({})), alone, 0, "hold up no drain"),
        (frozen("policy/v1beta1", json!({"matchLabels": {}})), alone, 0, "hold up no drain"),
        (web.clone(), alone, 0, "hold up no drain"),
        (format!("\u{feff}{web}").replace('\n', "\r\n"), alone, 0, "1 workload with 2 pods"),
        (web.clone(), "--with chart.yaml --from DUMP", 0, "hold up no drain"),
        (web.clone(), "--from chart.yaml --from DUMP", 1, "--with"),
        (
            nameless(single.clone()),
            "--with chart.yaml --nodes 3 -n team --fail-on downtime",
            1,
            "team/web",
        ),
        (format!("{single}---\n{scaled}"), alone, 0, "with 3 pods"),
        (format!("{web}---\n{operated}"), alone, 0, "Cluster default/pg"),
        (single.replace(r#""Deployment""#, r#""Deploymnet""#), alone, 0, "Deploymnet shop/web"),
        (manifests(&[App::deployment("shop/web", 4).apart()]), alone, 0, "no node can take 1 pod"),
        (
            manifests(
                &[App::deployment("shop/web", 2).pod_spec("nodeSelector", json!({"a": "b"}))],
            ),
            alone,
            2,
            "shop/web cannot be judged",
        ),
        (
            manifests(&[
                App::deployment("shop/web", 1_000_000).pod_spec("nodeSelector", json!({"a": "b"}))
            ]),
            alone,
            2,
            "more than 2000 pods",
        ),
        (web.replace(r#""replicas":2"#, r#""replicas":"two""#), alone, 2, "Deployment shop/web"),
        (
            manifests(&[App::deployment("shop/web", 2).pod_spec("affinity", json!([]))]),
            alone,
            2,
            "is no map",
        ),
        (String::new(), alone, 2, "chart.yaml"),
    ];
    for (manifests, arguments, code, needle) in table {
        let output = offline(&manifests, arguments);
        let said = format!("{}{}", output.stdout, output.stderr);
        assert!(output.code == Some(code) && said.contains(needle), "{needle}: {output:?}");
    }
}
