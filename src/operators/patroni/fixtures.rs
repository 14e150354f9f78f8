//! A Patroni cluster for tests. The rules' tables use it as their primary and standbys.

use serde_json::{Value, json};

use crate::scene::*;

/// Annotations with the status of a healthy Patroni member, changed by `patch`.
pub fn patroni(patch: Value) -> Value {
    let status = json!({
        "api_url": "http://pod:8008/patroni",
        "state": "running",
        "xlog_location": 50_000_000,
        "timeline": 2,
    });
    annotations(json!({"status": with(status, patch).to_string()}))
}

/// Two members, and a budget that holds whichever is the primary.
pub fn held_primary() -> Scene {
    Scene::new(3)
        .built(|s| s.postgres(2).add(budget("db/pdb", json!({"spilo-role": "master"}), 1, 1, 1)))
}

impl Scene {
    /// Zalando's `db/pg`, with one member on each of the first nodes. `pg-0` leads.
    pub fn postgres(&mut self, members: usize) -> &mut Self {
        let shared = json!({"application": "spilo", "cluster-name": "pg"});
        for index in 0..members {
            let own = with(
                shared.clone(),
                json!({"spilo-role": if index == 0 { "master" } else { "replica" }}),
            );
            let member = pod(&format!("db/pg-{index}"), &format!("n{}", index + 1), own);
            self.add(with(with(member, owner("StatefulSet", "pg")), patroni(json!({}))));
        }
        self.add(workload("StatefulSet", "db/pg", members, &shared, &json!({})))
    }

    /// The ConfigMap `pg<suffix>`.
    pub fn patroni_state(&mut self, suffix: &str, annotations: Value) -> &mut Self {
        let metadata = json!({
            "labels": {"application": "spilo", "cluster-name": "pg"},
            "annotations": annotations,
        });
        self.add(object(
            "v1",
            "ConfigMap",
            &format!("db/pg{suffix}"),
            json!({"metadata": metadata}),
        ))
    }

    pub fn patroni_config(&mut self, config: Value) -> &mut Self {
        self.patroni_state("-config", json!({"config": config.to_string()}))
    }
}
