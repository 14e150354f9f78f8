use jiff::SignedDuration;
use serde_json::{Value, json};

use super::*;
use crate::model::fixtures::{NOW, pod, with};

fn at(seconds: i64) -> Timestamp {
    NOW.parse::<Timestamp>().unwrap() + SignedDuration::from_secs(seconds)
}

fn ledger() -> Value {
    json!({
        "reservations": [{"uid": "uid-pg-1", "pod": "pg-1", "caller": "admin", "expires": at(60)}],
        "attempt": {
            "action": {"type": "Switchover", "scope": "pg", "candidate": "pg-1"},
            "pod": {"namespace": "db", "name": "pg-0"},
            "uid": "uid-pg-0", "node": "n1", "caller": "admin", "started": NOW, "failed": false,
        },
    })
}

/// Written at `NOW`, by a replica whose clock is five years ahead.
fn lease(ledger: &str) -> Lease {
    let metadata = json!({
        "annotations": {GROUP: "db/zalando/pg", LEDGER: ledger},
        "creationTimestamp": at(-3600),
        "managedFields": [{"time": NOW}],
    });
    let spec = json!({"renewTime": "2035-01-01T12:00:00.000000Z"});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
}

fn holds(lease: &Lease, name: &str, seconds: i64) -> bool {
    let pod = crate::model::fixtures::decoded_pod(pod(&format!("db/{name}"), "n1", json!({})));
    stored(lease, at(seconds)).unwrap().ledger.holder(&pod, at(seconds)).is_some()
}

#[test]
fn a_stored_lease_keeps_its_name_and_opens_whole() {
    let lease = lease(&ledger().to_string());
    assert_eq!(lease_name(&group_of(&lease).unwrap()), "drainguard-e50e031b85a16661c1a5");
    assert_eq!(json!(stored(&lease, at(0)).unwrap().ledger), ledger());
}

#[test]
fn a_corrupt_ledger_holds_its_group_for_one_reservations_life() {
    for corrupt in ["{", "[]", r#"{"reservations": [{"uid": 1}]}"#] {
        assert!(stored(&lease(corrupt), at(59)).is_err());
        assert_eq!(stored(&lease(corrupt), at(61)).unwrap().ledger, Ledger::default());
    }
}

#[test]
fn a_time_far_ahead_holds_no_longer_than_a_sound_one() {
    let lease = lease(&ledger().to_string().replace("2030", "2035"));
    assert_eq!([59, 61].map(|seconds| holds(&lease, "pg-1", seconds)), [true, false]);
    assert_eq!([299, 301].map(|seconds| holds(&lease, "pg-0", seconds)), [true, false]);
}

#[test]
fn a_later_releases_ledger_holds_and_is_written_back_whole() {
    let later = json!({"attempt": {"action": {"type": "Teleport"}}, "queue": ["pg-2"]});
    let later = with(ledger(), later);
    let lease = lease(&later.to_string());
    assert!(holds(&lease, "pg-1", 59) && holds(&lease, "pg-0", 299) && !holds(&lease, "pg-0", 301));

    let mut read = stored(&lease, at(0)).unwrap().ledger;
    assert_eq!([299, 301].map(|seconds| read.is_idle(at(seconds))), [false, true]);
    let own = Ledger::parse(&ledger().to_string()).unwrap().attempt.unwrap();
    read.begin(own.clone(), at(0));
    assert_eq!(json!(read), later);
    read.begin(own, at(301));
    assert_eq!(json!(read), with(ledger(), json!({"queue": ["pg-2"]})));
}
