//! Warns, as a drain begins, of the pods at which it will stop and of what it will take down.

use super::{Plan, PodPlan};
use crate::api::{Effect, Finding, Reason};
use crate::groups::{NodeChange, NodeRequest, World};
use crate::model::Node;
use crate::text::word;
use crate::work::Work;

/// In steps, which take well under a second.
const LIMIT: u64 = 3_000_000;

/// Empty unless the request cordons the node, or gives it an autoscaler's drain taint.
pub fn cordon_warnings(world: World, request: &NodeRequest) -> Vec<Finding> {
    let node = &request.node;
    let begins_drain = |old: &Node| {
        (node.cordoned && !old.cordoned) || (node.is_scaling_down() && !old.is_scaling_down())
    };
    if !matches!(&request.change, NodeChange::Update { old } if begins_drain(old)) {
        return Vec::new();
    }
    let plan = |work: &Work| {
        let mut plan = Plan::new(World { work, ..world }, &request.caller);
        plan.draft.put_node(node.clone());
        plan.drain(node.name())
    };
    let Some(mut pods) = world.work.part(LIMIT, plan) else {
        let risk = format!("the drain of {} takes too long to foresee here", node.name());
        let exit = format!("Run: drainguard check {}", word(node.name()));
        return vec![Finding::warn(Reason::Unverified, risk).with_exit(exit)];
    };
    // The API server cuts a long list of warnings short.
    pods.sort_by_cached_key(|pod| pod.rank(world));
    let is_news = |pod: &PodPlan, finding: &Finding| match finding.effect {
        Effect::Denied | Effect::Skipped => pod.is_held,
        Effect::WouldDeny => true,
        Effect::Warned => finding.means_downtime(),
        Effect::Overridden | Effect::Accepted => false,
    };
    let news = pods.iter().flat_map(|pod| pod.findings.iter().filter(|it| is_news(pod, it)));
    news.cloned().map(Finding::into_forecast).collect()
}
