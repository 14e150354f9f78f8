//! A node that has missed a few reports is not dead. Kubernetes calls its pods unready all the same,
//! which would let every one of them go.

use jiff::SignedDuration;

use super::World;
use crate::model::{Node, Phase, Pod};
use crate::store::Snapshot;

/// The clocks of the kubelet and of the node controller may differ by this much.
const SKEW: SignedDuration = SignedDuration::from_secs(5);
/// How long a kubelet that is back may take to correct its pods' conditions.
const RESYNC: SignedDuration = SignedDuration::from_secs(30);

/// The cluster in which the pods that are being judged are as they were before their node's blip.
/// The node's other pods stay no cover for them. `None` if the node has had no blip.
pub fn before_blip(
    world: World,
    node: &Node,
    is_judged: impl Fn(&Pod) -> bool,
) -> Option<Snapshot> {
    let changed = node.ready_changed.filter(|_| !node.is_dead(world.now))?;
    if node.ready && world.now.duration_since(changed) >= RESYNC {
        return None;
    }
    let fell_with_node = |pod: &Pod| {
        let since = pod.down_since().filter(|_| pod.is_active() && pod.phase == Phase::Running);
        since.map(|since| changed.duration_since(since)).is_some_and(|earlier| match node.ready {
            true => earlier.is_positive() && earlier <= Node::DEAD_AFTER + SKEW,
            false => earlier <= SKEW,
        })
    };
    let mut snapshot = world.snapshot.clone();
    snapshot.put_node(Node { ready: true, ..node.clone() });
    for mut pod in world.snapshot.pods_on(node.name()).into_iter().cloned() {
        if is_judged(&pod) && fell_with_node(&pod) {
            pod.set_ready();
        } else if !is_judged(&pod) && !node.ready && pod.is_ready() {
            pod.set_unready(changed);
        } else {
            continue;
        }
        snapshot.put_pod(pod);
    }
    Some(snapshot)
}
