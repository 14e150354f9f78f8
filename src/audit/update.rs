//! A change to a DrainRecord, and how it merges with what other replicas have written.

use jiff::Timestamp;

use crate::api::{
    Attempt, DrainRecordSpec, Effect, Finding, Harm, Outcome, Outlook, Reason, Subject, SubjectKind,
};
use crate::model::{Key, Name};
use crate::rules::Verdict;
use crate::text::{clipped, digest};

/// The registration's timeout, in seconds.
const LONGEST_REQUEST: i64 = 5;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RecordKey {
    pub kind: SubjectKind,
    pub object: Key,
    pub uid: Name,
    caller: Name,
    pub reason: Reason,
}

impl RecordKey {
    pub fn new(kind: SubjectKind, object: &Key, uid: &str, caller: &str, reason: Reason) -> Self {
        Self {
            kind,
            object: object.clone(),
            uid: uid.into(),
            caller: clipped(caller, 253).into(),
            reason,
        }
    }

    pub fn of(record: &DrainRecordSpec) -> Self {
        Self::new(
            record.object.kind,
            &record.object.key(),
            &record.object.uid,
            &record.caller,
            record.reason,
        )
    }

    pub fn is_of_same_request(&self, other: &Self) -> bool {
        (&self.object, &self.uid, &self.caller) == (&other.object, &other.uid, &other.caller)
    }

    /// Replicas of every release must agree on this name.
    pub fn name(&self) -> String {
        let hash = digest(&[
            self.object.to_string().as_str(),
            &self.uid,
            &self.caller,
            self.reason.name(),
        ]);
        format!("{}-{hash}", self.reason.name().to_lowercase())
    }
}

/// What one or more requests add to a record.
#[derive(Clone, Debug)]
pub struct RecordUpdate {
    pub node: Name,
    pub draining: bool,
    pub effect: Effect,
    outlook: Outlook,
    harm: Option<Harm>,
    pub message: String,
    override_reason: Option<String>,
    waiting_since: Option<Timestamp>,
    pub first: Timestamp,
    pub last: Timestamp,
    pub count: u64,
    denials: u64,
    pub end: Option<(Outcome, Timestamp)>,
    /// Written at once, with an Event, and never merged with another update.
    pub urgent: bool,
}

impl RecordUpdate {
    pub fn request(
        node: &Name,
        draining: bool,
        finding: &Finding,
        message: &str,
        verdict: Verdict,
    ) -> Self {
        let now = Timestamp::now();
        let end = match verdict {
            Verdict::Allow => Some((Outcome::Allowed, now)),
            Verdict::Skip => Some((Outcome::Skipped, now)),
            Verdict::Deny => None,
        };
        Self {
            node: node.clone(),
            draining,
            effect: finding.effect,
            outlook: finding.outlook,
            harm: finding.harm,
            message: clipped(message, 4096).into_owned(),
            override_reason: finding.override_reason.as_ref().map(|it| clipped(it, 1024).into()),
            waiting_since: finding.waiting_since.filter(|_| finding.is_delay()),
            first: now,
            last: now,
            count: 1,
            denials: (verdict == Verdict::Deny).into(),
            end,
            urgent: false,
        }
    }

    /// A delay to a drain that was seen in the cluster, such as a stuck pod. It counts no request.
    pub fn observation(node: &Name, finding: &Finding, message: &str, since: Timestamp) -> Self {
        let update = Self::request(node, true, finding, message, Verdict::Deny);
        Self { first: since.min(update.last), count: 0, denials: 0, ..update }
    }

    pub fn handover(attempt: &Attempt, message: &str, outcome: Option<Outcome>) -> Self {
        let (reason, now) = (attempt.action.reason(), Timestamp::now());
        let finding = Finding::deny(reason, Outlook::Wait, String::new(), "");
        Self {
            end: outcome.map(|outcome| (outcome, now)),
            urgent: true,
            ..Self::observation(&attempt.node, &finding, &format!("{reason}: {message}"), now)
        }
    }

    pub fn absorb(&mut self, later: Self) {
        *self = Self {
            first: self.first,
            count: self.count + later.count,
            denials: self.denials + later.denials,
            ..later
        };
    }

    /// Merges this update into the stored record, which another replica may have updated since.
    pub fn apply(&self, key: &RecordKey, stored: Option<DrainRecordSpec>) -> DrainRecordSpec {
        let (outcome, end_time) =
            self.end.map_or((Outcome::Blocked, None), |(outcome, at)| (outcome, Some(at)));
        let own = DrainRecordSpec {
            object: Subject::new(key.kind, &key.object, &key.uid),
            node: self.node.as_str().into(),
            draining: self.draining,
            caller: key.caller.as_str().into(),
            reason: key.reason,
            decision: self.effect,
            outlook: self.outlook,
            harm: self.harm,
            message: self.message.clone(),
            r#override: self.override_reason.clone(),
            first_time: self.first,
            last_time: self.last,
            count: self.count,
            denials: self.denials,
            idle_seconds: 0,
            waiting_since: self.waiting_since,
            outcome,
            end_time,
        };
        let Some(stored) = stored else { return own };
        let totals = (
            stored.first_time.min(own.first_time),
            stored.last_time.max(own.last_time),
            stored.count.saturating_add(own.count),
            stored.denials.saturating_add(own.denials),
        );
        // A denial that was being decided as the hand-over ended must not open its record again.
        let in_flight = if stored.outcome == Outcome::HandedOver { LONGEST_REQUEST } else { 0 };
        let since_end = self.last.duration_since(stored.end_time.unwrap_or(stored.last_time));
        let is_news = self.urgent || since_end >= jiff::SignedDuration::from_secs(in_flight);
        let reopens = is_news && self.count > 0 && stored.outcome != Outcome::Blocked;
        let gap = if reopens {
            self.first.duration_since(stored.lasted_until(self.first)).as_secs().max(0)
        } else {
            0
        };
        let idle_seconds = stored.idle_seconds.saturating_add(gap);
        // Keep the earliest start, so that a later denial does not restart a delay that has run out.
        let waiting_since = stored.waiting_since.into_iter().chain(own.waiting_since).min();
        let mut merged = if is_news { own } else { stored };
        (merged.first_time, merged.last_time, merged.count, merged.denials) = totals;
        DrainRecordSpec { idle_seconds, waiting_since, ..merged }
    }
}

/// Ends a record. `Allowed` replaces `Gone`, which was only inferred from the object's absence.
pub fn close(record: &mut DrainRecordSpec, outcome: Outcome, at: Timestamp) {
    if outcome == Outcome::Cleared {
        record.waiting_since = None;
    }
    if record.outcome == Outcome::Blocked
        || (record.outcome, outcome) == (Outcome::Gone, Outcome::Allowed)
    {
        (record.outcome, record.end_time) = (outcome, Some(at));
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    #[test]
    fn a_denial_that_crosses_the_end_of_a_hand_over_leaves_its_outcome() {
        let (reason, name) = (Reason::SurgeInProgress, Name::from("name"));
        let key = RecordKey::new(SubjectKind::Pod, &Key::new("app", "web"), &name, &name, reason);
        let finding = Finding::deny(reason, Outlook::Wait, String::new(), "");
        let denial = RecordUpdate::request(&name, true, &finding, "", Verdict::Deny);
        let ended =
            RecordUpdate { end: Some((Outcome::HandedOver, denial.last)), ..denial.clone() };
        let after = |seconds| {
            let last = denial.last + SignedDuration::from_secs(seconds);
            let late = RecordUpdate { first: last, last, ..denial.clone() };
            late.apply(&key, Some(ended.apply(&key, None))).outcome
        };
        assert_eq!((after(1), after(60)), (Outcome::HandedOver, Outcome::Blocked));
    }
}
