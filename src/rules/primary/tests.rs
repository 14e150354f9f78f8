use serde_json::json;

use crate::scene::*;

const WAIT: &[&str] = &["wait NoReadyStandby"];
const ACTION: &[&str] = &["action NoReadyStandby"];

fn pair() -> Scene {
    Scene::new(3).built(|s| s.postgres(2))
}

fn trio() -> Scene {
    Scene::new(4).built(|s| s.postgres(3))
}

#[test]
#[rustfmt::skip]
fn a_primary_needs_a_promotable_standby_on_another_node() {
    check(pair, |s| s.evict("db/pg-0"), &[
        ("healthy standby", |s| s, &[], ""),
        ("standby on a cordoned node", |s| s.patch("n2", cordoned()), &[], ""),
        (
            "group of one",
            |s| s.remove("pg-1").patch("pg", json!({"spec": {"replicas": 1}})),
            &["action SolePrimary"],
            "drainguard allow pod -n db pg-0",
        ),
        ("standby not created yet", |s| s.remove("pg-1"), WAIT, "1 member does not exist yet"),
        (
            "more members than declared",
            |s| s.patch("pg", json!({"spec": {"replicas": 1}})),
            &["wait NoReadyStandby"],
            "pg-1 is about to be removed",
        ),
        (
            "primary not Ready",
            |s| s.remove("pg-1").patch("pg-0", ready(false)),
            &["warned PrimaryNotReady"],
            "",
        ),
        ("standby not Ready", |s| s.patch("pg-1", ready(false)), WAIT, "pg-1 is not Ready"),
        ("standby terminating", |s| s.patch("pg-1", terminating()), WAIT, "is terminating"),
        ("standby's node down", |s| s.patch("n2", ready(false)), WAIT, "node that is not Ready"),
        (
            "standby's node evicts it",
            |s| s.patch("n2", tainted("x", "NoExecute")),
            WAIT,
            "NoExecute",
        ),
        ("standby Pending", |s| s.patch("pg-1", pending()), WAIT, "is Pending"),
        (
            "standby stuck Pending",
            |s| s.patch("pg-1", pending()).patch("pg-1", json!({"spec": pinned("gone")})),
            ACTION,
            "no node can take it",
        ),
        (
            "standby reserved",
            |s| s.reserve("pg-1"),
            WAIT,
            r#"pg-1 is reserved for an eviction by "kured""#,
        ),
        ("reservation expired", |s| s.reserve_until("pg-1", NOW), &[], ""),
        ("its own reservation", |s| s.reserve("pg-0"), &[], ""),
        (
            "same node",
            |s| s.patch("pg-1", json!({"spec": {"nodeName": "n1"}})),
            ACTION,
            "same node",
        ),
        (
            "same draining node",
            |s| s.patch("pg-1", json!({"spec": {"nodeName": "n1"}})).patch("n1", cordoned()),
            WAIT,
            "same node",
        ),
        (
            "another cluster's standby",
            |s| s.patch("pg-1", labels(json!({"cluster-name": "other"}))),
            WAIT,
            "",
        ),
        (
            "another namespace's standby",
            |s| s.patch("pg-1", json!({"metadata": {"namespace": "other"}})),
            WAIT,
            "",
        ),
        ("a job is no standby", |s| s.patch("pg-1", owner("Job", "backup")), WAIT, ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn the_last_standby_stays_until_a_primary_is_up() {
    const LAST: &[&str] = &["wait LastStandby"];
    check(trio, |s| s.evict("db/pg-1"), &[
        ("a primary is up", |s| s.remove("pg-2"), &[], ""),
        ("another standby is", |s| s.remove("pg-0"), &[], ""),
        (
            "primary reserved",
            |s| s.reserve("pg-0").remove("pg-2"),
            LAST,
            r#"pg-0 is reserved for an eviction by "kured""#,
        ),
        (
            "primary stopped",
            |s| s.patch("pg-0", patroni(json!({"state": "stopping"}))).remove("pg-2"),
            LAST,
            "",
        ),
        (
            "the other cannot lead",
            |s| s.remove("pg-0").patch("pg-2", patroni(json!({"tags": {"nofailover": true}}))),
            LAST,
            "last standby",
        ),
        (
            "neither can lead",
            |s| s.remove("pg-0")
                .patch("pg-1", patroni(json!({"tags": {"nofailover": true}})))
                .patch("pg-2", patroni(json!({"tags": {"nofailover": true}}))),
            &[],
            "",
        ),
        (
            "the last one up, though it cannot lead",
            |s| s.remove("pg-0")
                .remove("pg-2")
                .patch("pg-1", patroni(json!({"tags": {"nofailover": true}}))),
            LAST,
            "last member",
        ),
        (
            "it lags, but is the only hope",
            |s| s.reserve("pg-0")
                .patch("pg-1", patroni(json!({"xlog_location": 1})))
                .patch("pg-2", patroni(json!({"tags": {"nofailover": true}}))),
            LAST,
            "",
        ),
        (
            "the other needs its vote",
            |s| s.remove("pg-0")
                .patroni_config(json!({"synchronous_mode": "quorum"}))
                .patroni_state("-sync", json!({"sync_standby": "pg-1,pg-2", "quorum": "1"})),
            LAST,
            "too few",
        ),
        (
            "the other would lose writes",
            |s| s.reserve("pg-0")
                .patroni_state("-leader", json!({"optime": "50000000"}))
                .patch("pg-2", patroni(json!({"xlog_location": 49_999_000}))),
            LAST,
            "pg-2 is not streaming",
        ),
        (
            "both would",
            |s| s.reserve("pg-0").patroni_state("-leader", json!({"optime": "50000008"})),
            &[],
            "",
        ),
        (
            "it is not up itself",
            |s| s.remove("pg-0").remove("pg-2").patch("pg-1", ready(false)),
            &[],
            "",
        ),
        (
            "alone and without a role",
            |s| s.remove("pg-0").remove("pg-2").patch("pg", json!({"spec": {"replicas": 1}})),
            &["action LastStandby"],
            "drainguard allow",
        ),
    ]);
}
