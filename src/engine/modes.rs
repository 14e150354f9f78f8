//! The policy's modes and people's overrides. They are applied after the rules have run.

use jiff::Timestamp;

use super::group::{Protection, protection};
use super::{Case, Finding, PodTraits, Policy, World};
use crate::api::{Effect, Mode, Reason, Rule};
use crate::model::{Node, Override};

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
        modes.traits = PodTraits::new(case.world, &case.pod.key.namespace, case.profile);
        modes.overrides[0].1 = case.pod.override_annotation.as_deref();
        // Giving up a node's local data must not also give up its pods' hand-overs and quorums.
        modes.overrides[1].1.take_if(|_| case.world.policy.is_for_a_roll);
        modes.is_strict = protection(case.pod) == Some(Protection::Strict);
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
        reason.is_advisory() && (self.is_strict || self.policy.enforces_advice(reason, self.traits))
    }

    pub fn apply(&self, findings: &mut Vec<Finding>) {
        findings.retain(|finding| self.mode(finding.reason) != Mode::Disabled);
        for finding in findings.iter_mut().filter(|finding| finding.blocks()) {
            match self.override_reason() {
                Some(why) if finding.effect == Effect::Denied => {
                    finding.effect = Effect::Overridden;
                    finding.override_reason = Some(why.into());
                }
                _ if self.mode(finding.reason) == Mode::Warn => finding.effect = Effect::WouldDeny,
                _ => {}
            }
        }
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
