//! drainguard's own objects: setting the policy, and reading the records and Events.

use serde_json::{Value, json};

use super::api::{split_id, text};
use super::cluster::Cluster;
use super::wait::eventually;

impl Cluster {
    /// Replaces the `spec` of the DrainPolicy. Verdicts follow it by a moment.
    #[track_caller]
    pub fn set_policy(&self, spec: &Value) {
        self.api.apply(&json!({
            "apiVersion": "drainguard.dev/v1alpha1",
            "kind": "DrainPolicy",
            "metadata": {"name": "default"},
            "spec": spec,
        }));
    }

    /// The `spec` of each DrainRecord about a pod of this name.
    #[track_caller]
    pub fn records_of(&self, pod: &str) -> Vec<Value> {
        let (namespace, name) = split_id(pod);
        let records = self.api.list("/apis/drainguard.dev/v1alpha1/drainrecords").into_iter();
        let specs = records.map(|mut record| record["spec"].take());
        specs
            .filter(|spec| spec["object"]["namespace"] == namespace)
            .filter(|spec| spec["object"]["name"] == name)
            .collect()
    }

    /// Waits for a record about the pod whose `spec` has these fields, and returns the `spec`.
    #[track_caller]
    pub fn expect_record(&self, pod: &str, fields: &Value) -> Value {
        let wanted = fields.as_object().expect("fields");
        eventually(&format!("a record of {pod} with {fields}"), || {
            let records = self.records_of(pod);
            let fits = |spec: &&Value| wanted.iter().all(|(key, value)| spec[key] == *value);
            records.iter().find(fits).cloned().ok_or_else(|| json!(records).to_string())
        })
    }

    /// Waits for an Event on the pod whose message contains `needle`.
    #[track_caller]
    pub fn expect_event(&self, pod: &str, needle: &str) {
        let (namespace, name) = split_id(pod);
        let path = format!(
            "/api/v1/namespaces/{namespace}/events?fieldSelector=involvedObject.name={name}"
        );
        eventually(&format!("an Event on {pod} with {needle:?}"), || {
            let events = self.api.list(&path);
            let messages: Vec<&str> = events.iter().map(|event| text(&event["message"])).collect();
            let found = messages.iter().any(|message| message.contains(needle));
            found.then_some(()).ok_or_else(|| format!("{messages:?}"))
        });
    }
}
