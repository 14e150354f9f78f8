//! Judges an Eviction: the exemptions, then every rule in order, then modes and overrides.

#[cfg(test)]
mod tests;

use super::case::Case;
use super::policy::HealthReader;
use super::rules::{budget, controller, handover, mon_failover, primary, quorum, replacement};
use super::{
    Decision, Effect, Eviction, Exemption, Finding, Group, Mode, Reservation, World, guards,
};
use crate::model::{Reason, Rule};

pub fn judge_eviction(world: World, eviction: &Eviction) -> Decision {
    let exempt = |exemption| Decision { exemption: Some(exemption), ..Decision::default() };
    let Some(pod) = world.snapshot.pods().get(&eviction.pod) else {
        return exempt(Exemption::Missing);
    };
    if eviction.uid.as_ref().is_some_and(|uid| !pod.uid.is(uid)) {
        return exempt(Exemption::OtherUid);
    }
    if !pod.is_active() || pod.node.is_none() {
        return exempt(Exemption::NotRunning);
    }
    let Some(node) = world.snapshot.node_of(pod).filter(|node| node.ready) else {
        return exempt(Exemption::NodeNotReady);
    };

    let case = Case { world, pod, node, caller: &eviction.caller };
    let groups = groups(&case);
    let mut findings = disruption(&case, &groups);
    findings.extend(controller::own_pod(&case, &groups));
    findings.extend(controller::already_moved(&case, eviction));

    let mut attempt = None;
    for group in &groups {
        attempt = attempt.or(handover::judge(&case, group, eviction.dry_run, &mut findings));
    }

    // The API server asks the budget after admission. Reserving a pod that it then refuses, on
    // every retry, would keep the other members from ever moving.
    let refusal = groups.first().and_then(|group| budget::judge(&case, Some(group), &findings));
    let reservable = refusal.is_none();
    findings.extend(refusal);

    // A pod that stays, or whose future is already told, needs no word on where it would land.
    let leniency = case.leniency();
    let stays =
        findings.iter().any(|finding| finding.blocks() && leniency.enforces(finding.reason));
    let told = findings.iter().any(|finding| finding.reason.rule() == Rule::MonFailover)
        || groups.iter().any(|group| group.guard.rule == Rule::Replacement);
    if !stays && !told && leniency.mode(Reason::NowhereToGo) != Mode::Disabled {
        findings.extend(replacement::advise(&case));
    }

    let mut decision = conclude(&case, &groups, findings);
    decision.attempt = attempt;
    if !reservable {
        decision.reservations.clear();
    }
    decision
}

pub(super) fn groups<'a>(case: &Case<'a>) -> Vec<Group<'a>> {
    guards(case.world, case.pod)
        .into_iter()
        .map(|guard| Group::of(case.world, guard, case.pod))
        .collect()
}

/// The findings that hold however the pod goes, by an Eviction or by a taint.
pub(super) fn disruption(case: &Case, groups: &[Group]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for group in groups {
        match group.guard.rule {
            Rule::Primary => findings.extend(primary::judge(case, group)),
            Rule::Quorum => findings.extend(quorum::judge(case, group)),
            Rule::Replacement => findings.extend(replacement::judge(case, group)),
            Rule::Controller => findings.extend(controller::judge(case, group)),
            Rule::MonFailover | Rule::Teardown | Rule::Taint | Rule::Budget | Rule::Guard => {}
        }
        if group.guard.reads(HealthReader::Rook) {
            findings.extend(mon_failover::judge(case, group));
        }
    }
    findings
}

pub(super) fn conclude(case: &Case, groups: &[Group], mut findings: Vec<Finding>) -> Decision {
    let (world, leniency) = (case.world, case.leniency());
    leniency.apply(&mut findings);
    // Verifying protects what these would deny. With any other reason waived, it still matters.
    let waived = findings.iter().any(|finding| {
        use Reason::*;
        finding.effect == Effect::WouldDeny
            && matches!(
                finding.reason,
                SolePrimary | NoReadyStandby | LastStandby | QuorumAtRisk | ReplacementNotReady
            )
    });
    let blocked = findings.iter().any(Finding::blocks);
    if blocked {
        // These presume that the pod goes. One even gives the command that stops it.
        let presumes = |reason| {
            matches!(
                reason,
                Reason::PinnedMon
                    | Reason::NowhereToGo
                    | Reason::ClusterUnguarded
                    | Reason::PrimaryNotReady
            )
        };
        findings.retain(|finding| finding.effect != Effect::Warn || !presumes(finding.reason));
    }
    // A denial is final, unless a ledger may hold a hand-over.
    let verified = groups.iter().filter(|_| !blocked || !world.policy.handover.is_empty());
    let enforced = groups.iter().any(|group| group.guard.mode(world) == Mode::Enforce);
    let reservation = |group: &Group| {
        (group.guard.id.clone(), Reservation::new(case.pod, case.caller, world.now))
    };
    Decision {
        lenient: !blocked && (waived || !enforced || !leniency.enforces(Reason::Unverified)),
        scopes: verified.map(|group| group.guard.scope(world, case.pod)).collect(),
        reservations: groups.iter().filter(|_| !blocked).map(reservation).collect(),
        findings,
        ..Decision::default()
    }
}
