//! `.ci/release`, and each file of a release at work outside the checkout.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{image, outside};
use crate::faults::minimal;
use crate::harness::mounts::DEPLOYMENT;
use crate::harness::tools::{self, ACTIONLINT, HELM};
use crate::harness::{
    Cluster, Drainguard, DrainguardOptions, Install, PROJECT, Sandbox, manual, text,
};

const PAGE: &str = "docs/install.md";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const IMAGE: &str = "registry.example/team/drainguard";

#[test]
#[ignore = "needs buildah, and builds the crate again"]
fn each_file_of_a_release_does_its_job() {
    let host = Sandbox::new();
    link_tools(host.folder());
    let script = format!(
        r#"PATH=$PWD/bin:$PATH KUBECONFIG=/dev/null "$CHECKOUT/.ci/release" \
            --profile dev --image {IMAGE} team/drainguard v{VERSION}
        cd dist
        sha256sum --check SHA256SUMS
        test "$(wc -l < SHA256SUMS)" = "$(ls | grep -cv SHA256SUMS)""#
    );
    outside::build(host.folder(), &script);
    let release = host.folder().join("dist");
    let existing = || DrainguardOptions { install: Install::Existing, ..Default::default() };
    {
        let cluster = cluster_with_files(&release);
        the_krew_manifest_leads_to_a_plugin(&cluster);
        install(&cluster, "With kubectl");
        let mut guard = Drainguard::install(&cluster, existing());
        let archive = format!("oci-archive:dist/drainguard-{VERSION}-image.tar");
        image::expect_to_guard(&cluster, &mut guard, &host, &archive);
        cluster.kubectl.paste("PATH=$PWD/bin:$PATH kubectl drainguard status").expect_success();
    }
    let cluster = cluster_with_files(&release);
    manual::follow(&cluster, PAGE, "The CLI", &[("VERSION", VERSION), ("PLATFORM", &platform())]);
    install(&cluster, "With Helm");
    let binary = cluster.sandbox.folder().join("drainguard");
    let _guard = Drainguard::start_with(&cluster, DrainguardOptions { binary, ..existing() });
    minimal::expect_guarded_drain(&cluster);
}

fn platform() -> String {
    format!("linux-{}", if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" })
}

fn link_tools(folder: &Path) {
    fs::create_dir(folder.join("bin")).expect("create a folder");
    symlink(HELM.program("helm"), folder.join("bin/helm")).expect("link to helm");
    symlink(tools::kubectl(), folder.join("bin/kubectl")).expect("link to kubectl");
}

fn cluster_with_files(release: &Path) -> Cluster {
    let cluster = minimal::cluster();
    link_tools(cluster.sandbox.folder());
    for file in fs::read_dir(release).expect("the release").flatten() {
        symlink(file.path(), cluster.sandbox.folder().join(file.file_name())).expect("link");
    }
    cluster
}

fn install(cluster: &Cluster, step: &str) {
    manual::follow(cluster, PAGE, step, &[("VERSION", VERSION)]);
    let pod = &cluster.api.get(DEPLOYMENT)["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["image"], format!("{IMAGE}:{VERSION}"));
}

/// Takes krew's steps, as neither Debian nor conda-forge has it: verify, unpack and link.
fn the_krew_manifest_leads_to_a_plugin(cluster: &Cluster) {
    let manifest = fs::read_to_string(cluster.sandbox.folder().join("drainguard.yaml"));
    let manifest: Value = serde_saphyr::from_str(&manifest.expect("the manifest")).expect("YAML");
    assert_eq!(manifest["spec"]["version"], format!("v{VERSION}"));
    let (entry, platform) = (&manifest["spec"]["platforms"][0], platform());
    let (os, arch) = platform.split_once('-').expect("os-arch");
    assert_eq!(entry["selector"]["matchLabels"], json!({"os": os, "arch": arch}));
    let folder = format!("https://github.com/team/drainguard/releases/download/v{VERSION}/");
    let archive = text(&entry["uri"]).strip_prefix(&folder).expect("the release's address");
    let steps = format!(
        "echo '{}  {archive}' | sha256sum --check && mkdir store && tar -xzf {archive} -C store \
         && ln -s ../store/{} bin/kubectl-{}",
        text(&entry["sha256"]),
        text(&entry["bin"]),
        text(&manifest["metadata"]["name"]),
    );
    cluster.kubectl.paste(&steps).expect_success();
    let preview = cluster.kubectl.paste("PATH=$PWD/bin:$PATH kubectl drainguard check node-1");
    assert_eq!(preview.code, Some(1), "{preview:?}");
    assert!(preview.stdout.contains("primary/SolePrimary"), "{preview:?}");
}

#[test]
fn a_wrong_argument_is_named_before_anything_is_built() {
    let sandbox = Sandbox::new();
    for (arguments, named) in [
        ("team/drainguard".to_owned(), "VERSION"),
        ("team/drainguard 0.0.0".to_owned(), "Cargo.toml has version"),
        (format!("drainguard {VERSION}"), "OWNER/REPOSITORY"),
        (format!("team/drainguard {VERSION} --image {IMAGE}:latest"), "no tag"),
        (format!("team/drainguard {VERSION} --only chart"), "binary or packages"),
        (format!("team/drainguard {VERSION} --out"), "needs a value"),
        (format!("team/drainguard {VERSION} --push"), "no option --push"),
    ] {
        let mut release = Command::new(format!("{PROJECT}/.ci/release"));
        let output = sandbox.run(release.args(arguments.split(' ')).current_dir(sandbox.folder()));
        assert_eq!(output.code, Some(2), "{arguments}");
        assert!(output.stderr.contains(named), "{arguments}: {}", output.stderr);
        assert!(!sandbox.folder().join("dist").exists());
    }
}

#[test]
fn the_workflow_passes_actionlint() {
    let mut actionlint = Command::new(ACTIONLINT.pinned("actionlint"));
    actionlint.arg(".github/workflows/release.yaml").current_dir(PROJECT);
    Sandbox::new().run(&mut actionlint).expect_success();
}
