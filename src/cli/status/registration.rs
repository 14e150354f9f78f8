//! The namespaces that the registration leaves out. The dry run of `status` tests only one namespace.

use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use kube::api::ListParams;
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

/// `None` if there is no such registration, or the caller may not list it.
pub async fn read(
    client: &Client,
    name: &str,
) -> anyhow::Result<Option<ValidatingWebhookConfiguration>> {
    let named = ListParams::default().fields(&format!("metadata.name={name}"));
    match bounded(Api::all(client.clone()).list(&named)).await {
        Err(error) if error.code() == Some(403) => Ok(None),
        listed => {
            Ok(listed.map_err(|error| load::explain("read the registration", error))?.items.pop())
        }
    }
}

pub fn unguarded_namespaces(
    main: Option<&ValidatingWebhookConfiguration>,
    snapshot: &Snapshot,
) -> anyhow::Result<Vec<Name>> {
    let Some(main) = main else { return Ok(Vec::new()) };
    let mut webhooks = Registration::deserialize(serde_json::to_value(main)?)?.webhooks;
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
