//! Rook: which of Ceph's mons are in quorum, and whether one could be failed over. The
//! `health: Rook` of a profile.

mod failover;
#[cfg(test)]
mod fixtures;
mod objects;
mod quorum;
#[cfg(test)]
mod tests;

use jiff::SignedDuration;

use self::objects::{CEPH_CLUSTERS, MON_LISTS};
use crate::api::Finding;
use crate::api::{HealthReader, Rule};
use crate::groups::{
    About, Case, Group, GroupRef, Operator, OperatorBudget, Peers, Remedy, Unknown, World, down_for,
};
use crate::model::{Budget, Name, Pod, Requirement, Selector};
use crate::policy::Profile;
use crate::store::Query;
use crate::text::duration;

/// Mons have no readiness probe, so Ready says only that the process has started.
const SETTLE_SECONDS: u32 = 60;
/// Rook itself gives a node's maintenance so long, by default.
const BROKEN_AFTER: SignedDuration = SignedDuration::from_mins(30);

#[derive(Debug)]
pub struct Rook;

fn mon_id(pod: &Pod) -> Option<&Name> {
    pod.labels.get("mon").or_else(|| pod.labels.get("ceph_daemon_id"))
}

/// Which of Ceph's daemons the pod runs.
fn daemon(pod: &Pod) -> Option<&str> {
    pod.labels.get("app")?.strip_prefix("rook-ceph-")
}

/// An OSD that Rook takes for a drain, as no budget covers its failure domain, and that no drain has stopped.
fn broken_osd<'a>(world: World<'a>, beside: &Pod) -> Option<&'a Pod> {
    let (snapshot, osds) =
        (world.snapshot, Selector::from_iter([Requirement::equal("app", "rook-ceph-osd")]));
    snapshot.pods.select(&beside.key.namespace, &osds).into_iter().find(|osd| {
        down_for(world, osd) > BROKEN_AFTER
            && osd.is_active()
            && snapshot.node_of(osd).is_some_and(|node| !node.cordoned)
            && snapshot.budgets_of(osd).is_empty()
    })
}

impl Operator for Rook {
    fn about(&self) -> About {
        About {
            kinds: &[MON_LISTS, CEPH_CLUSTERS],
            ..About::serving(|profile| profile.health == Some(HealthReader::Rook))
        }
    }

    fn prepare(&self, profile: &mut Profile) -> Result<(), &'static str> {
        if !(self.about().serves)(&profile.spec) {
            return Ok(());
        }
        profile.spec.settle_seconds.get_or_insert(SETTLE_SECONDS);
        profile.operator_rules.push(Rule::MonFailover);
        profile
            .rules
            .contains(&Rule::Quorum)
            .then_some(())
            .ok_or("health Rook needs the quorum rule")
    }

    fn reads(&self, group: &GroupRef, _: &Pod) -> Vec<Query> {
        [MON_LISTS, CEPH_CLUSTERS].map(|kind| Query::within(kind, &group.id.namespace)).into()
    }

    fn observe<'a>(&self, case: &Case<'a>, group: &mut Group<'a>) -> Result<(), Unknown> {
        group.successor = failover::successor(case, group);
        quorum::observe(case, group)
            .map_err(|cause| Unknown { cause, until: "Rook publishes that again" })
    }

    fn findings(&self, case: &Case, group: &Group) -> Vec<Finding> {
        failover::judge(case, group)
    }

    fn budget(&self, case: &Case, _: Option<&Group>, budget: &Budget) -> Option<OperatorBudget> {
        let name = &budget.key.name;
        let exit = if name == "rook-ceph-mon-pdb" {
            "Rook lets a mon go once the others are back in quorum"
        } else if name.starts_with("rook-ceph-osd") && case.pod.labels.has("app", "rook-ceph-osd") {
            // Once Ceph has healed around such an OSD, Rook goes back to its one budget for all.
            let is_of_a_domain = name != "rook-ceph-osd";
            if let Some(osd) = is_of_a_domain.then(|| broken_osd(case.world, case.pod)).flatten() {
                return Some(OperatorBudget::Managed(Remedy::action(format!(
                    "Rook lets no other failure domain go while Ceph is not clean, and {} has been \
                     down for {}; mend that OSD, or purge it",
                    osd.key,
                    duration(down_for(case.world, osd))
                ))));
            }
            // One for all OSDs, or during a drain one for each of the other failure domains.
            "Rook lets OSDs go one failure domain at a time, and the next once Ceph's placement \
             groups are clean again"
        } else {
            return None;
        };
        Some(OperatorBudget::Managed(Remedy::wait(exit)))
    }

    fn serves_volumes(&self, pod: &Pod) -> Option<&'static str> {
        matches!(daemon(pod)?, "mon" | "floating-mon" | "osd" | "mds" | "mgr")
            .then_some(".csi.ceph.com")
    }

    /// Rook makes a Deployment for each daemon.
    fn peers(&self, pod: &Pod) -> Option<Peers> {
        let daemon = daemon(pod)?;
        let part = match daemon {
            "osd" | "mgr" | "crashcollector" | "exporter" => None,
            "mds" => Some(("rook_file_system", pod.labels.get("rook_file_system")?)),
            _ => return None,
        };
        let labels = [("app", pod.labels.get("app")?)].into_iter().chain(part);
        let selector = labels.clone().map(|(key, value)| Requirement::equal(key, value.clone()));
        Some(Peers {
            name: Vec::from_iter(labels.map(|(_, value)| value.as_str())).join("/"),
            selector: selector.collect(),
            hold_data: daemon == "osd",
            are_per_node: matches!(daemon, "crashcollector" | "exporter"),
        })
    }
}
