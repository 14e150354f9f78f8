//! A build that starts on what release 0.1.0 left behind takes all of it over.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::{RECORDS, assert_includes, read};
use crate::harness::fixtures::{HOSTNAME, Patroni, deployment, pod};
use crate::harness::tls::Authority;
use crate::harness::{
    Cluster, Drainguard, DrainguardOptions, Verdict, eventually, node_path, path_of, split_id,
    text, wait_until,
};

const CALLER: &str = "upgrader";
const LEDGER: &str = "drainguard.dev/ledger";
const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

/// Creates a stored object, and expects the schema to keep all of it.
#[track_caller]
pub(super) fn restore(cluster: &Cluster, object: &Value) {
    let created = cluster.api.create(object);
    assert_eq!(created["spec"], object["spec"]);
}

/// Restores a fixture that is about a running pod, with its `$NAMES` filled in.
#[track_caller]
fn restore_about(cluster: &Cluster, name: &str, pod: &str) -> Value {
    let (found, now) = (cluster.pod(pod), Timestamp::now());
    let uid = text(&found["metadata"]["uid"]);
    let hash = digest(&SHA256, [pod, uid, CALLER, "SolePrimary"].join("\0").as_bytes());
    let values = [
        ("$DIGEST", hash.as_ref()[..10].iter().map(|byte| format!("{byte:02x}")).collect()),
        ("$UID", uid.to_owned()),
        ("$POD", split_id(pod).1.to_owned()),
        ("$NODE", text(&found["spec"]["nodeName"]).to_owned()),
        ("$NOW_MICRO", format!("{now:.6}")),
        ("$NOW", now.to_string()),
        ("$LATER", (now + SignedDuration::from_mins(10)).to_string()),
    ];
    let yaml = read(&format!("stored/{name}"));
    let yaml = values.iter().fold(yaml, |yaml, (name, value)| yaml.replace(name, value));
    let object = serde_saphyr::from_str(&yaml).expect(name);
    restore(cluster, &object);
    object
}

fn ledger(lease: &Value) -> Value {
    serde_json::from_str(text(&lease["metadata"]["annotations"][LEDGER])).expect("a ledger")
}

#[test]
fn what_the_release_stored_opens_whole() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1", "node-2", "node-3"]);
    let mut guard = Drainguard::install(&cluster, DrainguardOptions::default());
    cluster.grant_handover();
    // A replica would prune them for their age, so they are read before one starts.
    records_are_listed_whole(&cluster, "stored/records");

    let secret = restore_secret(&cluster);
    let policy: Value = serde_saphyr::from_str(&read("stored/policy")).expect("a policy");
    restore(&cluster, &policy);
    guard.spawn(&cluster);
    guard.wait_until_reached(&cluster);
    assert_eq!(cluster.api.get(Drainguard::SECRET), secret);
    assert_eq!(BASE64_STANDARD.encode(guard.ca_bundle()), secret["data"]["ca.crt"]);

    the_policy_is_valid(&cluster, &policy);
    its_profiles_guard(&cluster);
    its_exceptions_apply(&cluster);
    its_users_keep_their_rights(&cluster);
    an_open_record_goes_on(&cluster);
    a_reservation_holds_and_is_kept(&cluster);
    a_switchover_is_carried_on(&cluster);
    a_surge_is_carried_on_unless_it_failed(&cluster);
}

pub(super) fn records_are_listed_whole(cluster: &Cluster, fixture: &str) {
    wait_until("the CRDs to be served", || {
        let paths = [RECORDS, "/apis/drainguard.dev/v1alpha1/drainpolicies"];
        paths.iter().all(|path| cluster.api.find(path).is_some())
    });
    let records: Vec<Value> = serde_saphyr::from_multiple(&read(fixture)).expect("YAML");
    records.iter().for_each(|record| restore(cluster, record));
    let output = cluster.drainguard("audit -o json").expect_success();
    assert_eq!(output.stderr, "");
    let specs = records.iter().map(|record| record["spec"].clone()).collect();
    assert_includes(&output.json()["records"], &specs);
}

/// No key is committed, so this one is made here.
fn restore_secret(cluster: &Cluster) -> Value {
    let authority = Authority::new();
    let identity = authority.issue(Drainguard::HOST);
    cluster.api.create(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "namespace": "drainguard",
            "name": "drainguard-tls",
            "labels": {"app.kubernetes.io/name": "drainguard"},
        },
        "type": "kubernetes.io/tls",
        "stringData": {
            "ca.crt": authority.pem(),
            "tls.crt": identity.certificate,
            "tls.key": identity.key,
        },
    }))
}

fn the_policy_is_valid(cluster: &Cluster, policy: &Value) {
    let status = eventually("the policy's status", || {
        let status = cluster.api.get(&path_of(policy))["status"].take();
        (status["handoverWithoutAccess"] == json!([])).then_some(status).ok_or("none".to_owned())
    });
    assert_includes(&status, &policy["status"]);
    let expected = json!({"mode": "Warn", "handover": ["Switchover", "Surge"]});
    assert_includes(&cluster.drainguard("status -o json").json(), &expected);
}

fn its_profiles_guard(cluster: &Cluster) {
    let expect_denial = |pod: &str, reason: &str, words: &str| {
        let reply = cluster.expect_eviction(pod, Verdict::Denied(&[reason]));
        assert!(reply.message().contains(words), "{pod}: {}", reply.message());
    };
    let member = |cluster, role| json!({"app": "my-db", "cluster": cluster, "role": role});
    let leader = |app| json!({"app": app, "role": "leader", "cnpg.io/cluster": "c"});
    let mut with_status = pod("db/patroni-0", "node-1", &leader("my-patroni"));
    let status = json!({"state": "running", "role": "primary", "api_url": "http://127.0.0.1"});
    with_status["metadata"]["annotations"] = json!({"status": status.to_string()});
    cluster.add_crd("postgresql.cnpg.io", "Cluster");
    let objects = [
        pod("db/a-0", "node-1", &member("a", "leader")),
        pod("db/a-1", "node-2", &member("a", "observer")),
        pod("db/b-0", "node-1", &member("b", "leader")),
        pod("db/b-1", "node-2", &member("b", "follower")),
        with_status,
        pod("db/stranger", "node-1", &leader("my-patroni")),
        pod("db/cnpg-1", "node-1", &leader("my-cnpg")),
        pod("db/mon-a", "node-1", &json!({"app": "my-mons", "mon": "a"})),
        pod("db/vault-0", "node-1", &json!({"app": "my-vault"})),
    ];
    objects.iter().for_each(|object| drop(cluster.create(object)));
    cluster.wait_for_ready("db/*", objects.len());
    cluster.create(&json!({
        "apiVersion": "postgresql.cnpg.io/v1",
        "kind": "Cluster",
        "metadata": {"namespace": "db", "name": "c"},
        "spec": {"instances": 2},
    }));

    expect_denial("db/a-0", "primary/NoReadyStandby", r#"ledger database "a""#);
    cluster.expect_eviction("db/b-0", Verdict::Allowed);
    expect_denial("db/patroni-0", "primary/SolePrimary", "its operator may delete it");
    cluster.expect_eviction("db/stranger", Verdict::Allowed);
    expect_denial("db/mon-a", "quorum/QuorumAtRisk", "rook-ceph-mon-endpoints");
    expect_denial("db/vault-0", "quorum/QuorumAtRisk", "vault group");
    // `check` reads the operator's object at once. A replica may take a while to find its CRD.
    let checked = cluster.drainguard("check node-1 -o json").json();
    let expected = json!([{"name": "cnpg-1", "now": {"reasons": ["primary/NoReadyStandby"]}}]);
    assert_includes(&checked["nodes"][0]["pods"], &expected);
}

fn its_exceptions_apply(cluster: &Cluster) {
    let label = |env: Option<&str>| {
        let patch = json!({"metadata": {"labels": {"env": env}}});
        cluster.api.patch("/api/v1/namespaces/db", &patch);
    };
    label(Some("dev"));
    cluster.expect_eviction("db/vault-0", Verdict::Warned(&["quorum/QuorumAtRisk"]));
    label(None);
    cluster.expect_eviction("db/vault-0", Verdict::Denied(&["quorum/QuorumAtRisk"]));
    label(Some("test"));
    let reply = cluster.expect_eviction("db/vault-0", Verdict::Allowed);
    assert_eq!(reply.warning("QuorumAtRisk"), None);
    cluster.expect_eviction("db/a-0", Verdict::Denied(&["primary/NoReadyStandby"]));
    label(None);
}

fn its_users_keep_their_rights(cluster: &Cluster) {
    let mut pinned = deployment("edge/edge", 1, &json!({"app": "my-edge"}));
    pinned["spec"]["template"]["spec"]["nodeSelector"] = json!({HOSTNAME: "node-1"});
    let edge = cluster.deploy(&pinned).remove(0);
    cluster.expect_eviction(&edge, Verdict::Denied(&["replacement/NowhereToGo"]));
    cluster.expect_eviction_by(&cluster.api.as_user("rebooter"), &edge, Verdict::Allowed);

    let path = format!("{}?dryRun=All", node_path("node-1"));
    let delete_as = |user| cluster.api.as_user(user).send("DELETE", &path, &Value::Null).code;
    assert_eq!((delete_as(CALLER), delete_as("cloud-controller")), (403, 200));
}

fn an_open_record_goes_on(cluster: &Cluster) {
    let record = restore_about(cluster, "record-open", "db/patroni-0");
    assert_eq!(cluster.api.as_user(CALLER).evict("db/patroni-0").code, 429);
    let spec = eventually("the retry to be counted", || {
        let spec = cluster.api.get(&path_of(&record))["spec"].take();
        if spec["count"] == 8 { Ok(spec) } else { Err(spec.to_string()) }
    });
    let first = &record["spec"]["firstTime"];
    assert_includes(&spec, &json!({"denials": 8, "firstTime": first, "outcome": "Blocked"}));
}

/// During an upgrade both builds write the same Lease, so the new entry has the old shape too.
fn a_reservation_holds_and_is_kept(cluster: &Cluster) {
    let _postgres = Patroni::new("db/pg", 3).apart().start(cluster);
    cluster.kubelet.hold_terminating("db/pg-2");
    let lease = restore_about(cluster, "lease-reservation", "db/pg-1");
    cluster.expect_eviction("db/pg-2", Verdict::Allowed);
    cluster.api.evict("db/pg-2").expect_success();

    let written = ledger(&cluster.api.get(&path_of(&lease)));
    // The fixture lasts longer than any clock's error could explain, so it is cut short.
    let mut kept = ledger(&lease);
    kept["reservations"][0]["expires"] = json!("<text>");
    assert_includes(&written, &kept);
    let added = json!([{"uid": "<text>", "pod": "pg-2", "caller": "admin", "expires": "<text>"}]);
    assert_includes(&written["reservations"], &added);
    let reply = cluster.expect_eviction("db/pg-0", Verdict::Denied(&["primary/NoReadyStandby"]));
    assert!(reply.message().contains(r#"eviction by "upgrader""#), "{reply:?}");
}

/// Cordons a pod's node, and waits until the replica knows. It withdraws a hand-over otherwise.
fn begin_drain(cluster: &Cluster, pod: &str, hand_over: &str) {
    cluster.cordon(&cluster.node_of(pod));
    wait_until("the cordon to be seen", || {
        cluster.api.evict_dry_run(pod).causes().contains(&hand_over)
    });
}

fn a_switchover_is_carried_on(cluster: &Cluster) {
    let _postgres = Patroni::new("db/ha", 3).apart().start(cluster);
    cluster.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {
        "namespace": "db",
        "name": "ha-config",
        "labels": {"application": "spilo", "cluster-name": "ha"},
        "annotations": {"config": "{}"},
    }}));
    begin_drain(cluster, "db/ha-0", "primary/SwitchoverInProgress");
    let attempt = ledger(&restore_about(cluster, "lease-switchover", "db/ha-0"))["attempt"].take();

    let request = eventually("a request to Patroni", || {
        cluster.api.find("/api/v1/namespaces/db/configmaps/ha-failover").ok_or("none".to_owned())
    });
    let annotations = &request["metadata"]["annotations"];
    assert_includes(annotations, &json!({"leader": "ha-0", "member": "ha-2"}));
    // By this mark either build knows the request as its own.
    let started: Timestamp = text(&attempt["started"]).parse().expect("a time");
    let mark = format!("{}/{}/", text(&attempt["uid"]), started.as_millisecond());
    assert!(text(&annotations["drainguard.dev/attempt"]).starts_with(&mark), "{annotations}");
    cluster.uncordon(text(&attempt["node"]));
}

fn a_surge_is_carried_on_unless_it_failed(cluster: &Cluster) {
    const SURGE: &str = "replacement/SurgeInProgress";
    let [web, api] = ["web", "api"].map(|name| {
        let labels = json!({"app": name, "drainguard.dev/protect": "true"});
        deployment(&format!("app/{name}"), 1, &labels)
    });
    let [web_pod, api_pod] = [&web, &api].map(|it| cluster.deploy(it).remove(0));
    let restarted_at = |deployment: &Value| {
        let mut found = cluster.api.get(&path_of(deployment));
        found["spec"]["template"]["metadata"]["annotations"][RESTARTED_AT].take()
    };
    begin_drain(cluster, &api_pod, SURGE);
    begin_drain(cluster, &web_pod, SURGE);
    restore_about(cluster, "lease-failed", &api_pod);
    let running = ledger(&restore_about(cluster, "lease-surge", &web_pod));

    wait_until("the restart", || restarted_at(&web) == running["attempt"]["started"]);
    let expected = json!({"reason": SURGE, "caller": CALLER, "outcome": "HandedOver"});
    wait_until("the surge's record", || {
        cluster.api.list(RECORDS).iter().any(|it| super::includes(&it["spec"], &expected))
    });
    assert_eq!(restarted_at(&api), Value::Null);
    cluster.expect_eviction(&api_pod, Verdict::Allowed);
}
