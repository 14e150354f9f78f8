//! When and how often `Switchover` asks. The stand-in for Patroni never answers, so a request stays.

use serde_json::{Value, json};

use super::{
    SWITCHOVER, attempt, denied_as, drainguard, expect_end, name_of, retry_in_parallel,
    scene_with_two_replicas, set_policy, settle,
};
use crate::harness::database::Store;
use crate::harness::fixtures::{Member, Patroni, RunningPatroni};
use crate::harness::{Cluster, Verdict, eventually, node_path, wait_until};

const BUDGET: &str = "budget/BudgetExhausted";
const UNAVAILABLE: &str = "guard/HandoverUnavailable";

/// A cluster with Zalando's budget, which refuses whatever drainguard would let through.
struct Database {
    patroni: RunningPatroni,
    store: Store,
    id: &'static str,
    primary: String,
    node: String,
}

impl Database {
    fn start(cluster: &Cluster, id: &'static str, members: usize, store: Store) -> Database {
        let patroni = Patroni::new(id, members).apart().start(cluster);
        patroni.add_budget(cluster);
        let primary = patroni.primary();
        let database = Database { node: cluster.node_of(&primary), primary, patroni, store, id };
        cluster.create(&database.object("config", &json!({"config": "{}"})));
        database
    }

    fn object(&self, suffix: &str, annotations: &Value) -> Value {
        let scope = name_of(self.id);
        json!({"apiVersion": "v1", "kind": self.store.kind(), "metadata": {
            "namespace": "db",
            "name": format!("{scope}-{suffix}"),
            "labels": {"application": "spilo", "cluster-name": scope},
            "annotations": annotations,
        }})
    }

    fn failover_path(&self) -> String {
        self.store.path(&format!("{}-failover", self.id))
    }

    /// Waits for a request that Patroni's watch would see, and returns its annotations.
    #[track_caller]
    fn expect_request(&self, cluster: &Cluster) -> Value {
        let mut request = eventually("a request to Patroni", || {
            let found = cluster.api.find(&self.failover_path()).unwrap_or_default();
            let is_pending = found["metadata"]["annotations"]["member"].is_string();
            is_pending.then_some(found).ok_or("there is none".to_owned())
        });
        let expected = self.object("failover", &Value::Null);
        assert_eq!(request["metadata"]["labels"], expected["metadata"]["labels"]);
        let annotations = request["metadata"]["annotations"].take();
        assert_eq!(annotations["leader"], name_of(&self.primary));
        annotations
    }

    #[track_caller]
    fn expect_nothing_begun(&self, cluster: &Cluster) {
        assert_eq!(attempt(cluster, &self.primary), None);
        assert_eq!(cluster.api.find(&self.failover_path()), None);
    }

    /// Waits until drainguard has read the `-failover` object a few more times.
    fn let_drainguard_look(&self, cluster: &Cluster) {
        let resource = format!("resource=\"{}\"", self.store.plural());
        let labels = [r#"verb="GET""#, &resource];
        let reads = || cluster.api_server_metric("apiserver_request_total", &labels);
        let before = reads();
        wait_until("drainguard to look again", || reads() >= before + 3.0);
    }
}

#[test]
fn a_switchover_is_asked_for_once_and_only_for_a_real_drain() {
    let cluster = scene_with_two_replicas(&["node-1", "node-2", "node-3", "node-4"]);
    let in_config_maps = Database::start(&cluster, "db/pg", 4, Store::ConfigMaps);
    set_policy(&cluster, "Enforce");

    without_rbac_the_plain_rule_decides(&cluster, &in_config_maps);
    cluster.grant_handover();
    only_a_real_enforced_drain_begins_one(&cluster, &in_config_maps);
    replicas_and_retries_ask_once(&cluster, &in_config_maps);

    let in_endpoints = Database::start(&cluster, "db/ep", 2, Store::Endpoints);
    anothers_request_is_left_alone(&cluster, &in_endpoints);
    an_uncordon_withdraws_the_request(&cluster, &in_endpoints);

    let alone = Database::start(&cluster, "db/solo", 1, Store::ConfigMaps);
    cluster.cordon(&alone.node);
    settle(&cluster, &alone.primary, denied_as("primary/SolePrimary"));
    let reply = cluster.api.evict(&alone.primary);
    assert_eq!(reply.causes(), [BUDGET, "primary/SolePrimary"]);
    alone.expect_nothing_begun(&cluster);
}

fn without_rbac_the_plain_rule_decides(cluster: &Cluster, database: &Database) {
    cluster.cordon(&database.node);
    settle(cluster, &database.primary, |reply| reply.message().contains(UNAVAILABLE));
    let reply = cluster.api.evict(&database.primary);
    assert_eq!(reply.causes(), [BUDGET]);
    assert!(reply.message().contains("manifests/handover"), "{reply:?}");
    database.expect_nothing_begun(cluster);

    eventually("`status` to name the missing RBAC", || {
        let status = drainguard(cluster, &["status"]).stdout;
        let says_so = |line: &str| line.contains("Switchover") && line.contains("RBAC");
        status.lines().any(says_so).then_some(()).ok_or(status)
    });
}

fn only_a_real_enforced_drain_begins_one(cluster: &Cluster, database: &Database) {
    let primary = &database.primary;
    settle(cluster, primary, denied_as(SWITCHOVER));
    eventually("`check` to show the switchover", || {
        let plan = drainguard(cluster, &["check", &database.node]).stdout;
        plan.contains(SWITCHOVER).then_some(()).ok_or(plan)
    });
    database.expect_nothing_begun(cluster);

    set_policy(cluster, "Warn");
    settle(cluster, primary, |reply| reply.warning(BUDGET).is_some());
    let reply = cluster.api.evict(primary);
    assert!(reply.message().starts_with("Cannot evict"), "{reply:?}");
    database.expect_nothing_begun(cluster);

    cluster.uncordon(&database.node);
    set_policy(cluster, "Enforce");
    settle(cluster, primary, |reply| reply.causes() == [BUDGET]);
    assert_eq!(cluster.api.evict(primary).causes(), [BUDGET]);
    database.expect_nothing_begun(cluster);
}

fn replicas_and_retries_ask_once(cluster: &Cluster, database: &Database) {
    let (primary, old) = (&database.primary, cluster.pod(&database.primary));
    // That leaves pg-3 as the best candidate.
    database.patroni.set("db/pg-1", Member::Lagging);
    let second_node = cluster.node_of("db/pg-2");
    cluster.cordon(&second_node);
    // Karpenter never cordons.
    let taint = json!([{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]);
    let set_taints = |taints| {
        let patch = json!({"spec": {"taints": taints}});
        cluster.api.patch(&node_path(&database.node), &patch)
    };
    set_taints(taint);
    settle(cluster, primary, |reply| reply.message().contains("to pg-3"));

    retry_in_parallel(cluster, primary, SWITCHOVER);
    assert_eq!(database.expect_request(cluster)["member"], "pg-3");
    assert!(denied_as(SWITCHOVER)(&cluster.api.evict("db/pg-3")));

    // Patroni clears a request that it has dealt with.
    let cleared = json!({"metadata": {"annotations": {"leader": null, "member": null}}});
    let cleared = cluster.api.patch(&database.failover_path(), &cleared);
    retry_in_parallel(cluster, primary, SWITCHOVER);
    database.let_drainguard_look(cluster);
    assert_eq!(cluster.api.get(&database.failover_path()), cleared);

    database.patroni.switch_over("db/pg-3");
    expect_end(cluster, &old, SWITCHOVER, "HandedOver");
    cluster.expect_eviction(primary, Verdict::Allowed);
    set_taints(Value::Null);
    cluster.uncordon(&second_node);
}

fn anothers_request_is_left_alone(cluster: &Cluster, database: &Database) {
    let scheduled =
        json!({"leader": "ep-0", "member": "ep-1", "scheduled_at": "2099-01-01T00:00:00Z"});
    let theirs = cluster.create(&database.object("failover", &scheduled));
    cluster.cordon(&database.node);
    settle(cluster, &database.primary, denied_as(SWITCHOVER));
    retry_in_parallel(cluster, &database.primary, SWITCHOVER);
    database.let_drainguard_look(cluster);

    cluster.uncordon(&database.node);
    wait_until("the attempt to end", || attempt(cluster, &database.primary).is_none());
    assert_eq!(cluster.api.get(&database.failover_path()), theirs);
    cluster.api.delete(&database.failover_path());
}

fn an_uncordon_withdraws_the_request(cluster: &Cluster, database: &Database) {
    cluster.cordon(&database.node);
    settle(cluster, &database.primary, denied_as(SWITCHOVER));
    retry_in_parallel(cluster, &database.primary, SWITCHOVER);
    assert_eq!(database.expect_request(cluster)["member"], "ep-1");

    cluster.uncordon(&database.node);
    wait_until("the request to be withdrawn", || {
        let annotations = &cluster.api.get(&database.failover_path())["metadata"]["annotations"];
        annotations["leader"].is_null() && annotations["member"].is_null()
    });
    let primary = cluster.pod(&database.primary);
    expect_end(cluster, &primary, SWITCHOVER, "Uncordoned");
}
