//! `StorageInUse`: a pod that serves volumes goes after the pods on its node that use them, or
//! those volumes may never unmount.

use crate::api::{Finding, Reason};
use crate::groups::{Case, Group};
use crate::model::{Pod, Taint, Volume};
use crate::rules::delay::Delay;
use crate::rules::exits::wait_or_hurry;
use crate::text::abridged;

pub fn judge(case: &Case, _: &[Group]) -> Option<Finding> {
    let (snapshot, node) = (case.world.snapshot, case.node.name());
    let served_by = |pod: &Pod| case.world.operators.iter().find_map(|it| it.serves_volumes(pod));
    let drivers =
        (case.is_part_of_a_drain() && case.pod.is_ready()).then(|| served_by(case.pod))??;
    let is_served = |volume: &Volume| volume.driver.ends_with(drivers);
    let mut users = snapshot.pods_on(node);
    users.retain(|pod| {
        !pod.stays_on_node
            && !pod.is_finished()
            && served_by(pod) != Some(drivers)
            && snapshot.volumes_of(pod).any(is_served)
    });
    let mut attached = snapshot.detaching_from(node);
    attached.retain(|name| snapshot.volumes.find("", name).is_some_and(is_served));
    let what = match (users.is_empty(), attached.is_empty()) {
        (true, true) => return None,
        (false, _) => format!("in use by {}", abridged(users.iter().map(|pod| &pod.key), ", ")),
        (true, false) => format!("still attached: {}", abridged(attached, ", ")),
    };
    let risk = format!("{} serves volumes on {node} that are {what}", case.pod.key);
    let until = "they have detached";
    // A user that tolerates the cordon may come back for ever.
    let will_leave = |pod: &&Pod| !pod.spec.tolerates(&Taint::CORDON);
    if case.caller().can.wait_without_limit && users.iter().any(will_leave) {
        return Some(wait_or_hurry(case, Reason::StorageInUse, risk, until));
    }
    Some(Delay::for_patience(case)?.finding(case, Reason::StorageInUse, risk, until))
}
