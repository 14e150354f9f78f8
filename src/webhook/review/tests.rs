use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::scene::{Scene, node, seeded, with};
use crate::store::properties::json_value;

fn review(request: Value) -> Value {
    let eviction = json!({
        "uid": "1", "operation": "CREATE", "resource": {"group": "", "resource": "pods"}, "subResource": "eviction",
        "namespace": "db", "name": "pg-0", "userInfo": {"username": "admin"}, "object": {"apiVersion": "policy/v1"},
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": with(eviction, request)})
}

fn node_request(operation: &str) -> Value {
    json!({"operation": operation, "resource": {"resource": "nodes"}, "subResource": null, "name": null, "oldObject": node("n1"), "object": node("n1")})
}

fn ask(request: Value, route: Route) -> Question {
    parse(review(request).to_string().as_bytes(), route).unwrap().1
}

fn eviction(request: Value) -> Eviction {
    match ask(request, Route::Eviction) {
        Question::Eviction(eviction) => eviction,
        other => panic!("{other:?}"),
    }
}

#[test]
fn an_eviction_is_read_in_all_its_forms() {
    assert!(
        !eviction(json!({"dryRun": false, "object": {"deleteOptions": {"dryRun": []}}})).dry_run
    );
    assert!(eviction(json!({"dryRun": true})).dry_run);
    assert!(
        eviction(json!({"dryRun": false, "object": {"deleteOptions": {"dryRun": ["All"]}}}))
            .dry_run
    );
    let beta = eviction(json!({"object": {
        "apiVersion": "policy/v1beta1",
        "deleteOptions": {"preconditions": {"uid": "u"}},
    }}));
    assert_eq!((beta.pod.to_string(), beta.uid), ("db/pg-0".into(), Some("u".into())));
    let bound =
        eviction(json!({"userInfo": {"extra": {"authentication.kubernetes.io/pod-uid": ["p"]}}}));
    assert_eq!(bound.caller.pod_uid, Some("p".into()));
}

#[test]
fn only_evictions_and_node_changes_are_judged() {
    assert!(
        matches!(ask(node_request("DELETE"), Route::Node), Question::Node(request) if request.node.name() == "n1")
    );
    let unjudged = [
        (json!({"subResource": "binding"}), Route::Eviction),
        (json!({}), Route::Node),
        (node_request("CREATE"), Route::Node),
        (with(node_request("UPDATE"), json!({"subResource": "status"})), Route::Node),
    ];
    for (request, route) in unjudged {
        assert!(matches!(ask(request, route), Question::Other(None)));
    }
    let unreadable = with(node_request("UPDATE"), json!({"object": {"spec": {"taints": 1}}}));
    assert!(matches!(ask(unreadable, Route::Node), Question::Other(Some(_))));
}

#[test]
fn a_refusal_names_its_cause() {
    let nested = |depth| {
        review(json!({"options": "here"}))
            .to_string()
            .replace("\"here\"", &("[".repeat(depth) + &"]".repeat(depth)))
    };
    let table = [
        (String::new(), "EOF while parsing"),
        ("7".into(), "expected an object"),
        (with(review(json!({})), json!({"request": null})).to_string(), "missing field `request`"),
        (with(review(json!({})), json!({"kind": "Pod"})).to_string(), r#"its kind is "Pod""#),
        (review(json!({"uid": ""})).to_string(), "request.uid"),
        (review(json!({"name": null})).to_string(), "request.name"),
        (review(json!({"object": {"deleteOptions": 1}})).to_string(), "request.object"),
        (nested(127), "nested more than 128 deep"),
    ];
    for (body, cause) in table {
        let Refused(_, why) = parse(body.as_bytes(), Route::Eviction).unwrap_err();
        assert!(why.contains(cause), "{why}");
    }
    assert!(parse(nested(126).as_bytes(), Route::Eviction).is_ok());
    let brackets_in_text = review(json!({"options": format!("\\\"{}", "[".repeat(500))}));
    assert!(parse(brackets_in_text.to_string().as_bytes(), Route::Eviction).is_ok());
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_review_is_refused_or_answered_under_its_uid(
        about_node: bool,
        field in "name|namespace|userInfo|object|oldObject|dryRun|operation",
        inner in "spec|status|deleteOptions|username",
        value in json_value(),
        cut in prop::option::weighted(0.2, 0..400_usize),
    ) {
        let (request, route) = if about_node { (node_request("UPDATE"), Route::Node) } else { (json!({}), Route::Eviction) };
        let value = if value.is_object() { json!({inner: value}) } else { value };
        let mut body = review(with(request, json!({field: value}))).to_string().into_bytes();
        body.truncate(cut.unwrap_or(usize::MAX));
        let Ok((envelope, question)) = parse(&body, route) else { return Ok(()) };
        let decision = Scene::new(2).postgres(1).with_world(|world| match &question {
            Question::Eviction(eviction) => crate::rules::judge_eviction(world, eviction),
            Question::Node(request) => crate::rules::judge_node(world, request),
            Question::Other(_) => Default::default(),
        });
        let reply: Value = serde_json::from_slice(
            &crate::webhook::reply::judged(&envelope, route, &decision, &decision.messages()),
        )
            .unwrap();
        prop_assert_eq!(&reply["response"]["uid"], "1");
    }
}
