//! Foretells the end of several machines. None of them can count on a copy of data on another.

use crate::api::{Finding, Reason};
use crate::groups::{Caller, NodeRequest, World};
use crate::model::{Node, Pod};
use crate::placement::Draft;
use crate::rules::judge_node;
use crate::store::Snapshot;

pub struct Deletions<'a> {
    world: World<'a>,
    /// With all of them going.
    draft: Draft<'a>,
}

impl<'a> Deletions<'a> {
    pub fn new(world: World<'a>, nodes: &[&Node]) -> Self {
        let mut draft = world.draft();
        nodes.iter().for_each(|node| draft.change_node(node.name(), |node| node.deleting = true));
        Self { world, draft }
    }

    pub fn judge(&self, node: &Node, caller: &Caller) -> Vec<Finding> {
        let world = World { snapshot: &self.draft, ..self.world };
        judge_node(world, &NodeRequest::dry_destroy(node, caller)).findings
    }

    /// What is still lost with the node once it has been drained.
    pub fn lost_data(&self, node: &Node, caller: &Caller) -> Vec<Finding> {
        // A pod's own override goes with the pod.
        let mut snapshot = Snapshot::clone(&self.draft);
        for pod in self.world.snapshot.pods_on(node.name()) {
            if pod.override_annotation.is_some() && !pod.stays_on_node {
                snapshot.put_pod(Pod { override_annotation: None, ..pod.clone() });
            }
        }
        let world = World { snapshot: &snapshot, ..self.world };
        let mut findings = judge_node(world, &NodeRequest::dry_destroy(node, caller)).findings;
        findings.retain(|finding| finding.reason == Reason::LocalData);
        findings
    }
}
