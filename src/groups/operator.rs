//! What a system can tell the engine beyond its profile. The implementations are in `operators`.

use super::{Case, Declared, Group, GroupRef, StoredVolume, Unknown, World};
use crate::api::{Attempt, Finding, Outlook, ProfileSpec};
use crate::model::{Budget, Key, Labels, Name, Node, Pod, Selector};
use crate::policy::Profile;
use crate::store::{Kind, Query, Snapshot};

/// An operator is as pure as the rules are. Each method but the first has a default that does nothing.
pub trait Operator: Sync + std::fmt::Debug {
    fn about(&self) -> About;

    /// Checks the fields of any profile that only this operator reads, and fills in its defaults.
    fn prepare(&self, _profile: &mut Profile) -> Result<(), &'static str> {
        Ok(())
    }

    /// How many members the operator means the group of these pods to have.
    fn declared(&self, _: &Snapshot, _: &Profile, _pods: &[&Pod]) -> Option<Declared> {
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

    fn sole_primary(&self, _pod: &Pod) -> Option<SolePrimary> {
        None
    }

    /// `None` unless the budget is this operator's. Every operator is asked, as the pod need not
    /// be in a group; it gets the group only if that is its own.
    fn budget(&self, _: &Case, _: Option<&Group>, _budget: &Budget) -> Option<OperatorBudget> {
        None
    }

    /// The volumes that it keeps a healthy copy of on this node. Every operator is asked.
    fn volumes_on<'a>(&self, _: World<'a>, _node: &Node) -> Vec<StoredVolume<'a>> {
        Vec::new()
    }

    /// How the names of the CSI drivers end whose volumes the pod serves. Every operator is asked.
    fn serves_volumes(&self, _pod: &Pod) -> Option<&'static str> {
        None
    }

    /// The pods that do the same job as this one, if each has a workload of its own. Every operator
    /// is asked about a pod that no profile matches.
    fn peers(&self, _pod: &Pod) -> Option<Peers> {
        None
    }
}

/// Pods of several workloads, which serve as the replicas of one.
pub struct Peers {
    /// Unique in the namespace.
    pub name: String,
    pub selector: Selector,
    /// A roll takes them from one node at a time.
    pub hold_data: bool,
    /// Each belongs to its node, and has no successor anywhere else.
    pub are_per_node: bool,
}

/// What never changes about an operator.
pub struct About {
    /// Whether a profile asks for this operator.
    pub serves: fn(&ProfileSpec) -> bool,
    /// The kinds to watch. A test holds the shipped RBAC to them.
    pub kinds: &'static [Kind],
    /// What the cache must keep of a pod, beside the labels that the profiles name.
    pub pod_annotations: &'static [&'static str],
    pub pod_labels: &'static [&'static str],
    pub switchover: Option<&'static dyn Switchover>,
}

impl About {
    pub const fn serving(serves: fn(&ProfileSpec) -> bool) -> Self {
        Self { serves, kinds: &[], pod_annotations: &[], pod_labels: &[], switchover: None }
    }
}

/// A PodDisruptionBudget that an operator makes.
pub enum OperatorBudget {
    /// The operator opens it when it is safe to, or says what keeps it shut.
    Managed(Remedy),
    /// The same, and it covers the pod only for a while, perhaps beside a lasting one.
    Temporary(Remedy),
    /// It counts healthy pods, as anyone's does.
    Plain {
        /// How to make the operator drop it.
        switch: &'static str,
        /// What moves the role, if the budget selects the primary.
        frees_primary: Option<Remedy>,
    },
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
