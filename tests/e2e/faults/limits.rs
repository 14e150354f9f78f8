//! The limits in docs/security.md, tried on a process that has a container's memory and files.

use std::collections::VecDeque;
use std::io::Read;
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::load::Load;
use super::minimal::{self, DENIED, EVICTION_ROUTE, SOLE_PRIMARY, denial, metric, review};
use super::wire::{Connection, PATIENCE, has_more};
use crate::harness::mounts::DEPLOYMENT;
use crate::harness::{
    Cluster, Drainguard, DrainguardOptions, Signal, Verdict, eviction, text, tools, wait_until,
};

const MIB: usize = 1 << 20;
const LARGEST_BODY: usize = 7 * MIB;
const VERIFICATIONS: usize = 256;

/// Starts a replica under the Deployment's memory limit, and the soft limit on open files that
/// containerd 2 gives a container.
fn start_capped() -> (Cluster, Drainguard) {
    allow_many_files();
    let cluster = minimal::cluster();
    let mut guard = Drainguard::install(&cluster, DrainguardOptions::default());
    let container = &cluster.api.get(DEPLOYMENT)["spec"]["template"]["spec"]["containers"][0];
    let limit = text(&container["resources"]["limits"]["memory"]).strip_suffix("Mi");
    let mebibytes = limit.expect("a limit in Mi");
    let script = format!(r#"ulimit -d $(({mebibytes} * 1024)); ulimit -Sn 1024; exec "$@""#);
    let account = cluster.kubectl_with(&cluster.token(Drainguard::ACCOUNT, None));
    let mut command = account.command("sh");
    command.args(["-ec", &script, "sh"]).arg(tools::drainguard()).arg("serve");
    guard.spawn_command(&cluster, command);
    guard.wait_until_reached(&cluster);
    cluster.expect_eviction(SOLE_PRIMARY, DENIED);
    (cluster, guard)
}

#[allow(unsafe_code)]
fn allow_many_files() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls touch only `limit`, which outlives them.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit);
        limit.rlim_cur = limit.rlim_cur.max(limit.rlim_max.min(8192));
        libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit);
    }
}

fn connect(guard: &Drainguard) -> Connection {
    let address = guard.replicas[0].webhook_address();
    Connection::open(address, &guard.ca_bundle()).expect("a handshake")
}

/// Opens silent connections until the replica has closed some, and expects it to stay ready.
#[track_caller]
fn crowd_out(guard: &Drainguard) -> Vec<TcpStream> {
    let replica = &guard.replicas[0];
    let connect = |_| TcpStream::connect(replica.webhook_address()).expect("TCP");
    let mut idle = VecDeque::new();
    wait_until("connections to be closed for new ones", || {
        // Without a pause, as each lasts only until the handshake's deadline.
        for _ in 0..12 {
            idle.extend((0..100).map(connect));
            assert!(replica.is_ready(), "with {} connections", idle.len());
        }
        idle.drain(..idle.len() - 1200);
        refused(guard, "too_many_connections") > 0.0
    });
    idle.into()
}

fn refused(guard: &Drainguard, cause: &str) -> f64 {
    let series = format!(r#"drainguard_refused_total{{cause="{cause}"}}"#);
    metric(&guard.replicas[0], &series)
}

#[track_caller]
fn expect_refusal(connection: Connection, status: u16, cause: &str) {
    let reply = connection.read_to_close();
    assert!(reply.starts_with(&format!("HTTP/1.1 {status}")) && reply.contains(cause), "{reply}");
}

/// A review of the sole primary with one more field, whose value is the JSON `extra`.
fn review_with(extra: &str) -> String {
    let review = review(SOLE_PRIMARY).to_string();
    review.replacen('{', &format!(r#"{{"extra":{extra},"#), 1)
}

#[test]
fn a_large_deep_or_slow_request_gets_a_clear_refusal() {
    let (cluster, guard) = start_capped();

    // These wait out their deadlines side by side, while the others are tried.
    let mut no_handshake = TcpStream::connect(guard.replicas[0].webhook_address()).expect("TCP");
    let no_request = connect(&guard);
    let mut half_a_head = connect(&guard);
    half_a_head.send(b"POST /validate/eviction HTTP/1.1\r\n");
    let mut half_a_body = connect(&guard);
    half_a_body.start_request("content-length: 100");
    half_a_body.send(b"{");

    let padding = LARGEST_BODY - review_with(r#""""#).len();
    let largest = review_with(&format!(r#""{}""#, "x".repeat(padding)));
    let nested = |depth: usize| review_with(&("[".repeat(depth - 1) + &"]".repeat(depth - 1)));
    for body in [largest, nested(128)] {
        let answer = guard.post(EVICTION_ROUTE, body).expect_success();
        assert!(denial(&answer).contains("primary/SolePrimary"));
    }
    for body in [nested(129), "[".repeat(LARGEST_BODY)] {
        let reply = guard.post(EVICTION_ROUTE, body);
        assert!(reply.code == 400 && text(&reply.body).contains("nested"), "{reply:?}");
    }

    let mut long_head = connect(&guard);
    long_head.start_request(&format!("padding: {}", "x".repeat(MIB)));
    expect_refusal(long_head, 431, "Too Large");

    // No byte of an announced body need arrive, and one that is not announced is cut off.
    let mut announced = connect(&guard);
    announced.start_request(&format!("content-length: {}", LARGEST_BODY + 1));
    expect_refusal(announced, 413, "7 MiB");
    let mut endless = connect(&guard);
    endless.start_request("transfer-encoding: chunked");
    let chunk = format!("{MIB:x}\r\n{}\r\n", " ".repeat(MIB));
    assert!((0..1024).any(|_| !endless.send(chunk.as_bytes())));
    expect_refusal(endless, 413, "7 MiB");

    expect_refusal(half_a_body, 408, "5 s");
    no_handshake.set_read_timeout(Some(PATIENCE)).expect("set a timeout");
    assert!(!has_more(no_handshake.read(&mut [0])));
    assert_eq!(no_request.read_to_close(), "");
    assert_eq!(half_a_head.read_to_close(), "");

    // The API server escapes each `<` to six bytes. Padding gets no guarded pod past the backstop.
    let before = refused(&guard, "too_large");
    let mut padded = eviction(SOLE_PRIMARY);
    padded["metadata"]["annotations"] = json!({"padding": "<".repeat(2 * MIB)});
    assert!(cluster.api.post_eviction(SOLE_PRIMARY, "?dryRun=All", &padded).failed_closed());
    assert!(refused(&guard, "too_large") > before);
    minimal::expect_guarded_drain(&cluster);
}

#[test]
fn overload_turns_into_no_approval() {
    let (cluster, mut guard) = start_capped();
    let (primary, _) = minimal::add_pair(&cluster, "db/pair");
    cluster.expect_eviction(&primary, Verdict::Allowed);
    let failed_open = guard.failed_open(&cluster);
    let (address, bundle) = (guard.replicas[0].webhook_address(), guard.ca_bundle());
    let open = || Connection::open(address, &bundle).expect("a handshake");
    let evictions = Load::of_evictions(&cluster, 2);

    // Idle connections make way for the API server's.
    let idle = crowd_out(&guard);
    evictions.wait_for_more();
    cluster.expect_eviction(&primary, Verdict::Allowed);
    drop(idle);

    // Unfinished bodies, more in all than the process may hold.
    let almost_whole = vec![b' '; LARGEST_BODY - 1];
    let hold = |_| {
        let mut connection = open();
        connection.start_request(&format!("content-length: {LARGEST_BODY}"));
        connection.send(&almost_whole);
        connection
    };
    let held: Vec<Connection> = (0..100).map(hold).collect();
    evictions.wait_for_more();
    let replies: Vec<String> = held.into_iter().map(Connection::read_to_close).collect();
    let turned_away = |reply: &String| reply.contains(" 503 ") && reply.contains("too many large");
    assert!(replies.iter().any(turned_away), "{replies:?}");
    assert!(refused(&guard, "overloaded") > 0.0);
    evictions.finish();
    assert_eq!(guard.failed_open(&cluster), failed_open);

    guard.replicas[0].process.assert_running();
    minimal::expect_guarded_drain(&cluster);
}

#[test]
fn a_review_in_flight_gets_its_verdict_however_many_follow() {
    let (cluster, guard) = start_capped();
    let (primary, _) = minimal::add_pair(&cluster, "db/pair");
    cluster.expect_eviction(&primary, Verdict::Allowed);
    let (address, bundle) = (guard.replicas[0].webhook_address(), guard.ca_bundle());

    // The pod may go, but no live read returns, so each review waits in its verification.
    cluster.signal_api_server(Signal::Stop);
    let body = review(&primary).to_string();
    let post = |_| {
        let mut connection = Connection::open(address, &bundle).expect("a handshake");
        connection.start_request(&format!("content-length: {}", body.len()));
        connection.send(body.as_bytes());
        connection
    };
    let waiting: Vec<Connection> = (0..VERIFICATIONS + 20).map(post).collect();
    let denied = r#"drainguard_requests_total{kind="eviction",decision="deny",dry_run="false"}"#;
    wait_until("the surplus to be denied", || metric(&guard.replicas[0], denied) >= 20.0);
    let idle = crowd_out(&guard);
    cluster.signal_api_server(Signal::Continue);
    drop(idle);

    let mut surplus = 0;
    for reply in waiting.into_iter().map(Connection::read_to_close) {
        let (_, body) = reply.split_once("\r\n\r\n").expect("a reply, or it fails open");
        let answer: Value = serde_json::from_str(body).expect(body);
        if answer["response"]["allowed"] != true {
            assert!(denial(&answer).contains("guard/Unverified"), "{answer}");
            surplus += usize::from(denial(&answer).contains("too many requests"));
        }
    }
    assert!(surplus > 0);
}

#[test]
#[ignore = "waits for over three minutes"]
fn an_idle_connection_outlasts_the_api_servers_and_is_then_closed() {
    let (_cluster, guard) = start_capped();
    let mut connection = connect(&guard);
    let request = b"GET / HTTP/1.1\r\nhost: drainguard\r\n\r\n";
    connection.send(request);
    // The API server keeps an idle connection for 90 s.
    thread::sleep(Duration::from_secs(95));
    connection.send(request);
    thread::sleep(Duration::from_secs(100));
    assert_eq!(connection.read_to_close().matches("HTTP/1.1 404").count(), 2);
}
