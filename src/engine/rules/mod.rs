//! One module a rule. Each gives findings as if it were enforced; modes and overrides come later.

pub mod availability;
pub mod budget;
mod bypass;
pub mod controller;
pub mod handover;
pub mod karpenter;
pub mod primary;
pub mod quorum;
pub mod replacement;
pub mod taint;
pub mod teardown;
pub mod termination;

use super::{Case, Finding, Group, remedy};
use crate::api::{Outlook, Reason};

/// Holds a Ready member while the operator's own object says that the group can spare none.
fn ill_health(case: &Case, group: &Group, reason: Reason) -> Option<Finding> {
    let why = group.ill_health.as_ref().filter(|_| group.size > 1 && case.pod.is_ready())?;
    let risk = format!("{} cannot spare {} now: {why}", group.title(), case.pod.key);
    Some(wait_or_override(case, reason, risk, "the operator reports the group as healthy"))
}

/// A denial that should clear by itself, with the way out in case it does not.
fn wait_or_override(case: &Case, reason: Reason, risk: String, until: &str) -> Finding {
    let exit = format!(
        "it may go once {until}; if it does not, accept the risk with: {}",
        remedy::allow_pod(case.pod)
    );
    Finding::deny(reason, Outlook::Wait, risk, exit)
}
