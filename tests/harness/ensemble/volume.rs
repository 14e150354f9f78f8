//! Where a member's data lies: in its pod's spec, and in the sandbox.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::harness::{Cluster, Sandbox, id_of, split_id};

#[derive(Clone, Copy)]
pub enum Volume {
    /// The data outlives the pod, whose spec does not say where it is.
    Unlisted,
    /// The data follows the pod to any node.
    Claim,
    /// The data goes with the pod.
    EmptyDir,
}

impl Volume {
    /// Gives each pod of a StatefulSet this volume.
    pub(super) fn add_to(self, cluster: &Cluster, workload: &mut Value) {
        let id = id_of(workload);
        let spec = &mut workload["spec"];
        match self {
            Volume::Unlisted => return,
            Volume::Claim => {
                let (namespace, name) = split_id(&id);
                for ordinal in 0..spec["replicas"].as_u64().expect("a number of replicas") {
                    cluster.add_bound_claim(&format!("{namespace}/data-{name}-{ordinal}"));
                }
                let size = json!({"requests": {"storage": "1Gi"}});
                spec["volumeClaimTemplates"] = json!([{
                    "metadata": {"name": "data"},
                    "spec": {"accessModes": ["ReadWriteOnce"], "resources": size},
                }]);
            }
            Volume::EmptyDir => {
                spec["template"]["spec"]["volumes"] = json!([{"name": "data", "emptyDir": {}}]);
            }
        }
        spec["template"]["spec"]["containers"][0]["volumeMounts"] =
            json!([{"name": "data", "mountPath": "/data"}]);
    }

    /// Does to the member's data what the end of its pod does.
    pub(super) fn unmount(self, sandbox: &Sandbox, member: usize) {
        if matches!(self, Volume::EmptyDir) {
            fs::remove_dir_all(folder(sandbox, member)).expect("remove a member's data");
        }
    }
}

/// What the member sees of its volume. A system that is run on an emptyDir keeps all its state here.
pub(super) fn folder(sandbox: &Sandbox, member: usize) -> PathBuf {
    let folder = sandbox.folder().join(format!("member-{member}"));
    fs::create_dir_all(&folder).expect("create a folder");
    folder
}
