//! One module a rule. Each gives findings as if it were enforced; modes and overrides come later.

pub mod budget;
pub mod controller;
pub mod handover;
pub mod mon_failover;
pub mod primary;
pub mod quorum;
pub mod replacement;
pub mod taint;
pub mod teardown;

use super::World;
use super::profiles::health::{self, Shortfall};
use crate::model::Pod;
use crate::model::text::some;

/// Why the other members of a group cannot be counted on.
struct Absences {
    text: String,
    /// At least one of them will come back by itself.
    may_clear: bool,
}

impl Absences {
    /// `expected` is how many other members there should be.
    fn of(world: World, shortfalls: Vec<(&Pod, Shortfall)>, expected: usize) -> Self {
        let missing = expected.saturating_sub(shortfalls.len());
        // Replicas of one owner are alike, so one search of the nodes speaks for all.
        let mut searched = None;
        let explained = shortfalls.into_iter().map(|(pod, shortfall)| match &searched {
            Some((spec, found))
                if shortfall == Shortfall::Pending
                    && *spec == pod.spec
                    && pod.claims.is_empty() =>
            {
                (pod, Clone::clone(found))
            }
            _ if shortfall == Shortfall::Pending => {
                let found = health::explain(world, pod, shortfall);
                searched = Some((pod.spec.clone(), found.clone()));
                (pod, found)
            }
            _ => (pod, shortfall),
        });
        let explained: Vec<(&Pod, Shortfall)> = explained.collect();
        let named =
            explained.iter().map(|(pod, shortfall)| format!("{} {shortfall}", pod.key.name));
        let unborn = match missing {
            0 => None,
            1 => Some("1 member does not exist yet".to_owned()),
            _ => Some(format!("{missing} members do not exist yet")),
        };
        Self {
            text: some(named.chain(unborn), "; "),
            may_clear: missing > 0
                || explained.iter().any(|(_, shortfall)| shortfall.clears_by_itself()),
        }
    }

    /// `None` if another member is up.
    fn of_replicas(world: World, group: &super::Group, pod: &Pod) -> Option<Self> {
        let shortfalls =
            group.others(pod).map(|other| Some((other, health::up(world, other).err()?)));
        Some(Self::of(world, shortfalls.collect::<Option<_>>()?, group.size.saturating_sub(1)))
    }
}
