//! OpsTree's Redis operator. It promotes no replica itself: only Sentinel does.

use crate::api::OperatorName;
use crate::groups::{About, Case, Group, Health, Operator, Shortfall, Unknown};
use crate::model::{Pod, Requirement, Selector};

#[derive(Debug)]
pub struct OpsTree;

/// Whether a Sentinel may be there to promote a replica of the pod's replication.
fn sentinel(case: &Case) -> Health {
    let app = |pod: &Pod| pod.labels.get("app").cloned().unwrap_or_default();
    let selector = Selector::from_iter([Requirement::equal("redis_setup_type", "sentinel")]);
    let mut sentinels = case.world.snapshot.pods_matching(&case.pod.key.namespace, &selector);
    // One that a replication embeds is named after it. No label ties a RedisSentinel to any.
    sentinels.retain(|pod| app(pod).strip_suffix("-s").is_none_or(|name| name == app(case.pod)));
    if sentinels.is_empty() {
        Err(Shortfall::lasting("has no Sentinel to promote it"))
    } else if sentinels.iter().any(|pod| pod.is_ready()) {
        Ok(())
    } else {
        Err(Shortfall::transient("cannot be promoted until a Sentinel is Ready"))
    }
}

impl Operator for OpsTree {
    fn about(&self) -> About {
        About::serving(|profile| profile.operator == Some(OperatorName::OpsTree))
    }

    fn observe<'a>(&self, case: &Case<'a>, group: &mut Group<'a>) -> Result<(), Unknown> {
        let sentinel = sentinel(case);
        for member in group.members_mut() {
            member.promotable = sentinel.clone().and(member.promotable.clone());
        }
        Ok(())
    }
}
