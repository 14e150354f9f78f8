//! The backstop while drainguard runs: its list, its rights, and the two calls that it causes.

use serde_json::{Value, json};

use crate::faults::minimal::{self, SOLE_PRIMARY};
use crate::harness::{Drainguard, DrainguardOptions, Verdict, pod_path, wait_until};

const LEASE_WRITES: [&str; 2] = [r#"resource="leases""#, r#"verb="POST""#];

#[test]
fn a_request_is_judged_reserved_and_recorded_once() {
    let cluster = minimal::cluster();
    let (_, standby) = minimal::add_pair(&cluster, "db/pair");
    let guard =
        Drainguard::start_with(&cluster, DrainguardOptions { processes: 2, ..Default::default() });
    Drainguard::wait_for_backstop(&cluster, &standby, true);
    let reads = || {
        cluster.api_server_metric(
            "apiserver_request_total",
            &[r#"resource="pods""#, r#"verb="LIST""#, r#"scope="namespace""#],
        )
    };
    // For the first seconds both calls verify, as an API server may not have the list yet.
    for _ in 0..10 {
        wait_until("a dry run to be verified once", || {
            let before = reads();
            cluster.api.evict_dry_run(&standby).expect_success();
            reads() - before == 1.0
        });
    }
    let judged = || {
        guard
            .replicas
            .iter()
            .map(|it| minimal::metric(it, "drainguard_requests_total"))
            .sum::<f64>()
    };
    let writes = || cluster.api_server_metric("apiserver_request_total", &LEASE_WRITES);
    let before = (judged(), writes());

    for _ in 0..3 {
        assert_eq!(cluster.api.evict(SOLE_PRIMARY).causes(), ["primary/SolePrimary"]);
    }
    cluster.api.evict(&standby).expect_success();

    assert_eq!((judged() - before.0, writes() - before.1), (4.0, 1.0));
    cluster.expect_record(SOLE_PRIMARY, &json!({"count": 3}));
}

#[test]
fn the_list_follows_the_policy_and_the_token_can_aim_it_nowhere_else() {
    let cluster = minimal::cluster();
    let guard = Drainguard::start(&cluster);
    let expect_cover =
        |is_covered| Drainguard::wait_for_backstop(&cluster, SOLE_PRIMARY, is_covered);
    expect_cover(true);

    // Applying the manifests again changes nothing, so a GitOps tool sees no drift.
    let version = || cluster.api.get(Drainguard::BACKSTOP)["metadata"]["resourceVersion"].take();
    let before = version();
    guard.apply_manifests(&cluster);
    assert_eq!(version(), before);

    let account = cluster.api.with_token(&cluster.token(Drainguard::ACCOUNT, None));
    let set = |pointer: &str, value: &Value| {
        let (mut object, (parent, key)) =
            (cluster.api.get(Drainguard::BACKSTOP), pointer.rsplit_once('/').expect("a pointer"));
        object.pointer_mut(parent).expect(parent)[key] = value.clone();
        account.send("PUT", &format!("{}?dryRun=All", Drainguard::BACKSTOP), &object)
    };
    let changes = [
        ("/webhooks/0/rules/0/resources", json!(["secrets"])),
        ("/webhooks/0/rules/0/resources", json!(["pods/eviction", "pods"])),
        ("/webhooks/0/rules/0/resources", json!(["nodes"])),
        ("/webhooks/0/rules/0/apiGroups", json!(["*"])),
        ("/webhooks/0/rules/0/operations", json!(["*"])),
        ("/webhooks/0/clientConfig", json!({"url": "https://localhost/"})),
        ("/webhooks/0/clientConfig/service/namespace", json!("default")),
        ("/webhooks/0/clientConfig/service/name", json!("other")),
        ("/metadata/annotations", Value::Null),
        ("/metadata/annotations/added", json!("yes")),
        ("/metadata/finalizers", json!(["drainguard.dev/stay"])),
    ];
    wait_until("the policy to apply", || !set(changes[0].0, &changes[0].1).is_success());
    for (pointer, value) in changes {
        let reply = set(pointer, &value);
        assert!(reply.message().contains("may aim its backstop only"), "{pointer}: {reply:?}");
    }

    cluster.api.annotate(&pod_path(SOLE_PRIMARY), "drainguard.dev/allow", Some("planned"));
    expect_cover(false);
    cluster.api.annotate(&pod_path(SOLE_PRIMARY), "drainguard.dev/allow", None);
    expect_cover(true);
    cluster.set_policy(&json!({"mode": "Warn"}));
    wait_until("the backstop to be empty", || {
        cluster.api.get(Drainguard::BACKSTOP)["webhooks"].is_null()
    });
    cluster.set_policy(&json!({"mode": "Enforce"}));
    expect_cover(true);

    // Without its registration, the first request must already be denied by the other.
    cluster.api.delete(Drainguard::BACKSTOP);
    assert_eq!(cluster.api.evict(SOLE_PRIMARY).causes(), ["primary/SolePrimary"]);
    wait_until("status to find the gap", || {
        cluster.drainguard("status").stdout.contains("the backstop leaves out 1")
    });
    assert_eq!(minimal::metric(&guard.replicas[0], "drainguard_backstop_uncovered"), 1.0);
    cluster.expect_eviction(SOLE_PRIMARY, Verdict::Denied(&["primary/SolePrimary"]));
}
