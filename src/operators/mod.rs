//! The systems that drainguard knows, each in one home. docs/contributing.md tells how to add one.
//!
//! A system that a profile can describe is a YAML file in `catalog/`. One that needs code has a
//! folder, and implements [`Operator`]. The modules below this one never import it: they are
//! handed the catalog and the operators as values.

mod bitnami;
mod cnpg;
mod eck;
mod longhorn;
mod mariadb;
mod moco;
mod mongodb;
mod opstree;
mod patroni;
mod rook;
mod strimzi;
mod zalando;

#[cfg(test)]
mod budget_tests;
#[cfg(test)]
mod cases;
#[cfg(test)]
mod tests;
#[cfg(test)]
pub use patroni::fixtures;

use std::sync::LazyLock;

use jiff::Timestamp;

use crate::groups::{Operator, World};
use crate::model::{Name, PodKeys, Selector};
use crate::policy::{Catalog, Policy};
use crate::store::Snapshot;

pub const ALL: &[&dyn Operator] = &[
    &bitnami::Bitnami,
    &cnpg::Cnpg,
    &eck::Eck,
    &longhorn::Longhorn,
    &mariadb::MariaDb,
    &moco::Moco,
    &mongodb::MongoDb,
    &opstree::OpsTree,
    &patroni::Crunchy,
    &patroni::Patroni,
    &rook::Rook,
    &strimzi::Strimzi,
    &zalando::Zalando,
];

/// The path and the text of each system's file.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/systems.rs"));

pub fn catalog() -> &'static Catalog {
    static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
        let mut all = Catalog::default();
        for (path, text) in FILES {
            let system: Catalog = serde_saphyr::from_str(text)
                .unwrap_or_else(|error| panic!("{path}, which a test checks: {error}"));
            all.profiles.extend(system.profiles);
            all.drain_controllers.extend(system.drain_controllers);
            all.trusted_users.extend(system.trusted_users);
            all.rebooters.extend(system.rebooters);
            all.remaking_owners.extend(system.remaking_owners);
        }
        // The first match has the pod, so the vaguer ways to know one come last.
        all.profiles.sort_by_key(|profile| {
            let is_by_hand = !profile.images.is_empty() || !profile.ports.is_empty();
            (!profile.all_ports.is_empty(), is_by_hand, profile.require_status)
        });
        all.kinds = ALL.iter().flat_map(|operator| operator.about().kinds).copied().collect();
        all.prepare = Some(|profile| ALL.iter().try_for_each(|operator| operator.prepare(profile)));
        all
    });
    &CATALOG
}

/// A world with every operator in it.
pub fn world<'a>(snapshot: &'a Snapshot, policy: &'a Policy, now: Timestamp) -> World<'a> {
    World::new(snapshot, policy, ALL, now)
}

/// What the cache must keep of a pod for these systems.
pub fn pod_keys() -> &'static PodKeys {
    static KEYS: LazyLock<PodKeys> = LazyLock::new(|| {
        let (Catalog { profiles, drain_controllers, .. }, mut keys) =
            (catalog(), PodKeys::default());
        let selectors = profiles
            .iter()
            .flat_map(|it| [&it.selector, &it.primary, &it.standby, &it.voters, &it.up_when]);
        let selectors = selectors.flatten().chain(profiles.iter().flat_map(|it| &it.one_at_a_time));
        let selectors =
            selectors.chain(profiles.iter().filter_map(|it| it.data.as_ref()?.members.as_ref()));
        for selector in selectors.chain(drain_controllers).cloned().map(Selector::from) {
            keys.labels.extend(selector.requirements().iter().map(|it| it.key.clone()));
        }
        keys.labels.extend(profiles.iter().flat_map(|it| &it.group_by).map(Name::from));
        for about in ALL.iter().map(|operator| operator.about()) {
            keys.labels.extend(about.pod_labels.iter().copied().map(Name::from));
            keys.annotations.extend(about.pod_annotations);
        }
        keys
    });
    &KEYS
}
