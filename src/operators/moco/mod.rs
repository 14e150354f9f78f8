//! MOCO, an operator for MySQL: its annotation on a primary whose replicas lag, and its budget.

use crate::api::OperatorName;
use crate::groups::{About, Case, Group, Operator, OperatorBudget, Remedy, Shortfall, Unknown};
use crate::model::Budget;

const PREVENT_DELETE: &str = "moco.cybozu.com/prevent-delete";

#[derive(Debug)]
pub struct Moco;

impl Operator for Moco {
    fn about(&self) -> About {
        About {
            pod_annotations: &[PREVENT_DELETE],
            ..About::serving(|profile| profile.operator == Some(OperatorName::Moco))
        }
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

    fn budget(&self, case: &Case, _: Option<&Group>, budget: &Budget) -> Option<OperatorBudget> {
        case.pod.labels.get("moco.cybozu.com/role")?;
        let cluster = case.pod.labels.get("app.kubernetes.io/instance")?;
        (budget.key.name == format!("moco-{cluster}")).then(|| {
            let exit = "MOCO lets an instance go once no backup runs and enough others are up";
            OperatorBudget::Managed(Remedy::wait(exit))
        })
    }
}
