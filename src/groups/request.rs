//! The requests that drainguard judges.

use crate::api::Handover;
use crate::model::{Key, Name, Node, Pod};

#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub user: Name,
    /// The pod to which its token is bound.
    pub pod_uid: Option<Name>,
    pub can: Abilities,
}

impl Caller {
    /// One that only evicts.
    pub fn new(user: impl Into<Name>, pod_uid: Option<Name>) -> Self {
        Self { user: user.into(), pod_uid, can: Abilities::default() }
    }
}

/// What a caller can do beside evicting. The webhook's callers can do none of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Abilities {
    pub switch_over: bool,
    pub surge: bool,
    /// It has no platform behind it that would give up, or force the drain through.
    pub wait_without_limit: bool,
}

impl Abilities {
    pub const ALL: Self = Self { switch_over: true, surge: true, wait_without_limit: true };

    pub fn include(self, handover: Handover) -> bool {
        match handover {
            Handover::Switchover => self.switch_over,
            Handover::Surge => self.surge,
        }
    }
}

/// Pods that are about to go together. Each is judged with the others counted as gone.
#[derive(Clone, Debug)]
pub struct Disruption<'a> {
    /// In the order of their keys.
    pub pods: Vec<&'a Key>,
    pub via: Via,
    pub caller: &'a Caller,
    pub dry_run: bool,
    /// The request names the pod by its UID too, so it cannot hit a successor.
    pub has_precondition: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Via {
    Evict,
    Delete,
    /// Its node is tainted or deleted.
    Node,
}

impl<'a> Disruption<'a> {
    /// An eviction that is only being considered.
    pub fn eviction(pod: &'a Key, caller: &'a Caller) -> Self {
        Self { pods: vec![pod], via: Via::Evict, caller, dry_run: true, has_precondition: false }
    }

    pub fn of_node(request: &'a NodeRequest, pods: Vec<&'a Key>) -> Self {
        let NodeRequest { caller, dry_run, .. } = request;
        Self { pods, via: Via::Node, caller, dry_run: *dry_run, has_precondition: false }
    }

    pub fn takes(&self, pod: &Key) -> bool {
        self.pods.binary_search(&pod).is_ok()
    }
}

/// A request to remove one pod.
#[derive(Clone, Debug)]
pub struct Eviction {
    pub pod: Key,
    pub via: Via,
    /// The UID precondition.
    pub uid: Option<Name>,
    pub caller: Caller,
    pub dry_run: bool,
}

impl Eviction {
    /// One that is only being considered.
    pub fn dry_run(pod: &Key, caller: &Caller) -> Self {
        Self { pod: pod.clone(), via: Via::Evict, uid: None, caller: caller.clone(), dry_run: true }
    }

    pub fn disruption(&self) -> Disruption<'_> {
        let Self { pod, via, uid, caller, dry_run } = self;
        let has_precondition = uid.is_some();
        Disruption { pods: vec![pod], via: *via, caller, dry_run: *dry_run, has_precondition }
    }

    /// Whether this is the pod that the request means.
    pub fn is_about(&self, pod: &Pod) -> bool {
        self.uid.as_ref().is_none_or(|uid| pod.uid.is(uid))
    }
}

#[derive(Clone, Debug)]
pub struct NodeRequest {
    /// The node as it would be after an update, or as it is before a delete.
    pub node: Node,
    pub change: NodeChange,
    pub caller: Caller,
    pub dry_run: bool,
    pub ends_machine: bool,
}

impl NodeRequest {
    /// A deletion that is only being considered.
    pub fn dry_delete(node: &Node, caller: &Caller) -> Self {
        Self {
            node: node.clone(),
            change: NodeChange::Delete,
            caller: caller.clone(),
            dry_run: true,
            ends_machine: false,
        }
    }

    /// The same, where the machine and its disks would be destroyed on a yes.
    pub fn dry_destroy(node: &Node, caller: &Caller) -> Self {
        Self { ends_machine: true, ..Self::dry_delete(node, caller) }
    }
}

#[derive(Clone, Debug)]
pub enum NodeChange {
    Update { old: Box<Node> },
    Delete,
}
