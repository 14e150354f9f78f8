//! The requests that drainguard judges.

use crate::model::{Key, Name, Node};

#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub user: Name,
    /// The pod to which its token is bound.
    pub pod_uid: Option<Name>,
}

#[derive(Clone, Debug)]
pub struct Eviction {
    pub pod: Key,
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
