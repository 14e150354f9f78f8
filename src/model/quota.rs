//! A ResourceQuota, for whether it has room for one more pod.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Key, Meta, Name, Resources, Spec, is_small, or_default};

#[derive(Clone, Debug, PartialEq)]
pub struct Quota {
    pub key: Key,
    status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Deserialize)]
#[serde(default)]
struct Status {
    hard: Resources,
    used: Resources,
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta,
    #[serde(default)]
    spec: Scopes,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Scopes {
    #[serde(deserialize_with = "or_default")]
    scopes: Vec<Name>,
    scope_selector: Option<IgnoredAny>,
}

impl Quota {
    /// `None` for one that counts only some of a namespace's replicas.
    pub fn decode(json: &str) -> serde_json::Result<Option<Self>> {
        let Wire { metadata, spec, status } = serde_json::from_str(json)?;
        let counts_all =
            spec.scope_selector.is_none() && spec.scopes.iter().all(|it| it == "NotTerminating");
        Ok((counts_all && is_small(&status)).then(|| Self { key: metadata.key(), status }))
    }

    /// The resource of which too little is left for such a pod.
    pub fn lacks(&self, pod: &Spec) -> Option<&Name> {
        let wanted = |name: &str| match name.split_once('.') {
            Some(("limits", resource)) => pod.limits.get(resource),
            Some(("requests", resource)) => pod.requests.get(resource),
            _ => pod.requests.get(name.trim_start_matches("count/")),
        };
        let Status { hard, used } = &self.status;
        let is_short = |(name, hard): &(&Name, i128)| wanted(name) > (hard - used.get(name)).max(0);
        hard.iter().find(is_short).map(|(name, _)| name)
    }
}
