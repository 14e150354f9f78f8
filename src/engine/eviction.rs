//! Judges an Eviction: the exemptions, then every rule in order, then modes and overrides.

#[cfg(test)]
mod tests;

use super::rules::{budget, controller, handover, primary, quorum, replacement};
use super::{
    Case, Decision, Disruption, Eviction, Exemption, Finding, Group, PodTraits, Settles, World,
    groups_of,
};
use crate::api::{Effect, GroupId, Mode, Reason, Reservation, Rule};

pub fn judge_eviction(world: World, eviction: &Eviction) -> Decision {
    let Some(pod) = world.snapshot.pods.get(&eviction.pod) else {
        return exempt(world, eviction, Exemption::Missing);
    };
    if eviction.uid.as_ref().is_some_and(|uid| !pod.uid.is(uid)) {
        return exempt(world, eviction, Exemption::OtherUid);
    }
    if !pod.is_active() || pod.node.is_none() {
        return exempt(world, eviction, Exemption::NotRunning);
    }
    let disruption = Disruption::eviction(&pod.key, &eviction.caller);
    let Some(case) = Case::new(world, &disruption, pod).filter(|case| case.node.ready) else {
        return exempt(world, eviction, Exemption::NodeNotReady);
    };

    let groups = case.groups();
    let mut findings = group_findings(&case, &groups);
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

    // Warn of a successor with nowhere to go, unless the pod stays or a rule has looked already.
    let modes = case.modes();
    let stays = findings.iter().any(|finding| finding.blocks() && modes.enforces(finding.reason));
    let looked = findings.iter().any(|finding| finding.reason.is_about_placement())
        || groups.iter().any(|group| group.has(Rule::Replacement));
    if !stays && !looked && modes.mode(Reason::NowhereToGo) != Mode::Disabled {
        findings.extend(replacement::advise(&case));
    }

    let mut decision = conclude(&case, &groups, findings);
    decision.attempt = attempt;
    if !reservable {
        decision.reservations.clear();
    }
    decision
}

/// A pod that the snapshot does not know may be a guarded one.
pub fn may_be_guarded(world: World, eviction: &Eviction) -> bool {
    let known = world.snapshot.pods.get(&eviction.pod);
    let known = known.filter(|pod| eviction.uid.as_ref().is_none_or(|uid| pod.uid.is(uid)));
    known.is_none_or(|pod| !groups_of(world, pod).is_empty())
}

fn exempt(world: World, eviction: &Eviction, exemption: Exemption) -> Decision {
    let pod = world.snapshot.pods.get(&eviction.pod);
    let profile = pod.and_then(|pod| world.policy.profile_of(world.snapshot, pod));
    let traits = PodTraits::new(world, &eviction.pod.namespace, profile);
    let is_enforced = world.policy.mode_of(Reason::Unverified, traits) == Mode::Enforce;
    Decision {
        exemption: Some(exemption),
        allow_if_unverified: !is_enforced || !may_be_guarded(world, eviction),
        ..Decision::default()
    }
}

/// The findings that hold whichever way the pod goes.
pub(super) fn group_findings(case: &Case, groups: &[Group]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for group in groups {
        if group.has(Rule::Primary) {
            findings.extend(primary::judge(case, group));
        }
        if group.has(Rule::Quorum) {
            findings.extend(quorum::judge(case, group));
        }
        if group.has(Rule::Replacement) {
            findings.extend(replacement::judge(case, group));
        }
        if group.has(Rule::Controller) {
            findings.extend(controller::judge(case, group));
        }
        findings.extend(group.operators().flat_map(|operator| operator.findings(case, group)));
    }
    findings
}

/// Applies modes and overrides, and says what an approval must read and reserve.
pub(super) fn conclude(case: &Case, groups: &[Group], mut findings: Vec<Finding>) -> Decision {
    let (world, modes) = (case.world, case.modes());
    modes.apply(&mut findings);
    let blocked = findings.iter().any(Finding::blocks);
    if blocked {
        findings.retain(|it| it.effect != Effect::Warned || !it.reason.presumes_pod_goes());
    }
    // Verifying guards against the outage that Warn mode has just accepted, so it may fail.
    let accepts_outage =
        findings.iter().any(|it| it.effect == Effect::WouldDeny && it.reason.guards_safety());
    let is_enforced = groups.iter().any(|group| group.reference.mode(world) == Mode::Enforce)
        && modes.enforces(Reason::Unverified);
    // A denial needs no live read, unless a ledger may hold a hand-over.
    let to_read = groups.iter().filter(|_| !blocked || !world.policy.handover.is_empty());
    Decision {
        allow_if_unverified: !blocked && (accepts_outage || !is_enforced),
        reads: to_read.map(|group| group.reference.reads(world, case.pod)).collect(),
        reservations: if blocked { Vec::new() } else { reservations(case, groups) },
        settles: if groups.is_empty() { Settles::Nothing } else { Settles::Everything },
        findings,
        ..Decision::default()
    }
}

pub(super) fn reservations(case: &Case, groups: &[Group]) -> Vec<(GroupId, Reservation)> {
    let reservation = || Reservation::new(case.pod, &case.caller().user, case.world.now);
    groups.iter().map(|group| (group.reference.id.clone(), reservation())).collect()
}
