use super::*;
use crate::api::Finding;
use crate::api::{Outlook, Reason, SubjectKind};
use crate::audit::update::close;
use crate::rules::Verdict;

fn key(pod: &str) -> RecordKey {
    RecordKey::new(SubjectKind::Pod, &Key::new("db", pod), "uid", "admin", Reason::SolePrimary)
}

fn denial(message: &str) -> RecordUpdate {
    let finding = Finding::deny(Reason::SolePrimary, Outlook::Action, String::new(), "");
    RecordUpdate::request(&"n1".into(), true, &finding, message, Verdict::Deny)
}

fn at(seconds: i64, mut update: RecordUpdate) -> RecordUpdate {
    let time = Timestamp::from_second(seconds).unwrap();
    (update.first, update.last) = (time, time);
    update
}

#[tokio::test(start_paused = true)]
async fn a_day_of_retries_makes_one_record_and_few_writes() {
    const RETRIES: u64 = 24 * 3600 / 5;
    let (queue, mut record, mut writes, mut events) = (Queue::default(), None, 0, 0);
    for retry in 1..=RETRIES {
        assert_ne!(queue.push(key("pg-0"), denial("no")), Pushed::Full);
        let until = Instant::now() + if retry == RETRIES { LONGEST_WAIT } else { Duration::ZERO };
        for write in queue.take(until, 10) {
            record = write
                .updates
                .iter()
                .fold(record, |record, update| Some(update.apply(&write.key, record)));
            (writes, events) = (writes + 1, events + write.events.len());
        }
        tokio::time::advance(Duration::from_secs(5)).await;
    }
    assert_eq!(record.unwrap().count, RETRIES);
    assert!(writes < 60 && (24..writes).contains(&events), "{writes} writes, {events} events");
}

#[tokio::test(start_paused = true)]
async fn a_request_about_an_open_node_waits_for_its_cordon_but_retries_do_not_prolong_that() {
    let queue = Queue::default();
    let deny = || {
        let mut update = denial("no");
        update.draining = false;
        queue.push(key("pg-0"), update);
        queue.take(Instant::now(), 1).len()
    };
    for drain in ["first", "second"] {
        assert_eq!(deny(), 0, "{drain}");
        tokio::time::advance(CORDON_LAG).await;
        assert_eq!(deny(), 1, "{drain}");
        tokio::time::advance(Duration::from_secs(60)).await;
    }
}

#[test]
fn a_full_queue_refuses_new_records_but_still_counts_retries() {
    let queue = Queue::default();
    assert!(
        (0..CAPACITY).all(|index| queue.push(key(&index.to_string()), denial("no")) == Pushed::New),
    );
    assert_eq!(queue.push(key("one more"), denial("no")), Pushed::Full);
    assert_eq!(queue.push(key("0"), denial("no")), Pushed::Merged);
}

#[test]
fn a_failed_write_loses_nothing() {
    let queue = Queue::default();
    queue.push(key("pg-0"), denial("first"));
    let failed = queue.take(Instant::now(), 1).remove(0);
    queue.push(key("pg-0"), denial("second"));
    queue.retry(failed);
    let again = queue.take(Instant::now() + LONGEST_WAIT, 1).remove(0);
    assert_eq!(
        (again.updates[0].count, again.updates[0].message.as_str(), again.events.len()),
        (2, "second", 1)
    );
}

#[test]
fn late_news_from_another_replica_adds_up_and_reopens_nothing() {
    let key = key("pg-0");
    let mut record = at(20, denial("new")).apply(&key, None);
    close(&mut record, Outcome::Gone, Timestamp::from_second(30).unwrap());
    close(&mut record, Outcome::Allowed, Timestamp::from_second(31).unwrap());
    close(&mut record, Outcome::Abandoned, Timestamp::from_second(32).unwrap());

    let late = at(10, denial("old")).apply(&key, Some(record));
    assert_eq!((late.count, late.first_time.as_second(), late.last_time.as_second()), (2, 10, 20));
    assert_eq!((late.message.as_str(), late.outcome), ("new", Outcome::Allowed));

    let reopened = at(40, denial("again")).apply(&key, Some(late));
    assert_eq!(
        reopened.duration(Timestamp::from_second(41).unwrap()),
        21 + 1,
        "the gap is not counted"
    );
    assert_eq!((reopened.count, reopened.outcome, reopened.end_time), (3, Outcome::Blocked, None));
}

#[test]
fn a_records_name_never_changes() {
    assert_eq!(key("pg-0").name(), "soleprimary-63988686a935dc2c0800");
}

#[test]
fn advice_never_crowds_out_a_denial() {
    let finding = Finding::warn(Reason::Downtime, String::new());
    let advice = || RecordUpdate::request(&"n1".into(), true, &finding, "down", Verdict::Allow);
    let queue = Queue::default();
    let pushed = (0..CAPACITY).map(|index| queue.push(key(&index.to_string()), advice()));
    assert_eq!(pushed.filter(|pushed| *pushed == Pushed::New).count(), ADVISORY_CAPACITY);
    assert_eq!(queue.push(key("denied"), denial("no")), Pushed::New);
    assert_eq!(queue.take(Instant::now(), 1)[0].key.object.name, "denied");
}
