//! Asking the API server for evictions and Node changes, and expecting drainguard's verdict.

use serde_json::{Value, json};

use super::api::{Api, Reply, node_path, pod_path, split_id};
use super::cluster::Cluster;
use super::wait::eventually;

/// Reasons are written `rule/Reason`.
#[derive(Clone, Copy, Debug)]
pub enum Verdict<'a> {
    /// Allowed, with or without warnings.
    Allowed,
    /// Allowed with no warning.
    Untouched,
    /// Allowed, with a warning that contains each of these.
    Warned(&'a [&'a str]),
    /// Denied for exactly these reasons.
    Denied(&'a [&'a str]),
    /// Answered with a 404 and a warning for this reason.
    Skipped(&'a str),
}

impl Verdict<'_> {
    fn matches(self, reply: &Reply, denial_code: u16) -> bool {
        match self {
            Verdict::Allowed => reply.is_success(),
            Verdict::Untouched => reply.is_success() && reply.warnings.is_empty(),
            Verdict::Warned(needles) => {
                reply.is_success() && needles.iter().all(|it| reply.warning(it).is_some())
            }
            Verdict::Denied(reasons) => {
                let mut reasons = reasons.to_vec();
                reasons.sort_unstable();
                reply.code == denial_code && reply.causes() == reasons
            }
            Verdict::Skipped(reason) => reply.code == 404 && reply.warning(reason).is_some(),
        }
    }

    /// drainguard answers from a cache, so its verdict follows a change by a moment.
    #[track_caller]
    fn wait(self, what: &str, denial_code: u16, dry_run: impl Fn() -> Reply) -> Reply {
        eventually(&format!("{what} to be {self:?}"), || match dry_run() {
            reply if self.matches(&reply, denial_code) => Ok(reply),
            reply => Err(format!("{} {:?} {:?}", reply.code, reply.message(), reply.warnings)),
        })
    }
}

impl Cluster {
    /// Waits until a server dry run of the eviction gets this verdict, and `check` agrees.
    #[track_caller]
    pub fn expect_eviction(&self, pod: &str, verdict: Verdict) -> Reply {
        let reply = self.expect_eviction_by(&self.api, pod, verdict);
        self.assert_check_agrees_on_eviction(pod);
        reply
    }

    /// Waits until the pod could be evicted because no drainguard is there to object.
    #[track_caller]
    pub fn expect_unguarded(&self, pod: &str) {
        self.expect_eviction_by(&self.api, pod, Verdict::Untouched);
    }

    #[track_caller]
    pub fn expect_eviction_by(&self, caller: &Api, pod: &str, verdict: Verdict) -> Reply {
        verdict.wait(&format!("evicting {pod}"), 429, || caller.evict_dry_run(pod))
    }

    /// Waits until a server dry run of the node's DELETE gets this verdict, and `check` agrees.
    #[track_caller]
    pub fn expect_node_deletion(&self, node: &str, verdict: Verdict) -> Reply {
        let path = format!("{}?dryRun=All", node_path(node));
        let dry_run = || self.api.send("DELETE", &path, &Value::Null);
        let reply = verdict.wait(&format!("deleting {node}"), 403, dry_run);
        self.assert_check_agrees_on_deletion(node, dry_run);
        reply
    }

    /// Waits until a server dry run of this merge patch to the node's `spec` gets this verdict.
    #[track_caller]
    pub fn expect_node_change(&self, node: &str, spec: &Value, verdict: Verdict) -> Reply {
        let path = format!("{}?dryRun=All", node_path(node));
        verdict.wait(&format!("setting {spec} on {node}"), 403, || {
            self.api.send("PATCH", &path, &json!({"spec": spec}))
        })
    }
}

impl Api {
    #[track_caller]
    pub fn evict(&self, pod: &str) -> Reply {
        self.post_eviction(pod, "", &eviction(pod))
    }

    #[track_caller]
    pub fn evict_dry_run(&self, pod: &str) -> Reply {
        self.post_eviction(pod, "?dryRun=All", &eviction(pod))
    }

    #[track_caller]
    pub fn post_eviction(&self, pod: &str, query: &str, eviction: &Value) -> Reply {
        let path = format!("{}/eviction{query}", pod_path(pod));
        self.send("POST", &path, eviction)
    }
}

pub fn eviction(pod: &str) -> Value {
    let (namespace, name) = split_id(pod);
    json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": namespace, "name": name},
    })
}

/// The last command of each finding in a message, as a user would copy it.
pub fn suggested_commands(message: &str) -> Vec<&str> {
    let last = |finding| {
        let starts = [": kubectl ", ": drainguard ", "`kubectl ", "`drainguard "];
        let at = starts.iter().filter_map(|start| str::rfind(finding, start)).max()?;
        finding[at + 1..].trim_start().split('`').next()
    };
    message.split(" Also: ").filter_map(last).collect()
}
