//! What operators publish in their own objects, read under the shipped RBAC.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::fixtures::{Cnpg, budget, pod};
use crate::harness::{Cluster, Scene, Verdict, pod_path, text};

const NODES: &[&str] = &["node-1", "node-2", "node-3"];
const AT_RISK: Verdict = Verdict::Denied(&["quorum/QuorumAtRisk"]);

/// Installs the kind if need be, and applies the object `db/<name>`. Gives its URL path.
fn apply(cluster: &Cluster, kind: [&str; 3], name: &str, mut object: Value) -> String {
    let [api_version, kind, plural] = kind;
    cluster.add_crd_as(api_version, kind, plural);
    object["apiVersion"] = json!(api_version);
    object["kind"] = json!(kind);
    object["metadata"] = json!({"name": name});
    let collection = format!("/apis/{api_version}/namespaces/db/{plural}");
    cluster.api.send("POST", &collection, &object).expect_success();
    format!("{collection}/{name}")
}

/// The pods `db/<name>-0` and up, one a node, which have long been Ready.
fn members(cluster: &Cluster, name: &str, labels: &Value) {
    for (index, node) in NODES.iter().enumerate() {
        let mut member = pod(&format!("db/{name}-{index}"), node, labels);
        member["metadata"]["ownerReferences"] = json!([
            {"apiVersion": "example.com/v1", "kind": "Set", "name": name, "uid": name, "controller": true},
        ]);
        cluster.create(&member);
    }
    cluster.wait_for_ready(&format!("db/{name}-*"), NODES.len());
}

fn verdict_of(cluster: &Cluster, node: &str) -> String {
    let report = cluster.drainguard(&format!("check {node} -o json")).stdout;
    text(&serde_json::from_str::<Value>(&report).expect("JSON")["verdict"]).to_owned()
}

#[test]
fn sizes_and_health_come_from_the_operators_objects() {
    let cluster = Scene::start(NODES);
    cluster.kubelet.backdate_ready("db/*", Duration::from_secs(3600));

    let labels = json!({
        "common.k8s.elastic.co/type": "elasticsearch",
        "elasticsearch.k8s.elastic.co/cluster-name": "search",
        "elasticsearch.k8s.elastic.co/node-data": "true",
    });
    members(&cluster, "search", &labels);
    let kind = ["elasticsearch.k8s.elastic.co/v1", "Elasticsearch", "elasticsearches"];
    let search = apply(&cluster, kind, "search", json!({"status": {"health": "yellow"}}));
    cluster.expect_eviction("db/search-0", AT_RISK);
    cluster.api.patch(&search, &json!({"status": {"health": "green"}}));
    cluster.expect_eviction("db/search-0", Verdict::Allowed);

    let labels = json!({"strimzi.io/cluster": "events", "strimzi.io/broker-role": "true"});
    members(&cluster, "events", &labels);
    let pods =
        |count| json!({"spec": {"pods": vec![json!({"metadata": {"labels": labels}}); count]}});
    let kind = ["core.strimzi.io/v1beta2", "StrimziPodSet", "strimzipodsets"];
    let pod_set = apply(&cluster, kind, "events", pods(4));
    cluster.expect_eviction("db/events-0", AT_RISK);
    cluster.api.patch(&pod_set, &pods(3));
    cluster.expect_eviction("db/events-0", Verdict::Allowed);
    // The first is reserved or gone, whether or not the cache has seen that.
    cluster.api.evict("db/events-0").expect_success();
    assert_eq!(cluster.api.evict("db/events-1").causes(), ["quorum/QuorumAtRisk"]);

    let labels = json!({
        "app.kubernetes.io/name": "tidb-cluster",
        "app.kubernetes.io/component": "pd",
        "app.kubernetes.io/instance": "tidb",
    });
    members(&cluster, "pd", &labels);
    let status =
        json!({"status": {"pd": {"members": {"pd-1": {"name": "pd-1", "health": false}}}}});
    apply(&cluster, ["pingcap.com/v1alpha1", "TidbCluster", "tidbclusters"], "tidb", status);
    cluster.expect_eviction("db/pd-0", AT_RISK);
    cluster.expect_eviction("db/pd-1", Verdict::Allowed);
}

#[test]
fn an_operator_that_handles_drains_is_waited_for() {
    let cluster = Scene::start(&["node-1", "node-2", "node-3", "node-4"]);

    // CloudNativePG moves the primary role off a cordoned node.
    Cnpg::start(&cluster, "db/pg", &NODES[..2]).declare_instances(&cluster, 2);
    let primary = json!({"cnpg.io/cluster": "pg", "cnpg.io/instanceRole": "primary"});
    cluster.add_budget(&budget("db/pg-primary", &primary, 1));
    assert_eq!(verdict_of(&cluster, "node-1"), "waits");

    // Longhorn removes its budget after the cordon, unless the node has a volume's last copy.
    let manager = json!({"longhorn.io/component": "instance-manager"});
    let mut managed = pod("db/instance-manager", "node-3", &manager);
    managed["metadata"]["ownerReferences"] = json!([
        {"apiVersion": "longhorn.io/v1beta2", "kind": "InstanceManager", "name": "a", "uid": "a", "controller": true},
    ]);
    cluster.create(&managed);
    cluster.wait_for_ready("db/instance-manager", 1);
    cluster.add_budget(&budget("db/instance-manager", &manager, 1));
    let replica = |name, node| {
        let spec =
            json!({"volumeName": "pvc-1", "nodeID": node, "healthyAt": "2030-01-01T00:00:00Z"});
        apply(&cluster, ["longhorn.io/v1beta2", "Replica", "replicas"], name, json!({"spec": spec}))
    };
    replica("first", "node-3");
    assert_eq!(verdict_of(&cluster, "node-3"), "blocked");
    let second = replica("second", "node-4");
    assert_eq!(verdict_of(&cluster, "node-3"), "waits");

    cluster.api.delete(&pod_path("db/instance-manager"));
    cluster.cordon("node-3");
    cluster.expect_node_deletion("node-3", Verdict::Allowed);
    cluster.api.patch(&second, &json!({"spec": {"failedAt": "2030-01-02T00:00:00Z"}}));
    let denial = cluster.expect_node_deletion("node-3", Verdict::Denied(&["teardown/LocalData"]));
    assert!(denial.message().contains("Longhorn volume pvc-1"), "{denial:?}");
}

#[test]
fn the_commands_that_add_a_replica_run_as_printed() {
    let cluster = Scene::start(NODES);
    let add_replica = |primary: &str| {
        let denial = cluster.expect_eviction(primary, Verdict::Denied(&["primary/SolePrimary"]));
        let command = denial.message().split('`').find(|it| it.starts_with("kubectl patch"));
        cluster.kubectl.paste(command.expect("a command")).expect_success();
    };

    Cnpg::start(&cluster, "db/pg", &NODES[..1]).declare_instances(&cluster, 1);
    add_replica("db/pg-1");
    cluster.expect_eviction("db/pg-1", Verdict::Denied(&["primary/NoReadyStandby"]));

    let labels = json!({
        "postgres-operator.crunchydata.com/cluster": "hippo",
        "postgres-operator.crunchydata.com/instance": "hippo-one",
        "postgres-operator.crunchydata.com/role": "master",
    });
    cluster.create(&pod("db/hippo-one-0", "node-1", &labels));
    let kind = ["postgres-operator.crunchydata.com/v1beta1", "PostgresCluster", "postgresclusters"];
    let hippo = apply(&cluster, kind, "hippo", json!({"spec": {"instances": [{"name": "one"}]}}));
    add_replica("db/hippo-one-0");
    assert_eq!(
        cluster.api.get(&hippo)["spec"]["instances"],
        json!([{"name": "one", "replicas": 2}])
    );
}

#[test]
fn a_single_node_with_a_whole_ensemble_drains() {
    let cluster = Scene::start(&["node-1"]);
    cluster.kubelet.backdate_ready("db/*", Duration::from_secs(3600));
    let labels = json!({"app": "zk"});
    let container =
        json!({"name": "zk", "image": "zookeeper:3.9", "ports": [{"containerPort": 2181}]});
    cluster.create(&json!({
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"namespace": "db", "name": "zk"},
        "spec": {
            "replicas": 3,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    }));
    cluster.wait_for_ready("db/zk-*", 3);
    assert_eq!(verdict_of(&cluster, "node-1"), "downtime");

    let output = cluster.kubectl.drain("node-1").wait_for_success();

    assert!(output.contains("availability/Downtime"), "{output}");
}
