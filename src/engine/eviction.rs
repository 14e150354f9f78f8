//! Judges an Eviction: the exemptions, then every rule in order, then modes and overrides.

#[cfg(test)]
mod tests;

use super::deletion::judge_deletion;
use super::rules::{availability, budget, controller, handover, primary, quorum, replacement};
use super::{
    Case, Decision, Disruption, Eviction, Exemption, Finding, Group, GroupRef, PodTraits, Settles,
    Verdict, Via, World, groups_of,
};
use crate::api::{Effect, GroupId, Mode, Reason, Reservation, Rule};
use crate::model::Uid;

pub fn judge_eviction(world: World, eviction: &Eviction) -> Decision {
    if eviction.via == Via::Delete {
        return judge_deletion(world, eviction);
    }
    let Some(pod) = world.snapshot.pods.get(&eviction.pod) else {
        return exempt(world, eviction, Exemption::Missing);
    };
    if eviction.uid.as_ref().is_some_and(|uid| !pod.uid.is(uid)) {
        return exempt(world, eviction, Exemption::OtherUid);
    }
    if !pod.is_active() || pod.node.is_none() {
        return exempt(world, eviction, Exemption::NotRunning);
    }
    let Eviction { caller, dry_run, .. } = eviction;
    let disruption = Disruption { dry_run: *dry_run, ..Disruption::eviction(&pod.key, caller) };
    let Some(case) = Case::new(world, &disruption, pod).filter(|case| case.node.ready) else {
        return exempt(world, eviction, Exemption::NodeNotReady);
    };

    let (groups, counts_on) = groups_at_stake(&case);
    let mut findings = group_findings(&case, &groups);
    findings.extend(controller::own_pod(&case, &groups));
    findings.extend(controller::already_moved(&case, eviction));
    if let Some(group) = groups.first() {
        findings.extend(availability::judge(&case, group, &findings));
    }
    findings.extend(availability::work_lost(&case));

    let mut attempt = None;
    for group in &groups {
        attempt = attempt.or(handover::judge(&case, group, eviction.dry_run, &mut findings));
    }

    // The API server asks the budget after admission. Reserving a pod that it then refuses, on
    // every retry, would keep the other members from ever moving.
    let refusal = budget::judge(&case, groups.first(), &findings);
    let is_refused = refusal.is_some();
    let is_guarded = groups.iter().any(|group| is_fully_guarded(&group.reference));
    findings.extend(refusal.map(|it| if is_guarded { it } else { it.into_notice() }));

    // Say where the successor would land, unless the pod stays or a rule has looked already.
    let modes = case.modes();
    let stays = findings.iter().any(|finding| finding.blocks() && modes.enforces(finding.reason));
    let looked = findings.iter().any(|finding| finding.reason.is_about_placement())
        || groups.iter().any(|it| it.has(Rule::Replacement) && is_fully_guarded(&it.reference));
    if !stays && !looked && modes.mode(Reason::NowhereToGo) != Mode::Disabled {
        findings.extend(replacement::advise(&case));
    }
    findings.extend(availability::comes_back(&case));

    let mut decision = conclude(&case, &groups, findings);
    decision.attempt = attempt;
    decision.assumes_no_drain =
        !case.is_part_of_a_drain() && groups.iter().any(|group| group.has(Rule::Replacement));
    if is_refused {
        decision.reservations.clear();
    } else if decision.verdict() == Verdict::Allow {
        decision.counts_on = counts_on;
    }
    decision
}

/// Guarded by more than being a critical service.
fn is_fully_guarded(group: &GroupRef) -> bool {
    !group.is_ordinary() && !group.is_critical_service()
}

/// The groups whose state matters, and for `Decision::counts_on` the replicas that make that state
/// unneeded. The usual pod, of a workload with replicas to spare, has no group to look at.
fn groups_at_stake<'a>(case: &Case<'a>) -> (Vec<Group<'a>>, Option<Vec<Uid>>) {
    let mut groups = GroupRef::all(case.world, case.pod, case.profile);
    let mut counts_on = None;
    if availability::is_replica(case.pod) && !groups.iter().any(is_fully_guarded) {
        let is_on = case.modes().is_on(Rule::Availability);
        // A roll can surge a sole replica past its budget.
        let is_left_to_budget =
            || !case.world.policy.is_for_a_roll && availability::budget_keeps_one(case);
        if groups.is_empty() && (!is_on || is_left_to_budget()) {
            return (Vec::new(), None);
        }
        if let Some(spare) = availability::spare_replicas(case) {
            return (Vec::new(), Some(spare));
        }
        if groups.is_empty() {
            groups.push(GroupRef::ordinary(case.world, case.pod));
        }
        counts_on = Some(Vec::new());
    }
    (groups.into_iter().map(|group| Group::observe(case, group)).collect(), counts_on)
}

/// A pod that the snapshot does not know may be a guarded one.
pub fn may_be_guarded(world: World, eviction: &Eviction) -> bool {
    let known = world.snapshot.pods.get(&eviction.pod);
    let known = known.filter(|pod| eviction.uid.as_ref().is_none_or(|uid| pod.uid.is(uid)));
    known.is_none_or(|pod| !groups_of(world, pod).is_empty())
}

/// The answer for a pod whose rules could not be run in time, before `Decision::unverified`.
pub fn unjudged(world: World, eviction: &Eviction) -> Decision {
    let mut decision = Decision { exemption: None, ..exempt(world, eviction, Exemption::Missing) };
    let disruption = Disruption::eviction(&eviction.pod, &eviction.caller);
    let pod = world.snapshot.pods.get(&eviction.pod);
    let case = pod.and_then(|pod| Case::new(world, &disruption, pod));
    decision.allow_if_unverified |= case.is_some_and(|it| !it.modes().enforces(Reason::Unverified));
    decision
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
    if !findings.iter().any(Finding::blocks) {
        enforce_advice(case, &mut findings);
    }
    let blocked = findings.iter().any(Finding::blocks);
    if blocked || findings.iter().any(|finding| finding.reason == Reason::BudgetExhausted) {
        findings.retain(|finding| !finding.presumes_pod_goes());
    }

    // A lone replica that is not fully guarded races with nobody.
    let is_contested = |group: &&Group| is_fully_guarded(&group.reference) || group.size > 1;
    let to_reserve = groups.iter().filter(is_contested).filter(|_| !blocked);
    // A denial needs no live read, unless a ledger may hold a hand-over.
    let may_hand_over = |group: &Group| {
        handover::may_surge(case, group)
            || (is_fully_guarded(&group.reference) && !world.policy.handover.is_empty())
    };
    let to_read = groups.iter().filter(|it| (is_contested(it) && !blocked) || may_hand_over(it));

    // Verifying guards against the outage that Warn mode has just accepted, so it may fail.
    let accepts_outage =
        findings.iter().any(|it| it.effect == Effect::WouldDeny && it.reason.guards_safety());
    let must_verify = |group: &Group| {
        !group.reference.is_ordinary()
            && is_contested(&group)
            && group.reference.mode(world) == Mode::Enforce
    };
    let is_enforced = groups.iter().any(must_verify) && modes.enforces(Reason::Unverified);
    let is_final = findings.iter().any(|finding| finding.blocks() && !finding.is_delay());
    let has_records = !groups.is_empty() || !world.snapshot.records_about(&case.pod.key).is_empty();
    Decision {
        allow_if_unverified: !is_final && (accepts_outage || !is_enforced),
        reads: to_read.map(|group| group.reads(case)).collect(),
        reservations: reservations(case, to_reserve),
        settles: if has_records { Settles::Everything } else { Settles::Nothing },
        findings,
        ..Decision::default()
    }
}

/// Turns the advisory findings that the policy or the strict label asks for into denials.
fn enforce_advice(case: &Case, findings: &mut Vec<Finding>) {
    let modes = case.modes();
    let is_asked =
        |it: &&mut Finding| it.effect == Effect::Warned && modes.denies_advice(it.reason);
    let mut changed = false;
    for finding in findings.iter_mut().filter(is_asked) {
        let remedy = match finding.reason {
            Reason::Downtime => "have another replica up first",
            Reason::WorkLost => "let it finish",
            Reason::ComesBack => "remove that toleration",
            _ => "add or uncordon a node that fits",
        };
        *finding = case.needs_action(finding.reason, std::mem::take(&mut finding.risk), remedy);
        changed = true;
    }
    if changed {
        modes.apply(findings);
    }
}

pub(super) fn reservations<'a>(
    case: &Case,
    groups: impl IntoIterator<Item = &'a Group<'a>>,
) -> Vec<(GroupId, Reservation)> {
    let reservation = || Reservation::new(case.pod, &case.caller().user, case.world.now);
    groups.into_iter().map(|group| (group.reference.id.clone(), reservation())).collect()
}
