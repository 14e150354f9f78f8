//! The voters are the mons that Rook lists, whatever pods exist.

use super::mon_id;
use super::objects::{CephCluster, MON_LIST, MON_LISTS, MonList};
use crate::groups::{Case, Group, Member, Shortfall};
use crate::model::Name;

/// Puts one member for each listed mon in the place of the pods.
pub fn observe(case: &Case, group: &mut Group) -> Result<(), String> {
    let (snapshot, key) = (case.world.snapshot, case.pod.key.sibling(MON_LIST));
    let list = snapshot.table::<MonList>(MON_LISTS).and_then(|lists| lists.get(&key));
    let list = list.ok_or_else(|| format!("ConfigMap {key} is missing"))?;
    let mons =
        list.mons.as_ref().map_err(|cause| format!("ConfigMap {key} cannot be read ({cause})"))?;
    let quorum = CephCluster::of(snapshot, &key.namespace).map(|cluster| {
        cluster.quorum.as_ref().map_err(|cause| {
            format!("the health of CephCluster {} cannot be read ({cause})", cluster.key)
        })
    });
    let quorum = quorum.transpose()?.and_then(Option::as_ref);
    let is_out = |id: &Name| {
        mons.out_of_quorum.contains(id) || quorum.is_some_and(|quorum| !quorum.members.contains(id))
    };
    let own = mon_id(case.pod).ok_or("the pod has no mon label")?;

    let mon = |id: &Name| {
        let pods = group.others.iter().filter(|other| other.pod.and_then(mon_id) == Some(id));
        let mut mon = match pods.min_by_key(|other| other.up.is_err()) {
            Some(best) => {
                Member { name: format!("mon {id} ({})", best.name).into(), ..best.clone() }
            }
            None => Member::without_pod(format!("mon {id}")),
        };
        if is_out(id) {
            mon.set_health(Err(Shortfall::transient("is out of quorum")));
        } else if mon.pod.is_none() && !mons.external.contains(id) {
            mon.set_health(Err(Shortfall::transient("has no pod")));
        }
        // Rook replaces a mon that stays down, so nobody needs to find it a node.
        mon.up = mon.up.map_err(|shortfall| match shortfall {
            Shortfall::Pending | Shortfall::NotReady | Shortfall::NodeNotReady => {
                Shortfall::transient(shortfall.to_string())
            }
            other => other,
        });
        mon
    };
    group.others = mons.members.iter().filter(|id| *id != own).map(mon).collect();
    // Ceph's health is up to a minute old, and may be from an election. So a mon that it leaves out
    // may be back, and goes only while the others are a majority without it.
    group.own.votes = mons.members.contains(own) && (quorum.is_some() || !is_out(own));
    group.size = mons.members.len().max(quorum.map_or(0, |quorum| quorum.of));
    group.voters = group.size;
    // Rook takes an external mon off its list once it is out of quorum, but Ceph still counts it.
    for _ in mons.members.len()..group.size {
        let mut unlisted = Member::without_pod("a mon that Rook does not list");
        unlisted.set_health(Err(Shortfall::transient("is out of quorum")));
        group.others.push(unlisted);
    }
    Ok(())
}
