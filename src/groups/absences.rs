//! Why the other members of a group cannot be counted on, for a message.

use super::{Case, Member, Shortfall, explain};
use crate::model::Pod;
use crate::text::abridged;

pub struct Absences {
    pub text: String,
    /// How many will come back by themselves.
    pub returning: usize,
}

impl Absences {
    /// `expected` is how many members there should be beside those that count.
    pub(super) fn of(case: &Case, shortfalls: Vec<(&Member, Shortfall)>, expected: usize) -> Self {
        let missing = expected.saturating_sub(shortfalls.len());
        let refused = missing > 0 && creation_is_refused(case);
        let is_bare =
            case.pod.owner.is_none() && case.profile.is_some_and(|it| it.spec.group_by_name);
        let (mut lines, mut returning) = (Vec::new(), if refused || is_bare { 0 } else { missing });
        // An autoscaler that removes a node also adds one for a Pending pod.
        let explain =
            |pod, shortfall| explain(case.world, pod, shortfall, case.node.is_scaling_down());
        // Pending replicas of one owner are alike, so one search of the nodes speaks for all.
        let mut searched: Option<(&Pod, Shortfall)> = None;
        for (member, shortfall) in shortfalls {
            let shortfall = match (member.pod, &searched) {
                (Some(pod), Some((alike, found)))
                    if shortfall == Shortfall::Pending
                        && alike.spec == pod.spec
                        && pod.claims.is_empty() =>
                {
                    found.clone()
                }
                (Some(pod), _) if shortfall == Shortfall::Pending => {
                    searched.insert((pod, explain(pod, shortfall))).1.clone()
                }
                (Some(pod), _) => explain(pod, shortfall),
                (None, _) => shortfall,
            };
            returning += usize::from(shortfall.clears_by_itself());
            let is_successor = member.pod.is_some_and(|pod| pod.is_successor);
            let whose = if is_successor { "the successor of " } else { "" };
            lines.push(format!("{whose}{} {shortfall}", member.name));
        }
        lines.extend(match missing {
            0 => None,
            _ if is_bare => {
                Some(format!("it seems to have lost {missing}, and no owner makes new pods"))
            }
            _ if refused => Some(format!("its controller fails to create {missing} more")),
            1 => Some("1 member does not exist yet".to_owned()),
            _ => Some(format!("{missing} members do not exist yet")),
        });
        Self { text: abridged(lines, "; "), returning }
    }
}

/// Whether the pod's workload cannot make new pods, as under a quota or a webhook that refuses.
pub fn creation_is_refused(case: &Case) -> bool {
    let workload = case.world.snapshot.top_workload(case.pod);
    // One refusal may be chance, as while a webhook restarts.
    let lasts = |since| case.world.now.duration_since(since).as_secs() >= 60;
    workload.and_then(|workload| workload.failure.as_ref()).is_some_and(|it| lasts(it.since))
}
