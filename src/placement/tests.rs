//! What the comparison with the real scheduler cannot reach (a pod that leaves, its owner's
//! template, "unknown"), and a row for each fault that it has found.

use serde_json::{Value, json};

use super::{Placement, Search, is_pinned, successor};
use crate::model::{HOSTNAME, Key, Pod, Unmodelled};
use crate::store::Snapshot;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// Nodes `a` and `b`. The pod `web` runs on `a`, and its ReplicaSet has `spec` in its template.
struct Cluster {
    a: Value,
    b: Value,
    pod: Value,
    owner: Value,
    more: Vec<Value>,
}

impl Cluster {
    fn new(spec: Value) -> Self {
        let node = |name: &str| {
            json!({
                "apiVersion": "v1", "kind": "Node",
                "metadata": {"name": name, "labels": {HOSTNAME: name, "zone": "east"}},
                "status": {
                    "allocatable": {"cpu": "1", "pods": "10"},
                    "conditions": [{"type": "Ready", "status": "True"}],
                },
            })
        };
        let labels = json!({"app": "web"});
        let owner = json!({
            "apiVersion": "apps/v1", "kind": "ReplicaSet",
            "metadata": {"namespace": "shop", "name": "web", "uid": "set"},
            "spec": {"template": {"metadata": {"labels": labels}, "spec": spec}},
        });
        let reference = json!({
            "apiVersion": "apps/v1",
            "kind": "ReplicaSet",
            "name": "web",
            "uid": "set",
            "controller": true,
        });
        let mut pod = json!({
            "apiVersion": "v1", "kind": "Pod", "spec": spec,
            "metadata": {
                "namespace": "shop",
                "name": "web",
                "uid": "web",
                "labels": labels,
                "ownerReferences": [reference],
            },
        });
        pod["spec"]["nodeName"] = json!("a");
        Self { a: node("a"), b: node("b"), pod, owner, more: Vec::new() }
    }

    fn with_volume(term: Value) -> Self {
        let claim = json!({"persistentVolumeClaim": {"claimName": "data"}});
        let more = vec![
            json!({
                "apiVersion": "v1", "kind": "PersistentVolumeClaim",
                "metadata": {"namespace": "shop", "name": "data"}, "spec": {"volumeName": "disk"},
            }),
            json!({
                "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"},
                "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}},
            }),
        ];
        Self { more, ..Self::new(json!({"volumes": [claim]})) }
    }

    fn and(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn ask<T>(self, question: impl FnOnce(&Snapshot, &Pod) -> T) -> T {
        let objects = [vec![self.a, self.b, self.pod, self.owner], self.more].concat();
        let snapshot = crate::testing::snapshot(&objects).unwrap();
        question(&snapshot, snapshot.pods.get(&Key::new("shop", "web")).unwrap())
    }

    /// Where the successor of `web` goes when `a` is drained.
    fn drain(self) -> Placement {
        self.ask(|snapshot, pod| {
            let template = successor(snapshot, pod);
            Search::new(snapshot, &pod.key.namespace, &template, &crate::work::UNLIMITED)
                .without([pod])
                .closing(pod.node_name())
                .run()
        })
    }
}

fn only_a(list: &str, key: &str) -> Value {
    json!({list: [{"key": key, "operator": "In", "values": ["a"]}]})
}

fn requesting(resource: &str, amount: &str) -> Cluster {
    Cluster::new(json!({"containers": [{"resources": {"limits": {resource: amount}}}]}))
}

fn with_tainted_device(resource: &str) -> Cluster {
    requesting(resource, "1").and(|cluster| {
        cluster.b["status"]["allocatable"]["example.com/gpu"] = json!("1");
        cluster.b["spec"]["taints"] = json!([{"key": "example.com/gpu", "effect": "NoSchedule"}]);
        cluster.pod["spec"]["tolerations"] =
            json!([{"key": "example.com/gpu", "operator": "Exists"}]);
    })
}

fn spread(taints_policy: &str) -> Cluster {
    let spread = json!({
        "topologyKey": HOSTNAME, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "web"}}, "nodeTaintsPolicy": taints_policy,
    });
    Cluster::new(json!({"topologySpreadConstraints": [spread]})).and(|cluster| {
        let mut sibling = cluster.pod.clone();
        sibling["metadata"]["name"] = json!("sibling");
        sibling["metadata"]["uid"] = json!("sibling");
        sibling["spec"]["nodeName"] = json!("b");
        cluster.more.push(sibling);
    })
}

#[test]
fn a_successor_finds_its_node_or_the_cause() {
    let term = json!({"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "web"}}});
    let apart = json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}});
    let plain = || Cluster::new(json!({}));
    let table = [
        ("the pod that leaves is in nobody's way", Cluster::new(apart), None),
        (
            "a node that is not Ready takes no pod, whatever it tolerates",
            Cluster::new(json!({"tolerations": [{"operator": "Exists"}]}))
                .and(|it| it.b["status"]["conditions"] = json!([])),
            Some("not Ready"),
        ),
        (
            "the template counts, not the pod",
            plain().and(|it| {
                it.owner["spec"]["template"]["spec"]["nodeSelector"] = json!({"zone": "west"})
            }),
            Some("not matching its node selector or affinity"),
        ),
        (
            "a template's nodeName is a pin",
            Cluster::new(json!({"nodeName": "a"})),
            Some("not matching its node selector or affinity"),
        ),
        ("an exact fit", requesting("cpu", "1000m"), None),
        ("a thousandth too much", requesting("cpu", "1001m"), Some("short of cpu")),
        ("a missing device", requesting("example.com/gpu", "1"), Some("without example.com/gpu")),
        (
            "admission tolerates a device's taint again",
            with_tainted_device("example.com/gpu"),
            None,
        ),
        (
            "but not for a template that no longer asks for it",
            with_tainted_device("cpu"),
            Some("with the untolerated taint example.com/gpu"),
        ),
        (
            "the drained node stays an empty domain",
            spread("Ignore"),
            Some("breaking its topology spread"),
        ),
        ("unless its cordon's taint is honoured", spread("Honor"), None),
        (
            "a local volume",
            Cluster::with_volume(only_a("matchExpressions", HOSTNAME)),
            Some("out of reach of its volume"),
        ),
        (
            "a volume's matchFields pass",
            Cluster::with_volume(only_a("matchFields", "metadata.name")),
            None,
        ),
        (
            "a volume's empty term does not",
            Cluster::with_volume(json!({})),
            Some("out of reach of its volume"),
        ),
    ];
    for (name, cluster, cause) in table {
        let Placement { found, unmodelled } = cluster.drain();
        let expected = match cause {
            None => "b".to_owned(),
            Some(cause) => format!("0/2 nodes fit: 1 being drained (a), 1 {cause} (b)"),
        };
        let found = found.map_or_else(|causes| causes.to_string(), String::from);
        assert_eq!((found, unmodelled), (expected, None), "{name}");
    }
}

#[test]
fn what_is_not_modelled_is_unknown_and_never_hopeless() {
    let table = [
        (json!({"schedulerName": "volcano"}), Some(Unmodelled::Scheduler)),
        (json!({"schedulerName": "default-scheduler"}), None),
        (json!({"schedulerName": "gke.io/optimize-utilization-scheduler"}), None),
        (json!({"schedulingGroup": {"podGroupName": "job"}}), Some(Unmodelled::SchedulingGroup)),
        (json!({"tolerations": vec![json!({"key": "a"}); 5000]}), Some(Unmodelled::TooLarge)),
        (
            json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
                "nodeSelectorTerms": [{"matchExpressions": [{"key": "a", "operator": "SemverGt"}]}],
            }}}}),
            Some(Unmodelled::UnknownOperator),
        ),
        (json!({"resourceClaims": [{"name": "gpu"}]}), Some(Unmodelled::ResourceClaims)),
        (json!({"schedulingGates": [{"name": "quota"}]}), Some(Unmodelled::SchedulingGates)),
        (json!({"runtimeClassName": "gvisor"}), Some(Unmodelled::RuntimeClass)),
        (json!({"tolerations": [{"operator": "Gt"}]}), Some(Unmodelled::NumericToleration)),
        (json!({"volumes": [{"ephemeral": {}}]}), Some(Unmodelled::UnboundVolume)),
        (
            json!({"volumes": [{"persistentVolumeClaim": {"claimName": "new"}}]}),
            Some(Unmodelled::UnboundVolume),
        ),
        (json!({"volumes": [{"rbd": {}}]}), Some(Unmodelled::InlineDisk)),
    ];
    for (mut spec, unmodelled) in table {
        spec["nodeSelector"] = json!({"zone": "west"});
        let placement = Cluster::new(spec.clone()).drain();
        assert_eq!(placement.unmodelled, unmodelled, "{spec}");
        assert_eq!(placement.is_hopeless(), unmodelled.is_none(), "{spec}");
    }
}

#[test]
fn a_pin_is_what_no_new_node_could_satisfy() {
    let affinity = |terms: &[Value]| {
        Cluster::new(
            json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}),
        )
    };
    let (by_label, by_field) =
        (only_a("matchExpressions", HOSTNAME), only_a("matchFields", "metadata.name"));
    let any_zone = json!({"matchExpressions": [{"key": "zone", "operator": "Exists"}]});
    let table = [
        ("hostname selector", Cluster::new(json!({"nodeSelector": {HOSTNAME: "a"}})), true),
        ("zone selector", Cluster::new(json!({"nodeSelector": {"zone": "east"}})), false),
        ("affinity", affinity(&[by_label.clone(), by_field.clone()]), true),
        ("affinity with a way out", affinity(&[by_label.clone(), any_zone]), false),
        ("local volume", Cluster::with_volume(by_label), true),
        ("a volume's matchFields", Cluster::with_volume(by_field), false),
    ];
    for (name, cluster, expected) in table {
        let pinned = cluster.ask(|snapshot, pod| {
            let node = snapshot.node_of(pod).unwrap();
            is_pinned(snapshot, &pod.key.namespace, &successor(snapshot, pod), node)
        });
        assert_eq!(pinned, expected, "{name}");
    }
}
