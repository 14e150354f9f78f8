//! Names a workload in a plan, a report and a stored roll.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::{Key, Name};

/// A pod's top owner, or the pod itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WorkloadId {
    pub namespace: Name,
    pub kind: Name,
    pub name: Name,
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, Key::new(self.namespace.clone(), self.name.clone()))
    }
}
