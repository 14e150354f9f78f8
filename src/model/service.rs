//! Services, and the webhooks and APIServices through which the API server depends on one.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Key, Labels, Meta, Name, Requirement, Selector, or_default};

#[derive(Clone, Debug, PartialEq)]
pub struct Service {
    pub key: Key,
    pub selector: Selector,
    pub serves_dns: bool,
    /// It takes traffic from outside the cluster.
    pub exposure: Option<Exposure>,
    /// Set if a load balancer has an address for it.
    pub balanced_to: Option<TrafficPolicy>,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
pub enum Exposure {
    LoadBalancer,
    NodePort,
}

/// The nodes to which a load balancer sends a Service's traffic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub enum TrafficPolicy {
    /// Those that have one of its pods.
    Local,
    #[default]
    #[serde(other)]
    Cluster,
}

#[derive(Deserialize)]
struct Wire<S: Default> {
    metadata: Meta,
    #[serde(default)]
    spec: S,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    load_balancer: LoadBalancer,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LoadBalancer {
    #[serde(deserialize_with = "or_default")]
    ingress: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ServiceSpec {
    r#type: Name,
    external_traffic_policy: TrafficPolicy,
    #[serde(deserialize_with = "or_default")]
    selector: Labels,
    #[serde(deserialize_with = "or_default")]
    ports: Vec<Port>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Port {
    port: u32,
}

impl Service {
    /// `None` for one that selects no pods.
    pub fn decode(json: &str) -> serde_json::Result<Option<Self>> {
        let Wire::<ServiceSpec> { metadata, spec, status } = serde_json::from_str(json)?;
        let equal = |(key, value): &(Name, Name)| Requirement::equal(key.clone(), value.clone());
        let selector: Selector = spec.selector.iter().map(equal).collect();
        let serves_dns = spec.ports.iter().any(|port| port.port == 53);
        let has_address = !status.load_balancer.ingress.is_empty();
        let balanced_to = has_address.then_some(spec.external_traffic_policy);
        let service = Self {
            key: metadata.key(),
            selector,
            serves_dns,
            exposure: spec.r#type.parse().ok(),
            balanced_to,
        };
        Ok(Some(service).filter(|service| !service.selector.requirements().is_empty()))
    }
}

/// A webhook configuration or an APIService.
#[derive(Clone, Debug, PartialEq)]
pub struct Extension {
    pub key: Key,
    pub backends: Box<[Backend]>,
}

/// A Service without which the API server fails some requests.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Backend {
    /// Of the webhook, or of the APIService.
    pub name: Name,
    pub service: Key,
    /// Set for a webhook that is asked before a pod is created.
    pub new_pods: Option<PodFilter>,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct PodFilter {
    pub namespaces: Selector,
    pub pods: Selector,
    /// CEL expressions narrow it further. They are not evaluated.
    pub has_conditions: bool,
}

#[derive(Default, Deserialize)]
struct ServiceReference {
    service: Option<Key>,
}

#[derive(Deserialize)]
struct Configuration {
    metadata: Meta,
    #[serde(default, deserialize_with = "or_default")]
    webhooks: Vec<Webhook>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Webhook {
    name: Name,
    failure_policy: Name,
    client_config: ServiceReference,
    rules: Vec<WebhookRule>,
    namespace_selector: Selector,
    object_selector: Selector,
    match_conditions: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WebhookRule {
    api_groups: Vec<Name>,
    operations: Vec<Name>,
    resources: Vec<Name>,
    scope: Name,
}

impl WebhookRule {
    fn covers_new_pods(&self) -> bool {
        let has = |list: &[Name], wanted: &[&str]| list.iter().any(|it| wanted.contains(&&**it));
        has(&self.api_groups, &["", "*"])
            && has(&self.operations, &["CREATE", "*"])
            && has(&self.resources, &["pods", "pods/*", "*", "*/*"])
            && self.scope != "Cluster"
    }
}

impl Webhook {
    fn into_backend(self) -> Option<Backend> {
        let fails_closed = self.failure_policy != "Ignore" && !self.rules.is_empty();
        let new_pods = self.rules.iter().any(WebhookRule::covers_new_pods).then_some(PodFilter {
            namespaces: self.namespace_selector,
            pods: self.object_selector,
            has_conditions: !self.match_conditions.is_empty(),
        });
        let service = self.client_config.service.filter(|_| fails_closed)?;
        Some(Backend { name: self.name, service, new_pods })
    }
}

impl Extension {
    /// `None` unless a webhook fails closed and runs in the cluster.
    pub fn decode_webhooks(json: &str) -> serde_json::Result<Option<Self>> {
        let Configuration { metadata, webhooks } = serde_json::from_str(json)?;
        let mut backends: Vec<_> = webhooks.into_iter().filter_map(Webhook::into_backend).collect();
        while !super::is_small(&backends) {
            backends.truncate(backends.len() / 2);
        }
        let backends = backends.into_boxed_slice();
        Ok((!backends.is_empty()).then(|| Self { key: metadata.key(), backends }))
    }

    /// `None` for an API that the API server serves itself.
    pub fn decode_api_service(json: &str) -> serde_json::Result<Option<Self>> {
        let Wire::<ServiceReference> { metadata, spec, .. } = serde_json::from_str(json)?;
        let backend = |service| Backend { name: metadata.name.clone(), service, new_pods: None };
        Ok(spec.service.map(|it| Self { key: metadata.key(), backends: [backend(it)].into() }))
    }
}
