//! Constraints that tie a pod to one node by name.

use crate::model::{HOSTNAME, Name, Node, Requirement, Spec, Template};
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
    let volumes = template.claims.iter().filter_map(|claim| snapshot.volume_of(namespace, claim));
    let mut of_volumes = volumes.filter_map(|volume| volume.node_affinity.as_deref());
    template.spec.node_selector.iter().any(|(_, value)| names(node, value))
        || template.spec.node_affinity.iter().any(|own| own.terms.iter().all(|term| any_pin(&term.match_expressions) || any_pin(&term.match_fields)))
        // A volume's `matchFields` have no effect.
        || of_volumes.any(|affinity| affinity.terms.iter().all(|term| any_pin(&term.match_expressions)))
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
