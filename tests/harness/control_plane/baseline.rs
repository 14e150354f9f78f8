//! What a new control plane holds, and taking a used one back to that.
//!
//! This writes straight to etcd. Through the API, finalizers and webhooks would stand in the way,
//! and a namespace would need its controller.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::ControlPlane;
use crate::harness::{Reply, eventually, items, text, tls, wait_until};

/// etcd's limit.
const WRITES_PER_TRANSACTION: usize = 128;

/// The API server makes these a moment after it has turned ready.
const LATE_OBJECTS: [&str; 5] = [
    "/api/v1/namespaces/default",
    "/api/v1/namespaces/kube-system",
    "/api/v1/namespaces/kube-public",
    "/api/v1/namespaces/kube-node-lease",
    "/api/v1/namespaces/default/services/kubernetes",
];

/// Controllers and admission act on the API server's cache of these, which follows etcd by a moment.
const CACHED: [&str; 12] = [
    "/api/v1/namespaces",
    "/api/v1/nodes",
    "/api/v1/pods",
    "/apis/apps/v1/daemonsets",
    "/apis/apps/v1/deployments",
    "/apis/apps/v1/replicasets",
    "/apis/apps/v1/statefulsets",
    "/apis/batch/v1/jobs",
    "/apis/policy/v1/poddisruptionbudgets",
    "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings",
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
];

pub struct Baseline {
    /// By key. Keys and values stay in etcd's base64.
    entries: BTreeMap<String, Entry>,
    cached: [usize; CACHED.len()],
    groups: Vec<String>,
}

struct Entry {
    value: Value,
    /// At which the key last had that value.
    revision: Value,
}

impl Baseline {
    pub fn of(plane: &ControlPlane) -> Baseline {
        wait_until("the API server's own objects", || {
            LATE_OBJECTS.iter().all(|path| plane.api.find(path).is_some())
        });
        let stored = read_all(plane, false);
        let entry = |it: &Value| {
            let (value, revision) = (it["value"].clone(), it["mod_revision"].clone());
            (text(&it["key"]).to_owned(), Entry { value, revision })
        };
        let entries = items(&stored["kvs"]).iter().map(entry).collect();
        Baseline { entries, cached: count_cached(plane), groups: groups(plane) }
    }

    /// Returns once the API server shows nothing of the last test, in its metrics either.
    pub fn restore(&mut self, plane: &ControlPlane) {
        eventually("the API server to forget the last test", || {
            self.restore_keys(plane);
            let found = (count_cached(plane), groups(plane));
            let is_clean = found.0 == self.cached && found.1 == self.groups;
            is_clean.then_some(()).ok_or_else(|| format!("{found:?}"))
        });
        plane.api.delete("/metrics");
    }

    /// Deletes the keys that were added, and writes back those that were changed or deleted.
    pub fn restore_keys(&mut self, plane: &ControlPlane) {
        let stored = read_all(plane, true);
        let revisions: BTreeMap<&str, &Value> = items(&stored["kvs"])
            .iter()
            .map(|it| (text(&it["key"]), &it["mod_revision"]))
            .collect();

        let added = revisions.keys().filter(|key| !self.entries.contains_key(**key));
        let deletes: Vec<Value> =
            added.map(|key| json!({"requestDeleteRange": {"key": key}})).collect();
        for deletes in deletes.chunks(WRITES_PER_TRANSACTION) {
            call_etcd(plane, "txn", &json!({"success": deletes}));
        }
        for (key, entry) in &mut self.entries {
            if revisions.get(key.as_str()) != Some(&&entry.revision) {
                let mut reply = call_etcd(plane, "put", &json!({"key": key, "value": entry.value}));
                entry.revision = reply["header"]["revision"].take();
            }
        }
    }
}

fn count_cached(plane: &ControlPlane) -> [usize; CACHED.len()] {
    CACHED.map(|path| plane.api.list(&format!("{path}?resourceVersion=0")).len())
}

/// The API groups that discovery shows, which CRDs and APIServices add to.
fn groups(plane: &ControlPlane) -> Vec<String> {
    let discovery = plane.api.get("/apis");
    items(&discovery["groups"]).iter().map(|group| text(&group["name"]).to_owned()).collect()
}

fn read_all(plane: &ControlPlane, keys_only: bool) -> Value {
    // "0" follows "/", so this is every key under the prefix.
    let [from, to] = ["/registry/", "/registry0"].map(|key| BASE64_STANDARD.encode(key));
    call_etcd(plane, "range", &json!({"key": from, "range_end": to, "keys_only": keys_only}))
}

fn call_etcd(plane: &ControlPlane, method: &str, request: &Value) -> Value {
    let url = format!("{}/v3/kv/{method}", plane.etcd_url());
    let response = tls::client("", None).post(url).send(request.to_string());
    response.and_then(Reply::read).expect("reach etcd").expect_success()
}
