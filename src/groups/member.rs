//! One member of a group, and its state.

use std::borrow::Cow;

use super::health::{self, up};
use super::{Case, Health, Shortfall};
use crate::model::Pod;
use crate::policy::{Profile, Role};
use crate::text::clipped;

/// Such as a Vault that a key service unseals.
const MENDS_ITSELF_WITHIN: jiff::SignedDuration = jiff::SignedDuration::from_mins(1);

#[derive(Clone, Debug)]
pub struct Member<'a> {
    /// An operator may know of a member that has none.
    pub pod: Option<&'a Pod>,
    /// What messages call it.
    pub name: Cow<'a, str>,
    pub role: Role,
    pub votes: bool,
    /// It holds data that the others of its kind must cover for.
    pub one_at_a_time: bool,
    /// It keeps a copy of all or some of the group's data.
    pub holds_data: bool,
    /// What its operator says of it, whatever its pod does.
    pub health: Health,
    /// Whether it can be counted on: healthy, Ready, settled, and not about to go.
    pub up: Health,
    /// Whether it could be made the primary, if it is up.
    pub promotable: Health,
    /// Whether it would then have every write.
    pub caught_up: Health,
    /// How far it is behind the primary, in its operator's unit.
    pub lag: Option<u64>,
}

impl<'a> Member<'a> {
    pub fn without_pod(name: impl Into<Cow<'a, str>>) -> Self {
        Self {
            pod: None,
            name: name.into(),
            role: Role::Other,
            votes: true,
            one_at_a_time: false,
            holds_data: false,
            health: Ok(()),
            up: Ok(()),
            promotable: Err(Shortfall::NotStandby),
            caught_up: Ok(()),
            lag: None,
        }
    }

    pub fn of(case: &Case, profile: Option<&Profile>, pod: &'a Pod) -> Self {
        let role = profile.map_or(Role::Other, |profile| profile.role(pod));
        let settle_seconds = profile.and_then(|profile| profile.spec.settle_seconds);
        let could_take_over = profile.is_some_and(|profile| profile.could_take_over(pod));
        let mut member = Self {
            pod: Some(pod),
            role,
            votes: profile.is_none_or(|profile| profile.votes(&pod.labels)),
            one_at_a_time: profile.is_some_and(|profile| profile.goes_one_at_a_time(&pod.labels)),
            holds_data: profile.is_some_and(|profile| profile.holds_data(pod)),
            up: up(case, pod).and_then(|()| health::settled(case.world, pod, settle_seconds)),
            promotable: if could_take_over { Ok(()) } else { Err(Shortfall::NotStandby) },
            ..Self::without_pod(pod.key.name.as_str())
        };
        if let Some(unmet) = profile.and_then(|profile| profile.unmet_label(pod)) {
            let remedy = profile.and_then(|profile| profile.spec.remedy.as_deref());
            let lasted =
                pod.ready_for(case.world.now).unwrap_or_else(|| health::down_for(case.world, pod));
            let shortfall = match remedy.map(|remedy| format!("{unmet}: {}", clipped(remedy, 200)))
            {
                Some(text) if lasted >= MENDS_ITSELF_WITHIN => Shortfall::lasting(text),
                _ => Shortfall::transient(unmet),
            };
            // It is also why the pod is not Ready.
            if remedy.is_some() && member.up == Err(Shortfall::NotReady) {
                member.up = Ok(());
            }
            member.set_health(Err(shortfall));
        }
        member
    }

    /// A member that is not healthy is not up either.
    pub fn set_health(&mut self, health: Health) {
        if self.up.is_ok() {
            self.up = health.clone();
        }
        self.health = health;
    }

    /// Its pod is terminating or is about to be.
    pub fn is_leaving(&self) -> bool {
        matches!(self.up, Err(Shortfall::Terminating | Shortfall::Reserved(_)))
    }
}
