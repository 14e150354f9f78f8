use serde_json::{Value, json};

use super::*;
use crate::api::Outlook;

fn reply(kind: Route, findings: Vec<Finding>) -> Value {
    let envelope =
        Envelope { call: Call::Only, api_version: "admission.k8s.io/v1".into(), uid: "1".into() };
    let decision = Decision { findings, ..Decision::default() };
    serde_json::from_slice::<Value>(&judged(&envelope, kind, &decision, &decision.messages()))
        .unwrap()["response"]
        .take()
}

fn denial(reason: Reason) -> Finding {
    Finding::deny(reason, Outlook::Wait, "risk".into(), "exit")
}

#[test]
fn only_the_command_that_ends_a_joined_message_is_bare() {
    let messages = ["a. Run: kubectl get pods", "b", "c. Run: drainguard allow node n1"];
    let joined = "a. Run: `kubectl get pods` Also: b Also: c. Run: drainguard allow node n1";
    assert_eq!(command::join(messages.into_iter()), joined);
}

#[test]
fn a_denial_joins_its_findings_and_asks_for_no_silent_retry() {
    let findings = vec![
        denial(Reason::NoReadyStandby),
        Finding::warn(Reason::NoOwner, "mind".into()),
        denial(Reason::BudgetExhausted),
    ];
    let (first, second) = (
        "primary/NoReadyStandby: risk. Waiting helps: exit",
        "budget/BudgetExhausted: risk. Waiting helps: exit",
    );
    let expected = json!({
        "uid": "1",
        "allowed": false,
        "status": {
            "status": "Failure", "code": 429, "reason": "TooManyRequests", "message": format!("{first} Also: {second}"),
            "details": {"causes": [
                {"reason": "primary/NoReadyStandby", "message": first},
                {"reason": "budget/BudgetExhausted", "message": second},
            ]},
        },
        "warnings": ["replacement/NoOwner: mind."],
        "auditAnnotations": {
            "decision": "deny",
            "reasons": "primary/NoReadyStandby,budget/BudgetExhausted",
        },
    });
    assert_eq!(reply(Route::Eviction, findings), expected);
}

#[test]
fn each_verdict_has_its_code() {
    assert_eq!(reply(Route::Eviction, vec![]), json!({"uid": "1", "allowed": true, "status": {}}));
    assert_eq!(reply(Route::Node, vec![denial(Reason::Held)])["status"]["code"], 403);

    let skipped = reply(
        Route::Eviction,
        vec![
            denial(Reason::SolePrimary),
            Finding::skip(Reason::SkippedOwnPod, "own".into(), "It stays"),
        ],
    );
    assert_eq!(
        (&skipped["status"]["code"], &skipped["warnings"]),
        (&json!(404), &json!(["self/SkippedOwnPod: own. It stays"]))
    );

    let overridden = reply(
        Route::Eviction,
        vec![Finding {
            effect: Effect::Overridden,
            override_reason: Some("CHG-1".into()),
            ..denial(Reason::SolePrimary)
        }],
    );
    assert_eq!(
        overridden["auditAnnotations"],
        json!({"decision": "allow", "reasons": "primary/SolePrimary", "override": "CHG-1"})
    );
}

#[test]
fn many_warnings_keep_to_the_api_servers_limits_and_say_what_is_left_out() {
    let warning = Finding {
        exit: "kubectl annotate".into(),
        ..Finding::warn(Reason::SolePrimary, "é".repeat(200))
    };
    let warnings: Vec<String> =
        serde_json::from_value(reply(Route::Node, vec![warning; 250])["warnings"].take()).unwrap();
    assert!(
        warnings.concat().len() <= 4096
            && warnings.iter().all(|text| text.len() <= 256 && !text.contains("kubectl"))
    );
    assert!(warnings.last().unwrap().starts_with(&format!("and {} more", 251 - warnings.len())));
}
