//! Patroni: a member's health, and the switchover. The `health: Patroni` of a profile.

#[cfg(test)]
pub mod fixtures;
mod objects;
mod promotion;
mod switchover;
#[cfg(test)]
mod tests;

use self::objects::{CONFIG_MAPS, ENDPOINTS, PatroniStatus};
use crate::api::{HealthReader, ProfileSpec, Rule};
use crate::engine::{Case, Group, GroupRef, Operator, Profile, Switchover, Unknown};
use crate::model::{Name, Pod, Requirement, Selector};
use crate::store::{Kind, Query};

/// The annotation in which each member describes itself.
const STATUS: &str = "status";
/// Patroni keeps a cluster's shared state in one of these.
const STORES: &[Kind] = &[CONFIG_MAPS, ENDPOINTS];

#[derive(Debug)]
pub struct Patroni;

fn status_of(pod: &Pod) -> Option<Result<PatroniStatus, String>> {
    pod.annotation(STATUS).map(|status| PatroniStatus::parse(status))
}

/// The label that holds Patroni's name for the pod's cluster, and that name.
fn scope_of<'a>(profile: &'a Profile, pod: &'a Pod) -> Option<(&'a str, &'a Name)> {
    let mut labels = profile.spec.scope_label.iter().chain(profile.spec.group_by.last());
    labels.find_map(|label| Some((label.as_str(), pod.labels.get(label)?)))
}

impl Operator for Patroni {
    fn serves(&self, profile: &ProfileSpec) -> bool {
        profile.health == Some(HealthReader::Patroni)
    }

    fn prepare(&self, profile: &mut ProfileSpec) -> Result<(), &'static str> {
        match self.serves(profile) {
            true if !profile.all_rules().contains(&Rule::Primary) => {
                Err("health Patroni needs the primary rule")
            }
            true if profile.group_by.is_empty() && profile.scope_label.is_none() => {
                Err("health Patroni needs groupBy or scopeLabel")
            }
            false if profile.require_status => Err("requireStatus needs health Patroni"),
            _ => Ok(()),
        }
    }

    fn kinds(&self) -> &'static [Kind] {
        STORES
    }

    fn pod_annotations(&self) -> &'static [&'static str] {
        &[STATUS]
    }

    fn is_member(&self, profile: &Profile, pod: Option<&Pod>) -> bool {
        !profile.spec.require_status
            || matches!(pod.and_then(status_of), Some(Ok(status)) if status.has_api)
    }

    fn reads(&self, group: &GroupRef, pod: &Pod) -> Vec<Query> {
        let Some((label, scope)) = group.profile.and_then(|profile| scope_of(profile, pod)) else {
            return Vec::new();
        };
        let own = Selector::from_iter([Requirement::equal(label, scope.clone())]);
        let query = |kind: &Kind| Query::within(*kind, &pod.key.namespace).matching(own.clone());
        STORES.iter().map(query).collect()
    }

    fn observe<'a>(&self, case: &Case<'a>, group: &mut Group<'a>) -> Result<(), Unknown> {
        promotion::observe(case.world.snapshot, case.pod, group);
        Ok(())
    }

    fn switchover(&self) -> Option<&dyn Switchover> {
        Some(self)
    }
}
