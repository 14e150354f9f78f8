//! What 0.2 kept on each Node of an unfinished roll. It is only read, to take such a roll up.

use jiff::Timestamp;
use serde::Deserialize;

use super::Finish;
use crate::model::Name;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum CheckpointStage {
    Queued,
    Moving,
    /// The command has been started, and is not known to have succeeded.
    Executing,
    /// Only its return or its deletion is left.
    Executed,
    Done,
    /// Every node of the roll is done.
    Closing,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    pub finish: Finish,
    pub stage: CheckpointStage,
    /// A process that stopped in good order left none.
    pub holder: Option<Name>,
    pub user: Name,
    pub written: Timestamp,
    /// When the roll's youngest node was made. It is the same on all the nodes of a roll.
    pub newest_node: Timestamp,
    pub set_cordon: bool,
    pub set_intent: bool,
    /// Before the reboot.
    pub boot_id: Name,
    pub was_ready: bool,
}

impl Checkpoint {
    pub const ANNOTATION: &str = "drainguard.dev/drain";
}
