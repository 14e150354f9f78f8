//! certs/: the cert-manager component, and the own-CA recipe as written.

use serde_json::json;

use super::render;
use crate::faults::minimal::{self, metric};
use crate::faults::wire::Connection;
use crate::harness::{
    Drainguard, DrainguardOptions, Install, Verdict, manual, mounts, text, tls, wait_until,
};

const RECIPE: &str = "certs/README.md";

#[test]
fn the_cert_manager_component_leads_from_an_issuer_to_the_pod_and_the_registration() {
    let objects = render::with_component("certs/cert-manager");
    let registration = &objects["ValidatingWebhookConfiguration/drainguard"];
    let source = &registration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"];
    let name = text(source).strip_prefix("drainguard/").expect("its namespace");
    let serving = &objects[&format!("Certificate/{name}")]["spec"];
    assert_eq!(serving["dnsNames"], json!([Drainguard::HOST]));

    let ca = &objects["Certificate/drainguard-ca"]["spec"];
    let [issuer, root] = [serving, ca].map(|certificate| {
        &objects[&format!("Issuer/{}", text(&certificate["issuerRef"]["name"]))]["spec"]
    });
    assert_eq!(issuer["ca"]["secretName"], ca["secretName"]);
    assert_eq!((&ca["isCA"], root), (&json!(true), &json!({"selfSigned": {}})));

    // The pod is the one that the next test runs.
    let deployment = &objects["Deployment/drainguard"];
    assert_eq!(*deployment, render::with_component("certs/own-ca")["Deployment/drainguard"]);
    let volume = &deployment["spec"]["template"]["spec"]["volumes"][0];
    assert_eq!(volume["secret"]["secretName"], serving["secretName"]);
}

#[test]
fn the_own_ca_recipe_guards_a_drain_and_renews_without_a_restart() {
    let cluster = minimal::cluster();
    let options = DrainguardOptions {
        install: Install::Kustomize(&["certs/own-ca"]),
        ..DrainguardOptions::default()
    };
    let mut guard = Drainguard::install(&cluster, options);
    for step in ["Make a CA", "Trust the CA", "Issue the certificate"] {
        manual::follow(&cluster, RECIPE, step, &[]);
    }
    let registration = cluster.api.get(Drainguard::REGISTRATION);
    guard.spawn_command(&cluster, mounts::pod_command(&cluster));
    guard.wait_until_reached(&cluster);
    minimal::expect_guarded_drain(&cluster);
    cluster.expect_node_deletion("node-1", Verdict::Denied(&["teardown/GuardedPods"]));

    let replica = &guard.replicas[0];
    let served = || {
        let connection = Connection::open(replica.webhook_address(), &guard.ca_bundle());
        connection.expect("a handshake").certificate()
    };
    let first = served();
    assert!(metric(replica, "drainguard_certificate_expiry_timestamp_seconds") > 0.0);

    // A key that does not fit the certificate is reported, and the last good pair stays.
    let stray_key = tls::new_key().serialize_pem();
    cluster.sandbox.write("etc/drainguard/serving/tls.key", stray_key);
    guard.wait_for_log(&["tls.key"]);
    assert_eq!(served(), first);

    manual::follow(&cluster, RECIPE, "Issue the certificate", &[]);
    mounts::refresh_volumes(&cluster);
    wait_until("the renewed certificate", || served() != first);
    assert_eq!(cluster.api.get(Drainguard::REGISTRATION), registration);
    let account = cluster.api.with_token(&cluster.token(Drainguard::ACCOUNT, None));
    assert_eq!(account.send("PUT", Drainguard::REGISTRATION, &registration).code, 403);
    assert_eq!(account.send("GET", Drainguard::SECRET, &json!(null)).code, 403);
}
