//! Strimzi, whose pod sets alone know how many controllers and brokers there should be.

use serde::Deserialize;

use crate::api::OperatorName;
use crate::groups::{About, Case, Declared, Group, GroupRef, Operator, OperatorBudget, Remedy};
use crate::model::{Budget, Key, Labels, Meta, Pod, Requirement, Selector, or_default};
use crate::policy::Profile;
use crate::store::{Kind, KindSpec, Query, Row, Snapshot, whole};

const CLUSTER: &str = "strimzi.io/cluster";

const fn pod_sets(api_version: &'static str) -> KindSpec {
    KindSpec::new(api_version, "StrimziPodSet", "strimzipodsets", &whole::<PodSet>)
        .custom()
        .optional()
}

/// A release of Strimzi serves one of these, or both with the same objects.
const POD_SETS: &[Kind] = &[
    Kind(&pod_sets("core.strimzi.io/v1")),
    Kind(&pod_sets("core.strimzi.io/v1beta2").called("strimzipodsets-v1beta2")),
];

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
struct PodSet {
    key: Key,
    /// The labels of each pod that it declares.
    pods: Box<[Labels]>,
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta,
    #[serde(default)]
    spec: Spec,
}

#[derive(Default, Deserialize)]
struct Spec {
    #[serde(default, deserialize_with = "or_default")]
    pods: Vec<DeclaredPod>,
}

#[derive(Deserialize)]
struct DeclaredPod {
    #[serde(default)]
    metadata: DeclaredMeta,
}

#[derive(Default, Deserialize)]
struct DeclaredMeta {
    #[serde(default, deserialize_with = "or_default")]
    labels: Labels,
}

impl From<Wire> for PodSet {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        let pods = spec.pods.into_iter().map(|pod| pod.metadata.labels).collect();
        Self { key: metadata.key(), pods }
    }
}

impl Row for PodSet {
    fn key(&self) -> &Key {
        &self.key
    }
}

#[derive(Debug)]
pub struct Strimzi;

impl Operator for Strimzi {
    fn about(&self) -> About {
        About {
            kinds: POD_SETS,
            ..About::serving(|profile| profile.operator == Some(OperatorName::Strimzi))
        }
    }

    fn reads(&self, group: &GroupRef, _: &Pod) -> Vec<Query> {
        POD_SETS.iter().map(|kind| Query::within(*kind, &group.id.namespace)).collect()
    }

    /// A budget of zero hands the moving of pods to the Drain Cleaner, which sees each eviction.
    fn budget(&self, case: &Case, _: Option<&Group>, budget: &Budget) -> Option<OperatorBudget> {
        let is_own = budget.owner.as_ref().is_some_and(|owner| owner.kind_name == "Kafka");
        if !is_own || budget.expected < 2 || !budget.spares_none() {
            return None;
        }
        let mut deployments = case.world.snapshot.deployments.iter();
        Some(OperatorBudget::Managed(
            if deployments.any(|it| it.key.name.contains("drain-cleaner")) {
                Remedy::wait("Strimzi's Drain Cleaner has the operator move it")
            } else {
                Remedy::action(
                    "install Strimzi's Drain Cleaner, or raise \
                 template.podDisruptionBudget.maxUnavailable in the Kafka",
                )
            },
        ))
    }

    fn declared(&self, snapshot: &Snapshot, profile: &Profile, pods: &[&Pod]) -> Option<Declared> {
        let first = pods.first()?;
        let tables = POD_SETS.iter().filter_map(|kind| snapshot.table::<PodSet>(*kind));
        let mut lists = tables.map(|table| table.in_namespace(&first.key.namespace));
        let sets = lists.find(|sets| !sets.is_empty())?;
        let cluster = Requirement::equal(CLUSTER, first.labels.get(CLUSTER)?.clone());
        let members: Selector = profile.selector.and([cluster]);

        let mut declared = Declared::default();
        for set in sets {
            // The pods of a set are alike, so one that runs speaks for those that lack labels.
            let owns = |pod: &&&Pod| pod.owner.as_ref().is_some_and(|it| it.name == set.key.name);
            let running = pods.iter().find(owns).map(|pod| &*pod.labels);
            for labels in &set.pods {
                if let Some(labels) = Some(labels).filter(|it| members.matches(it)).or(running) {
                    declared.add(profile, labels, 1);
                }
            }
        }
        (declared.size > 0).then_some(declared)
    }
}
