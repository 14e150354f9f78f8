//! Writes a decision as an AdmissionReview.

#[cfg(test)]
mod tests;

use std::borrow::Cow;

use serde::Serialize;

use super::Route;
use super::review::Envelope;
use crate::api::Finding;
use crate::api::{Effect, Reason};
use crate::rules::{Decision, Verdict};
use crate::text::{clipped, plain};

/// Past this total the API server cuts each warning short, and drops the rest unannounced.
const ALL_WARNINGS: usize = 4096;
const ONE_WARNING: usize = 256;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    api_version: &'a str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    audit_annotations: Option<Annotations<'a>>,
}

/// It has no `retryAfterSeconds`: client-go would then retry ten times before showing the message.
#[derive(Serialize)]
struct Status<'a> {
    status: &'static str,
    code: u16,
    reason: &'static str,
    message: String,
    details: Details<'a>,
}

#[derive(Serialize)]
struct Details<'a> {
    causes: Vec<Cause<'a>>,
}

#[derive(Serialize)]
struct Cause<'a> {
    reason: Reason,
    message: &'a str,
}

#[derive(Serialize)]
struct Annotations<'a> {
    decision: Verdict,
    reasons: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    r#override: Option<Cow<'a, str>>,
}

fn encode(envelope: &Envelope, response: Response) -> Vec<u8> {
    let review = Review {
        api_version: &envelope.api_version,
        kind: "AdmissionReview",
        response: Response { uid: &envelope.uid, ..response },
    };
    let mut json = Vec::with_capacity(if review.response.allowed { 256 } else { 2048 });
    // Strings and numbers cannot fail to serialise, nor a Vec to take them.
    let _ = serde_json::to_writer(&mut json, &review);
    json
}

pub fn unjudged(envelope: &Envelope, warning: Option<String>) -> Vec<u8> {
    let warnings = warning
        .iter()
        .map(|warning| clipped(&plain(warning), ONE_WARNING).into_owned().into())
        .collect();
    encode(envelope, Response { allowed: true, warnings, ..Response::default() })
}

pub fn probed(envelope: &Envelope, answer: &super::probe::Answer) -> Vec<u8> {
    let warnings = vec![answer.to_warning().into()];
    encode(envelope, Response { allowed: true, warnings, ..Response::default() })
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
    let deciding = if verdict == Verdict::Skip { Effect::Skipped } else { Effect::Denied };
    let status = (verdict != Verdict::Allow).then(|| {
        let (code, reason) = match (verdict, route) {
            (Verdict::Skip, _) => (404, "NotFound"),
            (_, Route::Eviction) => (429, "TooManyRequests"),
            (_, Route::Node | Route::Pod) => (403, "Forbidden"),
        };
        // Most drain tools show only the message.
        let shown = findings().filter(|(finding, _)| {
            finding.effect == deciding || finding.reason == Reason::HandoverUnavailable
        });
        let message =
            shown.map(|(_, message)| message).collect::<Vec<_>>().join(Decision::SEPARATOR);
        let causes = findings().filter(|(finding, _)| finding.effect == deciding);
        let causes =
            causes.map(|(finding, message)| Cause { reason: finding.reason, message }).collect();
        Status { status: "Failure", code, reason, message, details: Details { causes } }
    });
    let reasons = decision.audited_reasons();
    let audit_annotations = (!reasons.is_empty()).then(|| Annotations {
        decision: verdict,
        reasons,
        r#override: decision.override_reason().map(|why| clipped(why, 1024)),
    });
    let warnings =
        within_limits(findings().filter(|(finding, _)| finding.effect != Effect::Denied).collect());
    encode(
        envelope,
        Response {
            uid: "",
            allowed: verdict == Verdict::Allow,
            status,
            warnings,
            audit_annotations,
        },
    )
}

/// Where they do not all fit, each loses its remedy, so that no command is cut in half.
fn within_limits<'a>(warnings: Vec<(&Finding, &'a str)>) -> Vec<Cow<'a, str>> {
    if warnings.iter().map(|(_, message)| message.len()).sum::<usize>() <= ALL_WARNINGS {
        return warnings.into_iter().map(|(_, message)| message.into()).collect();
    }
    let mut room = ALL_WARNINGS - ONE_WARNING;
    let short = warnings.iter().map(|(finding, _)| {
        clipped(&format!("{}: {}", finding.reason, plain(&finding.risk)), ONE_WARNING).into_owned()
    });
    let mut kept: Vec<Cow<str>> = short
        .map_while(|text| {
            room.checked_sub(text.len()).map(|left| room = left).map(|()| text.into())
        })
        .collect();
    kept.push(match warnings.len() - kept.len() {
        0 => "drainguard check lists these with their remedies".into(),
        more => {
            format!("and {more} more: drainguard check lists them all, with their remedies").into()
        }
    });
    kept
}
