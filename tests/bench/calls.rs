//! The calls that drainguard makes, as an API server counts them.

use std::collections::BTreeMap;

use serde::Deserialize;

const INSTALLED_GROUPS: [&str; 2] = ["drainguard.dev", "postgresql.cnpg.io"];

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub verb: Verb,
    /// Empty for the core group.
    pub group: String,
    pub resource: String,
}

impl Call {
    pub fn is(&self, verb: Verb, resource: &str) -> bool {
        self.verb == verb && self.resource == resource
    }

    /// Whether it asks for a custom resource that the benchmark's clusters do not define.
    pub fn is_for_an_absent_kind(&self) -> bool {
        let is_built_in = !self.group.contains('.') || self.group.ends_with(".k8s.io");
        !is_built_in && !INSTALLED_GROUPS.contains(&self.group.as_str())
    }

    pub fn is_audit(&self) -> bool {
        matches!(self.resource.as_str(), "events" | "drainrecords") && self.verb != Verb::Watch
    }

    /// drainguard makes these on a timer, whether or not requests arrive.
    fn is_background(&self) -> bool {
        self.verb == Verb::Watch
            || self.is_for_an_absent_kind()
            || self.is(Verb::List, "leases")
            || self.is(Verb::Delete, "leases")
            || self.is(Verb::Create, "selfsubjectaccessreviews")
            || self.is(Verb::Create, "selfsubjectreviews")
            || self.resource == "validatingwebhookconfigurations"
    }

    pub fn is_for_a_decision(&self) -> bool {
        !self.is_audit() && !self.is_background()
    }
}

/// Such as `1 get leases, 2 list pods`.
pub fn tally<'a>(calls: impl IntoIterator<Item = &'a Call>) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    for Call { verb, resource, .. } in calls {
        *counts.entry(format!("{verb} {resource}")).or_default() += 1;
    }
    let counts = counts.iter().map(|(call, count)| format!("{count} {call}"));
    counts.collect::<Vec<_>>().join(", ")
}
