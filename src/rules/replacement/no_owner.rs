//! `NoOwner`: nothing will make the pod again.

use crate::api::{Finding, Reason};
use crate::groups::{Case, Group};

pub fn judge(case: &Case, _: &Group) -> Option<Finding> {
    let is_bare = case.pod.owner.is_none() && !case.world.policy.remakes(case.pod);
    let risk = || format!("{} has no owner, so it will not come back", case.pod.key);
    is_bare.then(|| Finding::warn(Reason::NoOwner, risk()))
}
