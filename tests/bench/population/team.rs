//! One team's namespace: 15 guarded pods and 125 others.

use serde_json::{Value, json};

use super::node::{AGENTS_NAMESPACE, NETWORK_AGENT, ZONE_LABEL};
use super::object::{CREATED, namespace};
use super::workload::{Member, Workload, metadata, team_namespace, without_pod};
use super::{Draft, Part, pod, webhooks};
use crate::harness::fixtures::{HOSTNAME, apart_from};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const WAL_POSITION: u64 = 512 << 20;
const SERVICE_REPLICAS: [usize; 19] = [30, 20, 12, 10, 8, 6, 5, 4, 3, 3, 3, 2, 2, 2, 1, 1, 1, 1, 1];
/// An eviction needs no API call while this many other replicas are up and not asked about.
const KEPT_REPLICAS: usize = 2;

pub fn drafts(has_unplaceable_pod: bool) -> Vec<Draft> {
    let mut drafts = vec![Draft { objects: vec![namespace(&team_namespace())], ..without_pod([]) }];
    let (current, behind) = (WAL_POSITION, WAL_POSITION - (64 << 20));
    let standbys = [(Part::Standby, current), (Part::Peer, current)];
    drafts.extend(patroni("orders-db", Part::Peer, &standbys));
    drafts.extend(patroni("reports-db", Part::Denied, &[]));
    drafts.extend(patroni("ledger-db", Part::Denied, &[(Part::Peer, behind)]));
    drafts.extend(cloud_native_pg());
    drafts.extend(gateway(has_unplaceable_pod));
    drafts.extend(half_ready());
    for (index, replicas) in SERVICE_REPLICAS.into_iter().enumerate() {
        drafts.extend(service(index, replicas));
    }
    for (stem, replicas) in [("queue", 4), ("search", 3)] {
        let members = vec![Member::new(Part::Kept); replicas];
        drafts.extend(apart(Workload::new(stem)).stateful_set(&members));
    }
    let kept = || Member::new(Part::Kept);
    drafts.extend(apart(Workload::new(webhooks::SERVER)).deployment(&[kept(), kept()]));
    drafts.extend(Workload::new("export").job(&[kept()]));
    for run in 0..3 {
        drafts.extend(Workload::new(&format!("backup-{run}")).job(&[]));
    }
    drafts
}

fn apart(mut workload: Workload) -> Workload {
    workload.spec["affinity"] = apart_from(&workload.labels);
    workload
}

fn zone_spread(labels: &Value) -> Value {
    json!([{
        "maxSkew": 1, "topologyKey": ZONE_LABEL, "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": labels},
    }])
}

/// A quarter each have hard anti-affinity, soft anti-affinity, a hard zone spread, or none.
fn service(index: usize, replicas: usize) -> Vec<Draft> {
    let mut workload = Workload::new(&format!("service-{index}"));
    let term = json!({"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": workload.labels}});
    let soft = json!({"podAntiAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": term}],
    }});
    match index % 4 {
        0 => workload = apart(workload),
        1 => workload.spec["affinity"] = soft,
        2 => workload.spec["topologySpreadConstraints"] = zone_spread(&workload.labels),
        _ => {}
    }
    let has_budget = replicas > 1 && index.is_multiple_of(2);
    let members = (0..replicas).map(|replica| {
        Member::new(match replica {
            ..KEPT_REPLICAS => Part::Kept,
            _ if !has_budget && replica % 2 == 1 => Part::Spare,
            _ => Part::Unguarded,
        })
    });
    let mut drafts = workload.deployment(&members.collect::<Vec<_>>());
    drafts.extend(has_budget.then(|| workload.budget("", json!({}), replicas, replicas - 1)));
    drafts
}

/// Each standby comes with its position in the write-ahead log.
fn patroni(stem: &str, primary: Part, standbys: &[(Part, u64)]) -> Vec<Draft> {
    let workload = Workload::new(stem);
    let scope = workload.name.clone();
    let labels = json!({"application": "spilo", "cluster-name": scope});
    let workload = apart(workload.labelled(labels));
    let member = |part, label: &str, role: &str, position: u64| {
        let status = json!({
            "conn_url": "postgres://198.51.100.23:5432/postgres",
            "api_url": "http://198.51.100.23:8008/patroni",
            "state": "running", "role": role, "version": "4.1.5",
            "xlog_location": position, "timeline": 1,
        });
        Member {
            labels: json!({"spilo-role": label}),
            annotations: json!({"status": status.to_string()}),
            ..Member::new(part)
        }
    };
    let mut members = vec![member(primary, "master", "primary", WAL_POSITION)];
    members.extend(standbys.iter().map(|&(part, at)| member(part, "replica", "replica", at)));

    let state = |suffix: &str, annotations: Value| {
        let mut metadata = metadata(&format!("{scope}-{suffix}"), &workload.labels);
        metadata["annotations"] = annotations;
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    };
    let config = json!({"ttl": 30, "loop_wait": 10, "maximum_lag_on_failover": 1 << 20});
    let lock = json!({
        "leader": format!("{scope}-0"), "optime": WAL_POSITION.to_string(), "renewTime": CREATED,
    });
    let mut drafts = workload.stateful_set(&members);
    drafts.push(without_pod([
        state("config", json!({"config": config.to_string()})),
        state("leader", lock),
    ]));
    drafts
}

/// Its budget holds the primary.
fn cloud_native_pg() -> Vec<Draft> {
    let workload = Workload::new("accounts-db");
    let labels = json!({"cnpg.io/cluster": workload.name, "cnpg.io/podRole": "instance"});
    let workload = apart(workload.labelled(labels));
    let role = |role: &str| json!({"cnpg.io/instanceRole": role});
    let members = [(Part::Denied, "primary"), (Part::Peer, "replica"), (Part::Peer, "replica")];
    let members = members.map(|(part, name)| Member { labels: role(name), ..Member::new(part) });
    let cluster = json!({
        "apiVersion": "postgresql.cnpg.io/v1",
        "kind": "Cluster",
        "metadata": metadata(&workload.name, &json!({})),
        "spec": {"instances": members.len(), "storage": {"size": "100Gi"}},
    });
    let identity = |_, name: &str| json!({"cnpg.io/instanceName": name});
    let mut drafts = workload.with_claims(cluster, &members, identity);
    drafts.push(workload.budget("-primary", role("primary"), 1, 1));
    drafts.push(workload.budget("", role("replica"), 2, 1));
    drafts
}

fn protected(stem: &str) -> Workload {
    apart(Workload::new(stem).labelled(json!({"drainguard.dev/protect": "true"})))
}

fn gateway(is_unplaceable: bool) -> Vec<Draft> {
    let mut workload = protected("gateway");
    workload.spec["topologySpreadConstraints"] = zone_spread(&workload.labels);
    let mut members = vec![Member::new(Part::Peer); 4];
    if is_unplaceable {
        // The dearest way to fail: each node passes the cheap checks, and has a pod that repels.
        let term = json!({
            "topologyKey": HOSTNAME,
            "namespaces": [AGENTS_NAMESPACE],
            "labelSelector": {"matchLabels": {"app": NETWORK_AGENT}},
        });
        pod::push(&mut workload.spec["affinity"]["podAntiAffinity"][REQUIRED], term);
        members[0].part = Part::Unplaceable;
    }
    let mut drafts = workload.deployment(&members);
    drafts.push(workload.budget("", json!({}), 4, 3));
    drafts
}

/// One replica of two is Ready, so it has to stay.
fn half_ready() -> Vec<Draft> {
    let unready = Member { is_ready: false, ..Member::new(Part::Peer) };
    protected("checkout").deployment(&[Member::new(Part::Denied), unready])
}
