//! Running drainguard's commands, and holding `check` to the webhook's answers.

use std::process::Command;

use serde_json::Value;

use super::{
    Cluster, Drainguard, Kubectl, Output, Reply, eventually, pod_path, split_id, text, tools,
};

impl Kubectl {
    /// `arguments` are split as a shell would split them.
    pub fn drainguard(&self, arguments: &str) -> Command {
        let mut command = self.command(tools::drainguard());
        command.args(shlex::split(arguments).expect("balanced quotes"));
        command
    }
}

impl Output {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

impl Cluster {
    pub fn drainguard(&self, arguments: &str) -> Output {
        self.sandbox.run(&mut self.kubectl.drainguard(arguments))
    }

    /// Puts both binaries where the docs' commands find them.
    pub fn install_cli(&self) {
        let bin = self.sandbox.folder().join("bin");
        std::fs::create_dir_all(&bin).expect("create bin");
        for name in ["drainguard", "kubectl-drainguard"] {
            let built = tools::drainguard().with_file_name(name);
            std::os::unix::fs::symlink(built, bin.join(name)).expect("link the binary");
        }
    }

    /// Waits until `check` gives the reasons that a server dry run of the eviction does.
    #[track_caller]
    pub(super) fn assert_check_agrees_on_eviction(&self, pod: &str) {
        eventually(&format!("check to agree about {pod}"), || {
            let reply = self.api.evict_dry_run(pod);
            let object = self.api.find(&pod_path(pod)).unwrap_or_default();
            let node = text(&object["spec"]["nodeName"]);
            if node.is_empty() || self.rests_on_more_than_the_snapshot(&reply) {
                return Ok(());
            }
            let report = self.drainguard(&format!("check {node} -o json"));
            if report.stderr.contains("there is no node") {
                return same_reasons(&reply, Vec::new());
            }
            let (report, (namespace, name)) = (report.json(), split_id(pod));
            let mut pods = report["nodes"][0]["pods"].as_array().into_iter().flatten();
            let found = pods.find(|it| it["namespace"] == namespace && it["name"] == name);
            let found = found.ok_or("check does not list it")?;
            if reply.code == 429 && found["fate"] == "goes" {
                return Err(format!("check lets it go, against: {}", reply.message()));
            }
            same_reasons(&reply, found["now"]["reasons"].as_array().into_iter().flatten().collect())
        });
    }

    #[track_caller]
    pub(super) fn assert_check_agrees_on_deletion(&self, node: &str, dry_run: impl Fn() -> Reply) {
        eventually(&format!("check --delete to agree about {node}"), || {
            let reply = dry_run();
            let output = self.drainguard(&format!("check {node} --delete --caller admin -o json"));
            if reply.is_success() != (output.code == Some(0)) {
                return Err(format!("{output:?} against {reply:?}"));
            }
            let report = output.json();
            let findings = report["nodes"][0]["findings"].as_array().into_iter().flatten();
            let denials = findings.filter(|finding| finding["effect"] == "denied");
            same_reasons(&reply, denials.map(|finding| &finding["reason"]).collect())
        });
    }

    /// `check` reads no Leases, and has no cache that could be stale.
    fn rests_on_more_than_the_snapshot(&self, reply: &Reply) -> bool {
        let has_attempt =
            |lease: &Value| lease["metadata"]["annotations"].to_string().contains("attempt");
        ["is reserved", "guard/Unverified"].iter().any(|cause| reply.message().contains(cause))
            || self.api.list(Drainguard::LEASES).iter().any(has_attempt)
    }
}

fn same_reasons(reply: &Reply, checked: Vec<&Value>) -> Result<(), String> {
    let mut checked: Vec<&str> = checked.into_iter().map(text).collect();
    checked.sort_unstable();
    checked.dedup();
    // The API server's own causes, such as a budget's, have no rule.
    let answered: Vec<&str> =
        reply.causes().into_iter().filter(|cause| cause.contains('/')).collect();
    if checked == answered {
        Ok(())
    } else {
        Err(format!("check says {checked:?}, the webhook {answered:?}"))
    }
}
