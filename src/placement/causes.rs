//! Why nodes cannot take a pod.

use std::cmp::Reverse;
use std::fmt;

use crate::model::Name;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error, strum::IntoStaticStr)]
pub enum Cause {
    #[error("being drained")]
    Drained,
    #[error("cordoned")]
    Cordoned,
    #[error("not Ready")]
    NotReady,
    #[error("with the untolerated taint {0}")]
    Taint(Name),
    #[error("not matching its node selector or affinity")]
    NotSelected,
    #[error("out of reach of its volume")]
    Volume,
    #[error("with host port {0} in use")]
    HostPort(u16),
    #[error("lacking the pods that its affinity needs")]
    Affinity,
    #[error("ruled out by its anti-affinity")]
    AntiAffinity,
    #[error("ruled out by the anti-affinity of existing pods")]
    ExistingAntiAffinity,
    #[error("breaking its topology spread")]
    Spread,
    #[error("without {0}")]
    NoDevice(Name),
    #[error("short of {0}")]
    Insufficient(Name),
}

#[derive(Clone, Debug, PartialEq)]
struct Count {
    cause: Cause,
    nodes: usize,
    examples: Vec<Name>,
}

/// Each node counts once, under the first constraint that it fails.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Causes(Vec<Count>);

impl Causes {
    const EXAMPLES: usize = 3;

    /// Counts so many nodes, which begin with these names.
    pub(super) fn add<'n>(
        &mut self,
        cause: Cause,
        nodes: usize,
        names: impl IntoIterator<Item = &'n Name>,
    ) {
        let at = self.0.binary_search_by(|count| count.cause.cmp(&cause)).unwrap_or_else(|at| {
            self.0.insert(at, Count { cause, nodes: 0, examples: Vec::new() });
            at
        });
        let count = &mut self.0[at];
        count.nodes += nodes;
        let wanted = Self::EXAMPLES - count.examples.len();
        count.examples.extend(names.into_iter().take(wanted).cloned());
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Cause, usize)> {
        self.0.iter().map(|count| (&count.cause, count.nodes))
    }

    /// Some node would do, if it were less full.
    pub fn only_lacks_room(&self) -> bool {
        self.iter().any(|(cause, _)| matches!(cause, Cause::Insufficient(_)))
    }
}

impl fmt::Display for Causes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total: usize = self.iter().map(|(_, nodes)| nodes).sum();
        // A long list is cut short, which must not hide the cause that rules out most nodes.
        let mut counts = Vec::from_iter(&self.0);
        counts.sort_by_key(|count| (count.cause != Cause::Drained, Reverse(count.nodes)));
        let counts = counts.into_iter().map(|Count { cause, nodes, examples }| {
            let more = if *nodes > examples.len() { ", ..." } else { "" };
            format!("{nodes} {cause} ({}{more})", examples.join(", "))
        });
        write!(f, "0/{total} nodes fit: {}", crate::text::abridged(counts, ", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_commonest_cause_is_never_cut_off() {
        let mut causes = Causes::default();
        causes.add(Cause::Drained, 1, [&"a".into()]);
        for name in ["b", "c", "d", "e", "f"] {
            causes.add(Cause::Taint(name.into()), 1, [&name.into()]);
        }
        causes.add(Cause::Volume, 2, [&"g".into(), &"h".into()]);
        let start = "0/8 nodes fit: 1 being drained (a), 2 out of reach of its volume (g, h), ";
        assert!(causes.to_string().starts_with(start), "{causes}");
    }
}
