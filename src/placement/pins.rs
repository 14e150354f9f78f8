//! Constraints that tie a pod to one node by name.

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

/// The nodes that can reach a volume, if its affinity lists this node and any others by name. Those
/// that have been deleted are left out.
pub fn nodes_of<'a>(
    snapshot: &'a Snapshot,
    volume: &'a Volume,
    node: &Node,
) -> Option<Vec<&'a Name>> {
    let terms = &volume.node_affinity.as_ref()?.terms;
    let lists_node =
        |it: &&Requirement| it.one_of().is_some_and(|all| all.iter().any(|it| names(node, it)));
    let key = &terms.iter().flat_map(|term| &term.match_expressions).find(lists_node)?.key;
    let mut nodes = Vec::new();
    for term in terms {
        let mut requirements = term.match_expressions.iter();
        let listed = requirements.find(|it| it.key == *key || lists_node(it))?.one_of()?;
        let named = |name: &'a Name| {
            snapshot.node(name).into_iter().chain(snapshot.nodes.labelled(HOSTNAME, name))
        };
        nodes.extend(listed.iter().flat_map(named).map(Node::name));
    }
    Some(nodes)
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
