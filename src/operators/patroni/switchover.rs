//! Asks Patroni for a switchover through its `-failover` object, as `patronictl` does.

use super::objects::PatroniObject;
use super::{Patroni, STORES, prefix_of};
use crate::api::{Action, Attempt};
use crate::groups::{Switchover, SwitchoverRequest, World};
use crate::model::{Name, Pod};
use crate::policy::Profile;
use crate::store::Kind;

/// Any one of the objects in which the cluster keeps its state.
fn store<'a>(world: World<'a>, namespace: &str, scope: &str) -> Option<(Kind, &'a PatroniObject)> {
    ["-config", "-leader", ""]
        .into_iter()
        .find_map(|suffix| PatroniObject::find(world.snapshot, namespace, scope, suffix))
}

impl Switchover for Patroni {
    fn name(&self) -> &'static str {
        "Patroni"
    }

    fn kinds(&self) -> &'static [Kind] {
        STORES
    }

    fn scope(&self, world: World, profile: &Profile, primary: &Pod) -> Option<Name> {
        prefix_of(profile, primary).filter(|it| store(world, &primary.key.namespace, it).is_some())
    }

    fn request(&self, world: World, attempt: &Attempt) -> Option<SwitchoverRequest> {
        let Action::Switchover { scope, candidate } = &attempt.action else { return None };
        let (kind, sibling) = store(world, &attempt.pod.namespace, scope)?;
        Some(SwitchoverRequest {
            operator: self.name(),
            kind,
            key: attempt.pod.sibling(format!("{scope}-failover")),
            // Patroni's watch sees only objects with its labels.
            labels: sibling.labels.clone(),
            // Without `leader` Patroni takes it as a failover, which may promote a lagging member.
            annotations: vec![("leader", attempt.pod.name.clone()), ("member", candidate.clone())],
            foreign_annotations: &["scheduled_at"],
        })
    }
}
