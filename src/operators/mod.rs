//! The systems that drainguard knows, each in one home. docs/add-a-system.md tells how to add one.
//!
//! A system that a profile can describe is a YAML file in `catalog/`. One that needs code has a
//! folder, and implements [`Operator`]. The rest of drainguard reaches both only through this file.

mod bitnami;
mod cnpg;
mod eck;
mod longhorn;
mod mariadb;
mod moco;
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

use std::collections::HashSet;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::api::ProfileSpec;
use crate::engine::Operator;
use crate::model::{HOSTNAME, Name, Selector, SelectorSpec};

pub const ALL: &[&dyn Operator] = &[
    &bitnami::Bitnami,
    &cnpg::Cnpg,
    &eck::Eck,
    &longhorn::Longhorn,
    &mariadb::MariaDb,
    &moco::Moco,
    &opstree::OpsTree,
    &patroni::Crunchy,
    &patroni::Patroni,
    &rook::Rook,
    &strimzi::Strimzi,
    &zalando::Zalando,
];

/// The path and the text of each system's file.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/systems.rs"));

/// What one system's file holds, or all of them together.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Catalog {
    pub profiles: Vec<ProfileSpec>,
    pub drain_controllers: Vec<SelectorSpec>,
    pub trusted_users: Vec<String>,
    pub rebooters: Vec<String>,
}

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
        }
        // The first match has the pod, so the vaguer ways to know one come last.
        all.profiles.sort_by_key(|profile| {
            (!profile.images.is_empty() || !profile.ports.is_empty(), profile.require_status)
        });
        all
    });
    &CATALOG
}

/// Whether the cache must keep this annotation of a pod.
pub fn reads_pod_annotation(key: &str) -> bool {
    ALL.iter().any(|operator| operator.pod_annotations().contains(&key))
}

/// Whether the cache must keep this label, however many an object has.
pub fn reads_label(key: &str) -> bool {
    static KEYS: LazyLock<HashSet<Name>> = LazyLock::new(|| {
        let Catalog { profiles, drain_controllers, .. } = catalog();
        let selectors = profiles
            .iter()
            .flat_map(|it| [&it.selector, &it.primary, &it.standby, &it.voters, &it.up_when]);
        let selectors = selectors.flatten().chain(profiles.iter().flat_map(|it| &it.one_at_a_time));
        let mut keys: HashSet<Name> = ["drainguard.dev/protect", HOSTNAME].map(Name::from).into();
        for selector in selectors.chain(drain_controllers).cloned().map(Selector::from) {
            keys.extend(selector.requirements().iter().map(|it| it.key.clone()));
        }
        keys.extend(profiles.iter().flat_map(|it| &it.group_by).map(Name::from));
        keys.extend(ALL.iter().filter_map(|it| it.shard_label()).map(Name::from));
        keys
    });
    KEYS.contains(key)
}
