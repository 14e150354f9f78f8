//! The policy's modes and people's overrides. They are applied after the rules have run.

use jiff::Timestamp;

use crate::api::{Effect, Finding, Harm, Mode, Reason, Rule, Trait};
use crate::groups::{Case, World, workload_of};
use crate::model::{Node, Override, Pod, Protection};
use crate::policy::{PodTraits, Policy, Profile};

/// The modes, overrides and acceptance that apply to one pod or node.
pub struct Modes<'a> {
    policy: &'a Policy,
    traits: PodTraits<'a>,
    overrides: [(Holder, Option<&'a Override>); 3],
    pub accepts_downtime: bool,
    is_strict: bool,
    now: Timestamp,
}

/// What an override is set on.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Holder {
    Pod,
    Workload,
    Node,
    /// The pod's node, where that gives up the node's data but none of its pods' quorums.
    #[strum(to_string = "node")]
    NodeForData,
}

impl Holder {
    fn lifts(self, set: &Override, harm: Option<Harm>) -> bool {
        let loses_data = harm == Some(Harm::LostData);
        match self {
            Self::Pod | Self::Node => true,
            // It outlives the pod, so a forgotten one would give the data up at every drain.
            Self::Workload => !loses_data || set.has_end(),
            Self::NodeForData => loses_data,
        }
    }
}

impl<'a> Modes<'a> {
    pub fn of_node(world: World<'a>, node: &'a Node) -> Self {
        let own = node.override_annotation.as_deref();
        Self {
            policy: world.policy,
            traits: PodTraits::default(),
            overrides: [(Holder::Pod, None), (Holder::Workload, None), (Holder::Node, own)],
            accepts_downtime: false,
            is_strict: false,
            now: world.now,
        }
    }

    pub fn of_pod(case: &Case<'a>) -> Self {
        Self::of(case.world, case.pod, case.profile, Some(case.node))
    }

    pub fn of(
        world: World<'a>,
        pod: &'a Pod,
        profile: Option<&'a Profile>,
        node: Option<&'a Node>,
    ) -> Self {
        let (workload, namespace) = (workload_of(world.snapshot, pod), &pod.key.namespace);
        let on_node =
            if world.policy.node_overrides_cover_pods { Holder::Node } else { Holder::NodeForData };
        Self {
            traits: PodTraits::new(world.snapshot, namespace, profile),
            overrides: [
                (Holder::Pod, pod.override_annotation.as_deref()),
                (Holder::Workload, workload.and_then(|it| it.override_annotation.as_deref())),
                (on_node, node.and_then(|it| it.override_annotation.as_deref())),
            ],
            accepts_downtime: pod.accepts_downtime()
                || workload.is_some_and(|workload| workload.accepts_downtime)
                || world
                    .snapshot
                    .namespaces
                    .find("", namespace)
                    .is_some_and(|it| it.accepts_downtime),
            is_strict: pod.protection() == Some(Protection::Strict),
            policy: world.policy,
            now: world.now,
        }
    }

    pub fn without_node(mut self) -> Self {
        self.overrides[2].1 = None;
        self
    }

    pub fn mode(&self, reason: Reason) -> Mode {
        self.policy.mode_of(reason, self.traits)
    }

    pub fn is_on(&self, rule: Rule) -> bool {
        self.policy.strictest(rule, self.traits) != Mode::Disabled
    }

    /// What was given as the reason for an override that lifts this harm.
    pub fn override_reason(&self, harm: Option<Harm>) -> Option<&'a str> {
        let mut lifting =
            self.overrides.iter().filter_map(|(on, set)| set.filter(|it| on.lifts(it, harm)));
        lifting.find_map(|set| set.reason(self.now).ok())
    }

    pub fn enforces(&self, reason: Reason) -> bool {
        self.mode(reason) == Mode::Enforce && self.override_reason(reason.harm()).is_none()
    }

    /// Whether an advisory reason has been asked to deny.
    pub fn denies_advice(&self, reason: Reason) -> bool {
        reason.is(Trait::Advisory)
            && (self.is_strict || self.policy.enforces_advice(reason, self.traits))
    }

    /// The acceptance lifts a restart, an override any denial, and `Warn` mode a denial or a skip.
    pub fn effect(&self, finding: &Finding) -> Effect {
        let is_acceptable =
            finding.reason.is(Trait::Acceptable) && finding.harm == Some(Harm::Restart);
        if is_acceptable && self.accepts_downtime {
            Effect::Accepted
        } else if finding.effect == Effect::Denied && self.override_reason(finding.harm).is_some() {
            Effect::Overridden
        } else if finding.blocks() && self.mode(finding.reason) == Mode::Warn {
            Effect::WouldDeny
        } else {
            finding.effect
        }
    }

    pub fn apply(&self, finding: &mut Finding) {
        let before = finding.effect;
        finding.effect = self.effect(finding);
        if (before, finding.effect) == (Effect::Denied, Effect::Overridden) {
            finding.override_reason = self.override_reason(finding.harm).map(String::from);
        }
    }

    pub fn explain_void_overrides(&self, findings: &mut [Finding]) {
        let Some(denial) = findings.iter_mut().find(|finding| finding.effect == Effect::Denied)
        else {
            return;
        };
        for (holder, set) in self.overrides {
            match (holder, set.map(|set| set.reason(self.now))) {
                (Holder::NodeForData, _) | (_, None) => {}
                (_, Some(Err(fault))) => {
                    denial.risk += &format!(". The {holder}'s override is void: {fault}")
                }
                (_, Some(Ok(_))) => {
                    denial.risk +=
                        &format!(". The {holder}'s override gives no data up, as it has no end")
                }
            }
        }
    }
}
