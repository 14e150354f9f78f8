//! The rules, and the judgement of a request by them. docs/contributing.md shows how to add one.
//!
//! A rule reads the case and gives a finding, as if it were enforced and alone. It never sees another
//! rule's findings: `reconcile` then ranks them, and applies modes and overrides.

mod decision;
mod delay;
mod deletion;
mod eviction;
mod exits;
mod fail_closed;
mod modes;
mod node;
mod reconcile;

pub mod availability;
mod budget;
mod controller;
mod data;
pub mod handover;
mod karpenter;
mod leftovers;
mod local_data;
mod primary;
mod quorum;
mod replacement;
mod taint;
mod teardown;
pub mod termination;

pub use controller::has_nowhere_left;
pub use decision::{Decision, Exemption, Settles, Verdict};
pub use delay::delay_is_over;
pub use eviction::{judge_eviction, may_be_guarded, unjudged};
pub use exits::needs_action;
pub use fail_closed::{node_fails_closed, pod_fails_closed};
pub use karpenter::advice as karpenter_advice;
pub use node::{judge_node, unjudged_node};

use self::Check::{Aftermath, Deletion, Eviction, Member, Operators, Update};
use self::node::NodeCase;
use crate::api::{Finding, Rule};
use crate::groups::{Case, Group};
use crate::model::Node;

/// When a rule is asked, and about what.
enum Check {
    /// For each group of the pod that is under this rule, whichever way the pod goes.
    Member(Rule, fn(&Case, &Group) -> Option<Finding>),
    /// The same, for the findings of the group's operators.
    Operators,
    /// For any eviction. An ordinary pod that has replicas to spare comes with no group.
    Eviction(fn(&Case, &[Group]) -> Option<Finding>),
    /// The same, for a rule that only tells what follows if the pod goes.
    Aftermath(fn(&Case, &[Group]) -> Option<Finding>),
    /// For the deletion of a Node.
    Deletion(fn(&NodeCase) -> Option<Finding>),
    /// For the update of a Node, which is given as it was before.
    Update(fn(&NodeCase, &Node) -> Option<Finding>),
}

/// Every rule. Its place decides only where its finding stands in a message.
const RULES: &[Check] = &[
    Member(Rule::Primary, primary::judge),
    Member(Rule::Quorum, quorum::judge),
    Member(Rule::Data, data::last_copy::judge),
    Member(Rule::Replacement, replacement::not_ready::judge),
    Member(Rule::Replacement, replacement::blocks_itself::judge),
    Member(Rule::Replacement, replacement::no_owner::judge),
    Member(Rule::Replacement, replacement::rollout::judge),
    Member(Rule::Replacement, replacement::nowhere::judge),
    Member(Rule::Controller, controller::goes_last),
    Operators,
    Eviction(controller::own_pod),
    Eviction(controller::already_moved),
    Eviction(data::catching_up::judge),
    Eviction(availability::siblings::judge),
    Eviction(availability::one_at_a_time::judge),
    Eviction(availability::storage_in_use::judge),
    Aftermath(availability::downtime::judge),
    Eviction(availability::work_lost::judge),
    Eviction(handover::judge),
    Eviction(budget::judge),
    Aftermath(replacement::nowhere::advise),
    Eviction(availability::comes_back::judge),
    Deletion(karpenter::judge),
    Deletion(teardown::held),
    Deletion(teardown::volumes_attached),
    Deletion(teardown::guarded_pods),
    Deletion(local_data::judge),
    Update(taint::judge),
    Update(teardown::fence),
    Update(leftovers::judge),
];
