//! Constraints that tie a pod to one node by name.

use std::collections::BTreeSet;

use crate::model::{HOSTNAME, Name, Node, NodeSelector, Requirement, Spec, Template, Volume};
use crate::store::Snapshot;

/// Whether a label value is one of the node's own names, under whatever key.
fn names(node: &Node, value: &Name) -> bool {
    value == node.name() || node.labels.has(HOSTNAME, value)
}

fn pins(requirement: &Requirement, node: &Node) -> bool {
    requirement.one_of().is_some_and(|values| values.iter().all(|value| names(node, value)))
}

/// Whether no node but this one, present or future, could run the pod.
pub fn is_pinned(snapshot: &Snapshot, namespace: &Name, template: &Template, node: &Node) -> bool {
    let any_pin = |requirements: &[Requirement]| requirements.iter().any(|it| pins(it, node));
    let pins_all = |affinity: &NodeSelector| {
        affinity.terms.iter().all(|it| any_pin(&it.match_expressions) || any_pin(&it.match_fields))
    };
    let mut volumes = template.claims.iter().filter_map(|it| snapshot.volume_of(namespace, it));
    template.spec.node_selector.iter().any(|(_, value)| names(node, value))
        || template.spec.node_affinity.as_ref().is_some_and(pins_all)
        || volumes.any(|volume| is_local(volume, node))
}

/// Whether the volume can be reached from this node alone. Its `matchFields` have no effect.
pub fn is_local(volume: &Volume, node: &Node) -> bool {
    volume.node_affinity.as_ref().is_some_and(|affinity| {
        affinity.terms.iter().all(|term| term.match_expressions.iter().any(|it| pins(it, node)))
    })
}

/// The nodes that have a volume on their own disks. Empty if its affinity names no machines, or only
/// those that have been deleted.
pub fn nodes_of<'a>(snapshot: &'a Snapshot, volume: &'a Volume) -> Vec<&'a Name> {
    let listed = |requirement: &'a Requirement| {
        let (key, values) = (&requirement.key, requirement.one_of()?);
        let is_a_label = volume.is_on_machines_by(key);
        let named = |value: &'a Name| {
            let labelled = is_a_label.then(|| snapshot.nodes.labelled(key, value));
            let by_name =
                snapshot.node(value).into_iter().chain(snapshot.nodes.labelled(HOSTNAME, value));
            by_name.chain(labelled.into_iter().flatten())
        };
        let nodes = BTreeSet::from_iter(values.iter().flat_map(named).map(Node::name));
        (is_a_label || !nodes.is_empty()).then_some(nodes)
    };
    let terms = volume.node_affinity.iter().flat_map(|affinity| &affinity.terms);
    let narrowest =
        terms.map(|it| it.match_expressions.iter().filter_map(listed).min_by_key(BTreeSet::len));
    narrowest.collect::<Option<Vec<_>>>().into_iter().flatten().flatten().collect()
}

pub fn without_pins(spec: &Spec, node: &Node) -> Spec {
    let mut affinity = spec.node_affinity.clone();
    for term in affinity.iter_mut().flat_map(|affinity| &mut affinity.terms) {
        for requirements in [&mut term.match_expressions, &mut term.match_fields] {
            *requirements = requirements
                .iter()
                .filter(|requirement| !pins(requirement, node))
                .cloned()
                .collect();
        }
    }
    Spec {
        node_selector: spec
            .node_selector
            .iter()
            .filter(|(_, value)| !names(node, value))
            .cloned()
            .collect(),
        // A term that was only the pin now asks for nothing.
        node_affinity: affinity.filter(|affinity| !affinity.terms.contains(&Default::default())),
        ..spec.clone()
    }
}
