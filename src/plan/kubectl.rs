//! What `kubectl drain` itself refuses or hangs on, whatever drainguard says.

use serde::Serialize;

use crate::model::{Node, OwnerKind, Pod};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(into = "String")]
pub enum Flag {
    #[strum(to_string = "--ignore-daemonsets")]
    IgnoreDaemonSets,
    #[strum(to_string = "--force")]
    Force,
    #[strum(to_string = "--delete-emptydir-data")]
    DeleteEmptyDirData,
    #[strum(to_string = "--skip-wait-for-delete-timeout")]
    SkipWait,
}

impl From<Flag> for String {
    fn from(flag: Flag) -> Self {
        flag.to_string()
    }
}

impl Flag {
    /// The flags without which kubectl does not get past this pod.
    pub fn needed_for(pod: &Pod, node: &Node) -> Vec<Self> {
        let goes = !pod.stays_on_node && !pod.is_finished();
        let needs = [
            (Self::IgnoreDaemonSets, pod.is_owned_by(OwnerKind::DaemonSet) && !pod.is_finished()),
            (Self::Force, goes && pod.owner.is_none()),
            (Self::DeleteEmptyDirData, goes && pod.spec.has_empty_dir),
            (Self::SkipWait, goes && !node.ready),
        ];
        needs.into_iter().filter_map(|(flag, is_needed)| is_needed.then_some(flag)).collect()
    }

    pub fn why(self) -> &'static str {
        match self {
            Self::IgnoreDaemonSets => "run by a DaemonSet",
            Self::Force => "no owner, so gone for good",
            Self::DeleteEmptyDirData => "the contents of an emptyDir are lost",
            Self::SkipWait => "on a node that is not Ready, so nothing ends them",
        }
    }
}
