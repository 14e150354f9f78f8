//! Crunchy's Postgres operator, and Percona's, which is built on it.

use crate::api::OperatorName;
use crate::api::command;
use crate::groups::{About, Operator, SolePrimary};
use crate::model::Pod;

#[derive(Debug)]
pub struct Crunchy;

impl Operator for Crunchy {
    fn about(&self) -> About {
        About::serving(|profile| profile.operator == Some(OperatorName::Crunchy))
    }

    fn sole_primary(&self, pod: &Pod) -> Option<SolePrimary> {
        let name = pod.labels.get("postgres-operator.crunchydata.com/cluster")?;
        // Percona's operator would undo a change to the PostgresCluster that it makes.
        let resource = match pod.labels.get("pgv2.percona.com/version") {
            Some(_) => "perconapgclusters",
            None => "postgresclusters",
        };
        // A cluster of one has a single instance set.
        let patch = r#"[{"op":"add","path":"/spec/instances/0/replicas","value":2}]"#;
        let command = command::patch(resource, &pod.key.sibling(name.clone()), "json", patch);
        Some(SolePrimary { command: Some(command), ..SolePrimary::default() })
    }
}
