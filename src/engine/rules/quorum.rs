//! `quorum`: the members that stay must be a majority.

#[cfg(test)]
mod tests;

use super::Absences;
use crate::engine::case::Case;
use crate::engine::policy::HealthReader;
use crate::engine::profiles::health::{self, Shortfall};
use crate::engine::{Finding, Group};
use crate::model::text::some;
use crate::model::{MON_LIST, Name, Outlook, Pod, Reason};

/// Mons have no readiness probe, so Ready says only that the process has started.
const MON_SETTLES_IN_SECONDS: i64 = 60;

struct Census {
    size: usize,
    others_up: usize,
    /// Why each of the rest does not count.
    absences: String,
}

pub fn judge(case: &Case, group: &Group) -> Option<Finding> {
    if !case.pod.is_ready() {
        return None;
    }
    let (pod, title) = (&case.pod.key, &group.guard.title);
    let census = if group.guard.reads(HealthReader::Rook) {
        mons(case, group)
    } else {
        Ok(Some(members(case, group)))
    };
    let Census { size, others_up, absences } = match census {
        Ok(census) => census?,
        Err(cause) => {
            let risk =
                format!("{pod} may hold up the quorum of {title}, which is unknown: {cause}");
            let exit = format!(
                "it may go once Rook publishes that again; if it does not, accept the risk with: {}",
                crate::engine::remedy::allow_pod(case.pod)
            );
            return Some(Finding::deny(Reason::QuorumAtRisk, Outlook::Wait, risk, exit));
        }
    };
    let majority = size / 2 + 1;
    if others_up >= majority {
        return None;
    }
    let mut risk = format!(
        "without {pod}, {title} would have {others_up} of {size} members up, and quorum needs {majority}"
    );
    if size <= 2 {
        return Some(case.act(Reason::QuorumAtRisk, risk, "grow it to three members"));
    }
    risk += &format!(": {absences}");
    Some(Finding::deny(
        Reason::QuorumAtRisk,
        Outlook::Wait,
        risk,
        "it may go once enough of the others are back",
    ))
}

fn members(case: &Case, group: &Group) -> Census {
    let down = group
        .others(case.pod)
        .filter_map(|other| Some((other, health::up(case.world, other).err()?)));
    let down: Vec<_> = down.collect();
    let others_up = group.others(case.pod).count() - down.len();
    let absences = Absences::of(case.world, down, group.size.saturating_sub(1 + others_up)).text;
    Census { size: group.size, others_up, absences }
}

pub fn mon_id(pod: &Pod) -> Option<&Name> {
    pod.labels.get("mon").or_else(|| pod.labels.get("ceph_daemon_id"))
}

/// `None` if this mon has no vote to lose.
fn mons(case: &Case, group: &Group) -> Result<Option<Census>, String> {
    let (snapshot, key) = (case.world.snapshot, case.pod.key.sibling(MON_LIST));
    let list = snapshot.mon_lists.get(&key).ok_or_else(|| format!("ConfigMap {key} is missing"))?;
    let mons =
        list.mons.as_ref().map_err(|cause| format!("ConfigMap {key} cannot be read ({cause})"))?;
    let cluster = snapshot.ceph_clusters.in_namespace(&key.namespace).first().copied();
    let quorum = cluster.map(|cluster| {
        cluster.quorum.as_ref().map_err(|cause| {
            format!("the health of CephCluster {} cannot be read ({cause})", cluster.key)
        })
    });
    let quorum = quorum.transpose()?.and_then(Option::as_ref);

    let is_out = |id: &Name| {
        mons.out_of_quorum.contains(id) || quorum.is_some_and(|quorum| !quorum.contains(id))
    };
    let own = mon_id(case.pod).ok_or("the pod has no mon label")?;
    if is_out(own) || !mons.members.contains(own) {
        return Ok(None);
    }

    let settled = |pod: &Pod| {
        health::up(case.world, pod)?;
        let long_enough = pod.ready_since.is_some_and(|since| {
            case.world.now.as_second() - i64::from(since.get()) >= MON_SETTLES_IN_SECONDS
        });
        if long_enough { Ok(()) } else { Err(Shortfall::Unsettled) }
    };
    let shortfall = |id: &Name| {
        let pods = group.members.iter().filter(|pod| mon_id(pod) == Some(id));
        match pods.map(|pod| settled(pod)).min_by_key(Result::is_err) {
            Some(Err(shortfall)) => Some(shortfall),
            _ if is_out(id) => Some(Shortfall::OutOfQuorum),
            None if !mons.external.contains(id) => Some(Shortfall::NoPod),
            _ => None,
        }
    };
    let others = mons.members.iter().filter(|id| *id != own);
    let name = |id: &Name| match group.members.iter().find(|pod| mon_id(pod) == Some(id)) {
        Some(pod) => format!("mon {id} ({})", pod.key.name),
        None => format!("mon {id}"),
    };
    let down: Vec<String> =
        others.filter_map(|id| shortfall(id).map(|why| format!("{} {why}", name(id)))).collect();
    let size = mons.members.len();
    Ok(Some(Census { size, others_up: size - 1 - down.len(), absences: some(down, "; ") }))
}
