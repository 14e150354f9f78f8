//! One running pod of a disruption, as the rules see it.

use super::{Caller, Disruption, Group, GroupRef, Via, World};
use crate::model::{Name, Node, Pod, Taint, Template};
use crate::placement::{Placement, is_local, successor};
use crate::policy::Profile;
use crate::store::Snapshot;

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
        let profile = world.profile_of(pod);
        Some(Self { world, disruption, pod, node, profile })
    }

    /// Looks at the pod as if this caller were about to evict it. `None` if it is on no node.
    pub fn consider<T>(
        world: World,
        caller: &Caller,
        pod: &Pod,
        look: impl FnOnce(&Case) -> Option<T>,
    ) -> Option<T> {
        look(&Case::new(world, &Disruption::eviction(&pod.key, caller), pod)?)
    }

    /// The same pod, as another snapshot has it.
    pub fn within(&self, snapshot: &'a Snapshot) -> Option<Self> {
        Self::new(
            World { snapshot, ..self.world },
            self.disruption,
            snapshot.pods.get(&self.pod.key)?,
        )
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

    /// Whether the cluster has no other node, and no autoscaler that would add one. A node that is
    /// cordoned or down may come back, and so counts.
    pub fn is_only_node_for(&self, pod: &Pod) -> bool {
        let is_reserved_by = |taint: &Taint| {
            taint.repels()
                && !taint.key.starts_with("node.kubernetes.io/")
                && !pod.spec.tolerates(taint)
        };
        let is_another = |node: &Node| {
            node.key != self.node.key
                && (node.is_draining() || !node.taints.iter().any(is_reserved_by))
        };
        !self.node.is_scaling_down() && !self.world.snapshot.nodes.iter().any(is_another)
    }

    pub fn has_budget(&self) -> bool {
        !self.world.snapshot.budgets_of(self.pod).is_empty()
    }

    /// Whether one of the pod's volumes lies on this node's own disk.
    pub fn has_local_volume(&self) -> bool {
        self.world.snapshot.volumes_of(self.pod).any(|volume| is_local(volume, self.node))
    }

    /// The pod that its owner would create in its place.
    pub fn successor(&self) -> Template {
        successor(self.world.snapshot, self.pod)
    }

    /// Where the pod's successor could run, with the pod gone and this node closed.
    pub fn placement(&self, closed: Option<&Name>) -> Placement {
        let template = self.successor();
        self.world
            .search(&self.pod.key.namespace, &template)
            .without([self.pod])
            .closing(closed)
            .run()
    }
}
