//! Patroni: a member's health, and the switchover. The `health: Patroni` of a profile.

mod crunchy;
#[cfg(test)]
pub mod fixtures;
mod objects;
mod promotion;
mod switchover;
#[cfg(test)]
mod tests;

pub use self::crunchy::Crunchy;
use self::objects::{CONFIG_MAPS, ENDPOINTS, PatroniStatus};
use crate::api::Finding;
use crate::api::{HealthReader, Reason, Rule};
use crate::groups::{About, Case, Group, GroupRef, Operator, Unknown};
use crate::model::{Name, Pod, Requirement, Selector};
use crate::policy::{Profile, Role};
use crate::store::{Kind, Query};

/// The annotation in which each member describes itself.
const STATUS: &str = "status";
/// With Citus, each shard has a primary of its own and this label.
const SHARD: &str = "citus-group";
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

/// What the names of the cluster's objects start with.
fn prefix_of(profile: &Profile, pod: &Pod) -> Option<Name> {
    let (_, scope) = scope_of(profile, pod)?;
    Some(pod.labels.get(SHARD).map_or_else(|| scope.clone(), |it| format!("{scope}-{it}").into()))
}

/// A Patroni that keeps its state outside Kubernetes, such as in etcd, annotates no pod.
fn publishes_nothing(group: &Group) -> bool {
    group.pods.iter().all(|pod| pod.annotation(STATUS).is_none())
}

impl Operator for Patroni {
    fn about(&self) -> About {
        About {
            kinds: STORES,
            pod_annotations: &[STATUS],
            pod_labels: &[SHARD],
            switchover: Some(&Self),
            ..About::serving(|profile| profile.health == Some(HealthReader::Patroni))
        }
    }

    fn prepare(&self, profile: &mut Profile) -> Result<(), &'static str> {
        let spec = &profile.spec;
        if !(self.about().serves)(spec) {
            return if spec.require_status {
                Err("requireStatus needs health Patroni")
            } else {
                Ok(())
            };
        }
        if !profile.rules.contains(&Rule::Primary) {
            return Err("health Patroni needs the primary rule");
        }
        if spec.group_by.is_empty() && spec.scope_label.is_none() {
            return Err("health Patroni needs groupBy or scopeLabel");
        }
        if spec.require_status {
            profile.member_test = Some(|pod| matches!(status_of(pod), Some(Ok(it)) if it.has_api));
        }
        profile.shard_label = Some(SHARD);
        Ok(())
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
        if publishes_nothing(group) {
            promotion::observe_roles(group);
        } else {
            promotion::observe(case.world.snapshot, case.pod, group);
        }
        Ok(())
    }

    fn findings(&self, case: &Case, group: &Group) -> Vec<Finding> {
        if group.own.role != Role::Primary || group.size <= 1 || !publishes_nothing(group) {
            return Vec::new();
        }
        let risk = format!(
            "the pods of {} have no Patroni status, so the standbys of {} are judged by Ready and \
             role alone, and their lag is unknown",
            group.title(),
            case.pod.key
        );
        vec![Finding::warn(Reason::StandbyUnverified, risk)]
    }
}
