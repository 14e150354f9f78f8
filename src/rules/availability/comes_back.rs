//! `ComesBack`: the pod tolerates the drain, so evicting it may not get it off the node.

use crate::api::{Finding, Reason};
use crate::groups::{Case, Group};
use crate::model::Taint;

pub fn judge(case: &Case, _: &[Group]) -> Option<Finding> {
    let (pod, node) = (case.pod, case.node);
    let is_remade = pod.owner.is_some() && !pod.stays_on_node && !node.deleting;
    if !is_remade || !case.is_part_of_a_drain() {
        return None;
    }
    let spec = case.successor().spec;
    let is_cordoned = node.cordoned || !node.is_scaling_down();
    let mut taints = node.taints.iter().filter(|taint| taint.is_autoscaler_drain());
    let tolerates =
        (!is_cordoned || spec.tolerates(&Taint::CORDON)) && taints.all(|it| spec.tolerates(it));
    tolerates.then(|| {
        let what = if is_cordoned { "the cordon" } else { "the autoscaler's taint" };
        let risk = format!(
            "{} tolerates {what}, so its replacement may land on {} again",
            pod.key,
            node.name()
        );
        Finding::warn(Reason::ComesBack, risk)
    })
}
