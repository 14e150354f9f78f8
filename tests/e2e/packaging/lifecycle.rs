//! Install, upgrade and uninstall, each by the commands in docs/install.md.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::render;
use crate::faults::minimal::{self, SOLE_PRIMARY};
use crate::harness::mounts::DEPLOYMENT;
use crate::harness::tools::HELM;
use crate::harness::{
    Cluster, ClusterOptions, Drainguard, DrainguardOptions, Install, manual, path_of, wait_until,
};

const PAGE: &str = "docs/install.md";
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const RECORDS: &str = "/apis/drainguard.dev/v1alpha1/drainrecords";
const POLICY: &str = "/apis/drainguard.dev/v1alpha1/drainpolicies/default";

/// A cluster whose sandbox holds an older release: its CRDs have no columns yet.
fn cluster_with_old_checkout() -> Cluster {
    let cluster = minimal::cluster_with(ClusterOptions {
        controllers: &["deployment", "replicaset", "namespace"],
        ..ClusterOptions::default()
    });
    let folder = cluster.sandbox.folder();
    manual::copy_from_checkout(&["manifests", "certs"], folder);
    let file = folder.join("manifests/base/crds.yaml");
    let crds = render::objects(&fs::read_to_string(&file).expect("read the CRDs"));
    let older = crds.into_values().map(|mut crd| {
        crd["spec"]["versions"][0]["additionalPrinterColumns"] = json!([]);
        format!("---\n{crd}\n")
    });
    fs::write(file, older.collect::<String>()).expect("write the CRDs");
    cluster.kubectl.paste("manifests/helm/sync").expect_success();
    cluster
}

/// Runs the install step with one tag and, from the present checkout, with the next.
#[track_caller]
fn install_and_upgrade(cluster: &Cluster, step: &str) -> Drainguard {
    let install = |tag| manual::follow(cluster, PAGE, step, &[("IMAGE", "mine"), ("TAG", tag)]);
    let has_columns = || {
        let crd = cluster.api.get(&format!("{CRDS}/drainrecords.drainguard.dev"));
        crd["spec"]["versions"][0]["additionalPrinterColumns"][0].is_object()
    };
    install("1.0");
    assert!(!has_columns());
    let options =
        DrainguardOptions { install: Install::Existing, pods: 2, ..DrainguardOptions::default() };
    let guard = Drainguard::start_with(cluster, options);
    cluster.api.create(&json!({
        "apiVersion": "drainguard.dev/v1alpha1",
        "kind": "DrainPolicy",
        "metadata": {"name": "default"},
        "spec": {"mode": "Enforce"},
    }));
    minimal::expect_guarded_drain(cluster);
    wait_until("a record", || !cluster.api.list(RECORDS).is_empty());
    let kept = || (guard.ca_bundle(), uids(cluster));
    let before = kept();

    // The harness's port is not the user's doing, so it must not conflict with the upgrade.
    let shipped = json!({"service": {"port": 443}});
    let webhooks = ["eviction.drainguard.dev", "node.drainguard.dev", "pod.drainguard.dev"]
        .map(|name| json!({"name": name, "clientConfig": shipped}));
    cluster.api.patch_strategically(Drainguard::REGISTRATION, &json!({"webhooks": webhooks}));
    manual::copy_from_checkout(&["manifests"], cluster.sandbox.folder());
    install("1.1");
    guard.apply_manifests(cluster);

    assert!(has_columns());
    let pod = &cluster.api.get(DEPLOYMENT)["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["image"], "mine:1.1");
    assert_eq!(kept(), before);
    minimal::expect_guarded_drain(cluster);
    guard
}

/// Of the policy and the first record.
fn uids(cluster: &Cluster) -> [Value; 2] {
    let objects = [cluster.api.get(POLICY), cluster.api.list(RECORDS).remove(0)];
    objects.map(|object| object["metadata"]["uid"].clone())
}

#[track_caller]
fn expect_nothing_left(cluster: &Cluster) {
    let overlay = json!({"resources": ["../manifests", "../manifests/handover"]});
    for (key, object) in render::kustomize(&overlay) {
        wait_until(&format!("{key} to be gone"), || cluster.api.find(&path_of(&object)).is_none());
    }
    assert_eq!(cluster.api.find(Drainguard::SECRET), None);
    cluster.expect_unguarded(SOLE_PRIMARY);
}

#[test]
fn with_kustomize() {
    let cluster = cluster_with_old_checkout();
    let _guard = install_and_upgrade(&cluster, "Install with kustomize");

    // The network policy is refused until it has an address.
    let mut objects = render::with_component("manifests/components/network-policy");
    let mut policy = objects.remove("NetworkPolicy/drainguard").expect("the policy");
    let policies = "/apis/networking.k8s.io/v1/namespaces/drainguard/networkpolicies";
    let refusal = cluster.api.send("POST", policies, &policy);
    assert!(refusal.message().contains("SET-TO-THE-API-SERVERS-CIDR"), "{refusal:?}");
    policy["spec"]["ingress"][0]["from"][0]["ipBlock"]["cidr"] = json!("192.0.2.0/28");
    cluster.api.create(&policy);

    manual::follow(&cluster, PAGE, "Uninstall with kustomize", &[]);
    expect_nothing_left(&cluster);
}

#[test]
fn with_helm() {
    let cluster = cluster_with_old_checkout();
    let bin = cluster.sandbox.folder().join("bin");
    fs::create_dir(&bin).expect("create a folder");
    symlink(HELM.program("helm"), bin.join("helm")).expect("link to helm");
    let _guard = install_and_upgrade(&cluster, "Install with Helm");
    let before = uids(&cluster);

    manual::follow(&cluster, PAGE, "Uninstall with Helm", &[]);
    assert_eq!(cluster.api.find(Drainguard::REGISTRATION), None);
    assert_eq!(uids(&cluster), before);

    // A later install, here from a packaged chart, takes over what was kept.
    let packaged = "bin/helm package manifests/helm/drainguard && rm -r manifests certs \
        && bin/helm install drainguard drainguard-*.tgz -n drainguard --create-namespace \
        --set image.repository=mine,handover.enabled=true,failClosed.enabled=true";
    cluster.kubectl.paste(packaged).expect_success();
    assert_eq!(uids(&cluster), before);

    manual::follow(&cluster, PAGE, "Uninstall with Helm", &[]);
    manual::follow(&cluster, PAGE, "Remove what Helm keeps", &[]);
    expect_nothing_left(&cluster);
}
