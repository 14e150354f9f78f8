//! Installing and starting `drainguard serve`, and what it says when it cannot start.

use serde_json::{Value, json};

use crate::harness::fixtures::Cnpg;
use crate::harness::tls::{self, Authority};
use crate::harness::{
    Cluster, ClusterOptions, Drainguard, DrainguardOptions, Install, PROJECT, Port, Verdict, tools,
    wait_until,
};

const CLUSTER_ROLE: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/drainguard";

#[test]
fn the_manifests_apply_as_shipped_and_guard_from_the_first_answer() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1"]);
    Cnpg::start(&cluster, "db/orders", &["node-1"]);

    let manifests = shlex::try_quote(PROJECT).expect("a path");
    let applied = cluster.kubectl.run(&format!("apply -k {manifests}/manifests"));
    assert_eq!(applied.expect_success().stderr, "");
    // The namespace enforces the restricted Pod Security profile on these.
    cluster.wait_for_ready("drainguard/*", 2);
    let options = DrainguardOptions { install: Install::Existing, ..DrainguardOptions::default() };
    let guard = Drainguard::start_with(&cluster, options);

    assert_eq!(cluster.api.evict("db/orders-1").causes(), ["primary/SolePrimary"]);
    for path in ["/healthz", "/readyz", "/metrics"] {
        guard.replicas[0].ops_get(path).expect(path).expect_success();
    }
}

#[test]
fn a_bad_flag_key_pair_or_kubeconfig_is_named_in_one_line() {
    let cluster = Cluster::start_with(ClusterOptions::api_server_only());
    let _installed = Drainguard::install(&cluster, DrainguardOptions::default());
    let authority = Authority::new();
    cluster.sandbox.write("good.crt", authority.issue(Drainguard::HOST).certificate);
    cluster.sandbox.write("other.key", authority.issue(Drainguard::HOST).key);
    cluster.sandbox.write("garbage", "{not: [what, was expected");
    let (webhook, ops) = (Port::reserve(), Port::reserve());
    let serve = |flags: &str, kubeconfig: Option<&str>| {
        let mut command = cluster.kubectl.command(tools::drainguard());
        command.args(["serve", &format!("--listen={webhook}"), &format!("--ops-listen={ops}")]);
        command.args(flags.split_whitespace());
        command.envs(kubeconfig.map(|path| ("KUBECONFIG", path)));
        cluster.sandbox.run(&mut command).expect_failure().stderr
    };

    // A usage error is followed by a hint.
    for (flags, named) in [("--lisen=1", "--lisen"), ("--tls-cert=good.crt", "--tls-key")] {
        let error = serve(flags, None);
        let complaint = error.split("\n\n").next().unwrap_or_default();
        assert!(complaint.contains(named), "{flags}: {error}");
    }
    for (flags, kubeconfig, named) in [
        ("--tls-cert=absent.crt --tls-key=other.key", None, "absent.crt"),
        ("--tls-cert=garbage --tls-key=other.key", None, "garbage"),
        ("--tls-cert=good.crt --tls-key=garbage", None, "garbage"),
        ("--tls-cert=good.crt --tls-key=other.key", None, "other.key"),
        ("", Some("absent-config"), "absent-config"),
        ("", Some("garbage"), "kubeconfig"),
    ] {
        let error = serve(flags, kubeconfig);
        assert_eq!(error.lines().count(), 1, "{flags} {kubeconfig:?}: {error}");
        assert!(error.contains(named), "{flags} {kubeconfig:?}: {error}");
    }
}

#[test]
fn a_missing_rbac_verb_is_named_and_keeps_it_from_turning_ready() {
    let cluster = Cluster::start_with(ClusterOptions::api_server_only());
    let mut guard = Drainguard::install(&cluster, DrainguardOptions::default());
    let mut rules = cluster.api.get(CLUSTER_ROLE)["rules"].take();
    for rule in rules.as_array_mut().expect("rules") {
        if rule["resources"] == json!(["poddisruptionbudgets"]) {
            rule["verbs"] = json!(["watch"]);
        }
    }
    cluster.api.patch(CLUSTER_ROLE, &json!({"rules": rules}));
    let account = cluster.api.with_token(&cluster.token(Drainguard::ACCOUNT, None));
    wait_until("the permission to be gone", || {
        account.send("GET", "/apis/policy/v1/poddisruptionbudgets", &Value::Null).code == 403
    });

    let replica = guard.spawn(&cluster);

    let line = replica.process.wait_for_line("poddisruptionbudgets");
    assert!(line.contains("list"), "{line}");
    assert!(!replica.is_ready());
}

#[test]
fn certificate_files_are_reloaded_and_the_registration_is_left_alone() {
    let cluster = Cluster::start_with(ClusterOptions::api_server_only());
    cluster.add_nodes(&["node-1"]);
    Cnpg::start(&cluster, "db/orders", &["node-1"]);
    let (old, new) = (Authority::new(), Authority::new());
    let write_files = |authority: &Authority| {
        let identity = authority.issue(Drainguard::HOST);
        cluster.sandbox.write("tls.crt", identity.certificate);
        cluster.sandbox.write("tls.key", identity.key);
    };
    write_files(&old);
    let options = DrainguardOptions {
        flags: vec!["--tls-cert=tls.crt".into(), "--tls-key=tls.key".into()],
        ..DrainguardOptions::default()
    };
    let mut guard = Drainguard::install(&cluster, options);
    guard.set_ca_bundle(&(old.pem() + &new.pem()));
    let registration = cluster.api.get(Drainguard::REGISTRATION);
    guard.spawn(&cluster);
    guard.wait_until_reached(&cluster);
    let serves = |authority: &Authority| {
        let client = tls::client(&authority.pem(), None);
        guard.replicas[0].post(&client, "/validate/node", b"").is_ok()
    };
    assert!(serves(&old) && !serves(&new));

    write_files(&new);

    wait_until("the new certificate to be served", || serves(&new));
    assert!(!serves(&old));
    cluster.expect_eviction("db/orders-1", Verdict::Denied(&["primary/SolePrimary"]));
    assert_eq!(cluster.api.get(Drainguard::REGISTRATION), registration);
    assert_eq!(cluster.api.find(Drainguard::SECRET), None);
}
