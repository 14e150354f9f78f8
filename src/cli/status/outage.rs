//! What an outage of drainguard would do, or is doing: where its replicas are, what stays held
//! without them, and what has gone unjudged.

use jiff::SignedDuration;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration as Registration;
use kube::Client;
use serde::Serialize;

use super::{evict_dry_run, registration};
use crate::api::{Outcome, Record, SubjectKind};
use crate::backstop::registration::POD_WEBHOOK;
use crate::backstop::{self, List, State};
use crate::cluster::bounded;
use crate::groups::{World, serving};
use crate::model::{Key, Name};
use crate::text::abridged;

const RECENTLY: SignedDuration = SignedDuration::from_hours(1);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outage {
    replicas: Vec<Replica>,
    pub replicas_share_a_node: bool,
    /// The nodes whose deletion is refused while drainguard is down.
    nodes_held_while_down: Vec<Name>,
    went_unjudged: Vec<Key>,
    #[serde(skip)]
    list: List,
    #[serde(skip)]
    failed_call: Option<String>,
    /// Every eviction is refused while drainguard is down, as with the `fail-closed` component.
    #[serde(skip)]
    fails_closed: bool,
}

#[derive(Serialize)]
struct Replica {
    name: Name,
    node: Option<Name>,
    ready: bool,
}

/// The stored list, if it holds, and why the API server cannot call the backstop while drainguard is up.
async fn in_force(
    client: &Client,
    world: World<'_>,
    state: Option<State>,
) -> anyhow::Result<(List, Option<String>)> {
    let stored = registration::read(client, backstop::registration::NAME).await?;
    let stored = stored.filter(|_| state.is_none_or(|state| state.on));
    let list = stored.as_ref().map(backstop::registration::list_in).unwrap_or_default();
    let Some(pod) = world.snapshot.pods.iter().find(|pod| list.has_pod(&pod.key)) else {
        return Ok((list, None));
    };
    let response = evict_dry_run(client, &pod.key).await?;
    let code = response.status().as_u16();
    let body = bounded(response.into_body().collect_bytes()).await?;
    let message = serde_json::from_slice::<kube::core::Status>(&body).unwrap_or_default().message;
    Ok(match (code, state) {
        (500, Some(_)) if message.contains(POD_WEBHOOK) => (list, Some(message)),
        // With nobody answering, only a budget says 429, and it is asked after the backstop.
        (200..300 | 429, None) => (List::default(), None),
        _ => (list, None),
    })
}

/// What was being held and is gone with no approval. While drainguard is down, no record says so yet.
fn went_unjudged(world: World, is_reached: bool) -> Vec<Key> {
    let mut gone =
        Vec::from_iter(world.snapshot.records.iter().filter_map(|Record { spec, .. }| {
            let key = spec.object.key();
            let is_there = match spec.object.kind {
                SubjectKind::Pod => world
                    .snapshot
                    .pods
                    .get(&key)
                    .is_some_and(|it| it.uid.is(&spec.object.uid) && !it.is_terminating()),
                SubjectKind::Node => world.snapshot.nodes.get(&key).is_some(),
            };
            let is_unnoticed =
                !is_reached && spec.outcome == Outcome::Blocked && spec.was_guarding() && !is_there;
            let is_recent = world.now.duration_since(spec.lasted_until(world.now)) < RECENTLY;
            (is_unnoticed || (spec.went_unjudged() && is_recent)).then_some(key)
        }));
    gone.sort();
    gone.dedup();
    gone
}

impl Outage {
    pub async fn find(
        client: &Client,
        world: World<'_>,
        main: Option<&Registration>,
        state: Option<State>,
    ) -> anyhow::Result<Self> {
        let webhooks = || main.into_iter().flat_map(|it| it.webhooks.iter().flatten());
        let namespace =
            webhooks().find_map(|it| Some(&it.client_config.service.as_ref()?.namespace));
        let pods = namespace.into_iter().flat_map(|it| world.snapshot.pods.in_namespace(it));
        let replicas =
            pods.filter(|pod| pod.is_drainguards() && pod.is_active()).map(|pod| Replica {
                name: pod.key.name.clone(),
                node: pod.node_name().cloned(),
                ready: serving(world, pod).is_ok(),
            });
        let replicas = Vec::from_iter(replicas);
        let ready = Vec::from_iter(replicas.iter().filter(|it| it.ready).map(|it| &it.node));
        let (list, failed_call) = in_force(client, world, state).await?;
        Ok(Self {
            replicas_share_a_node: ready.len() > 1 && ready.iter().all(|node| *node == ready[0]),
            replicas,
            nodes_held_while_down: list.nodes.iter().cloned().collect(),
            went_unjudged: went_unjudged(world, state.is_some()),
            list,
            failed_call,
            fails_closed: webhooks().any(|it| it.failure_policy.as_deref() == Some("Fail")),
        })
    }

    pub fn holds(&self, pod: &Key) -> bool {
        self.fails_closed || self.list.has_pod(pod)
    }

    pub fn holds_any(&self) -> bool {
        self.list.count() > 0
    }

    pub fn problems(&self, state: Option<State>) -> Vec<String> {
        let uncovered = state.map(|it| it.uncovered).filter(|it| *it > 0).map(|count| {
            format!("the backstop leaves out {count} of the guarded groups and nodes, so those would pass if drainguard went down. Its log has the cause")
        });
        let gone = Some(abridged(&self.went_unjudged, ", ")).filter(|it| !it.is_empty()).map(|gone| {
            format!("within the last hour, {gone} went unjudged while being held. Look at: drainguard audit --since 1h --timeline")
        });
        let failed =
            self.failed_call.iter().map(|why| format!("guarded pods cannot be evicted: {why}"));
        failed.chain(uncovered).chain(gone).collect()
    }

    pub fn replicas_text(&self) -> String {
        let nodes = self.replicas.iter().filter(|it| it.ready).filter_map(|it| it.node.as_ref());
        let nodes = Vec::from_iter(nodes);
        let place = match nodes[..] {
            [] => String::new(),
            [node, ..] if self.replicas_share_a_node => format!(", sharing the node {node}"),
            _ => format!(", on {}", abridged(&nodes, ", ")),
        };
        format!("{} of {} ready{place}", nodes.len(), self.replicas.len())
    }

    /// `groups` is how many of them are held.
    pub fn held_text(&self, groups: usize, state: Option<State>) -> String {
        let nodes = match abridged(&self.nodes_held_while_down, ", ") {
            nodes if nodes.is_empty() => nodes,
            nodes => format!(", and the deletion of {nodes}"),
        };
        match groups {
            _ if self.fails_closed => format!("every eviction{nodes}"),
            _ if state.is_some_and(|it| !it.on) => "nothing, as the backstop is off".into(),
            0 if nodes.is_empty() => "nothing".into(),
            1 => format!("1 group{nodes}"),
            _ => format!("{groups} groups{nodes}"),
        }
    }
}
