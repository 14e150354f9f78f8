//! `--client-ca`, with the API server set up as docs/security.md says.

use super::minimal::{self, EVICTION_ROUTE, SOLE_PRIMARY, review};
use crate::harness::tls::{self, Authority};
use crate::harness::{
    ClusterOptions, Drainguard, DrainguardOptions, Install, Sandbox, manual, mounts, wait_until,
};

const PAGE: &str = "docs/security.md";

#[test]
fn only_a_caller_with_a_certificate_from_the_ca_can_post_a_review() {
    let authority = Authority::new();
    let identity = authority.issue("kube-apiserver");
    // The API server needs these at absolute paths before it starts.
    let admission = Sandbox::new();
    let folder = admission.folder().display().to_string();
    let documented = manual::blocks(PAGE, "Give the API server its certificate");
    let moved = |text: &str| text.replace("/etc/kubernetes/admission", &folder);
    let configuration = admission.write("admission.yaml", moved(&documented[0]));
    let kubeconfig = moved(&documented[1]);
    admission.write("kubeconfig.yaml", &kubeconfig);
    admission.write("client.crt", &identity.certificate);
    admission.write("client.key", &identity.key);
    let flag = format!("--admission-control-config-file={}", configuration.display());
    let cluster = minimal::cluster_with(ClusterOptions {
        api_server_flags: vec![flag],
        files: vec![("ca.crt".to_owned(), authority.pem())],
        ..ClusterOptions::api_server_only()
    });
    let (primary, _) = minimal::add_pair(&cluster, "db/pair");

    let options = DrainguardOptions {
        install: Install::Kustomize(&["manifests/components/client-ca"]),
        ..DrainguardOptions::default()
    };
    let mut guard = Drainguard::install(&cluster, options);
    manual::follow(&cluster, PAGE, "Require it", &[]);
    let command = mounts::pod_command(&cluster);
    guard.spawn_command(&cluster, command).wait_until_ready();
    wait_until("a caBundle", || !guard.ca_bundle().is_empty());

    let forgery = review(&primary).to_string();
    let post = |identity| {
        let client = tls::client(&guard.ca_bundle(), identity);
        guard.replicas[0].post(&client, EVICTION_ROUTE, forgery.as_bytes())
    };
    let stranger = Authority::new().issue("kube-apiserver");
    post(None).expect_err("no certificate");
    post(Some(&stranger)).expect_err("a certificate from another CA");
    assert!(cluster.api.list(Drainguard::LEASES).is_empty());
    // The same review from a trusted caller shows what was kept out.
    post(Some(&identity)).expect("a reply").expect_success();
    assert_eq!(cluster.api.list(Drainguard::LEASES).len(), 1);

    // The user's name must carry any port but 443. Until it does, the API server is a stranger too.
    wait_until("a refusal", || cluster.api.evict_dry_run(SOLE_PRIMARY).failed_closed());
    assert!(guard.failed_open(&cluster) > 0.0);
    let registration = cluster.api.get(Drainguard::REGISTRATION);
    let port = &registration["webhooks"][0]["clientConfig"]["service"]["port"];
    let with_port = kubeconfig.replace(Drainguard::HOST, &format!("{}:{port}", Drainguard::HOST));
    admission.write("kubeconfig.yaml", with_port);
    cluster.restart_api_server();
    guard.wait_until_reached(&cluster);
    minimal::expect_guarded_drain(&cluster);
}
