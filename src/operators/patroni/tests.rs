use proptest::prelude::*;
use serde_json::json;

use super::objects::{PatroniConfig, PatroniStatus};
use crate::scene::*;
use crate::store::properties::json_value;

const WAIT: &[&str] = &["wait NoReadyStandby"];
const ACTION: &[&str] = &["action NoReadyStandby"];

fn pair() -> Scene {
    Scene::new(3).built(|s| s.postgres(2))
}

#[test]
#[rustfmt::skip]
fn patroni_must_be_willing_to_promote_the_standby() {
    check(pair, |s| s.evict("db/pg-0"), &[
        (
            "stopped",
            |s| s.patch("pg-1", patroni(json!({"state": "stopped"}))),
            WAIT,
            r#"state "stopped""#,
        ),
        (
            "no status",
            |s| s.patch("pg-1", annotations(json!({"status": null}))),
            WAIT,
            "no status annotation",
        ),
        (
            "garbled status",
            |s| s.patch("pg-1", annotations(json!({"status": "{"}))),
            WAIT,
            "status that cannot be read",
        ),
        (
            "garbled position",
            |s| s.patch("pg-1", patroni(json!({"xlog_location": "far"}))),
            WAIT,
            "xlog_location is not a number",
        ),
        (
            "at the lag limit",
            |s| s.patch("pg-1", patroni(json!({"xlog_location": 50_000_000 - 1_048_576}))),
            &[],
            "",
        ),
        (
            "past the lag limit",
            |s| s.patch("pg-1", patroni(json!({"xlog_location": 50_000_000 - 1_048_577}))),
            WAIT,
            "lags by 1048577 bytes",
        ),
        (
            "a wider limit",
            |s| s.patch("pg-1", patroni(json!({"xlog_location": 1})))
                .patroni_config(json!({"maximum_lag_on_failover": 60_000_000})),
            &[],
            "",
        ),
        ("no position", |s| s.patch("pg-1", patroni(json!({"xlog_location": null}))), &[], ""),
        (
            "behind the lock, not streaming",
            |s| s.patroni_state("-leader", json!({"optime": "50000008"})),
            WAIT,
            "not streaming",
        ),
        (
            "behind the lock, streaming",
            |s| s.patroni_state("-leader", json!({"optime": "50000008"}))
                .patch("pg-1", patroni(json!({"replication_state": "streaming"}))),
            &[],
            "",
        ),
        (
            "level with the lock",
            |s| s.patroni_state("-leader", json!({"optime": "50000000"})),
            &[],
            "",
        ),
        (
            "nofailover",
            |s| s.patch("pg-1", patroni(json!({"tags": {"nofailover": true}}))),
            ACTION,
            "nofailover",
        ),
        (
            "priority 0",
            |s| s.patch("pg-1", patroni(json!({"tags": {"failover_priority": 0}}))),
            ACTION,
            "nofailover",
        ),
        (
            "nofailover outranks priority",
            |s| s.patch(
                "pg-1",
                patroni(json!({"tags": {"nofailover": false, "failover_priority": 0}})),
            ),
            &[],
            "",
        ),
        ("no REST API", |s| s.patch("pg-1", patroni(json!({"api_url": null}))), ACTION, "api_url"),
        ("paused in the config", |s| s.patroni_config(json!({"pause": true})), ACTION, "paused"),
        (
            "paused in the status",
            |s| s.patch("pg-1", patroni(json!({"pause": true}))),
            ACTION,
            "paused",
        ),
        (
            "garbled config",
            |s| s.patroni_state("-config", json!({"config": "["})),
            ACTION,
            "config that cannot be read",
        ),
        (
            "old timeline",
            |s| s.patroni_config(json!({"check_timeline": true}))
                .patch("pg-1", patroni(json!({"timeline": 1}))),
            WAIT,
            "old timeline",
        ),
        (
            "not synchronous",
            |s| s.patroni_config(json!({"synchronous_mode": "on"})),
            WAIT,
            "not synchronous",
        ),
        (
            "synchronous",
            |s| s.patroni_config(json!({"synchronous_mode": true}))
                .patroni_state("-sync", json!({"sync_standby": "x,pg-1"})),
            &[],
            "",
        ),
        (
            "state in Endpoints",
            |s| s.patroni_config(json!({"pause": true}))
                .patch("pg-config", json!({"kind": "Endpoints"})),
            ACTION,
            "paused",
        ),
        (
            "too few voters",
            |s| s.patroni_config(json!({"synchronous_mode": "quorum"}))
                .patroni_state("-sync", json!({"sync_standby": "pg-1,pg-2", "quorum": "1"})),
            WAIT,
            "too few",
        ),
    ]);
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn a_patroni_status_is_read_only_with_a_state(status in json_value(), noise in ".*") {
        prop_assert!(
            PatroniStatus::parse(&status.to_string()).is_err() || status["state"].is_string(),
        );
        prop_assert_eq!(PatroniConfig::parse(&status.to_string()).is_ok(), status.is_object());
        prop_assert!(PatroniStatus::parse(&noise).is_err());
    }
}
