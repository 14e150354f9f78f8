//! What is kept of a pod's spec: its hard scheduling constraints, and what it runs.

mod wire;

use serde::Deserialize;
pub use wire::{Placement, PodSpec};

use super::meta::or_default;
use super::{Labels, Name, Node, Requirement, Resources, Selector, Shared, Taint, TaintEffect};

/// Its larger parts are shared as well: a pod's spec differs a little from its template's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Spec {
    pub node_selector: Labels,
    pub node_affinity: Option<NodeSelector>,
    pub tolerations: Shared<Vec<Toleration>>,
    pub affinity: Shared<Box<[PodTerm]>>,
    pub anti_affinity: Shared<Box<[PodTerm]>>,
    pub spread: Shared<Box<[Spread]>>,
    pub host_ports: Box<[HostPort]>,
    /// All that the pod takes of a node, its own place among `pods` included.
    pub requests: Shared<Resources>,
    /// Those of its main containers, which only a quota counts.
    pub limits: Shared<Resources>,
    pub containers: Shared<Containers>,
    pub service_account: Name,
    /// Its containers are not restarted when they end.
    pub runs_to_completion: bool,
    pub is_cluster_critical: bool,
    pub has_empty_dir: bool,
    pub has_readiness_probe: bool,
    pub has_pre_stop: bool,
    /// It has a volume that ends with the pod, and none but claims that could keep data for longer.
    pub has_only_scratch_volumes: bool,
    pub unmodelled: Option<Unmodelled>,
}

/// What a pod runs, by which a profile can know it. Init containers are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Containers {
    /// The last element of each image's path, without its tag or digest.
    pub images: Box<[Name]>,
    pub ports: Box<[u16]>,
}

impl Spec {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| toleration.covers(taint))
    }

    /// Whether two such pods may be unable to share a node, however much room it has.
    pub fn repels_replicas(&self) -> bool {
        !self.anti_affinity.is_empty() || !self.host_ports.is_empty()
    }

    /// By its node selector and node affinity.
    pub fn selects(&self, node: &Node) -> bool {
        self.node_selector.iter().all(|(key, value)| node.labels.has(key, value))
            && self.node_affinity.as_ref().is_none_or(|affinity| affinity.matches(node))
    }

    /// The domain in which one of its constraints counts the node's pods, taints aside.
    pub fn spread_domain<'n>(&self, spread: &Spread, node: &'n Node) -> Option<&'n Name> {
        let is_eligible =
            self.spread.iter().all(|any| node.labels.get(&any.topology_key).is_some())
                && (!spread.honours_node_affinity() || self.selects(node));
        node.labels.get(&spread.topology_key).filter(|_| is_eligible)
    }

    /// The `ExtendedResourceToleration` admission plugin lets a pod tolerate the taint that is named
    /// after a device it asks for. A template does not show that, but the pod before it does.
    pub fn with_device_tolerations_of(&self, predecessor: &Self) -> Option<Self> {
        let is_device = |key: &Name| key.contains('/') && self.requests.get(key) > 0;
        let tolerations = predecessor.tolerations.iter();
        let mut added = tolerations.filter(|toleration| is_device(&toleration.key)).peekable();
        added.peek()?;
        let tolerations = self.tolerations.iter().chain(added).cloned().collect();
        Some(Self { tolerations: Shared::new(tolerations), ..self.clone() })
    }

    /// Whether the taint evicts a running pod, at once or after its `tolerationSeconds`.
    pub fn evicted_by(&self, taint: &Taint) -> bool {
        // The taint controller goes by the first toleration that matches.
        let first = || self.tolerations.iter().find(|toleration| toleration.covers(taint));
        taint.effect == TaintEffect::NoExecute
            && first().is_none_or(|toleration| toleration.toleration_seconds.is_some())
    }
}

/// A pod that does not exist yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    pub labels: Shared<Labels>,
    pub spec: Shared<Spec>,
    pub claims: Box<[Name]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
pub enum Unmodelled {
    #[strum(to_string = "it uses another scheduler")]
    Scheduler,
    #[strum(to_string = "it has resource claims")]
    ResourceClaims,
    #[strum(to_string = "it has scheduling gates")]
    SchedulingGates,
    #[strum(to_string = "it has a toleration that compares numbers")]
    NumericToleration,
    #[strum(to_string = "it has a volume that is not provisioned yet")]
    UnboundVolume,
    #[strum(to_string = "it mounts a disk without a claim")]
    InlineDisk,
    #[strum(to_string = "its RuntimeClass may add a node selector, tolerations or overhead")]
    RuntimeClass,
    #[strum(to_string = "it is scheduled as one of a group")]
    SchedulingGroup,
    #[strum(to_string = "its node affinity has an operator that drainguard does not know")]
    UnknownOperator,
    #[strum(to_string = "its spec is larger than drainguard keeps")]
    TooLarge,
    #[strum(to_string = "its constraints, or those of other pods, take too long to try")]
    TooCostly,
}

/// Terms of which one must match.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct NodeSelector {
    #[serde(rename = "nodeSelectorTerms", default, deserialize_with = "or_default")]
    pub terms: Box<[NodeTerm]>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct NodeTerm {
    pub match_expressions: Box<[Requirement]>,
    pub match_fields: Box<[Requirement]>,
}

impl NodeSelector {
    pub fn matches(&self, node: &Node) -> bool {
        let label_holds = |label: &Requirement| label.accepts(node.labels.get(&label.key));
        self.matches_by(label_holds, |field| field.accepts(Some(node.name())))
    }

    /// The only field that a term can ask about is `metadata.name`.
    pub fn matches_by(
        &self,
        label_holds: impl Fn(&Requirement) -> bool,
        field_holds: impl Fn(&Requirement) -> bool,
    ) -> bool {
        self.terms.iter().any(|term| {
            let NodeTerm { match_expressions: labels, match_fields: fields } = term;
            // An empty term matches no node.
            !(labels.is_empty() && fields.is_empty())
                && labels.iter().all(&label_holds)
                && fields.iter().all(&field_holds)
        })
    }

    pub fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.terms.iter().flat_map(|term| term.match_expressions.iter().chain(&term.match_fields))
    }

    fn is_understood(&self) -> bool {
        self.requirements().all(Requirement::is_understood)
    }

    /// Requires this as well, in every term.
    pub fn and(selector: Option<Self>, more: &[Requirement]) -> Self {
        let mut terms = selector.map_or_else(|| [NodeTerm::default()].into(), |own| own.terms);
        for term in &mut terms {
            term.match_expressions = [&term.match_expressions, more].concat().into();
        }
        Self { terms }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
enum TolerationOperator {
    #[default]
    #[serde(alias = "")]
    Equal,
    Exists,
    #[serde(other)]
    Numeric,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Toleration {
    key: Name,
    operator: TolerationOperator,
    value: Name,
    effect: TaintEffect,
    toleration_seconds: Option<i64>,
}

impl Toleration {
    fn covers(&self, taint: &Taint) -> bool {
        (self.effect == TaintEffect::Unset || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && match self.operator {
                TolerationOperator::Equal => self.value == taint.value,
                TolerationOperator::Exists => true,
                TolerationOperator::Numeric => false,
            }
    }
}

/// A required pod affinity or anti-affinity term.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PodTerm {
    /// Without one, the term matches no pod.
    pub label_selector: Option<Selector>,
    pub namespaces: Box<[Name]>,
    pub namespace_selector: Option<Selector>,
    pub topology_key: Name,
    pub match_label_keys: Box<[Name]>,
    pub mismatch_label_keys: Box<[Name]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum NodePolicy {
    Ignore,
    #[serde(other)]
    Honor,
}

/// A topology spread constraint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spread {
    pub max_skew: usize,
    pub topology_key: Name,
    when_unsatisfiable: Name,
    pub label_selector: Option<Selector>,
    pub min_domains: Option<usize>,
    node_affinity_policy: Option<NodePolicy>,
    node_taints_policy: Option<NodePolicy>,
    pub match_label_keys: Box<[Name]>,
}

impl Spread {
    pub fn honours_node_affinity(&self) -> bool {
        self.node_affinity_policy != Some(NodePolicy::Ignore)
    }

    pub fn honours_taints(&self) -> bool {
        self.node_taints_policy == Some(NodePolicy::Honor)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPort {
    pub port: u16,
    protocol: Name,
    /// `None` is every address.
    address: Option<Name>,
}

impl HostPort {
    pub fn collides_with(&self, other: &Self) -> bool {
        self.port == other.port
            && self.protocol == other.protocol
            && (self.address.is_none() || other.address.is_none() || self.address == other.address)
    }
}
