//! The namespaces that the registration leaves out. The dry run of `status` tests only one namespace.

use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, Client};
use serde::Deserialize;

use crate::cli::load;
use crate::cluster::{NAME, bounded};
use crate::model::{Name, Selector};
use crate::store::{Kind, Query, Snapshot};
use crate::text::abridged;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Registration {
    webhooks: Vec<Webhook>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Webhook {
    rules: Vec<Rule>,
    namespace_selector: Selector,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rule {
    resources: Vec<String>,
}

impl Webhook {
    fn gets_evictions(&self) -> bool {
        self.rules.iter().flat_map(|rule| &rule.resources).any(|it| it == "pods/eviction")
    }
}

/// Empty if there is no registration, or the caller may not list it.
pub async fn unguarded_namespaces(
    client: &Client,
    snapshot: &Snapshot,
) -> anyhow::Result<Vec<Name>> {
    let kind = "ValidatingWebhookConfiguration";
    let kind = GroupVersionKind::gvk("admissionregistration.k8s.io", "v1", kind);
    let api = Api::<DynamicObject>::all_with(client.clone(), &ApiResource::from_gvk(&kind));
    let named = ListParams::default().fields(&format!("metadata.name={NAME}"));
    let listed = match bounded(api.list(&named)).await {
        Err(error) if error.code() == Some(403) => Vec::new(),
        listed => listed.map_err(|error| load::explain("read the registration", error))?.items,
    };
    let Some(stored) = listed.first() else { return Ok(Vec::new()) };
    let mut webhooks = Registration::deserialize(&stored.data)?.webhooks;
    webhooks.retain(Webhook::gets_evictions);

    let is_guarded = |name: &Name| {
        let labels = snapshot.namespace_labels(name);
        labels.is_some_and(|labels| webhooks.iter().any(|it| it.namespace_selector.matches(labels)))
    };
    let unguarded = snapshot.keys(&Query::all(Kind::NAMESPACE), |key| !is_guarded(&key.name));
    let mut names: Vec<Name> = unguarded.into_iter().map(|key| key.name).collect();
    names.sort();
    Ok(names)
}

pub fn problem(unguarded: &[Name]) -> Option<String> {
    (!unguarded.is_empty()).then(|| {
        format!(
            "the registration leaves out {}, so evictions there pass unguarded. Look at the \
             namespaceSelector in: kubectl get validatingwebhookconfiguration {NAME} -o yaml",
            abridged(unguarded.iter(), ", ")
        )
    })
}
