//! While a gate fails, no node starts.

use std::time::Duration;

use axum::extract::Request;
use axum::http::StatusCode;

use super::{ALL, assert_ends, finish, run, spawn, traces, user};
use crate::harness::fixtures::App;
use crate::harness::tls::{Authority, Server};
use crate::harness::{Cluster, ClusterOptions, Machines, Port, Prometheus, Signal, wait_until};

#[test]
fn a_command_is_asked_before_each_node_and_after_the_last() {
    let cluster = Cluster::start_with(ClusterOptions::api_server_only());
    cluster.add_nodes(&["node-1", "node-2"]);
    let sre = user(&cluster, "drainguard-drain");
    let gate = r#"--gate true --gate 'test ! -e sick || { echo checking; printf "lag is \033[1m9 s\n" >&2; exit 4; }'"#;

    cluster.sandbox.write("sick", "");
    let held = run(&cluster, &sre, &format!("{ALL} --delete --yes --timeout 6s {gate}"));
    assert_ends(&held, 1, &["--gate 2: lag is", "exit status: 4", "0 of 2 nodes"]);
    assert!(!held.stdout.contains('\x1b') && traces(&cluster).is_empty(), "{held:?}");

    let heal = || std::fs::remove_file(cluster.sandbox.folder().join("sick")).expect("remove it");
    let mut roll =
        spawn(&cluster, &sre, &format!("{ALL} --delete --yes --exec 'touch sick' {gate}"));
    for left in [2, 1, 0] {
        wait_until("the gate to hold", || {
            let stored = cluster.drainguard("status").stdout;
            stored.contains(&format!("{} of 2", 2 - left)) && stored.contains("lag is")
        });
        assert_eq!(cluster.api.list("/api/v1/nodes").len(), left);
        roll.assert_running();
        heal();
    }
    assert!(finish(roll).contains("waiting at most 29m"));
}

#[test]
fn a_node_that_an_earlier_run_began_is_not_emptied_while_a_gate_fails() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1"]);
    let web = App::deployment("shop/web", 2).max_unavailable(1);
    let pods = web.start(&cluster);
    cluster.add_nodes(&["node-2"]);
    let sre = user(&cluster, "drainguard-drain");
    cluster.kubelet.delay_ready(&web.pods(), Duration::from_secs(3600));
    let mut first = spawn(&cluster, &sre, "node-1 --yes");
    first.wait_for_line("evicted");
    first.signal(Signal::Terminate);
    assert_eq!(first.wait().code(), Some(1), "{}", first.output());
    cluster.kubelet.delay_ready(&web.pods(), Duration::ZERO);
    let left = || pods.iter().filter(|pod| cluster.living_uid(pod).is_some()).count();
    web.wait_until_whole(&cluster);

    let held = run(&cluster, &sre, "node-1 --yes --gate false --timeout 6s");
    assert_ends(&held, 1, &["the gates to pass"]);
    assert_eq!(left(), 1);
    finish(spawn(&cluster, &sre, "node-1 --yes --gate true"));
    assert_eq!(left(), 0);
}

#[test]
fn a_query_holds_while_an_alert_fires_and_on_any_error() {
    let cluster = Cluster::start_with(ClusterOptions::api_server_only());
    cluster.add_nodes(&["node-1"]);
    let (sre, machines) =
        (user(&cluster, "drainguard-drain"), Machines::start(&cluster, Duration::ZERO));
    let prometheus = Prometheus::start(&cluster.sandbox, "127.0.0.1");
    // Prometheus knows no tokens, so it runs behind a proxy that does.
    let (authority, port, behind) = (Authority::new(), Port::reserve(), prometheus.url.clone());
    let forward = async move |request: Request| {
        let path = request.uri().to_string();
        if path.starts_with("/hang") {
            std::future::pending::<()>().await;
        }
        if request.headers().get("authorization").is_none_or(|it| it != "Bearer secret") {
            return (StatusCode::UNAUTHORIZED, "who are you?".to_owned());
        }
        let ask = ureq::get(format!("{behind}{}", path.trim_start_matches("/prometheus")));
        let mut answer =
            ask.config().proxy(None).http_status_as_error(false).build().call().expect("an answer");
        (answer.status(), answer.body_mut().read_to_string().expect("text"))
    };
    let _proxy = Server::start(
        port.address(),
        &authority.issue("127.0.0.1"),
        axum::Router::new().fallback(forward),
    );
    cluster.sandbox.write("ca.crt", authority.pem());
    cluster.sandbox.write("other.crt", Authority::new().pem());
    cluster.sandbox.write("token", "secret\n");
    cluster.sandbox.write("wrong", "guess");
    let roll = |path: &str, ca: &str, token: &str, query: &str| {
        let arguments = format!(
            "node-1 --reboot --yes --exec '{}' --prometheus https://{}/{path} --prometheus-ca-file {ca} \
             --prometheus-token-file {token} --gate-query '{query}'",
            machines.command(),
            port.address()
        );
        spawn(&cluster, &sre, &arguments)
    };

    prometheus.set_firing(false);
    let errors = [
        ("prometheus", "other.crt", "token", "absent_series", "certificate"),
        ("prometheus", "ca.crt", "wrong", "absent_series", "401"),
        ("prometheus", "ca.crt", "token", "rate(", "parse error"),
        ("hang", "ca.crt", "token", "absent_series", "did not answer"),
    ];
    for (path, ca, token, query, needle) in errors {
        let mut held = roll(path, ca, token, query);
        held.wait_for_line(needle);
        held.signal(Signal::Terminate);
        assert_eq!(held.wait().code(), Some(1));
    }
    prometheus.set_firing(true);
    let mut held = roll("prometheus", "ca.crt", "token", Prometheus::FIRING);
    held.wait_for_line(r#"ALERTS{alertname="DiskOnFire""#);
    assert_eq!((machines.log().rebooted.len(), traces(&cluster)), (0, Vec::new()));
    prometheus.set_firing(false);
    finish(held);
    assert_eq!(machines.log().rebooted, ["node-1"]);
}
