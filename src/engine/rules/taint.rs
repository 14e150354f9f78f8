//! `taint`: a `NoExecute` taint evicts pods past the Eviction API, so it is judged as their eviction.

#[cfg(test)]
mod tests;

use crate::api::{Effect, Outlook, Reason};
use crate::engine::{
    Case, Decision, Disruption, Finding, NodeRequest, Via, World, eviction, groups_of, remedy,
};
use crate::model::{Node, Pod, Taint};
use crate::text::{abridged, word};

pub fn judge(world: World, request: &NodeRequest, old: &Node) -> Decision {
    let node = &request.node;
    let is_judged = |taint: &&Taint| {
        !old.taints.contains(taint) && !taint.is_health() && !taint.is_out_of_service()
    };
    let added: Vec<&Taint> = node.taints.iter().filter(is_judged).collect();
    let mut decision = Decision::default();
    if added.is_empty() || !old.ready || world.policy.trusts(&request.caller.user) {
        return decision;
    }
    let is_victim = |pod: &&Pod| {
        pod.is_active()
            && added.iter().any(|taint| pod.spec.evicted_by(taint))
            && !groups_of(world, pod).is_empty()
    };
    let victims: Vec<&Pod> =
        world.snapshot.pods_on(node.name()).into_iter().filter(is_victim).collect();

    let pods = victims.iter().map(|pod| &pod.key).collect();
    let disruption =
        Disruption { pods, via: Via::Taint, caller: &request.caller, dry_run: request.dry_run };

    let mut denials = Vec::new();
    for case in victims.into_iter().filter_map(|pod| Case::new(world, &disruption, pod)) {
        let groups = case.groups();
        let own = eviction::conclude(&case, &groups, eviction::group_findings(&case, &groups));
        denials.extend(own.findings.into_iter().filter(|it| it.effect != Effect::Warned));
        // Even a denied pod is reserved, since the taint's own mode may let the taint through.
        decision.reservations.extend(eviction::reservations(&case, &groups));
        decision.reads.extend(groups.iter().map(|group| group.reference.reads(world, case.pod)));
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
    let keys = abridged(added.iter().filter(|taint| taint.repels()).map(|taint| &taint.key), ", ");
    let findings =
        abridged(denials.iter().map(|denial| format!("{}: {}", denial.reason, denial.risk)), "; ");
    let risk = format!(
        "the NoExecute taint {keys} on node {} would evict guarded pods [{findings}]",
        node.name()
    );
    let exit = match outlook {
        Outlook::Wait => format!(
            "try again later, or let a drain do the waiting: kubectl drain {} --ignore-daemonsets",
            word(node.name())
        ),
        Outlook::Action => format!(
            "drain the node first, or accept the downtime with: {}",
            remedy::allow_node(node)
        ),
    };
    decision.findings.push(Finding {
        effect,
        override_reason,
        ..Finding::deny(Reason::EvictsGuardedPods, outlook, risk, exit)
    });
    decision
}
