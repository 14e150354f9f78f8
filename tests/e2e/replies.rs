//! The admission protocol: what drainguard accepts, and the shape of what it answers.

use serde_json::{Value, json};

use crate::harness::fixtures::{Cnpg, Patroni};
use crate::harness::{ClusterOptions, DrainguardOptions, Scene, Verdict, eviction, text};

const SOLE_PRIMARY: Verdict = Verdict::Denied(&["primary/SolePrimary"]);

#[test]
fn a_denial_is_a_429_with_its_causes_in_either_version_of_eviction() {
    let cluster = sole_primary();
    for version in ["policy/v1", "policy/v1beta1"] {
        let mut body = eviction("db/orders-1");
        body["apiVersion"] = json!(version);

        let reply = cluster.api.post_eviction("db/orders-1", "", &body);

        assert_eq!(reply.code, 429, "{version}: {reply:?}");
        assert_eq!(reply.causes(), ["primary/SolePrimary"]);
        assert!(reply.message().contains("primary/SolePrimary: "), "{reply:?}");
        // With this, client-go would retry ten times before it showed the message.
        assert_eq!(reply.body["details"]["retryAfterSeconds"], Value::Null);
    }
    assert!(cluster.living_uid("db/orders-1").is_some());
}

#[test]
fn a_denial_joins_every_finding_in_one_line() {
    let cluster = Scene::start(&["node-1"]);
    let postgres = Patroni::new("db/pg", 1).start(&cluster);
    postgres.add_budget(&cluster);
    let reasons = ["primary/SolePrimary", "budget/BudgetExhausted"];

    let reply = cluster.expect_eviction("db/pg-0", Verdict::Denied(&reasons));

    let message = reply.message();
    assert!(reasons.iter().all(|reason| message.contains(reason)), "{message}");
    assert_eq!(message.lines().count(), 1);
    assert!(message.contains(" Also: ") && !message.contains(" #"), "{message}");
}

#[test]
fn the_api_server_gets_to_answer_for_a_missing_pod_or_another_uid() {
    let cluster = sole_primary();
    let missing = cluster.api.evict("db/orders-9");
    assert_eq!(missing.code, 404);
    assert!(!missing.message().contains("webhook"), "{missing:?}");

    let mut body = eviction("db/orders-1");
    body["deleteOptions"] = json!({"preconditions": {"uid": "a-predecessor"}});
    let conflict = cluster.api.post_eviction("db/orders-1", "", &body);
    assert_eq!(conflict.code, 409, "{conflict:?}");
}

#[test]
fn a_guarded_eviction_that_cannot_be_reserved_is_denied_as_unverified() {
    let cluster = Scene::start(&["node-1", "node-2", "node-3"]);
    let _postgres = Patroni::new("db/pg", 2).apart().start(&cluster);
    cluster.expect_eviction("db/pg-0", Verdict::Allowed);

    let binding = "/apis/rbac.authorization.k8s.io/v1/namespaces/drainguard/rolebindings";
    cluster.api.delete(&format!("{binding}/drainguard"));
    cluster.expect_eviction("db/pg-0", Verdict::Denied(&["guard/Unverified"]));

    let reply = cluster.api.evict("db/pg-0");
    assert_eq!((reply.code, reply.causes()), (429, vec!["guard/Unverified"]));
    assert!(reply.message().contains("leases"), "{reply:?}");
}

#[test]
fn a_body_that_is_no_review_gets_a_4xx_that_names_the_cause() {
    let cluster = sole_primary();
    let empty_review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"});
    let bodies = [
        (String::new(), "AdmissionReview"),
        ("{\"apiVersion\": ".to_owned(), "line 1"),
        ("[]".to_owned(), "AdmissionReview"),
        (json!({"apiVersion": "v1", "kind": "Pod"}).to_string(), "AdmissionReview"),
        (empty_review.to_string(), "request"),
    ];
    for path in ["/validate/eviction", "/validate/node"] {
        for (body, cause) in &bodies {
            let reply = cluster.guard.post(path, body);
            assert!((400..500).contains(&reply.code), "{path} {body}: {reply:?}");
            assert!(reply.body.to_string().contains(cause), "{path} {body}: {reply:?}");
        }
    }
    cluster.expect_eviction("db/orders-1", SOLE_PRIMARY);
}

#[test]
fn a_review_of_something_that_is_not_judged_is_allowed() {
    let cluster = sole_primary();
    let mut creation = review("CREATE", "Node", "nodes");
    creation["request"]["object"] = cluster.api.get("/api/v1/nodes/node-1");
    // It bears the guarded pod's name, but is no eviction.
    let mut pod_update = review("UPDATE", "Pod", "pods");
    pod_update["request"]["object"] = cluster.pod("db/orders-1");
    pod_update["request"]["oldObject"] = cluster.pod("db/orders-1");
    let mut other_kind = review("DELETE", "ConfigMap", "configmaps");
    other_kind["request"]["oldObject"] = json!({"metadata": {"name": "node-1"}, "data": {}});

    for path in ["/validate/eviction", "/validate/node"] {
        for review in [&creation, &pod_update, &other_kind] {
            let body = cluster.guard.post(path, review.to_string()).expect_success();
            assert_eq!(body["response"]["allowed"], true, "{path} {review}: {body}");
            assert_eq!(text(&body["response"]["uid"]), "review-1");
        }
    }
}

fn review(operation: &str, kind: &str, resource: &str) -> Value {
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "review-1",
            "operation": operation,
            "kind": {"group": "", "version": "v1", "kind": kind},
            "resource": {"group": "", "version": "v1", "resource": resource},
            "namespace": "db",
            "name": "orders-1",
            "userInfo": {"username": "admin"},
        },
    })
}

fn sole_primary() -> Scene {
    let options = ClusterOptions::api_server_only();
    let cluster = Scene::start_with(options, DrainguardOptions::default(), &["node-1"]);
    Cnpg::start(&cluster, "db/orders", &["node-1"]);
    cluster.expect_eviction("db/orders-1", SOLE_PRIMARY);
    cluster
}
