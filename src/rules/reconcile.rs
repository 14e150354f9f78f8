//! The one pass that makes an answer of the rules' findings.

use super::modes::Modes;
use super::needs_action;
use crate::api::{Effect, Finding, Mode, Reason, Trait};
use crate::groups::Case;

/// Gives the findings of the answer, and the warnings that will apply once a held pod can go.
pub fn reconcile(
    case: &Case,
    modes: &Modes,
    mut findings: Vec<Finding>,
) -> (Vec<Finding>, Vec<Finding>) {
    findings.retain(|finding| modes.mode(finding.reason) != Mode::Disabled);
    drop_outranked(&mut findings);
    findings.iter_mut().for_each(|finding| modes.apply(finding));

    if findings.iter().any(|finding| finding.blocks() && !finding.is_delay()) {
        findings.retain(|finding| !finding.reason.is(Trait::YieldsToDenials));
    }
    if !findings.iter().any(Finding::blocks) {
        findings.iter_mut().for_each(|finding| enforce_advice(case, modes, finding));
    }
    modes.explain_void_overrides(&mut findings);

    // The API server refuses on a budget's behalf, where drainguard itself only warns.
    let stays = findings.iter().any(|it| it.blocks() || it.reason == Reason::BudgetExhausted);
    let stays_up = findings.iter().any(|it| it.blocks() && it.reason.is(Trait::PreventsDowntime));
    let mut later = Vec::from_iter(findings.extract_if(.., |it| stays && it.presumes_pod_goes()));
    later.retain(|finding| !(stays_up && finding.reason == Reason::Downtime));
    (findings, later)
}

/// Whether these findings are sure to end in a denial that no timer lifts.
pub fn is_held(modes: &Modes, findings: &[Finding]) -> bool {
    findings.iter().any(|finding| {
        finding.effect == Effect::Denied
            && !finding.is_delay()
            && modes.effect(finding) == Effect::Denied
            && modes.mode(finding.reason) == Mode::Enforce
            && !findings.iter().any(|other| other.reason.outranks(finding.reason))
    })
}

/// Of several findings with one reason, the first is kept. A warning never displaces a denial.
fn drop_outranked(findings: &mut Vec<Finding>) {
    let (all, mut seen) =
        (Vec::from_iter(findings.iter().map(|it| (it.reason, it.blocks()))), Vec::new());
    findings.retain(|finding| {
        let is_repeated = seen.contains(&finding.reason);
        seen.push(finding.reason);
        let outranks = |(reason, blocks): &(Reason, bool)| {
            reason.outranks(finding.reason) && (*blocks || !finding.blocks())
        };
        !is_repeated && !all.iter().any(outranks)
    });
}

/// Turns an advisory finding into a denial, if the policy or the strict label asks for that.
fn enforce_advice(case: &Case, modes: &Modes, finding: &mut Finding) {
    if finding.effect != Effect::Warned || !modes.denies_advice(finding.reason) {
        return;
    }
    let remedy = match finding.reason {
        Reason::Downtime => "have another replica up first",
        Reason::WorkLost => "let it finish",
        Reason::ComesBack => "remove that toleration",
        _ => "add or uncordon a node that fits",
    };
    *finding = needs_action(case, finding.reason, std::mem::take(&mut finding.risk), remedy);
    modes.apply(finding);
}
