//! `termination`: a drain waits for every pod that is terminating, and asks nobody meanwhile.

use jiff::SignedDuration;

use crate::api::{Finding, Mode, Outlook, Reason, command};
use crate::groups::World;
use crate::model::Pod;
use crate::text::{abridged, duration, word};

/// The kubelet needs a moment after the grace period to remove a pod.
const CLEAN_UP: SignedDuration = SignedDuration::from_secs(5);
/// A little over the default grace period. Many healthy pods use all of it.
const USUAL: SignedDuration = SignedDuration::from_secs(40);

/// A denial in form, as the drain does not end while it holds. drainguard itself denies nothing.
pub fn judge(world: World, pod: &Pod) -> Option<Finding> {
    let termination = pod.termination.as_ref().filter(|_| !pod.stays_on_node)?;
    let left = termination.deadline.duration_since(world.now);
    let mut risk = format!(
        "{} has been terminating for {}",
        pod.key,
        duration(world.now.duration_since(termination.began))
    );
    if !termination.finalizers.is_empty() {
        risk += &format!(", with the finalizers {}", abridged(&termination.finalizers, ", "));
    }
    let target = command::target(&pod.key);
    let force = format!("kubectl delete pod {target} --force --grace-period=0");
    let (outlook, exit) = if left > -CLEAN_UP {
        let left = duration(left);
        let exit = format!("{left} of its grace period are left; to cut that short, run: {force}");
        (Outlook::Wait, exit)
    } else if termination.finalizers.is_empty() {
        let node = word(pod.node_name().map_or("", |name| name.as_str()));
        let exit = format!(
            "its grace period is over, and the kubelet of {node} has not removed it; \
             once you know that it has stopped, run: {force}"
        );
        (Outlook::Action, exit)
    } else {
        let exit = format!(
            "its grace period is over; mend the controller that owns the finalizer, or skip its \
             clean-up with: kubectl patch pod {target} -p '{{\"metadata\":{{\"finalizers\":null}}}}'"
        );
        (Outlook::Action, exit)
    };
    Some(Finding::deny(Reason::Stuck, outlook, risk, exit))
}

/// The pods that have held up a draining node for longer than is usual.
pub fn stuck_pods<'a>(world: World<'a>) -> Vec<(&'a Pod, Finding)> {
    let is_late = |pod: &&Pod| {
        pod.termination.as_ref().is_some_and(|termination| {
            world.now.duration_since(termination.began) >= USUAL
                || world.now.duration_since(termination.deadline) >= CLEAN_UP
        })
    };
    let is_wanted = |pod: &&Pod| world.mode_of(Reason::Stuck, pod) != Mode::Disabled;
    let draining = world.snapshot.nodes.iter().filter(|node| node.is_draining());
    let pods = draining.flat_map(|node| world.snapshot.pods_on(node.name()));
    let stuck = pods.filter(is_late).filter(is_wanted);
    stuck.filter_map(|pod| Some((pod, judge(world, pod)?.into_notice()))).collect()
}
