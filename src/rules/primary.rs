//! `primary`: a group keeps a primary, or a standby that can become one.

#[cfg(test)]
mod tests;

use super::exits::{ill_health, loses_data, needs_action};
use crate::api::{Finding, Outlook, Reason, command};
use crate::groups::{Case, Group, Health, Member, Shortfall};
use crate::policy::Role;
use crate::text::word;

pub fn judge(case: &Case, group: &Group) -> Option<Finding> {
    match (group.own.role == Role::Primary, case.pod.is_ready()) {
        (true, is_ready) if group.size <= 1 && (is_ready || has_only_copy(case, group)) => {
            Some(sole_primary(case, group))
        }
        (true, true) => no_ready_standby(case, group)
            .or_else(|| ill_health(case, group, Reason::NoReadyStandby)),
        (true, false) => {
            let risk = format!(
                "{} is the primary of {}, but it is not Ready, so it may go",
                case.pod.key,
                group.title()
            );
            Some(Finding::warn(Reason::PrimaryNotReady, risk))
        }
        (false, true) => last_standby(case, group),
        (false, false) => None,
    }
}

/// Whether another member has the role and is up.
pub fn has_other_primary(group: &Group) -> bool {
    group.others.iter().any(|other| other.role == Role::Primary && other.up.is_ok())
}

fn can_be_promoted(member: &Member) -> Health {
    member.up.clone().and_then(|()| member.promotable.clone())
}

/// Whether this standby could take over from the primary in `case`, and lose no write.
pub fn can_take_over(case: &Case, standby: &Member) -> Health {
    can_be_promoted(standby)?;
    standby.caught_up.clone()?;
    // Where every member is a primary, one of those on a node has to go first.
    if standby.role != Role::Primary && standby.pod.is_some_and(|pod| pod.node == case.pod.node) {
        return Err(Shortfall::SameNode { leaving: case.node.is_draining() });
    }
    Ok(())
}

/// Whether a sole primary's data would go with it.
fn has_only_copy(case: &Case, group: &Group) -> bool {
    case.pod.may_have_data() && group.profile().is_some_and(|it| it.loses_only_copy(case.pod))
}

fn sole_primary(case: &Case, group: &Group) -> Finding {
    let mut risk = format!("{} is the only member of {}", case.pod.key, group.title());
    let advice = group.operators().find_map(|operator| operator.sole_primary(case.pod));
    let advice = advice.unwrap_or_default();
    if let Some(more) = advice.risk {
        risk += &format!(", and {more}");
    }
    if let Some(advice) = super::karpenter::advice(case.world, case.pod) {
        risk += &format!(". {advice}");
    }
    let mut finding = if has_only_copy(case, group) {
        let risk = format!("{risk}. Its data is in an emptyDir, and would go with it");
        loses_data(case, Reason::SolePrimary, Outlook::Action, risk, advice.remedy)
    } else {
        let offer = ways_to_accept(case, advice.command.is_some());
        Finding::deny(Reason::SolePrimary, Outlook::Action, risk, advice.remedy).offering(offer)
    };
    if let Some(command) = advice.command {
        finding.exit += &format!(" with `{command}`");
    }
    finding
}

/// An operator rewrites the workloads that it makes, so there the acceptance lasts only on the
/// namespace. That covers other pods too, and so is not offered first.
fn ways_to_accept(case: &Case, has_operator: bool) -> String {
    let (snapshot, pod, once) = (case.world.snapshot, case.pod, command::allow_pod(case.pod));
    let workload =
        snapshot.top_workload(pod).filter(|it| !has_operator && it.owners().next().is_none());
    let Some((owner, workload)) = snapshot.top_owner(pod).zip(workload) else {
        let for_good = command::accept_downtime(&format!("namespace {}", word(&pod.key.namespace)));
        return format!(
            ", or accept the namespace's restarts for good with `{for_good}`, or this one with: {once}"
        );
    };
    let object =
        format!("{} {}", owner.kind.to_string().to_lowercase(), command::target(&workload.key));
    let for_good = command::accept_downtime(&object);
    format!(
        ", or let it go this once with `{once}`, or accept its restarts for good with: {for_good}"
    )
}

fn no_ready_standby(case: &Case, group: &Group) -> Option<Finding> {
    let absences = group.last_member().by(|other| can_take_over(case, other)).shortage(case)?;
    let risk = format!(
        "{} is the primary of {}, and no standby can take over: {}",
        case.pod.key,
        group.title(),
        absences.text
    );
    Some(if absences.returning > 0 {
        let exit = "it may go once a standby on another node is ready";
        Finding::deny(Reason::NoReadyStandby, Outlook::Wait, risk, exit)
    } else {
        let remedy = "give it a standby on another node that can be promoted";
        needs_action(case, Reason::NoReadyStandby, risk, remedy)
    })
}

fn last_standby(case: &Case, group: &Group) -> Option<Finding> {
    let own = &group.own;
    if own.health.is_err() || has_other_primary(group) {
        return None;
    }
    let last_up = !group.last_member().can_spare_one();
    // A standby that only lags for a moment will be able to lead soon.
    let could_lead = match &own.promotable {
        Ok(()) => true,
        Err(why) => *why != Shortfall::NotStandby && why.clears_by_itself(),
    };
    if !last_up && !could_lead {
        return None;
    }
    // A standby that would lose writes is no substitute for one that would not.
    let is_as_good = |other: &Member| {
        can_be_promoted(other)?;
        if own.caught_up.is_ok() { other.caught_up.clone() } else { Ok(()) }
    };
    let absences = group.last_member().by(is_as_good).shortage(case)?;

    let what = if last_up { "member that is up" } else { "standby that could take over" };
    let mut risk =
        format!("{} is the last {what} in {}, and no primary is up", case.pod.key, group.title());
    if group.size <= 1 {
        return Some(needs_action(case, Reason::LastStandby, risk, "add a replica"));
    }
    risk += &format!(": {}", absences.text);
    if absences.returning == 0 {
        return Some(needs_action(case, Reason::LastStandby, risk, "bring another member back"));
    }
    let exit = "it may go once another member is up and can lead";
    Some(Finding::deny(Reason::LastStandby, Outlook::Wait, risk, exit))
}
