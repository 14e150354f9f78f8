//! One running pod of a disruption, as the rules see it.

use super::modes::Modes;
use super::placement::{Placement, Search, successor};
use super::{Caller, Disruption, Finding, Group, GroupRef, Profile, Via, World, remedy};
use crate::api::{Outlook, Reason};
use crate::model::{Name, Node, Pod};

#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub world: World<'a>,
    pub disruption: &'a Disruption<'a>,
    pub pod: &'a Pod,
    pub node: &'a Node,
    /// The profile that matches the pod, even if the policy disables its rules.
    pub profile: Option<&'a Profile>,
}

impl<'a> Case<'a> {
    /// `None` if the pod is on no node.
    pub fn new(world: World<'a>, disruption: &'a Disruption<'a>, pod: &'a Pod) -> Option<Self> {
        let node = world.snapshot.node_of(pod)?;
        let profile = world.policy.profile_of(world.snapshot, pod);
        Some(Self { world, disruption, pod, node, profile })
    }

    pub fn caller(&self) -> &'a Caller {
        self.disruption.caller
    }

    /// The state of each group that guards the pod.
    pub fn groups(&self) -> Vec<Group<'a>> {
        let references = GroupRef::all(self.world, self.pod, self.profile);
        references.into_iter().map(|reference| Group::observe(self, reference)).collect()
    }

    /// A dry run stands for a drain, whose cordon was a dry run too.
    pub fn is_part_of_a_drain(&self) -> bool {
        self.node.is_draining() || self.disruption.dry_run || self.disruption.via != Via::Evict
    }

    pub fn node_comes_back(&self) -> bool {
        self.node.reboot_intent || self.world.policy.reboots(&self.caller().user)
    }

    /// The pod's node, unless its successor may return there.
    pub fn closed_node(&self) -> Option<&'a Name> {
        self.is_part_of_a_drain().then(|| self.node.name())
    }

    /// Where the pod's successor could run, with the pod gone and this node closed.
    pub fn placement(&self, closed: Option<&Name>) -> Placement {
        let template = successor(self.world.snapshot, self.pod);
        let search = Search::new(self.world.snapshot, &self.pod.key.namespace, &template);
        search.without([self.pod]).closing(closed).using(self.world.shortcuts).run()
    }

    /// A denial that someone must act on, with `remedy` or else with an override.
    pub fn needs_action(&self, reason: Reason, risk: String, remedy: &str) -> Finding {
        let exit =
            format!("{remedy}, or accept the downtime with: {}", remedy::allow_pod(self.pod));
        Finding::deny(reason, Outlook::Action, risk, exit)
    }

    pub fn modes(&self) -> Modes<'a> {
        Modes::of_pod(self)
    }
}
