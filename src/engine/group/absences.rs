//! Why the other members of a group cannot be counted on, for a message.

use super::{Group, Member, Shortfall, explain};
use crate::engine::World;
use crate::model::Pod;
use crate::text::abridged;

pub struct Absences {
    pub text: String,
    /// How many will come back by themselves.
    pub returning: usize,
}

impl Absences {
    /// `expected` is how many members there should be beside those that count.
    pub fn of(world: World, shortfalls: Vec<(&Member, Shortfall)>, expected: usize) -> Self {
        let missing = expected.saturating_sub(shortfalls.len());
        let (mut lines, mut returning) = (Vec::new(), missing);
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
                    searched.insert((pod, explain(world, pod, shortfall))).1.clone()
                }
                _ => shortfall,
            };
            returning += usize::from(shortfall.clears_by_itself());
            lines.push(format!("{} {shortfall}", member.name));
        }
        lines.extend(match missing {
            0 => None,
            1 => Some("1 member does not exist yet".to_owned()),
            _ => Some(format!("{missing} members do not exist yet")),
        });
        Self { text: abridged(lines, "; "), returning }
    }

    /// `None` if another member passes the test.
    pub fn of_all(
        world: World,
        group: &Group,
        test: impl Fn(&Member) -> Result<(), Shortfall>,
    ) -> Option<Self> {
        let shortfalls = group.others.iter().map(|other| Some((other, test(other).err()?)));
        Some(Self::of(world, shortfalls.collect::<Option<_>>()?, group.size.saturating_sub(1)))
    }

    /// `None` if another member is up.
    pub fn of_replicas(world: World, group: &Group) -> Option<Self> {
        Self::of_all(world, group, |other| other.up.clone())
    }
}
