//! An operator's own budget is explained, and nobody is told to edit it.

use serde_json::{Value, json};

use crate::api::{Outlook, Reason};
use crate::scene::*;

/// One pod with these labels, under a budget of this name that allows nothing.
fn held(labels: Value, budget: &str) -> Scene {
    let body = json!({
        "spec": {"maxUnavailable": 0, "selector": {"matchLabels": labels}},
        "status": {"currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1, "disruptionsAllowed": 0},
    });
    Scene::new(2).built(|s| {
        s.add(with(pod("db/a", "n1", labels), owner("Set", "main"))).add(object(
            "policy/v1",
            "PodDisruptionBudget",
            &format!("db/{budget}"),
            body,
        ))
    })
}

#[track_caller]
fn expect(scene: &Scene, outlook: Outlook, text: &str) {
    let decision = scene.evict("db/a");
    let finding = decision.findings.iter().find(|it| it.reason == Reason::BudgetExhausted);
    let finding = finding.unwrap_or_else(|| panic!("{text}: {:?}", decision.messages()));
    assert_eq!(finding.outlook, outlook, "{finding}");
    assert!(finding.exit.contains(text) && !finding.exit.contains("kubectl edit"), "{finding}");
}

#[test]
fn a_budget_that_is_zero_for_a_while_is_waited_for() {
    let table = [
        (json!({"app": "rook-ceph-osd"}), "rook-ceph-osd-host-n1", "placement groups are clean"),
        (json!({"app": "rook-ceph-mon"}), "rook-ceph-mon-pdb", "back in quorum"),
        (
            json!({"cnpg.io/cluster": "pg", "cnpg.io/instanceRole": "replica"}),
            "pg",
            "others are back",
        ),
        (
            json!({"moco.cybozu.com/role": "replica", "app.kubernetes.io/instance": "main"}),
            "moco-main",
            "no backup runs",
        ),
        (json!({"critical-operation": "true"}), "postgres-pg-critical-op-pdb", "major upgrade"),
    ];
    for (labels, budget, text) in table {
        expect(&held(labels, budget), Outlook::Wait, text);
    }
}

#[test]
fn zalandos_second_budget_is_waited_for_on_a_primary_that_has_both() {
    let mut scene = held(json!({"critical-operation": "true"}), "postgres-pg-critical-op-pdb");
    let first = with(scene.objects[3].clone(), json!({"metadata": {"name": "postgres-pg-pdb"}}));
    expect(scene.add(first), Outlook::Wait, "major upgrade");
}

#[test]
fn longhorn_is_waited_for_unless_the_node_has_a_last_copy() {
    let mut scene = held(json!({"longhorn.io/component": "instance-manager"}), "manager");
    expect(&scene, Outlook::Wait, "volumes have detached");
    let spec = json!({"spec": {"volumeName": "pvc-1", "nodeID": "n1", "healthyAt": NOW}});
    scene.add(object("longhorn.io/v1beta2", "Replica", "db/r1", spec));
    expect(&scene, Outlook::Action, "last healthy copy of Longhorn volume pvc-1");

    let spec = json!({"spec": {"volumeName": "pvc-1", "nodeID": "n2", "healthyAt": AN_HOUR_AGO, "failedAt": NOW}});
    scene.add(object("longhorn.io/v1beta2", "Replica", "db/r2", spec)).patch("n2", cordoned());
    expect(&scene, Outlook::Wait, "another is on its way");
    scene.patch("r2", json!({"spec": {"failedAt": AN_HOUR_AGO}}));
    expect(&scene, Outlook::Action, "give that a replica on another node");
}

#[test]
fn rook_is_waited_for_unless_it_waits_for_a_broken_osd() {
    let on_host = |host| json!({"app": "rook-ceph-osd", "host": host});
    let mut scene = held(on_host("n1"), "rook-ceph-osd-host-n1");
    scene.add(with(pod("db/b", "n2", on_host("n2")), unready_since(NOW)));
    expect(&scene, Outlook::Wait, "placement groups are clean");
    expect(scene.patch("b", unready_since(AN_HOUR_AGO)), Outlook::Action, "db/b has been down for");
    expect(scene.patch("n2", cordoned()), Outlook::Wait, "placement groups are clean");

    let mut healed = held(on_host("n1"), "rook-ceph-osd");
    healed.add(with(pod("db/b", "n2", on_host("n2")), unready_since(AN_HOUR_AGO)));
    expect(&healed, Outlook::Wait, "placement groups are clean");
}

#[test]
fn strimzis_budget_of_zero_is_left_to_its_drain_cleaner() {
    let mut scene = held(json!({"strimzi.io/cluster": "main"}), "main-kafka");
    let status = json!({"status": {"currentHealthy": 3, "desiredHealthy": 3, "expectedPods": 3}});
    scene.patch("main-kafka", with(status, owner("Kafka", "main")));
    expect(&scene, Outlook::Action, "install Strimzi's Drain Cleaner");
    scene.deployment("strimzi-drain-cleaner", &["n2"], json!({}), json!({}));
    expect(&scene, Outlook::Wait, "has the operator move it");
}

#[test]
fn eck_is_waited_for_until_the_cluster_is_green() {
    let labels = json!({
        "common.k8s.elastic.co/type": "elasticsearch",
        "elasticsearch.k8s.elastic.co/cluster-name": "main",
    });
    let mut scene = held(labels, "main-es-default");
    let health = |health| json!({"status": {"health": health}});
    scene.add(object(
        "elasticsearch.k8s.elastic.co/v1",
        "Elasticsearch",
        "db/main",
        health("yellow"),
    ));
    expect(&scene, Outlook::Action, "has stayed otherwise");
    let just_back = json!([{"type": "Ready", "status": "True", "lastTransitionTime": NOW}]);
    expect(
        scene.patch("a", json!({"status": {"conditions": just_back}})),
        Outlook::Wait,
        "the cluster is green",
    );
    expect(scene.patch("main", health("green")), Outlook::Action, "a single master");
}

#[test]
fn a_users_own_budget_over_an_operators_pods_is_not_taken_for_the_operators() {
    let messages =
        held(json!({"app": "rook-ceph-osd"}), "mine").evict("db/a").messages().join("\n");
    assert!(messages.contains("kubectl edit pdb"), "{messages}");
}
