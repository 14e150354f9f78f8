//! What Rook publishes about Ceph's mons.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::model::{Key, Meta, Name, Placement, Spec, Volume, or_default};
use crate::store::{Fetch, Kind, KindSpec, Row, Snapshot, whole};
use crate::text::{list, quoted};

pub const MON_LISTS: Kind = Kind(
    &KindSpec::new("v1", "ConfigMap", "configmaps", &MonList::decode)
        .called("monlists")
        .fetching(Fetch::Named(MON_LIST)),
);
pub const CEPH_CLUSTERS: Kind = Kind(
    &KindSpec::new("ceph.rook.io/v1", "CephCluster", "cephclusters", &whole::<CephCluster>)
        .custom()
        .optional(),
);

/// On any mon, this label suspends Rook's health check, which is what starts a failover.
pub const DO_NOT_RECONCILE: &str = "ceph.rook.io/do-not-reconcile";
pub const MON_LIST: &str = "rook-ceph-mon-endpoints";

/// The ConfigMap that lists a namespace's mons.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "ListWire")]
pub struct MonList {
    pub key: Key,
    pub mons: Result<Mons, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mons {
    pub members: Vec<Name>,
    pub out_of_quorum: Box<[Name]>,
    pub external: Box<[Name]>,
}

#[derive(Deserialize)]
struct ListWire {
    metadata: Meta,
    #[serde(default, deserialize_with = "or_default")]
    data: BTreeMap<String, String>,
}

impl Mons {
    pub fn parse(data: &BTreeMap<String, String>) -> Result<Self, String> {
        let field = |key: &str| list(data.get(key).map_or("", String::as_str));
        let mut members = Vec::new();
        for entry in field("data") {
            match entry.split_once('=') {
                Some((id, address)) if !id.is_empty() && !address.is_empty() => {
                    members.push(id.trim().into())
                }
                _ => return Err(format!("{} is not id=address", quoted(&entry))),
            }
        }
        if members.is_empty() {
            return Err("it lists no mon".into());
        }
        members.sort();
        members.dedup();
        Ok(Self { members, out_of_quorum: field("outOfQuorum"), external: field("externalMons") })
    }
}

impl MonList {
    fn decode(json: &str) -> serde_json::Result<Option<Self>> {
        Ok(whole::<Self>(json)?.filter(|list| list.key.name == MON_LIST))
    }
}

impl From<ListWire> for MonList {
    fn from(wire: ListWire) -> Self {
        Self { key: wire.metadata.key(), mons: Mons::parse(&wire.data) }
    }
}

impl Row for MonList {
    fn key(&self) -> &Key {
        &self.key
    }
}

/// An unreadable one is kept with the cause, so that it cannot pass for a healthy one.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "ClusterWire")]
pub struct CephCluster {
    pub key: Key,
    pub settings: Result<CephSettings, String>,
    /// Known only while Ceph reports some mons as down.
    pub quorum: Result<Option<Quorum>, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Quorum {
    pub members: Box<[Name]>,
    /// The mons that Ceph knows, which can be more than Rook lists.
    pub of: usize,
}

/// Where a new mon may run, if the CephCluster spreads them over zones.
#[derive(Clone, Debug, PartialEq)]
pub struct Zones {
    /// The nodes' label.
    pub label: Name,
    pub names: Vec<Name>,
    pub is_stretch: bool,
    /// The arbiter's zone, if it has a placement of its own.
    pub arbiter: Option<(Name, Spec)>,
}

impl Zones {
    fn parse(mon: &Value, arbiter_placement: Option<Spec>) -> Option<Self> {
        let is_stretch = mon["stretchCluster"]["zones"].is_array();
        let settings = if is_stretch { &mon["stretchCluster"] } else { mon };
        let zones = settings["zones"].as_array().filter(|zones| is_stretch || !zones.is_empty())?;
        let name = |zone: &Value| zone["name"].as_str().map(Name::from);
        let arbiter = zones.iter().find(|zone| is_stretch && zone["arbiter"] == true);
        let label = settings["failureDomainLabel"].as_str().filter(|label| !label.is_empty());
        Some(Self {
            label: label.unwrap_or(Volume::TOPOLOGY[0][0]).into(),
            names: zones.iter().filter_map(name).collect(),
            is_stretch,
            arbiter: arbiter.and_then(name).zip(arbiter_placement),
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct CephSettings {
    pub placement: Option<Spec>,
    pub one_mon_per_node: bool,
    pub zones: Option<Zones>,
    /// With a floating mon, Rook checks no mon's health.
    pub has_floating_mon: bool,
    /// How long a mon is out before Rook replaces it. `None` if it never does.
    pub failover_after: Option<Duration>,
}

impl Default for CephSettings {
    fn default() -> Self {
        Self {
            placement: None,
            one_mon_per_node: true,
            zones: None,
            has_floating_mon: false,
            failover_after: Some(Duration::from_secs(600)),
        }
    }
}

#[derive(Deserialize)]
struct ClusterWire {
    metadata: Meta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
}

impl CephSettings {
    fn parse(spec: &Value) -> Result<Self, String> {
        let placement = |key: &str| {
            Option::<Placement>::deserialize(&spec["placement"][key])
                .map_err(|error| format!("spec.placement.{key}: {error}"))
        };
        let has_arbiter = spec["placement"]["arbiter"].as_object().is_some_and(|it| !it.is_empty());
        let arbiter = placement("arbiter")?.filter(|_| has_arbiter).map(Placement::into_spec);
        let placement = match (placement("mon")?, placement("all")?) {
            (None, None) => None,
            (mon, all) => Some(mon.unwrap_or_default().over(all.unwrap_or_default()).into_spec()),
        };
        let check = &spec["healthCheck"]["daemonHealth"]["mon"];
        let timeout =
            match check["timeout"].as_str().filter(|text| !text.is_empty()) {
                None => Self::default().failover_after,
                Some(text) => {
                    let timeout = crate::text::parse_duration(text);
                    Some(timeout.ok_or_else(|| {
                        format!("the mon timeout {} is not a duration", quoted(text))
                    })?)
                }
            };
        let host_network =
            spec["network"]["provider"] == "host" || spec["network"]["hostNetwork"] == true;
        let floating = spec["mon"]["floatingMon"]["name"].as_str();
        Ok(Self {
            placement,
            one_mon_per_node: host_network || spec["mon"]["allowMultiplePerNode"] != true,
            zones: Zones::parse(&spec["mon"], arbiter),
            has_floating_mon: floating.is_some_and(|name| !name.is_empty()),
            failover_after: timeout
                .filter(|timeout| !timeout.is_zero() && check["disabled"] != true),
        })
    }
}

/// Reads a health message such as `1/3 mons down, quorum a,b`.
fn quorum(status: &Value) -> Result<Option<Quorum>, String> {
    let details = &status["ceph"]["details"];
    if !details["error"].is_null() {
        return Err("Rook cannot reach Ceph".into());
    }
    if details["MON_DOWN"].is_null() {
        return Ok(None);
    }
    let message = details["MON_DOWN"]["message"].as_str().unwrap_or_default();
    let names = message.rsplit_once("quorum ").map(|(_, names)| list(names));
    match names.filter(|names| !names.is_empty() && !names.iter().any(|name| name.contains(' '))) {
        Some(members) => {
            let total = message.split(['/', ' ']).nth(1).and_then(|it| it.parse::<u8>().ok());
            Ok(Some(Quorum { members, of: total.unwrap_or(0).into() }))
        }
        None => Err(format!("its MON_DOWN message {} names no quorum", quoted(message))),
    }
}

impl CephCluster {
    /// Rook allows one in a namespace.
    pub fn of<'a>(snapshot: &'a Snapshot, namespace: &str) -> Option<&'a Self> {
        snapshot.table(CEPH_CLUSTERS)?.in_namespace(namespace).first().copied()
    }
}

impl From<ClusterWire> for CephCluster {
    fn from(wire: ClusterWire) -> Self {
        Self {
            key: wire.metadata.key(),
            settings: CephSettings::parse(&wire.spec),
            quorum: quorum(&wire.status),
        }
    }
}

impl Row for CephCluster {
    fn key(&self) -> &Key {
        &self.key
    }
}
