//! Every wait has a cause and an end.

use jiff::{SignedDuration, Timestamp};

use super::event::{Wait, seconds};
use super::{Event, Run};
use crate::api::Reason;
use crate::model::Name;
use crate::plan::roll::Concern;
use crate::text::duration;

/// How long something that needs a person must last, as a cluster passes through odd states.
pub const CONFIRM_FOR: SignedDuration = SignedDuration::from_secs(15);
/// Most waits are over before anyone could read of them.
const TOLD_AFTER: f64 = 1.0;

/// What kind of thing is waited for, which sets the limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    /// The API server keeps refusing a call.
    Refusal,
    /// Its end is the failure that `observe` reports.
    Recovery,
    Start,
    Detach,
    Reboot,
    ApiServer,
    Gate,
    Other,
    /// It ends by itself at this time.
    Until(Timestamp),
    /// A Job that has asked to be left running.
    Never,
}

/// Why a node, or the whole roll, does not go on at this moment.
#[derive(Clone, Debug)]
pub struct Hold {
    pub concern: Box<Concern>,
    pub limit: Limit,
}

/// What one node, or the whole roll, has waited for.
#[derive(Clone, Debug, Default)]
pub struct Waits {
    pub all: Vec<Wait>,
    /// The gist of what it last said that it waits for.
    told: String,
    needs_a_person_since: Option<Timestamp>,
}

impl Limit {
    /// A timeout takes the place of the long ones.
    fn duration(self, has_timeout: bool) -> Option<SignedDuration> {
        let minutes = match self {
            Self::Refusal => 2,
            Self::Never | Self::Until(_) => return None,
            _ if has_timeout => return None,
            Self::Start | Self::Detach => 10,
            Self::Reboot | Self::ApiServer | Self::Gate => 30,
            Self::Recovery | Self::Other => 120,
        };
        Some(SignedDuration::from_mins(minutes))
    }
}

impl Hold {
    pub fn new(limit: Limit, message: impl ToString) -> Self {
        Self { concern: Concern::wait(message).into(), limit }
    }

    /// For a call that is under way, or has been refused.
    pub fn of_call(refusal: Option<Concern>, awaited: &str) -> Self {
        Self {
            concern: refusal.unwrap_or_else(|| Concern::wait(awaited)).into(),
            limit: Limit::Refusal,
        }
    }
}

impl From<Concern> for Hold {
    fn from(concern: Concern) -> Self {
        let limit = match concern.reason {
            Some(Reason::WorkLost) => Limit::Never,
            Some(Reason::VolumesAttached) => Limit::Detach,
            _ => Limit::Other,
        };
        Self { concern: concern.into(), limit }
    }
}

/// How a message begins, which names its reason and its pod. The rest changes as time passes.
fn gist(message: &str) -> String {
    message.split(' ').take(4).collect::<Vec<_>>().join(" ")
}

impl Waits {
    pub fn is_over(&mut self) {
        self.needs_a_person_since = None;
    }
}

impl Run {
    /// Counts the time since the last step against the hold, and gives the failure if it has lasted
    /// too long. Another node that goes on may still free one that seems to need a person.
    pub(super) fn wait(
        &mut self,
        node: Option<&Name>,
        hold: Hold,
        is_hopeless: bool,
    ) -> Option<String> {
        let (now, passed, deadline) = (self.now, self.passed, self.options.deadline);
        let time_to_recover = self.time_to_recover;
        let (message, limit) = (hold.concern.message, hold.limit);
        let waits = match node {
            Some(node) => &mut self.task(node).waits,
            None => &mut self.waits,
        };
        let since = is_hopeless.then(|| waits.needs_a_person_since.unwrap_or(now));
        waits.needs_a_person_since = since;
        let confirmed_in = since.map(|since| CONFIRM_FOR - now.duration_since(since));
        if confirmed_in.is_some_and(|left| !left.is_positive()) {
            return Some(message);
        }
        let own = gist(&message);
        let at = waits.all.iter().position(|it| gist(&it.message) == own).unwrap_or_else(|| {
            waits.all.push(Wait { message: message.clone(), seconds: 0.0 });
            waits.all.len() - 1
        });
        let waited =
            SignedDuration::from_millis((waits.all[at].seconds * 1000.0).round() as i64) + passed;
        waits.all[at].seconds = seconds(waited);
        let left = limit.duration(deadline.is_some()).map(|limit| limit - waited);
        if left.is_some_and(|left| !left.is_positive()) {
            return Some(format!("gave up after {} of waiting for {message}", duration(waited)));
        }
        // Each gate fails for reasons of its own, under one limit.
        let own = if limit == Limit::Gate { message.clone() } else { own };
        if waits.all[at].seconds >= TOLD_AFTER && waits.told != own {
            waits.told = own;
            let left = match limit {
                Limit::Recovery => Some(time_to_recover),
                Limit::Until(end) => Some(end.duration_since(now)),
                _ => left,
            };
            let ends = [left, confirmed_in, deadline.map(|it| it.duration_since(now))];
            let limit_seconds = ends.into_iter().flatten().min().map(|it| it.as_secs().max(0));
            let end =
                limit_seconds.and_then(|it| now.checked_add(SignedDuration::from_secs(it)).ok());
            let end = end.map(|it| format!(" (until {} UTC at most)", it.strftime("%H:%M")));
            *self.stored_wait(node) =
                Some(format!("{}{}", crate::text::clipped(&message, 300), end.unwrap_or_default()));
            self.events.push(Event::Waiting { node: node.cloned(), message, limit_seconds });
        }
        None
    }

    /// For `status`.
    pub(super) fn stored_wait(&mut self, node: Option<&Name>) -> &mut Option<String> {
        match self.roll.nodes.iter_mut().find(|it| Some(&it.name) == node) {
            Some(node) => &mut node.visit.waiting,
            None => &mut self.roll.waiting,
        }
    }
}
