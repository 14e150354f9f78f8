//! What Patroni publishes: a member's `status` annotation, and the annotations of the ConfigMaps
//! or Endpoints that hold a cluster's shared state.

use serde::Deserialize;
use serde_json::Value;

use crate::model::{Key, Labels, Name, OnlyMeta};
use crate::store::{Fetch, Kind, KindSpec, Row, Snapshot};

pub const CONFIG_MAPS: Kind = Kind(
    &KindSpec::new("v1", "ConfigMap", "configmaps", &PatroniObject::decode)
        .fetching(Fetch::Metadata),
);
pub const ENDPOINTS: Kind = Kind(
    &KindSpec::new("v1", "Endpoints", "endpoints", &PatroniObject::decode)
        .fetching(Fetch::Metadata),
);

#[derive(Clone, Debug, PartialEq)]
pub struct PatroniStatus {
    pub state: Name,
    /// Patroni asks a candidate's REST API before it promotes it.
    pub has_api: bool,
    pub position: Option<u64>,
    pub timeline: Option<u64>,
    /// A healthy standby may not say so.
    pub streaming: bool,
    pub nofailover: bool,
    pub paused: bool,
}

/// Patroni takes many spellings of a boolean.
fn flag(value: &Value) -> Option<bool> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
    match text.as_str() {
        "on" | "true" | "yes" | "1" => Some(true),
        "off" | "false" | "no" | "0" => Some(false),
        _ => None,
    }
}

/// Python's idea of truth, in which the string "false" is true.
fn truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(value) => *value,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.trim().parse().ok())
}

fn object(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map(Value::Object).map_err(|_| "it is not a JSON object".into())
}

impl PatroniStatus {
    pub fn parse(text: &str) -> Result<Self, String> {
        let status = object(text)?;
        let number = |key: &str| match &status[key] {
            Value::Null => Ok(None),
            value => value.as_u64().map(Some).ok_or_else(|| format!("its {key} is not a number")),
        };
        let tags = &status["tags"];
        Ok(Self {
            state: status["state"].as_str().ok_or("it has no state")?.into(),
            has_api: truthy(&status["api_url"]),
            position: number("xlog_location")?
                .max(number("receive_lsn")?)
                .max(number("replay_lsn")?),
            timeline: number("timeline")?,
            streaming: status["replication_state"] == "streaming",
            nofailover: match &tags["nofailover"] {
                Value::Null => integer(&tags["failover_priority"]).is_some_and(|rank| rank <= 0),
                nofailover => truthy(nofailover),
            },
            paused: truthy(&status["pause"]),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SyncMode {
    Off,
    On,
    Quorum,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PatroniConfig {
    pub maximum_lag: i64,
    pub paused: bool,
    pub sync: SyncMode,
    pub check_timeline: bool,
}

impl Default for PatroniConfig {
    fn default() -> Self {
        Self { maximum_lag: 1_048_576, paused: false, sync: SyncMode::Off, check_timeline: false }
    }
}

impl PatroniConfig {
    pub fn parse(text: &str) -> Result<Self, String> {
        let config = object(text)?;
        let on = |key: &str| flag(&config[key]) == Some(true);
        let quorum = config["synchronous_mode"]
            .as_str()
            .is_some_and(|mode| mode.eq_ignore_ascii_case("quorum"));
        Ok(Self {
            maximum_lag: integer(&config["maximum_lag_on_failover"])
                .unwrap_or(Self::default().maximum_lag),
            paused: on("pause"),
            // A standby cluster ignores the synchronous mode.
            sync: match (truthy(&config["standby_cluster"]), quorum, on("synchronous_mode")) {
                (false, true, _) => SyncMode::Quorum,
                (false, _, true) => SyncMode::On,
                _ => SyncMode::Off,
            },
            check_timeline: on("check_timeline"),
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum PatroniState {
    /// Of `<scope>-config`.
    Config(Result<PatroniConfig, String>),
    /// Of `<scope>-sync`.
    Sync { standbys: Box<[Name]>, quorum: usize },
    /// Of the leader lock: `<scope>-leader`, or the Endpoints `<scope>`.
    Leader { position: Option<u64> },
}

/// A ConfigMap or Endpoints in which Patroni keeps state.
#[derive(Clone, Debug, PartialEq)]
pub struct PatroniObject {
    pub key: Key,
    pub labels: Labels,
    pub state: PatroniState,
}

#[derive(Default, Deserialize)]
struct Annotations {
    config: Option<String>,
    sync_standby: Option<String>,
    quorum: Option<String>,
    leader: Option<String>,
    optime: Option<String>,
}

impl PatroniObject {
    /// The object `<scope><suffix>`, and the kind in which this cluster keeps its state.
    pub fn find<'a>(
        snapshot: &'a Snapshot,
        namespace: &str,
        scope: &str,
        suffix: &str,
    ) -> Option<(Kind, &'a Self)> {
        let name = [scope, suffix].concat();
        let within = |kind| Some((kind, snapshot.table(kind)?.find(namespace, &name)?));
        within(CONFIG_MAPS).or_else(|| within(ENDPOINTS))
    }

    fn decode(json: &str) -> serde_json::Result<Option<Self>> {
        serde_json::from_str(json).map(Self::recognise)
    }

    /// `None` for the many ConfigMaps and Endpoints that are not Patroni's.
    fn recognise(OnlyMeta { metadata }: OnlyMeta<Annotations>) -> Option<Self> {
        let annotations = &metadata.annotations;
        let state = if let Some(config) =
            annotations.config.as_ref().filter(|_| metadata.name.ends_with("-config"))
        {
            PatroniState::Config(PatroniConfig::parse(config))
        } else if let Some(names) = &annotations.sync_standby {
            let quorum = annotations.quorum.as_ref().and_then(|quorum| quorum.parse().ok());
            PatroniState::Sync { standbys: crate::text::list(names), quorum: quorum.unwrap_or(0) }
        } else if annotations.leader.is_some() || annotations.optime.is_some() {
            PatroniState::Leader {
                position: annotations.optime.as_ref().and_then(|at| at.parse().ok()),
            }
        } else {
            return None;
        };
        Some(Self { key: metadata.key(), labels: metadata.labels, state })
    }
}

impl Row for PatroniObject {
    fn key(&self) -> &Key {
        &self.key
    }

    fn labels(&self) -> &Labels {
        &self.labels
    }
}
