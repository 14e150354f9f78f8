//! One running pod that is about to be disrupted, as the rules see it.

use jiff::Timestamp;

use super::placement::{Placement, Search, successor};
use super::{Caller, Effect, Finding, Mode, Policy, World, remedy};
use crate::model::{Labels, Node, Outlook, Override, Pod, Reason};

pub struct Case<'a> {
    pub world: World<'a>,
    pub pod: &'a Pod,
    pub node: &'a Node,
    pub caller: &'a Caller,
}

impl<'a> Case<'a> {
    pub fn node_comes_back(&self) -> bool {
        self.node.reboot_intent || self.world.policy.reboots(&self.caller.user)
    }

    /// Where the pod's successor could run, with the pod gone and its node closed.
    pub fn placement(&self) -> Placement {
        let template = successor(self.world.snapshot, self.pod);
        let search = Search::new(self.world.snapshot, &self.pod.key.namespace, &template);
        search.without([self.pod]).closing(Some(self.node.name())).run()
    }

    /// A denial that needs action: `remedy`, or else the override.
    pub fn act(&self, reason: Reason, risk: String, remedy: &str) -> Finding {
        let exit =
            format!("{remedy}, or accept the downtime with: {}", remedy::allow_pod(self.pod));
        Finding::deny(reason, Outlook::Action, risk, exit)
    }

    pub fn leniency(&self) -> Leniency<'a> {
        Leniency {
            policy: self.world.policy,
            namespace: self.world.snapshot.namespace_labels(&self.pod.key.namespace),
            overrides: [("pod", self.pod.waiver.as_deref()), ("node", self.node.waiver.as_deref())],
            now: self.world.now,
        }
    }
}

/// The modes and overrides that apply to one object. They are applied after the rules have run.
pub struct Leniency<'a> {
    policy: &'a Policy,
    namespace: Option<&'a Labels>,
    overrides: [(&'static str, Option<&'a Override>); 2],
    now: Timestamp,
}

impl<'a> Leniency<'a> {
    pub fn of_node(world: World<'a>, node: &'a Node) -> Self {
        let overrides = [("pod", None), ("node", node.waiver.as_deref())];
        Self { policy: world.policy, namespace: None, overrides, now: world.now }
    }

    pub fn mode(&self, reason: Reason) -> Mode {
        self.policy.mode_of(reason, self.namespace)
    }

    pub fn override_text(&self) -> Option<&'a str> {
        self.overrides.iter().find_map(|(_, waiver)| (*waiver)?.reason(self.now).ok())
    }

    pub fn enforces(&self, reason: Reason) -> bool {
        self.mode(reason) == Mode::Enforce && self.override_text().is_none()
    }

    pub fn apply(&self, findings: &mut Vec<Finding>) {
        findings.retain(|finding| self.mode(finding.reason) != Mode::Disabled);
        for finding in findings.iter_mut().filter(|finding| finding.blocks()) {
            match self.override_text() {
                Some(why) if finding.effect == Effect::Deny => {
                    finding.effect = Effect::Overridden(why.into())
                }
                _ if self.mode(finding.reason) == Mode::Warn => finding.effect = Effect::WouldDeny,
                _ => {}
            }
        }
        let Some(denial) = findings.iter_mut().find(|finding| finding.effect == Effect::Deny)
        else {
            return;
        };
        for (object, waiver) in self.overrides {
            if let Some(Err(void)) = waiver.map(|waiver| waiver.reason(self.now)) {
                denial.risk += &format!(". The {object}'s override is void: {void}");
            }
        }
    }
}
