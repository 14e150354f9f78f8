//! Denials with the ways out that several rules offer.

use crate::api::{Finding, Harm, Outlook, Reason, command};
use crate::groups::{Case, Group};

/// A denial that someone must act on, with `remedy` or else with an override.
pub fn needs_action(case: &Case, reason: Reason, risk: String, remedy: &str) -> Finding {
    let offer = format!(", or accept the downtime with: {}", command::allow_pod(case.pod));
    Finding::deny(reason, Outlook::Action, risk, remedy).offering(offer)
}

/// A denial of an eviction that would destroy data. Only `remedy` or an override ends it.
pub fn loses_data(
    case: &Case,
    reason: Reason,
    outlook: Outlook,
    risk: String,
    remedy: &str,
) -> Finding {
    let offer = format!(", or give that data up with: {}", command::allow_pod(case.pod));
    Finding { harm: Some(Harm::LostData), offer, ..Finding::deny(reason, outlook, risk, remedy) }
}

/// A denial that should clear by itself, with the way out in case it does not.
pub fn wait_or_override(case: &Case, reason: Reason, risk: String, until: &str) -> Finding {
    let offer = format!("; if it does not, accept the risk with: {}", command::allow_pod(case.pod));
    Finding::deny(reason, Outlook::Wait, risk, format!("it may go once {until}")).offering(offer)
}

/// A denial that is sure to clear, with the way out for someone who cannot wait.
pub fn wait_or_hurry(case: &Case, reason: Reason, risk: String, until: &str) -> Finding {
    let offer = format!("; to let it go now, run: {}", command::allow_pod(case.pod));
    Finding::deny(reason, Outlook::Wait, risk, format!("it may go once {until}")).offering(offer)
}

/// Holds a Ready member while the operator's own object says that the group can spare none.
pub fn ill_health(case: &Case, group: &Group, reason: Reason) -> Option<Finding> {
    let why = group.ill_health.as_ref().filter(|_| group.size > 1 && case.pod.is_ready())?;
    let risk = format!("{} cannot spare {} now: {why}", group.title(), case.pod.key);
    Some(wait_or_override(case, reason, risk, "the operator reports the group as healthy"))
}
