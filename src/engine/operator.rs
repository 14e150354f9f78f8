//! What a system can tell the engine beyond its profile. The implementations are in `operators`.

use super::{Case, Declared, Finding, Group, GroupRef, Profile, Unknown, World};
use crate::api::{Attempt, Outlook, ProfileSpec, Rule};
use crate::model::{Budget, Key, Labels, Name, Node, Pod, Template};
use crate::store::{Kind, Query, Snapshot};

/// Like the rest of the engine, an operator is pure. Each method but the first has a default that
/// does nothing.
pub trait Operator: Sync + std::fmt::Debug {
    /// Whether a profile asks for this operator.
    fn serves(&self, profile: &ProfileSpec) -> bool;

    /// Checks the fields of any profile that only this operator reads, and fills in its defaults.
    fn prepare(&self, _profile: &mut ProfileSpec) -> Result<(), &'static str> {
        Ok(())
    }

    /// The kinds to watch. A test holds the shipped RBAC to them.
    fn kinds(&self) -> &'static [Kind] {
        &[]
    }

    /// The annotations of pods that the cache must keep.
    fn pod_annotations(&self) -> &'static [&'static str] {
        &[]
    }

    /// The rules that its `findings` belong to.
    fn rules(&self) -> &'static [Rule] {
        &[]
    }

    /// Narrows a profile's match. `None` stands for a pod that only a template describes.
    fn is_member(&self, _profile: &Profile, _pod: Option<&Pod>) -> bool {
        true
    }

    /// A label that splits a group further, where the pods have it.
    fn shard_label(&self) -> Option<&'static str> {
        None
    }

    /// How many members the operator means the group of these pods to have.
    fn declared(
        &self,
        _snapshot: &Snapshot,
        _profile: &Profile,
        _pods: &[&Pod],
    ) -> Option<Declared> {
        None
    }

    /// What an approval re-reads live, beside the group's pods.
    fn reads(&self, _group: &GroupRef, _pod: &Pod) -> Vec<Query> {
        Vec::new()
    }

    /// Corrects the state that was read from the pods with what the operator publishes.
    fn observe<'a>(&self, _case: &Case<'a>, _group: &mut Group<'a>) -> Result<(), Unknown> {
        Ok(())
    }

    /// Findings that no general rule could make.
    fn findings(&self, _case: &Case, _group: &Group) -> Vec<Finding> {
        Vec::new()
    }

    /// The pod that takes this one's place after these findings, if its owner does not make it.
    fn successor(&self, _case: &Case, _findings: &[Finding]) -> Option<Template> {
        None
    }

    fn sole_primary(&self, _pod: &Pod) -> Option<SolePrimary> {
        None
    }

    /// How to make the operator drop its budgets.
    fn budget_switch(&self) -> Option<&'static str> {
        None
    }

    /// What frees a primary whose budget selects the role. `lift` says how to drop the budget.
    fn frees_primary(&self, _case: &Case, _group: &Group, _lift: &str) -> Option<Remedy> {
        None
    }

    /// What a budget that refuses this pod is waiting for, if the budget is this operator's.
    /// Every operator is asked, as the pod need not be in a group.
    fn explain_budget(&self, _case: &Case, _budget: &Budget) -> Option<Remedy> {
        None
    }

    /// The same for a budget that covers the pod only for a while, and so may be its second.
    fn temporary_budget(&self, _case: &Case, _budget: &Budget) -> Option<Remedy> {
        None
    }

    /// Findings against deleting a node. Every operator is asked.
    fn node_findings(&self, _world: World, _node: &Node) -> Vec<Finding> {
        Vec::new()
    }

    fn switchover(&self) -> Option<&dyn Switchover> {
        None
    }
}

/// What an operator has to say about a primary that has no standby.
pub struct SolePrimary {
    pub risk: Option<&'static str>,
    pub remedy: &'static str,
    /// Carries the remedy out.
    pub command: Option<String>,
}

impl Default for SolePrimary {
    fn default() -> Self {
        Self { risk: None, remedy: "add a replica", command: None }
    }
}

/// Whether waiting helps, and what clears the finding.
pub struct Remedy {
    pub outlook: Outlook,
    pub exit: String,
}

impl Remedy {
    pub fn wait(exit: impl Into<String>) -> Self {
        Self { outlook: Outlook::Wait, exit: exit.into() }
    }

    pub fn action(exit: impl Into<String>) -> Self {
        Self { outlook: Outlook::Action, exit: exit.into() }
    }
}

/// An operator that moves the primary role when it is asked to.
pub trait Switchover: Sync {
    /// What messages call it.
    fn name(&self) -> &'static str;

    /// The kinds that a request may be written to.
    fn kinds(&self) -> &'static [Kind];

    /// Its name for this primary's cluster, if a request could reach it.
    fn scope(&self, world: World, profile: &Profile, primary: &Pod) -> Option<Name>;

    fn request(&self, world: World, attempt: &Attempt) -> Option<SwitchoverRequest>;
}

/// Annotations on an object, which the operator clears once it has read them.
pub struct SwitchoverRequest {
    pub operator: &'static str,
    pub kind: Kind,
    pub key: Key,
    /// For the object, if it has to be created.
    pub labels: Labels,
    pub annotations: Vec<(&'static str, Name)>,
    /// Annotations that only someone else's request has.
    pub foreign_annotations: &'static [&'static str],
}
