//! Writes a decision as an AdmissionReview.

#[cfg(test)]
mod tests;

use kube::core::Status;
use kube::core::admission::AdmissionResponse;
use kube::core::response::{StatusCause, StatusDetails};

use super::review::Envelope;
use super::{Call, Route};
use crate::api::Finding;
use crate::api::{Effect, Reason, command};
use crate::rules::{Decision, Verdict};
use crate::text::{clipped, plain};

/// Past this total the API server cuts each warning short, and drops the rest unannounced.
const ALL_WARNINGS: usize = 4096;
const ONE_WARNING: usize = 256;

fn approval(envelope: &Envelope, warnings: Vec<String>) -> AdmissionResponse {
    // kube's only constructor that does not need its own request type.
    let mut response = AdmissionResponse::invalid("");
    response.types.api_version = envelope.api_version.as_str().into();
    response.uid = envelope.uid.as_str().into();
    response.allowed = true;
    response.result = Status::default();
    response.warnings = Some(warnings).filter(|warnings| !warnings.is_empty());
    response
}

fn encode(response: AdmissionResponse) -> Vec<u8> {
    // Strings and numbers cannot fail to serialise.
    serde_json::to_vec(&response.into_review()).unwrap_or_default()
}

pub fn unjudged(envelope: &Envelope, warning: Option<String>) -> Vec<u8> {
    let warnings = warning.iter().map(|warning| clipped(&plain(warning), ONE_WARNING).into_owned());
    encode(approval(envelope, warnings.collect()))
}

pub fn probed(envelope: &Envelope, answer: &super::probe::Answer) -> Vec<u8> {
    encode(approval(envelope, vec![answer.to_warning()]))
}

/// `messages` holds each finding's text.
pub fn judged(
    envelope: &Envelope,
    route: Route,
    decision: &Decision,
    messages: &[String],
) -> Vec<u8> {
    let verdict = decision.verdict();
    let findings = || decision.findings.iter().zip(messages.iter().map(String::as_str));
    let warnings = findings().filter(|(finding, _)| finding.effect != Effect::Denied);
    let mut response = approval(envelope, within_limits(warnings.collect()));
    let deciding = if verdict == Verdict::Skip { Effect::Skipped } else { Effect::Denied };
    if verdict != Verdict::Allow {
        let (code, reason) = match (verdict, route) {
            (Verdict::Skip, _) => (404, "NotFound"),
            (_, Route::Eviction) => (429, "TooManyRequests"),
            (_, Route::Node | Route::Pod) => (403, "Forbidden"),
        };
        // Most drain tools show only the message.
        let shown = findings().filter(|(finding, _)| {
            finding.effect == deciding || finding.reason == Reason::HandoverUnavailable
        });
        let message = command::join(shown.map(|(_, message)| message));
        let causes = findings().filter(|(finding, _)| finding.effect == deciding);
        let causes = causes.map(|(finding, message)| StatusCause {
            reason: finding.reason.to_string(),
            message: message.into(),
            field: String::new(),
        });
        response.allowed = false;
        response.result =
            Status::failure(&message, reason).with_code(code).with_details(StatusDetails {
                name: String::new(),
                group: String::new(),
                kind: String::new(),
                uid: String::new(),
                causes: causes.collect(),
                // With a delay here, client-go would retry ten times before it shows the message.
                retry_after_seconds: 0,
            });
    }
    let reasons = decision.audited_reasons();
    let annotations = &mut response.audit_annotations;
    // The other call may have failed open, and the audit log should show that this one did not.
    if !reasons.is_empty() || envelope.call == Call::Backstop {
        annotations.insert("decision".into(), <&str>::from(verdict).into());
    }
    if !reasons.is_empty() {
        annotations.insert("reasons".into(), reasons);
        if let Some(why) = decision.override_reason() {
            annotations.insert("override".into(), clipped(why, 1024).into());
        }
    }
    encode(response)
}

/// If the warnings do not all fit, drops the remedy from each, so that no command is cut in half.
fn within_limits(warnings: Vec<(&Finding, &str)>) -> Vec<String> {
    if warnings.iter().map(|(_, message)| message.len()).sum::<usize>() <= ALL_WARNINGS {
        return warnings.into_iter().map(|(_, message)| message.into()).collect();
    }
    let mut room = ALL_WARNINGS - ONE_WARNING;
    let short = warnings.iter().map(|(finding, _)| {
        clipped(&format!("{}: {}", finding.reason, plain(&finding.risk)), ONE_WARNING).into_owned()
    });
    let mut kept: Vec<String> = short
        .map_while(|text| room.checked_sub(text.len()).map(|left| room = left).map(|()| text))
        .collect();
    kept.push(match warnings.len() - kept.len() {
        0 => "drainguard check lists these with their remedies".into(),
        more => {
            format!("and {more} more: drainguard check lists them all, with their remedies")
        }
    });
    kept
}
