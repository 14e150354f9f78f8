//! `taint`: a `NoExecute` taint evicts pods past the Eviction API, so it is judged as their eviction.

#[cfg(test)]
mod tests;

use crate::engine::case::Case;
use crate::engine::{
    Caller, Decision, Effect, Finding, GroupId, NodeRequest, Reservation, World, eviction, guards,
    remedy,
};
use crate::model::text::{some, word};
use crate::model::{Node, Outlook, Pod, Reason, Taint};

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
            && !guards(world, pod).is_empty()
    };
    let victims: Vec<&Pod> =
        world.snapshot.pods_on(node.name()).into_iter().filter(is_victim).collect();

    // They go together, so each is judged with the others reserved.
    let mut ledgers = world.ledgers.clone();
    let together =
        ledgers.entry(GroupId { namespace: "".into(), name: "taint".into() }).or_default();
    together.reservations =
        victims.iter().map(|pod| Reservation::new(pod, &request.caller, world.now)).collect();
    let world = World { ledgers: &ledgers, ..world };
    // A caller that taints its own node does not get to keep its pod.
    let caller = Caller { pod_uid: Some("".into()), ..request.caller.clone() };

    let mut denials = Vec::new();
    for pod in victims {
        let case = Case { world, pod, node, caller: &caller };
        let groups = eviction::groups(&case);
        let own = eviction::conclude(&case, &groups, eviction::disruption(&case, &groups));
        // The taint's own mode may still let it through, and then it takes every victim.
        let reservation = Reservation::new(pod, &request.caller, world.now);
        decision
            .reservations
            .extend(groups.iter().map(|group| (group.guard.id.clone(), reservation.clone())));
        decision.scopes.extend(groups.iter().map(|group| group.guard.scope(world, pod)));
        denials.extend(own.findings.into_iter().filter(|finding| finding.effect != Effect::Warn));
    }

    let strictest = [Effect::Deny, Effect::WouldDeny]
        .into_iter()
        .find(|effect| denials.iter().any(|denial| denial.effect == *effect));
    let Some(effect) = strictest.or_else(|| denials.first().map(|denial| denial.effect.clone()))
    else {
        return decision;
    };
    denials
        .retain(|denial| std::mem::discriminant(&denial.effect) == std::mem::discriminant(&effect));

    let outlook = denials.iter().map(|denial| denial.outlook).max().unwrap_or(Outlook::Action);
    let keys = some(added.iter().filter(|taint| taint.repels()).map(|taint| &taint.key), ", ");
    let findings =
        some(denials.iter().map(|denial| format!("{}: {}", denial.reason, denial.risk)), "; ");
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
    decision
        .findings
        .push(Finding { effect, ..Finding::deny(Reason::EvictsGuardedPods, outlook, risk, exit) });
    decision
}
