//! The requests that drainguard judges.

use crate::model::{Key, Name, Node};

#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub user: Name,
    /// The pod to which its token is bound.
    pub pod_uid: Option<Name>,
}

/// Pods that are about to go together. Each is judged with the others counted as gone.
#[derive(Clone, Debug)]
pub struct Disruption<'a> {
    /// In the order of their keys.
    pub pods: Vec<&'a Key>,
    pub via: Via,
    pub caller: &'a Caller,
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Via {
    Evict,
    /// The pod or its node is deleted.
    Delete,
    Taint,
}

impl<'a> Disruption<'a> {
    /// An eviction that is only being considered.
    pub fn eviction(pod: &'a Key, caller: &'a Caller) -> Self {
        Self { pods: vec![pod], via: Via::Evict, caller, dry_run: true }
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

#[derive(Clone, Debug)]
pub struct NodeRequest {
    /// The node as it would be after an update, or as it is before a delete.
    pub node: Node,
    pub change: NodeChange,
    pub caller: Caller,
    pub dry_run: bool,
}

#[derive(Clone, Debug)]
pub enum NodeChange {
    Update { old: Box<Node> },
    Delete,
}
