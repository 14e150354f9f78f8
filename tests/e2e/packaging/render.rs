//! Rendering the manifests with real kustomize and real Helm, and no cluster.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::tools::{self, HELM};
use crate::harness::{Output, PROJECT, Sandbox, text};

/// By `Kind/name`.
pub type Objects = BTreeMap<String, Value>;

pub fn objects(yaml: &str) -> Objects {
    let objects: Vec<Value> = serde_saphyr::from_multiple(yaml).expect("YAML");
    let key = |it: &Value| format!("{}/{}", text(&it["kind"]), text(&it["metadata"]["name"]));
    objects.into_iter().map(|it| (key(&it), it)).collect()
}

/// Renders an overlay that stands in the checkout's `deploy`, as in docs/install.md.
#[track_caller]
pub fn kustomize(overlay: &Value) -> Objects {
    let sandbox = Sandbox::new();
    for folder in ["manifests", "certs"] {
        symlink(Path::new(PROJECT).join(folder), sandbox.folder().join(folder)).expect("link");
    }
    sandbox.write("deploy/kustomization.yaml", overlay.to_string());
    let rendered = run(&sandbox, tools::kubectl(), &["kustomize", "deploy"]);
    objects(&rendered.expect_success().stdout)
}

#[track_caller]
pub fn with_component(path: &str) -> Objects {
    kustomize(&json!({"resources": ["../manifests"], "components": [format!("../{path}")]}))
}

/// `values` are as for `--set`.
pub fn helm(namespace: &str, values: &str) -> Output {
    let chart = format!("{PROJECT}/manifests/helm/drainguard");
    let arguments = ["template", "drainguard", &chart, "-n", namespace, "--set", values];
    run(&Sandbox::new(), &HELM.program("helm"), &arguments)
}

fn run(sandbox: &Sandbox, program: &Path, arguments: &[&str]) -> Output {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", sandbox.folder());
    sandbox.run(command.args(arguments).current_dir(sandbox.folder()))
}
