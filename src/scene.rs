//! A small cluster for the rules' tables.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::{Effect, Finding, GroupId, Ledgers, Reservation};
use crate::groups::{Caller, Eviction, Memory, NodeChange, NodeRequest, Via, World};
pub use crate::model::fixtures::*;
use crate::model::{Key, Node};
pub use crate::operators::fixtures::*;
use crate::plan::cordon_warnings;
use crate::policy::Policy;
use crate::rules::{Decision, judge_eviction, judge_node};

pub struct Scene {
    pub objects: Vec<Value>,
    pub ledgers: Ledgers,
    pub memory: Memory,
    pub caller: Caller,
    pub dry_run: bool,
    has_availability: bool,
}

/// A name, a change to the scene, the findings in short, and a part of their text.
pub type Row = (&'static str, fn(&mut Scene) -> &mut Scene, &'static [&'static str], &'static str);

pub fn check(start: fn() -> Scene, ask: impl Fn(&Scene) -> Decision, rows: &[Row]) {
    for (name, change, expected, text) in rows {
        let decision = ask(change(&mut start()));
        let messages = decision.messages().join("\n");
        assert_eq!(summary(&decision.findings), *expected, "{name}: {messages}");
        assert!(messages.contains(text), "{name}: {text:?} is not in {messages}");
    }
}

/// Such as `wait NoReadyStandby` or `warned PinnedMon`.
pub fn summary(findings: &[Finding]) -> Vec<String> {
    let short = |finding: &Finding| match finding.effect {
        Effect::Denied => format!("{} {}", finding.outlook, finding.reason.name()),
        _ => format!("{} {}", finding.effect.label(), finding.reason.name()),
    };
    findings.iter().map(short).collect()
}

impl Scene {
    /// Nodes `n1` and up.
    pub fn new(nodes: usize) -> Self {
        let objects = (1..=nodes).map(|index| node(&format!("n{index}"))).collect();
        Self {
            objects,
            ledgers: Ledgers::new(),
            memory: Memory::default(),
            caller: Caller::new("admin", None),
            dry_run: false,
            has_availability: true,
        }
    }

    /// For the tables of other rules, in which nearly every row would also be a downtime.
    pub fn without_availability(self) -> Self {
        Self { has_availability: false, ..self }
    }

    pub fn built(mut self, build: impl FnOnce(&mut Self) -> &mut Self) -> Self {
        build(&mut self);
        self
    }

    pub fn add(&mut self, object: Value) -> &mut Self {
        self.objects.push(object);
        self
    }

    /// `name` may be `Kind/name`, where two kinds share it.
    fn position(&self, name: &str) -> usize {
        let (kind, name) =
            name.split_once('/').map_or((None, name), |(kind, name)| (Some(kind), name));
        let named = |object: &Value| {
            object["metadata"]["name"] == name && kind.is_none_or(|kind| object["kind"] == kind)
        };
        self.objects.iter().position(named).unwrap_or_else(|| panic!("no object {name}"))
    }

    pub fn patch(&mut self, name: &str, patch: Value) -> &mut Self {
        let at = self.position(name);
        merge(&mut self.objects[at], &patch);
        self
    }

    pub fn remove(&mut self, name: &str) -> &mut Self {
        self.objects.remove(self.position(name));
        self
    }

    pub fn policy(&mut self, spec: Value) -> &mut Self {
        self.add(object("drainguard.dev/v1alpha1", "DrainPolicy", "default", json!({"spec": spec})))
    }

    pub fn called_by(&mut self, user: &str, pod_uid: Option<&str>) -> &mut Self {
        self.caller = Caller::new(user, pod_uid.map(Into::into));
        self
    }

    pub fn reserve_until(&mut self, pod: &str, expires: &str) -> &mut Self {
        let held = Reservation {
            uid: format!("uid-{pod}").into(),
            pod: pod.into(),
            caller: "kured".into(),
            expires: expires.parse().unwrap(),
            members: None,
        };
        self.ledgers
            .entry(GroupId { namespace: "any".into(), name: "any".into() })
            .or_default()
            .reservations
            .push(held);
        self
    }

    pub fn reserve(&mut self, pod: &str) -> &mut Self {
        self.reserve_until(pod, "2030-01-01T12:00:01Z")
    }

    /// The Deployment `app/<name>`, with pods `<name>-0` and up on these nodes.
    pub fn deployment(
        &mut self,
        name: &str,
        nodes: &[&str],
        labels: Value,
        spec: Value,
    ) -> &mut Self {
        let (labels, set) = (with(labels, json!({"app": name})), format!("{name}-v1"));
        for (index, node) in nodes.iter().enumerate() {
            let replica = with(
                pod(&format!("app/{name}-{index}"), node, labels.clone()),
                json!({"spec": spec}),
            );
            self.add(with(replica, owner("ReplicaSet", &set)));
        }
        self.add(with(
            workload("ReplicaSet", &format!("app/{set}"), nodes.len(), &labels, &spec),
            owner("Deployment", name),
        ));
        self.add(workload("Deployment", &format!("app/{name}"), nodes.len(), &labels, &spec))
    }

    /// The StatefulSet `app/<name>`, with pods `<name>-0` and up on these nodes. Each has a claim,
    /// whose volume is local to its node or else anywhere.
    pub fn stateful(&mut self, name: &str, nodes: &[&str], is_local: bool) -> &mut Self {
        let labels = json!({"app": name});
        for (index, node) in nodes.iter().enumerate() {
            let (id, claim) = (format!("app/{name}-{index}"), format!("data-{name}-{index}"));
            let volumes = json!([{"persistentVolumeClaim": {"claimName": claim}}]);
            let member =
                with(pod(&id, node, labels.clone()), json!({"spec": {"volumes": volumes}}));
            self.add(with(member, owner("StatefulSet", name)));
            self.claim(
                &format!("app/{claim}"),
                &format!("pv-{name}-{index}"),
                is_local.then_some(&[*node]),
            );
        }
        self.add(workload("StatefulSet", &format!("app/{name}"), nodes.len(), &labels, &json!({})))
    }

    /// The ordinary Deployment `app/web`.
    pub fn web(&mut self, nodes: &[&str]) -> &mut Self {
        self.deployment("web", nodes, json!({}), json!({}))
    }

    pub fn protected(&mut self, nodes: &[&str], spec: Value) -> &mut Self {
        self.deployment("web", nodes, json!({"drainguard.dev/protect": "true"}), spec)
    }

    /// A claim `<namespace>/data`, bound to the volume `pv`.
    pub fn volume(&mut self, namespace: &str, local_to: Option<&str>) -> &mut Self {
        self.claim(&format!("{namespace}/data"), "pv", local_to.as_ref().map(std::slice::from_ref))
    }

    /// A claim that is bound to a volume, which only these nodes can reach.
    pub fn claim(&mut self, id: &str, volume: &str, nodes: Option<&[&str]>) -> &mut Self {
        let only = |nodes| {
            let listed =
                json!({"key": "kubernetes.io/hostname", "operator": "In", "values": nodes});
            json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [listed]}]}})
        };
        self.add(object(
            "v1",
            "PersistentVolume",
            volume,
            json!({"spec": {"nodeAffinity": nodes.map(only)}}),
        ));
        let spec = json!({"volumeName": volume, "accessModes": ["ReadWriteOnce"]});
        self.add(object("v1", "PersistentVolumeClaim", id, json!({"spec": spec})))
    }

    /// Writes what an approval must, as the webhook would.
    pub fn commit(&mut self, decision: Decision) -> &mut Self {
        for (group, reservation) in decision.reservations {
            self.ledgers.entry(group).or_default().reserve(reservation, NOW.parse().unwrap());
        }
        self
    }

    pub fn with_world<T>(&self, ask: impl FnOnce(World) -> T) -> T {
        let mut objects = self.objects.clone();
        if !self.has_availability {
            let exceptions = json!([{"rules": ["availability"], "mode": "Disabled"}]);
            let patch = json!({"spec": {"exceptions": exceptions}});
            match objects.iter_mut().find(|object| object["kind"] == "DrainPolicy") {
                Some(policy) => merge(policy, &patch),
                None => objects.extend(Self::new(0).policy(patch["spec"].clone()).objects.pop()),
            }
        }
        let snapshot = crate::testing::snapshot(&objects).unwrap();
        let now: Timestamp = NOW.parse().unwrap();
        let policy = Policy::of(&snapshot, crate::operators::catalog());
        let world = crate::operators::world(&snapshot, &policy, now);
        ask(World { ledgers: &self.ledgers, memory: &self.memory, ..world })
    }

    pub fn eviction(&self, id: &str) -> Eviction {
        let (namespace, name) = id.split_once('/').unwrap();
        Eviction {
            pod: Key::new(namespace, name),
            via: Via::Evict,
            uid: None,
            caller: self.caller.clone(),
            dry_run: self.dry_run,
        }
    }

    pub fn evict(&self, id: &str) -> Decision {
        self.with_world(|world| judge_eviction(world, &self.eviction(id)))
    }

    /// A dry run, which is judged as part of a drain though the node has no cordon.
    pub fn preview(&self, id: &str) -> Decision {
        let eviction = Eviction { dry_run: true, ..self.eviction(id) };
        self.with_world(|world| judge_eviction(world, &eviction))
    }

    /// Updates the node with a patch, or without one deletes it.
    pub fn change_node(&self, name: &str, patch: Option<Value>) -> Decision {
        let read = |object: Value| serde_json::from_value::<Node>(object).unwrap();
        let old = self.objects[self.position(name)].clone();
        let (node, change) = match patch {
            Some(patch) => {
                (read(with(old.clone(), patch)), NodeChange::Update { old: Box::new(read(old)) })
            }
            None => (read(old), NodeChange::Delete),
        };
        let request = NodeRequest {
            node,
            change,
            caller: self.caller.clone(),
            dry_run: false,
            ends_machine: false,
        };
        self.with_world(|world| {
            let mut decision = judge_node(world, &request);
            decision.findings.extend(cordon_warnings(world, &request));
            decision
        })
    }
}

/// A spec that mounts the claim `data`.
pub fn mounting() -> Value {
    json!({"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]})
}
