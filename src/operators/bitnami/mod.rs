//! Bitnami's SQL charts, in which a replica never takes over.

use crate::api::OperatorName;
use crate::groups::{About, Operator, SolePrimary};
use crate::model::Pod;

#[derive(Debug)]
pub struct Bitnami;

impl Operator for Bitnami {
    fn about(&self) -> About {
        About::serving(|profile| profile.operator == Some(OperatorName::Bitnami))
    }

    fn sole_primary(&self, _: &Pod) -> Option<SolePrimary> {
        Some(SolePrimary {
            risk: Some("nothing promotes a replica in this chart"),
            remedy: "move it to a chart or an operator that fails over",
            command: None,
        })
    }
}
