//! MOCO, an operator for MySQL: its mark on a primary whose replicas lag, and its budget.

use crate::api::{OperatorName, ProfileSpec};
use crate::engine::{Case, Group, Operator, Remedy, Shortfall, Unknown};
use crate::model::Budget;

const PREVENT_DELETE: &str = "moco.cybozu.com/prevent-delete";

#[derive(Debug)]
pub struct Moco;

impl Operator for Moco {
    fn serves(&self, profile: &ProfileSpec) -> bool {
        profile.operator == Some(OperatorName::Moco)
    }

    fn pod_annotations(&self) -> &'static [&'static str] {
        &[PREVENT_DELETE]
    }

    fn observe<'a>(&self, case: &Case<'a>, group: &mut Group<'a>) -> Result<(), Unknown> {
        if case.pod.annotation(PREVENT_DELETE).is_some_and(|value| value == "true") {
            for standby in &mut group.others {
                standby.caught_up =
                    Err(Shortfall::transient("may lag, says MOCO's prevent-delete"));
            }
        }
        Ok(())
    }

    fn explain_budget(&self, case: &Case, budget: &Budget) -> Option<Remedy> {
        case.pod.labels.get("moco.cybozu.com/role")?;
        let cluster = case.pod.labels.get("app.kubernetes.io/instance")?;
        (budget.key.name == format!("moco-{cluster}")).then(|| {
            Remedy::wait("MOCO lets an instance go once no backup runs and enough others are up")
        })
    }
}
