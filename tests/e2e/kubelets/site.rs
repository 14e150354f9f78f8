//! The steps that the scenarios share: installing drainguard, and running and finding pods.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::Instant;

use serde_json::{Value, json};

use super::release::Release;
use crate::harness::fixtures::deployment;
use crate::harness::real::{BUSYBOX, RealCluster};
use crate::harness::{
    PROJECT, Reply, Signal, eventually, eviction, id_of, is_serving, is_terminating, items,
    pod_path, setting, text, wait_until,
};

pub const PRIMARY: &str = "default/pg-0";
pub const ORDINARY: &str = "default/web-0";
pub const BACKSTOP_WEBHOOK: &str = "guarded-pods-need-approval.drainguard.dev";
const BACKSTOP: &str =
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/drainguard-backstop";

pub fn rounds() -> u32 {
    setting("DRAINGUARD_ROUNDS", 1)
}

/// Runs one scenario, and prints what it has to say and how long it took.
pub fn scenario(name: &str, steps: impl FnOnce() -> String) {
    let began = Instant::now();
    let outcome = steps();
    println!("{name}: {outcome} ({:.0?})", began.elapsed());
}

pub fn node_of(pod: &Value) -> &str {
    text(&pod["spec"]["nodeName"])
}

/// A StatefulSet of one pod in `default`, which goes to node-1 if it can.
fn stateful_set(name: &str, labels: &Value) -> Value {
    let mut set = deployment(&format!("default/{name}"), 1, labels);
    set["kind"] = json!("StatefulSet");
    let first = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": ["node-1"]});
    let preferred = json!([{"weight": 100, "preference": {"matchExpressions": [first]}}]);
    set["spec"]["template"]["spec"] = json!({
        "containers": [{"name": "main", "image": BUSYBOX}],
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}},
    });
    set
}

/// Has `PRIMARY`, with the labels of Bitnami's chart.
pub fn database() -> Value {
    let labels = json!({
        "app.kubernetes.io/name": "postgresql",
        "app.kubernetes.io/component": "primary",
        "app.kubernetes.io/instance": "pg",
    });
    stateful_set("pg", &labels)
}

/// Has `ORDINARY`.
pub fn web_server() -> Value {
    stateful_set("web", &json!({"app": "web"}))
}

impl RealCluster {
    /// Installs or upgrades, with these folders of `manifests/components`.
    pub(super) fn install(&self, release: &Release, components: &[&str]) {
        let manifests = fs::read(&release.manifests).expect("the release's manifests");
        self.sandbox.write("deploy/install.yaml", manifests);
        // kustomize takes only relative paths.
        let link = self.sandbox.folder().join("checkout");
        if !link.exists() {
            symlink(PROJECT, link).expect("link to the checkout");
        }
        let components =
            components.iter().map(|it| format!("../checkout/manifests/components/{it}"));
        let overlay =
            json!({"resources": ["install.yaml"], "components": Vec::from_iter(components)});
        self.sandbox.write("deploy/kustomization.yaml", overlay.to_string());
        // Validation would have the API server build its OpenAPI documents, which is slow.
        self.kubectl.run("apply --validate=false -k deploy").expect_success();
        self.wait_for_rollout();
    }

    pub(super) fn replicas(&self) -> Vec<Value> {
        self.api.list("/api/v1/namespaces/drainguard/pods")
    }

    /// Waits until drainguard has two pods, both Ready, and returns them.
    #[track_caller]
    pub(super) fn wait_for_replicas(&self) -> [Value; 2] {
        eventually("two replicas and no other pod", || {
            let pods = <[Value; 2]>::try_from(self.replicas()).ok();
            pods.filter(|it| it.iter().all(is_serving)).ok_or_else(|| "see the pods below".into())
        })
    }

    #[track_caller]
    pub(super) fn wait_for_rollout(&self) -> [Value; 2] {
        self.kubectl.run("rollout status -n drainguard deployment/drainguard").expect_success();
        self.wait_for_replicas()
    }

    /// Returns the new pods.
    #[track_caller]
    pub(super) fn restart_drainguard(&self) -> [Value; 2] {
        self.kubectl.run("rollout restart -n drainguard deployment/drainguard").expect_success();
        self.wait_for_rollout()
    }

    #[track_caller]
    pub(super) fn scale_drainguard(&self, replicas: u32) {
        let scale = format!("scale -n drainguard deployment/drainguard --replicas {replicas}");
        self.kubectl.run(&scale).expect_success();
    }

    #[track_caller]
    pub(super) fn signal_replicas(&self, replicas: &[Value], signal: Signal) {
        for pod in replicas {
            assert!(self.signal(pod, signal), "{} has no process", id_of(pod));
        }
    }

    #[track_caller]
    pub(super) fn wait_for_backstop(&self) {
        wait_until("the backstop to be filled", || {
            items(&self.api.get(BACKSTOP)["webhooks"])
                .iter()
                .any(|it| it["name"] == BACKSTOP_WEBHOOK)
        });
    }

    /// The evictions that the fail-open registration has let pass for want of an answer.
    pub(super) fn unanswered(&self) -> u32 {
        let series =
            r#"apiserver_admission_webhook_fail_open_count{name="eviction.drainguard.dev""#;
        let metrics = self.api.get("/metrics");
        let count =
            text(&metrics).lines().find_map(|it| it.strip_prefix(series)?.rsplit(' ').next());
        count.map_or(0, |it| it.parse().expect("a count"))
    }

    #[track_caller]
    pub(super) fn wait_for_pod(&self, id: &str) -> Value {
        eventually(&format!("{id} to be Ready"), || {
            let pod = self.api.find(&pod_path(id)).unwrap_or_default();
            if is_serving(&pod) { Ok(pod) } else { Err(pod["status"].to_string()) }
        })
    }

    /// Whether this very pod is there, and is not being deleted.
    pub(super) fn still_has(&self, pod: &Value) -> bool {
        let now = self.api.find(&pod_path(&id_of(pod)));
        now.is_some_and(|it| {
            it["metadata"]["uid"] == pod["metadata"]["uid"] && !is_terminating(&it)
        })
    }

    pub(super) fn evict(&self, id: &str) -> Reply {
        self.api.send("POST", &format!("{}/eviction", pod_path(id)), &eviction(id))
    }

    /// Waits until drainguard itself denies the primary, by dry runs that could not lose it.
    #[track_caller]
    pub(super) fn wait_until_guarded(&self) {
        let path = format!("{}/eviction?dryRun=All", pod_path(PRIMARY));
        eventually("drainguard to deny the primary", || {
            let reply = self.api.send("POST", &path, &eviction(PRIMARY));
            let is_denied = reply.code == 429 && reply.message().contains("primary/SolePrimary");
            is_denied.then_some(()).ok_or_else(|| format!("{reply:?}"))
        });
    }
}
