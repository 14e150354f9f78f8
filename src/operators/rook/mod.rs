//! Rook: which of Ceph's mons are in quorum, and whether one could be failed over. The
//! `health: Rook` of a profile.

mod failover;
#[cfg(test)]
mod fixtures;
mod objects;
mod quorum;
#[cfg(test)]
mod tests;

use self::objects::{CEPH_CLUSTERS, MON_LISTS};
use crate::api::{HealthReader, ProfileSpec, Reason, Rule};
use crate::engine::{Case, Finding, Group, GroupRef, Operator, Remedy, Unknown};
use crate::model::{Budget, Name, Pod, Template};
use crate::store::{Kind, Query};

/// Mons have no readiness probe, so Ready says only that the process has started.
const SETTLE_SECONDS: u32 = 60;

#[derive(Debug)]
pub struct Rook;

fn mon_id(pod: &Pod) -> Option<&Name> {
    pod.labels.get("mon").or_else(|| pod.labels.get("ceph_daemon_id"))
}

impl Operator for Rook {
    fn serves(&self, profile: &ProfileSpec) -> bool {
        profile.health == Some(HealthReader::Rook)
    }

    fn prepare(&self, profile: &mut ProfileSpec) -> Result<(), &'static str> {
        if !self.serves(profile) {
            return Ok(());
        }
        profile.settle_seconds.get_or_insert(SETTLE_SECONDS);
        let has_quorum = profile.all_rules().contains(&Rule::Quorum);
        has_quorum.then_some(()).ok_or("health Rook needs the quorum rule")
    }

    fn kinds(&self) -> &'static [Kind] {
        &[MON_LISTS, CEPH_CLUSTERS]
    }

    fn rules(&self) -> &'static [Rule] {
        &[Rule::MonFailover]
    }

    fn reads(&self, group: &GroupRef, _: &Pod) -> Vec<Query> {
        [MON_LISTS, CEPH_CLUSTERS].map(|kind| Query::within(kind, &group.id.namespace)).into()
    }

    fn observe<'a>(&self, case: &Case<'a>, group: &mut Group<'a>) -> Result<(), Unknown> {
        quorum::observe(case, group)
            .map_err(|cause| Unknown { cause, until: "Rook publishes that again" })
    }

    fn findings(&self, case: &Case, group: &Group) -> Vec<Finding> {
        failover::judge(case, group)
    }

    fn explain_budget(&self, case: &Case, budget: &Budget) -> Option<Remedy> {
        let name = &budget.key.name;
        if name == "rook-ceph-mon-pdb" {
            return Some(Remedy::wait("Rook lets a mon go once the others are back in quorum"));
        }
        // One for all OSDs, or during a drain one for each of the other failure domains.
        let holds_osd =
            name.starts_with("rook-ceph-osd") && case.pod.labels.has("app", "rook-ceph-osd");
        holds_osd.then(|| {
            Remedy::wait(
                "Rook lets OSDs go one failure domain at a time, and the next once Ceph's \
                 placement groups are clean again",
            )
        })
    }

    fn successor(&self, case: &Case, findings: &[Finding]) -> Option<Template> {
        let fails_over = findings.iter().any(|finding| finding.reason == Reason::PinnedMon);
        fails_over.then(|| failover::successor(case))
    }
}
