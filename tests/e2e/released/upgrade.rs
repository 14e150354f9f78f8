//! The upgrade from the release, by the commands in docs/install.md, while evictions keep coming.
//!
//! It needs that release's checkout and binary, so it is run by hand: see docs/contributing.md.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::RECORDS;
use crate::faults::load::Load;
use crate::faults::minimal;
use crate::harness::mounts::pod_command;
use crate::harness::tools::HELM;
use crate::harness::{
    Cluster, ClusterOptions, Drainguard, DrainguardOptions, Install, PROJECT, Signal, items,
    manual, wait_until,
};

const POLICY: &str = "/apis/drainguard.dev/v1alpha1/drainpolicies/default";

#[test]
#[ignore = "needs the release's checkout and binary"]
fn with_kustomize() {
    upgrade("Install with kustomize");
}

#[test]
#[ignore = "needs the release's checkout and binary"]
fn with_helm() {
    upgrade("Install with Helm");
}

fn given(variable: &str) -> PathBuf {
    let path = std::env::var_os(variable).unwrap_or_else(|| panic!("set {variable}"));
    fs::canonicalize(path).expect(variable)
}

/// Puts a checkout's manifests in the sandbox, changed only so that the API server dials loopback.
/// A patch after the install would leave a gap of the test's own making.
fn check_out(cluster: &Cluster, checkout: &Path, port: u16) {
    let script = format!(
        r#"rm -rf manifests certs
        cp -RP "$0/manifests" "$0/certs" .
        sed -i 's/port: 443$/port: {port}/' manifests/base/webhook.yaml
        printf '  type: ExternalName\n  externalName: localhost\n' >> manifests/base/service.yaml"#
    );
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script]).arg(checkout).current_dir(cluster.sandbox.folder());
    cluster.sandbox.run(&mut shell).expect_success();
}

fn upgrade(step: &str) {
    let (checkout, binary) = (given("RELEASED_CHECKOUT"), given("RELEASED_BINARY"));
    let cluster = minimal::cluster_with(ClusterOptions::default());
    let bin = cluster.sandbox.folder().join("bin");
    fs::create_dir(&bin).expect("create a folder");
    symlink(HELM.program("helm"), bin.join("helm")).expect("link to helm");
    let install = |tag| {
        manual::follow(&cluster, "docs/install.md", step, &[("IMAGE", "mine"), ("TAG", tag)]);
    };

    let options = DrainguardOptions { install: Install::Later, binary, ..Default::default() };
    let mut guard = Drainguard::install(&cluster, options);
    check_out(&cluster, &checkout, guard.service_port());
    install("released");
    guard.spawn(&cluster);
    guard.spawn(&cluster);
    guard.wait_until_reached(&cluster);
    cluster.set_policy(&json!({"mode": "Enforce", "trustedUsers": ["someone"]}));
    let failed_open = guard.failed_open(&cluster);
    let load = Load::of_evictions(&cluster, 4);
    wait_until("a record", || !cluster.api.list(RECORDS).is_empty());
    let before = kept(&cluster);

    // The old replicas meet the new CRDs, RBAC and registration first, and then go one by one.
    check_out(&cluster, Path::new(PROJECT), guard.service_port());
    cluster.kubectl.paste("manifests/helm/sync").expect_success();
    install("next");
    for old in 0..2 {
        load.wait_for_more();
        guard.spawn_command(&cluster, pod_command(&cluster)).wait_until_ready();
        guard.replicas[old].process.signal(Signal::Terminate);
        guard.replicas[old].process.wait_for_success();
    }
    let evictions = load.finish();
    println!("{step}: all {evictions} evictions were denied");

    assert_eq!(guard.failed_open(&cluster), failed_open);
    assert_eq!(kept(&cluster), before);
    wait_until("one record to count every denial", || {
        let records = cluster.api.list(RECORDS);
        Vec::from_iter(records.iter().map(|record| &record["spec"]["count"])) == [evictions]
    });
    let registration = cluster.api.get(Drainguard::REGISTRATION);
    for webhook in items(&registration["webhooks"]) {
        assert_eq!(webhook["clientConfig"]["caBundle"], before["caBundle"], "{}", webhook["name"]);
    }
    cluster.drainguard("status").expect_success();
    minimal::expect_guarded_drain(&cluster);
}

fn kept(cluster: &Cluster) -> Value {
    let registration = cluster.api.get(Drainguard::REGISTRATION);
    json!({
        "caBundle": registration["webhooks"][0]["clientConfig"]["caBundle"],
        "certificate": cluster.api.get(Drainguard::SECRET)["data"]["tls.crt"],
        "record": cluster.api.list(RECORDS)[0]["metadata"]["uid"],
        "policy": cluster.api.get(POLICY)["spec"]["trustedUsers"],
    })
}
