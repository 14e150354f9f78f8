//! What a dump lacks that could change the answer.

use std::collections::BTreeSet;

use anyhow::ensure;

use super::HOW_TO_MAKE_ONE;
use super::objects::{Type, name_of};
use crate::cli::load::{self, Loaded};
use crate::model::{OwnerKind, Pod};
use crate::policy::Policy;
use crate::store::{Fetch, Kind, Snapshot};
use crate::text::abridged;

/// What the objects show of how the dump was made.
#[derive(Default)]
pub struct Signs {
    /// Every namespace has one.
    root_certificates: usize,
    /// The workloads that no API server has stored.
    rendered: Vec<String>,
}

impl Signs {
    pub fn note(&mut self, of: &Type, json: &str) {
        match of.kind.as_str() {
            "ConfigMap" if json.contains("\"kube-root-ca.crt\"") => self.root_certificates += 1,
            "Deployment" | "StatefulSet" if !json.contains("\"status\"") => {
                self.rendered.extend(name_of(json))
            }
            _ => {}
        }
    }

    pub fn doubts(&self, snapshot: &Snapshot) -> anyhow::Result<Vec<String>> {
        let namespaces = BTreeSet::from_iter(snapshot.pods.iter().map(|pod| &pod.key.namespace));
        ensure!(
            self.root_certificates != 1 || namespaces.len() > 1,
            "the dump has only one namespace, so nodes would look emptier than they are. \
             Make it with -A: {HOW_TO_MAKE_ONE}"
        );
        let only =
            namespaces.first().filter(|_| namespaces.len() == 1 && self.root_certificates == 0);
        let partial = only.map(|it| {
            format!(
                "All the dump's pods are in {it}. If it was made without -A, the answer is wrong."
            )
        });
        let deployed = BTreeSet::from_iter(
            snapshot.pods.iter().filter_map(|pod| Some(snapshot.top_owner(pod)?.name)),
        );
        let is_unused =
            |id: &&String| !deployed.contains(id.rsplit('/').next().unwrap_or_default());
        let rendered = abridged(self.rendered.iter().filter(is_unused), ", ");
        let rendered = (!rendered.is_empty()).then(|| {
            format!("Not judged, as they have no pods: {rendered}. Give rendered manifests to check with --with.")
        });
        Ok(partial.into_iter().chain(rendered).collect())
    }
}

/// An operator's kind is missed only where its pods are, and a built-in one only where it may not
/// have been asked for.
pub fn lacking(loaded: &Loaded, policy: &Policy, seen: &BTreeSet<Kind>) -> Vec<Kind> {
    let (snapshot, world, mut needed) = (&loaded.snapshot, loaded.world(policy), BTreeSet::new());
    for pod in snapshot.pods.iter() {
        let profile = world.profile_of(pod);
        needed.extend(profile.and_then(|it| Some(it.resource.as_ref()?.kind)));
        let storage = world.operators.iter().copied().filter(|it| it.serves_volumes(pod).is_some());
        needed.extend(world.operators_of(profile).chain(storage).flat_map(|it| it.about().kinds));
        needed.extend(is_drainguard(pod).then_some(Kind::POLICY));
    }
    // Every cluster has some, and the documented command asks for them last.
    if !seen.contains(&Kind::API_SERVICE) {
        let has_jobs = snapshot.pods.iter().any(|pod| pod.is_owned_by(OwnerKind::Job));
        let is_minor = |kind: &Kind| {
            [Kind::POLICY, Kind::QUOTA].contains(kind) || (*kind == Kind::JOB && !has_jobs)
        };
        needed.extend(Kind::CORE.iter().filter(|kind| !is_minor(kind)));
    }
    let is_lacking = |kind: &Kind| {
        needed.contains(kind) && !seen.contains(kind) && !matches!(kind.fetch, Fetch::Named(_))
    };
    load::kinds(policy).filter(is_lacking).collect()
}

fn is_drainguard(pod: &Pod) -> bool {
    pod.labels.has("app.kubernetes.io/name", "drainguard")
}
