//! All that a decision depends on, apart from the request. Nothing below it has I/O or a clock.

use std::sync::LazyLock;

use jiff::Timestamp;

use super::{Memory, Operator};
use crate::api::{Ledgers, Mode, Reason};
use crate::model::{Name, Pod, Template};
use crate::placement::{Draft, Search};
use crate::policy::{PodTraits, Policy, Profile};
use crate::store::Snapshot;
use crate::work::{UNLIMITED, Work};

#[derive(Clone, Copy)]
pub struct World<'a> {
    pub snapshot: &'a Snapshot,
    pub policy: &'a Policy,
    pub operators: &'static [&'static dyn Operator],
    pub ledgers: &'a Ledgers,
    pub memory: &'a Memory,
    pub work: &'a Work,
    pub now: Timestamp,
}

impl<'a> World<'a> {
    /// With nothing reserved or remembered, and no limit on the decision as a whole.
    pub fn new(
        snapshot: &'a Snapshot,
        policy: &'a Policy,
        operators: &'static [&'static dyn Operator],
        now: Timestamp,
    ) -> Self {
        static NONE: Ledgers = Ledgers::new();
        static BLANK: LazyLock<Memory> = LazyLock::new(Memory::default);
        Self { snapshot, policy, operators, ledgers: &NONE, memory: &BLANK, work: &UNLIMITED, now }
    }

    pub fn search(&self, namespace: &'a Name, template: &'a Template) -> Search<'a> {
        Search::new(self.snapshot, namespace, template, self.work)
    }

    pub fn draft(&self) -> Draft<'a> {
        Draft::new(self.snapshot, self.work)
    }

    pub fn profile_of(&self, pod: &Pod) -> Option<&'a Profile> {
        self.policy.profile_of(self.snapshot, pod)
    }

    /// The operators that a profile asks for.
    pub fn operators_of(
        &self,
        profile: Option<&'a Profile>,
    ) -> impl Iterator<Item = &'static dyn Operator> + use<'a> {
        let all = self.operators;
        let of = move |profile: &'a Profile| {
            all.iter().copied().filter(|operator| (operator.about().serves)(&profile.spec))
        };
        profile.into_iter().flat_map(of)
    }

    pub fn mode_of(&self, reason: Reason, pod: &Pod) -> Mode {
        let traits = PodTraits::new(self.snapshot, &pod.key.namespace, self.profile_of(pod));
        self.policy.mode_of(reason, traits)
    }
}
