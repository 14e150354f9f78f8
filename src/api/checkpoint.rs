//! What `drainguard drain` keeps on a Node, so that the same command goes on after a crash.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::Name;

/// What happens to a node once it is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Finish {
    /// It stays cordoned.
    Cordon,
    Reboot,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    Queued,
    /// Its pods are being moved.
    Moving,
    /// The command has been started, and is not known to have succeeded.
    Executing,
    /// Only its return or its deletion is left.
    Executed,
    Done,
    /// Every node is done, and the checkpoints are being removed. This one goes last.
    Closing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    pub finish: Finish,
    pub stage: Stage,
    /// The process that works on the node. One that has stopped in good order leaves none.
    pub holder: Option<Name>,
    pub user: Name,
    pub written: Timestamp,
    /// When the roll's youngest node was made. One that joins later is no part of the roll.
    pub newest_node: Timestamp,
    /// The roll takes back only what it has set itself.
    pub set_cordon: bool,
    pub set_intent: bool,
    /// Before the reboot.
    pub boot_id: Name,
    pub was_ready: bool,
}

impl Checkpoint {
    pub const ANNOTATION: &str = "drainguard.dev/drain";
}

impl Stage {
    pub fn is_under_way(self) -> bool {
        (Self::Moving..Self::Done).contains(&self)
    }
}
