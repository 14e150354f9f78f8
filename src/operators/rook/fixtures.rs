//! Rook's mons for tests.

use serde_json::{Value, json};

use crate::scene::*;

impl Scene {
    /// Mons `rook/mon-a` and up, each pinned to one of the first nodes.
    pub fn mons(&mut self, ids: &[&str]) -> &mut Self {
        for (index, id) in ids.iter().enumerate() {
            let node = format!("n{}", index + 1);
            let mon =
                pod(&format!("rook/mon-{id}"), &node, json!({"app": "rook-ceph-mon", "mon": id}));
            let mon = with(mon, owner("ReplicaSet", &format!("mon-{id}-v1")));
            self.add(with(mon, json!({"spec": pinned(&node)})));
        }
        let list: Vec<String> = ids.iter().map(|id| format!("{id}=127.0.0.1:6789")).collect();
        self.add(object(
            "v1",
            "ConfigMap",
            "rook/rook-ceph-mon-endpoints",
            json!({"data": {"data": list.join(",")}}),
        ))
    }

    pub fn ceph(&mut self, body: Value) -> &mut Self {
        self.add(object("ceph.rook.io/v1", "CephCluster", "rook/ceph", body))
    }
}
