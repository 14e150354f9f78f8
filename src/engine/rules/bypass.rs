//! Pods that a change to their node takes away past the Eviction API, judged as their evictions.

use crate::api::{Effect, Outlook, Reason};
use crate::engine::{
    Case, Decision, Disruption, Finding, NodeRequest, Via, World, eviction, groups_of,
};
use crate::model::Pod;
use crate::text::abridged;

/// The decision has one finding at most, with `reason`. `describe` gives its risk and its exit,
/// from what the pods' own findings say and from their outlook.
pub fn judge(
    world: World,
    request: &NodeRequest,
    (via, reason): (Via, Reason),
    is_taken: impl Fn(&Pod) -> bool,
    describe: impl FnOnce(String, Outlook) -> (String, String),
) -> Decision {
    let mut victims = world.snapshot.pods_on(request.node.name());
    victims.retain(|pod| pod.is_active() && is_taken(pod) && !groups_of(world, pod).is_empty());
    let pods = victims.iter().map(|pod| &pod.key).collect();
    let disruption = Disruption { pods, via, caller: &request.caller, dry_run: request.dry_run };

    let (mut decision, mut denials) = (Decision::default(), Vec::new());
    for case in victims.into_iter().filter_map(|pod| Case::new(world, &disruption, pod)) {
        let groups = case.groups();
        let own = eviction::conclude(&case, &groups, eviction::group_findings(&case, &groups));
        denials.extend(own.findings.into_iter().filter(|it| it.effect != Effect::Warned));
        // Even a denied pod is reserved, since the node's own mode may let the change through.
        decision.reservations.extend(eviction::reservations(&case, &groups));
        decision.reads.extend(groups.iter().map(|group| group.reads(&case)));
    }

    let severity = |finding: &&Finding| match finding.effect {
        Effect::Denied => 0,
        Effect::WouldDeny => 1,
        _ => 2,
    };
    let Some(Finding { effect, override_reason, .. }) =
        denials.iter().min_by_key(severity).cloned()
    else {
        return decision;
    };
    denials.retain(|denial| denial.effect == effect);

    let outlook = denials.iter().map(|denial| denial.outlook).max().unwrap_or(Outlook::Action);
    let findings = denials.iter().map(|denial| format!("{}: {}", denial.reason, denial.risk));
    let (risk, exit) = describe(abridged(findings, "; "), outlook);
    let finding = Finding { effect, override_reason, ..Finding::deny(reason, outlook, risk, exit) };
    Decision { findings: vec![finding], ..decision }
}
