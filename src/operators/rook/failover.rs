//! `mon-failover`: a mon that is tied to its node goes only if Rook could start another elsewhere.
//! Rook never moves a mon that is in quorum, so the rule cannot wait for that to happen.

use std::time::Duration;

use super::mon_id;
use super::objects::{CephCluster, CephSettings, DO_NOT_RECONCILE, Zones};
use crate::api::Reason;
use crate::api::{Finding, command};
use crate::groups::{Case, Group};
use crate::model::{
    HOSTNAME, INTENT, Name, NodeSelector, OwnerKind, Pod, PodTerm, Requirement, Selector, Shared,
    Spec, Template,
};
use crate::placement::{is_pinned, without_pins};
use crate::rules::needs_action;
use crate::text::word;

/// Whether the mon cannot simply start again on another node, or wait for its own.
fn needs_failover(case: &Case) -> bool {
    let (snapshot, pod) = (case.world.snapshot, case.pod);
    pod.is_ready()
        && !case.node_comes_back()
        && is_pinned(snapshot, &pod.key.namespace, &pod.template(), case.node)
}

pub fn judge(case: &Case, group: &Group) -> Vec<Finding> {
    let (snapshot, pod) = (case.world.snapshot, case.pod);
    let namespace = &pod.key.namespace;
    if !needs_failover(case) {
        return Vec::new();
    }
    let pinned = format!("{} is a mon pinned to {}", pod.key, case.node.name());
    let deny = |reason, why: String, remedy: &str| {
        let remedy = format!("{remedy}, or annotate the node {INTENT}=reboot if it is coming back");
        needs_action(case, reason, format!("{pinned}, and {why}"), &remedy)
    };

    let default = CephSettings::default();
    let settings = match CephCluster::of(snapshot, namespace) {
        None => &default,
        Some(cluster) => match &cluster.settings {
            Ok(settings) => settings,
            Err(cause) => {
                let why = format!("CephCluster {} cannot be read ({cause})", cluster.key);
                return vec![deny(Reason::NoFailoverTarget, why, "correct the CephCluster")];
            }
        },
    };

    let disabled = why_disabled(case, group, settings);
    let mut findings =
        Vec::from_iter(disabled.map(|(why, remedy)| deny(Reason::FailoverDisabled, why, remedy)));
    let template = new_mon(case, settings);
    let search = case.world.search(namespace, &template);
    let placement = search.without([pod]).closing(Some(case.node.name())).run();
    match (&placement.found, placement.unmodelled) {
        (_, Some(unmodelled)) => {
            let risk = format!(
                "{pinned}, and whether a new mon would find a node is unknown: {unmodelled}"
            );
            findings.push(Finding::warn(Reason::PlacementUnknown, risk));
        }
        (Err(causes), _) if placement.is_hopeless() => {
            let why = format!("no other node could take a new mon: {causes}");
            findings.push(deny(
                Reason::NoFailoverTarget,
                why,
                "add or uncordon a node that the mon placement allows",
            ));
        }
        (Err(causes), _) => findings.push(Finding::warn(
            Reason::NowhereToGo,
            format!("a new mon may have to wait for room: {causes}"),
        )),
        (Ok(_), _) => {}
    }

    if let Some(timeout) = settings.failover_after.filter(|_| !findings.iter().any(Finding::blocks))
    {
        findings.push(pinned_mon(case, &pinned, timeout));
    }
    findings
}

/// Why Rook would replace no mon, and the remedy.
fn why_disabled(
    case: &Case,
    group: &Group,
    settings: &CephSettings,
) -> Option<(String, &'static str)> {
    if let Some(frozen) = frozen(case, group) {
        let why =
            format!("the label {DO_NOT_RECONCILE} on {frozen} stops Rook from replacing any mon");
        Some((why, "remove that label"))
    } else if settings.has_floating_mon || group.pods.iter().any(|pod| is_floating(pod)) {
        let why = "Rook replaces no mon of a cluster that has a floating one";
        Some((why.into(), "move the mon by hand"))
    } else {
        let remedy = "switch on spec.healthCheck.daemonHealth.mon, with a timeout above 0";
        settings
            .failover_after
            .is_none()
            .then(|| ("the CephCluster switches mon failover off".into(), remedy))
    }
}

fn fixed_mons() -> Selector {
    Selector::from_iter([
        Requirement::equal("app", "rook-ceph-mon"),
        Requirement::unequal("mon_canary", "true"),
    ])
}

fn is_floating(mon: &Pod) -> bool {
    mon.labels.has("app", "rook-ceph-floating-mon")
}

fn frozen(case: &Case, group: &Group) -> Option<String> {
    let snapshot = case.world.snapshot;
    let pod = group
        .pods
        .iter()
        .find(|mon| mon.labels.get(DO_NOT_RECONCILE).is_some())
        .map(|mon| &mon.key);
    let mons = Selector::from_iter([Requirement::equal("app", "rook-ceph-mon")]);
    let deployments = snapshot.deployments.select(&case.pod.key.namespace, &mons);
    let deployment = deployments
        .into_iter()
        .filter(|mon| mon.labels.get(DO_NOT_RECONCILE).is_some())
        .map(|mon| &mon.key)
        .min();
    deployment.map(|key| format!("Deployment {key}")).or(pod.map(|key| format!("pod {key}")))
}

/// What takes the place of a pinned mon: a new one if Rook fails it over, and else the same again.
pub fn successor(case: &Case, group: &Group) -> Option<Template> {
    if !needs_failover(case) {
        return None;
    }
    let (cluster, default) =
        (CephCluster::of(case.world.snapshot, &case.pod.key.namespace), CephSettings::default());
    let settings = cluster.map_or(Some(&default), |cluster| cluster.settings.as_ref().ok());
    let settings = settings.filter(|settings| why_disabled(case, group, settings).is_none());
    Some(settings.map_or_else(|| case.successor(), |settings| new_mon(case, settings)))
}

/// In a stretch cluster it is the mon's own. Otherwise it is the first that no other mon is in.
fn next_zone<'a>(case: &Case<'a>, zones: &'a Zones) -> Option<&'a Name> {
    let snapshot = case.world.snapshot;
    let mons = snapshot.pods_matching(&case.pod.key.namespace, &fixed_mons());
    let others = mons.into_iter().filter(|mon| mon_id(mon) != mon_id(case.pod));
    let of_node = |mon| snapshot.node_of(mon)?.labels.get(&zones.label);
    let taken: Vec<&Name> =
        others.filter_map(|mon| mon.labels.get("zone").or_else(|| of_node(mon))).collect();
    let free = zones.names.iter().find(|zone| !zones.is_stretch && !taken.contains(zone));
    free.or_else(|| case.node.labels.get(&zones.label))
}

/// The mon that Rook would start. It gets a new volume, so the old one does not bind it.
fn new_mon(case: &Case, settings: &CephSettings) -> Template {
    let own = without_pins(&case.pod.spec, case.node);
    let zone = settings.zones.as_ref().and_then(|zones| Some((zones, next_zone(case, zones)?)));
    let arbiter = zone.and_then(|(zones, zone)| zones.arbiter.as_ref().filter(|it| it.0 == *zone));
    let mut spec = match arbiter.map(|it| &it.1).or(settings.placement.as_ref()).cloned() {
        Some(placement) => Spec {
            requests: own.requests,
            host_ports: own.host_ports,
            unmodelled: own.unmodelled.or(placement.unmodelled),
            ..placement
        },
        None => own,
    };
    if settings.one_mon_per_node {
        let label_selector = Some(fixed_mons());
        let apart = PodTerm { label_selector, topology_key: HOSTNAME.into(), ..PodTerm::default() };
        spec.anti_affinity =
            Shared::new(spec.anti_affinity.iter().cloned().chain([apart]).collect());
    }
    if let Some((zones, zone)) = zone {
        spec.node_affinity = Some(NodeSelector::and(
            spec.node_affinity,
            &[Requirement::equal(zones.label.clone(), zone.clone())],
        ));
    }
    Template { labels: case.pod.labels.clone(), spec: Shared::new(spec), claims: Box::default() }
}

fn pinned_mon(case: &Case, pinned: &str, timeout: Duration) -> Finding {
    let minutes = |time: Duration| time.as_secs().div_ceil(60);
    // Rook doubles its timeout for a mon whose pod is Pending.
    let risk = format!(
        "{pinned} and will stay Pending; Rook replaces it in about {} min",
        minutes(timeout.saturating_mul(2))
    );
    let owner =
        case.world.snapshot.top_owner(case.pod).filter(|owner| owner.kind == OwnerKind::Deployment);
    let by_id =
        || format!("rook-ceph-mon-{}", word(mon_id(case.pod).map_or("", |id| id.as_str()))).into();
    let deployment = case.pod.key.sibling(owner.map_or_else(by_id, |owner| owner.name));
    let exit = format!(
        "Once it has gone, cut that to {} min with: kubectl scale deployment {} --replicas=0",
        minutes(timeout),
        command::target(&deployment)
    );
    Finding::warn(Reason::PinnedMon, risk).with_exit(exit)
}
