//! The policy's modes and people's overrides. They are applied after the rules have run.

use jiff::Timestamp;

use crate::api::{Effect, Finding, Mode, Reason, Rule, Trait};
use crate::groups::{Case, World};
use crate::model::{Node, Override, Protection};
use crate::policy::{PodTraits, Policy};

/// The modes and overrides that apply to one pod or node.
pub struct Modes<'a> {
    policy: &'a Policy,
    traits: PodTraits<'a>,
    overrides: [(&'static str, Option<&'a Override>); 2],
    is_strict: bool,
    now: Timestamp,
}

impl<'a> Modes<'a> {
    pub fn of_node(world: World<'a>, node: &'a Node) -> Self {
        let overrides = [("pod", None), ("node", node.override_annotation.as_deref())];
        Self {
            policy: world.policy,
            traits: PodTraits::default(),
            overrides,
            is_strict: false,
            now: world.now,
        }
    }

    pub fn of_pod(case: &Case<'a>) -> Self {
        let mut modes = Self::of_node(case.world, case.node);
        modes.traits = PodTraits::new(case.world.snapshot, &case.pod.key.namespace, case.profile);
        modes.overrides[0].1 = case.pod.override_annotation.as_deref();
        modes.overrides[1].1.take_if(|_| !case.world.policy.node_overrides_cover_pods);
        modes.is_strict = case.pod.protection() == Some(Protection::Strict);
        modes
    }

    pub fn mode(&self, reason: Reason) -> Mode {
        self.policy.mode_of(reason, self.traits)
    }

    pub fn is_on(&self, rule: Rule) -> bool {
        self.policy.strictest(rule, self.traits) != Mode::Disabled
    }

    fn override_reason(&self) -> Option<&'a str> {
        self.overrides.iter().find_map(|(_, set)| (*set)?.reason(self.now).ok())
    }

    pub fn enforces(&self, reason: Reason) -> bool {
        self.mode(reason) == Mode::Enforce && self.override_reason().is_none()
    }

    /// Whether an advisory reason has been asked to deny.
    pub fn denies_advice(&self, reason: Reason) -> bool {
        reason.is(Trait::Advisory)
            && (self.is_strict || self.policy.enforces_advice(reason, self.traits))
    }

    /// An override lifts a denial, and `Warn` mode a denial or a skip.
    pub fn apply(&self, finding: &mut Finding) {
        match self.override_reason().filter(|_| finding.effect == Effect::Denied) {
            Some(why) => {
                (finding.effect, finding.override_reason) = (Effect::Overridden, Some(why.into()))
            }
            None if finding.blocks() && self.mode(finding.reason) == Mode::Warn => {
                finding.effect = Effect::WouldDeny;
            }
            None => {}
        }
    }

    pub fn explain_void_overrides(&self, findings: &mut [Finding]) {
        let Some(denial) = findings.iter_mut().find(|finding| finding.effect == Effect::Denied)
        else {
            return;
        };
        for (object, set) in self.overrides {
            if let Some(Err(fault)) = set.map(|set| set.reason(self.now)) {
                denial.risk += &format!(". The {object}'s override is void: {fault}");
            }
        }
    }
}
