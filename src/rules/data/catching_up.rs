//! `SiblingCatchingUp`: a machine may be reimaged under the same Node, which no request shows. So a
//! member on a local volume waits while a sibling may still be copying data from it.

use jiff::SignedDuration;

use crate::api::{Finding, Reason};
use crate::groups::{Case, Group, Shortfall, down_for};
use crate::model::{ContainerHealth, Phase, Pod};
use crate::rules::availability::serving_in;
use crate::rules::delay::Delay;

/// Copying a large volume takes longer than any patience that suits a restart.
const LONGEST: SignedDuration = SignedDuration::from_hours(1);

pub fn judge(case: &Case, groups: &[Group]) -> Option<Finding> {
    let group = serving_in(case, groups).filter(|_| !case.node_comes_back())?;
    // One on this node is about to be evicted itself.
    let runs = |pod: &&Pod| {
        // An init container may be what copies the data.
        (pod.containers == ContainerHealth::Initializing
            || (pod.phase == Phase::Running && pod.containers == ContainerHealth::Running))
            && pod.node != case.pod.node
            && case.world.snapshot.node_of(pod).is_some_and(|it| !it.is_dead(case.world.now))
    };
    let unready = group.others.iter().filter(|other| other.up == Err(Shortfall::NotReady));
    let sibling = unready
        .filter_map(|other| other.pod)
        .filter(runs)
        .min_by_key(|it| down_for(case.world, it))?;
    let left = LONGEST - down_for(case.world, sibling);
    if !left.is_positive() || !case.has_local_volume() {
        return None;
    }
    let risk = format!(
        "{} has its data on {}, and {} may still be copying from it: it runs, and is not Ready",
        case.pod.key,
        case.node.name(),
        sibling.key.name
    );
    let delay = Delay::new(case, LONGEST, None)?.at_most(left);
    Some(delay.finding(case, Reason::SiblingCatchingUp, risk, "that is Ready"))
}
