//! Judges the removal of one pod, and says what an approval must read and reserve.

#[cfg(test)]
mod tests;

use super::deletion::judge_deletion;
use super::modes::Modes;
use super::reconcile::{is_held, reconcile};
use super::{Check, Decision, Exemption, RULES, Settles, Verdict, availability, budget, handover};
use crate::api::{Effect, Finding, GroupId, Harm, Mode, Outlook, Reason, Reservation, Rule, Trait};
use crate::groups::{
    Case, Eviction, Group, GroupRef, Via, World, before_blip, groups_of, spare_replicas,
};
use crate::model::{Node, Uid};
use crate::policy::PodTraits;
use crate::text::duration;

pub fn judge_eviction(world: World, eviction: &Eviction) -> Decision {
    if eviction.via == Via::Delete {
        return judge_deletion(world, eviction);
    }
    let Some(pod) = world.snapshot.pods.get(&eviction.pod) else {
        return exempt(world, eviction, Exemption::Missing);
    };
    if !eviction.is_about(pod) {
        return exempt(world, eviction, Exemption::OtherUid);
    }
    if !pod.is_active() || pod.node.is_none() {
        return exempt(world, eviction, Exemption::NotRunning);
    }
    let disruption = eviction.disruption();
    let seen = Case::new(world, &disruption, pod);
    let Some(seen) = seen.filter(|case| !case.node.is_dead(world.now)) else {
        let refusal = seen.and_then(|case| budget::refusal(&case, &[]));
        return Decision { refusal, ..exempt(world, eviction, Exemption::NodeIsDead) };
    };
    let before = before_blip(world, seen.node, |other| other.key == pod.key);
    let case = before.as_ref().and_then(|snapshot| seen.within(snapshot)).unwrap_or(seen);

    let (groups, counts_on) = groups_at_stake(&case);
    let mut decision = judge_pod(&case, &groups);
    if let Some(denial) = decision
        .findings
        .iter_mut()
        .find(|it| it.blocks() && !it.reason.is(Trait::Handover) && !seen.node.ready)
    {
        let (node, after) = (seen.node.name(), duration(Node::DEAD_AFTER));
        denial.risk +=
            &format!(". Node {node} is not Ready, and counts as dead after {after} of that");
    }
    decision.attempt = handover::to_begin(&case, &groups);
    decision.assumes_no_drain =
        !case.is_part_of_a_drain() && groups.iter().any(|group| group.has(Rule::Replacement));
    decision.refusal = budget::refusal(&case, &groups);
    if groups.iter().any(Group::is_only_settling) {
        let is_for_siblings =
            |it: &&mut Finding| it.outlook == Outlook::Wait && it.harm == Some(Harm::Restart);
        // To skip a settle time is a risk, but takes nothing down.
        decision
            .findings
            .iter_mut()
            .filter(|it| !it.blocks())
            .filter(is_for_siblings)
            .for_each(|it| it.harm = None);
    }
    if decision.refusal.is_some() {
        decision.findings.iter_mut().for_each(|finding| finding.is_behind_a_budget = true);
        // Reserving a pod that the API server then refuses, on every retry, would keep the other
        // members from ever moving.
        decision.reservations.clear();
        if decision.verdict() == Verdict::Allow && !eviction.dry_run {
            decision.later.extend(downtime_past_the_budget(&case));
        }
    } else if decision.verdict() == Verdict::Allow {
        decision.counts_on = counts_on;
    }
    decision
}

/// The API server may know of a change to the budget that the cache lacks, and let the pod go.
fn downtime_past_the_budget(case: &Case) -> Option<Finding> {
    let modes =
        Some(Modes::of_pod(case)).filter(|it| it.mode(Reason::Downtime) != Mode::Disabled)?;
    let mut finding = availability::downtime::if_its_budget_yields(case)?;
    modes.apply(&mut finding);
    Some(finding)
}

/// The groups whose state matters, and for `Decision::counts_on` the replicas that make that state
/// unneeded. The usual pod, of a workload with replicas to spare, has no group to look at.
fn groups_at_stake<'a>(case: &Case<'a>) -> (Vec<Group<'a>>, Option<Vec<Uid>>) {
    let mut groups = GroupRef::all(case.world, case.pod, case.profile);
    let mut counts_on = None;
    if case.pod.is_replica() && !groups.iter().any(GroupRef::is_fully_guarded) {
        // A surge can move a sole replica past its budget.
        let is_left_to_budget = || !case.caller().can.surge && availability::budget_keeps_one(case);
        let modes = Modes::of_pod(case);
        let is_on = modes.is_on(Rule::Availability);
        // However many siblings are up, a member with data may have to wait for one that is not.
        let may_wait = case.pod.is_stateful()
            && ((is_on && !case.has_budget())
                || (modes.is_on(Rule::Data) && case.has_local_volume()));
        if groups.is_empty() && !may_wait && (!is_on || is_left_to_budget()) {
            return (Vec::new(), None);
        }
        let needs_group = may_wait || handover::surge::only_budget_holds(case);
        if let Some(spare) = (!needs_group).then(|| spare_replicas(case)).flatten() {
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
    let known = known.filter(|pod| eviction.is_about(pod));
    known.is_none_or(|pod| !groups_of(world, pod).is_empty())
}

/// The answer for a pod whose rules could not be run in time, before `Decision::unverified`.
pub fn unjudged(world: World, eviction: &Eviction) -> Decision {
    let mut decision = Decision { exemption: None, ..exempt(world, eviction, Exemption::Missing) };
    let disruption = eviction.disruption();
    let pod = world.snapshot.pods.get(&eviction.pod);
    let case = pod.and_then(|pod| Case::new(world, &disruption, pod));
    decision.allow_if_unverified |=
        case.is_some_and(|it| !Modes::of_pod(&it).enforces(Reason::Unverified));
    decision
}

fn exempt(world: World, eviction: &Eviction, exemption: Exemption) -> Decision {
    let pod = world.snapshot.pods.get(&eviction.pod);
    let profile = pod.and_then(|pod| world.profile_of(pod));
    let traits = PodTraits::new(world.snapshot, &eviction.pod.namespace, profile);
    let is_enforced = world.policy.mode_of(Reason::Unverified, traits) == Mode::Enforce;
    Decision {
        exemption: Some(exemption),
        allow_if_unverified: !is_enforced || !may_be_guarded(world, eviction),
        // Otherwise the pod's record would say that it went unjudged.
        settles: match exemption {
            Exemption::NodeIsDead => Settles::Everything,
            _ => Settles::Nothing,
        },
        ..Decision::default()
    }
}

fn findings(case: &Case, modes: &Modes, groups: &[Group]) -> Vec<Finding> {
    let (via, mut findings) = (case.disruption.via, Vec::new());
    for check in RULES {
        match check {
            // An operator that deletes its own pod is kept only from losing the primary or its data.
            Check::Member(rule, judge)
                if via != Via::Delete || matches!(rule, Rule::Primary | Rule::Data) =>
            {
                let under_it = groups.iter().filter(|group| group.has(*rule));
                findings.extend(under_it.filter_map(|group| judge(case, group)));
            }
            Check::Operators if via != Via::Delete => {
                for group in groups {
                    findings.extend(group.operators().flat_map(|it| it.findings(case, group)));
                }
            }
            Check::Eviction(judge) if via == Via::Evict => findings.extend(judge(case, groups)),
            // A drain retries a denial for hours, and only a preview asks what comes after it.
            Check::Aftermath(judge)
                if via == Via::Evict && (case.disruption.dry_run || !is_held(modes, &findings)) =>
            {
                findings.extend(judge(case, groups));
            }
            _ => {}
        }
    }
    findings
}

pub(super) fn judge_pod(case: &Case, groups: &[Group]) -> Decision {
    let (world, modes) = (case.world, Modes::of_pod(case));
    let (findings, later) = reconcile(case, &modes, findings(case, &modes, groups));
    let blocked = findings.iter().any(Finding::blocks);

    // A lone replica that is not fully guarded races with nobody.
    let is_contested = |group: &&Group| group.reference.is_fully_guarded() || group.size > 1;
    let to_reserve = groups.iter().filter(is_contested).filter(|_| !blocked);
    // A denial needs no live read, unless a ledger may hold a hand-over.
    let may_hand_over = |group: &Group| {
        handover::may_surge(case, group)
            || (group.reference.is_fully_guarded() && !world.policy.handover.is_empty())
    };
    let to_read = groups.iter().filter(|it| (is_contested(it) && !blocked) || may_hand_over(it));

    // Verifying guards against the outage that Warn mode has just accepted, so it may fail.
    let accepts_outage = findings
        .iter()
        .any(|it| it.effect == Effect::WouldDeny && it.reason.is(Trait::GuardsSafety));
    let must_verify = |group: &Group| {
        !group.reference.is_ordinary()
            && is_contested(&group)
            && group.reference.mode(world) == Mode::Enforce
    };
    let is_enforced = groups.iter().any(must_verify) && modes.enforces(Reason::Unverified);
    // Whatever else has been lifted, a copy in an emptyDir goes only once the others are verified.
    let keeps_data = groups.iter().any(|it| it.has(Rule::Data) && it.size > 1)
        && modes.enforces(Reason::LastCopy);
    let is_final = findings.iter().any(|finding| finding.blocks() && !finding.is_delay());
    let has_records = !groups.is_empty() || !world.snapshot.records_about(&case.pod.key).is_empty();
    Decision {
        allow_if_unverified: !is_final && !keeps_data && (accepts_outage || !is_enforced),
        reads: to_read.map(|group| group.reads(case)).collect(),
        reservations: reservations(case, to_reserve),
        settles: if has_records { Settles::Everything } else { Settles::Nothing },
        findings,
        later,
        ..Decision::default()
    }
}

pub(super) fn reservations<'a>(
    case: &Case,
    groups: impl IntoIterator<Item = &'a Group<'a>>,
) -> Vec<(GroupId, Reservation)> {
    let reservation = |group: &Group| Reservation {
        members: group.size_to_remember(),
        ..Reservation::new(case.pod, &case.caller().user, case.world.now)
    };
    groups.into_iter().map(|group| (group.reference.id.clone(), reservation(group))).collect()
}
