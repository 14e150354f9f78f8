//! Judges a change to a Node.

use std::collections::BTreeSet;

use super::eviction::{judge_pod, reservations};
use super::modes::Modes;
use super::{Check, Decision, RULES, Settles, Verdict, karpenter, taint, teardown};
use crate::api::{Effect, Finding, GroupId, Harm, Mode, Outlook, Reason, Reservation};
use crate::groups::{
    Case, Disruption, GroupReads, NodeChange, NodeRequest, StoredVolume, World, before_blip,
    groups_of,
};
use crate::model::{Node, Pod, Taint, TaintEffect};
use crate::store::{Kind, Query};
use crate::text::abridged;

/// How many of the nodes, and of the copies, that a deletion counts on are read live. The cache
/// speaks for the rest.
const COPIES_READ: usize = 64;

/// A request about a Node, as the rules see it.
pub struct NodeCase<'a> {
    pub world: World<'a>,
    pub request: &'a NodeRequest,
    pub node: &'a Node,
    /// The guarded pods that the change ends past the Eviction API, each judged as its eviction.
    bypassed: Vec<Decision>,
}

impl NodeCase<'_> {
    /// One finding for the bypassed pods that would be denied, as grave as the gravest of theirs.
    /// `describe` gives its risk and its exit, from what their findings say and from their outlook.
    pub fn sum_up(
        &self,
        reason: Reason,
        describe: impl FnOnce(String, Outlook) -> (String, String),
    ) -> Option<Finding> {
        let all = || self.bypassed.iter().flat_map(|pod| &pod.findings);
        let gravest = [Effect::Denied, Effect::WouldDeny, Effect::Overridden]
            .into_iter()
            .find_map(|effect| all().find(|finding| finding.effect == effect))?;
        let denials = || all().filter(|finding| finding.effect == gravest.effect);
        let outlook = denials().map(|denial| denial.outlook).max()?;
        let risks = denials().map(|denial| format!("{}: {}", denial.reason, denial.risk));
        let (risk, exit) = describe(abridged(risks, "; "), outlook);
        let Finding { effect, override_reason, .. } = gravest.clone();
        let harm = denials().filter_map(|denial| denial.harm).max();
        Some(Finding {
            effect,
            harm,
            override_reason,
            ..Finding::deny(reason, outlook, risk, exit)
        })
    }
}

pub fn judge_node(world: World, request: &NodeRequest) -> Decision {
    // The request knows the node better than the cache does.
    let (node, mut draft) = (&request.node, world.draft());
    draft.put_node(node.clone());
    let world = World { snapshot: &draft, ..world };
    let bypassed = match &request.change {
        NodeChange::Delete => karpenter::bypassed(world, request),
        NodeChange::Update { old } => taint::bypassed(world, request, old),
    };
    let case = NodeCase { world, request, node, bypassed };
    let findings = RULES.iter().filter_map(|check| match (check, &request.change) {
        (Check::Deletion(judge), NodeChange::Delete) => judge(&case),
        (Check::Update(judge), NodeChange::Update { old }) => judge(&case, old),
        _ => None,
    });
    let findings = reconcile(&case, findings.collect());
    let mut decision =
        Decision { findings, settles: settles(request), ..unjudged_node(world, request) };
    let is_allowed = decision.verdict() == Verdict::Allow;
    if is_allowed && matches!(request.change, NodeChange::Delete) {
        reserve_deletion(&case, &mut decision);
    }
    for pod in case.bypassed {
        decision.reads.extend(pod.reads);
        decision.reservations.extend(pod.reservations.into_iter().filter(|_| is_allowed));
    }
    decision
}

/// The answer for a request whose rules could not be run in time, before `Decision::unverified`.
/// Nothing that cannot be verified stands in the way of recovery, but a live node may have data.
pub fn unjudged_node(world: World, request: &NodeRequest) -> Decision {
    let modes = Modes::of_node(world, &request.node);
    let may_lose_data = matches!(request.change, NodeChange::Delete)
        && !request.node.deleting
        && teardown::why_waived(world, request).is_none()
        && !is_interruption(request)
        && modes.enforces(Reason::LocalData)
        && modes.enforces(Reason::Unverified);
    Decision { allow_if_unverified: !may_lose_data, ..Decision::default() }
}

/// So that two deletions cannot both count on the other's copy of a volume.
fn reserve_deletion(case: &NodeCase, decision: &mut Decision) {
    let NodeCase { world, request, node, .. } = case;
    let mut shared = StoredVolume::all_on(*world, node);
    shared.retain(|volume| volume.is_shared_beyond(node.name()));
    // Nobody counts on a dead node.
    if shared.is_empty() || node.is_dead(world.now) {
        return;
    }
    // A cache can still show a Node whose deletion has outlasted its reservation.
    let covers = BTreeSet::from_iter(shared.iter().filter_map(|it| it.cover(*world, node.name())));
    let nodes = covers.into_iter().map(|name| Query::all(Kind::NODE).named(name.clone()));
    let copies = shared.into_iter().filter_map(|volume| volume.read);
    let queries = nodes.take(COPIES_READ).chain(copies.take(COPIES_READ)).collect();
    decision.reads.push(GroupReads { id: GroupId::nodes(), queries });
    let reservation = Reservation::of_node(node, &request.caller.user, world.now);
    decision.reservations.push((GroupId::nodes(), reservation));
}

/// Judges the guarded pods on the node that pass a test, as if they were evicted together.
pub fn judge_together(
    world: World,
    request: &NodeRequest,
    is_ended: impl Fn(&Pod) -> bool,
) -> Vec<Decision> {
    let node = world.snapshot.node(request.node.name());
    let before = node.and_then(|node| before_blip(world, node, &is_ended));
    let world = World { snapshot: before.as_ref().unwrap_or(world.snapshot), ..world };
    let mut pods = world.snapshot.pods_on(request.node.name());
    pods.retain(|pod| pod.is_active() && is_ended(pod) && !groups_of(world, pod).is_empty());
    let disruption = Disruption::of_node(request, pods.iter().map(|pod| &pod.key).collect());
    let judge = |case: Case| {
        let groups = case.groups();
        Decision {
            // Even a denied pod is reserved, since the node's own mode may let the change through.
            reads: groups.iter().map(|group| group.reads(&case)).collect(),
            reservations: reservations(&case, &groups),
            ..judge_pod(&case, &groups)
        }
    };
    pods.iter().filter_map(|pod| Case::new(world, &disruption, pod)).map(judge).collect()
}

/// Applies what lets a change through in spite of the findings.
fn reconcile(case: &NodeCase, mut findings: Vec<Finding>) -> Vec<Finding> {
    let is_worth_saying = !findings.is_empty() || case.node.is_dead(case.world.now);
    if let Some(why) = teardown::why_waived(case.world, case.request).filter(|_| is_worth_saying) {
        // A dead node's disks may be sound. They outlive its Node, but not its machine.
        let is_kept =
            |it: &mut Finding| case.request.ends_machine && it.reason == Reason::LocalData;
        let kept = findings.extract_if(.., is_kept).next();
        let risk = format!("node {} {why}, so nothing keeps it", case.node.name());
        let first = kept.unwrap_or_else(|| Finding::warn(Reason::DeadNode, risk));
        let passed = findings.into_iter().map(|it| Finding {
            is_recorded: it.harm == Some(Harm::LostData),
            harm: it.harm,
            ..Finding::warn(it.reason, it.risk)
        });
        findings = [first].into_iter().chain(passed).collect();
    }
    let modes = Modes::of_node(case.world, case.node);
    findings.retain(|finding| modes.mode(finding.reason) != Mode::Disabled);
    findings.iter_mut().for_each(|finding| modes.apply(finding));
    modes.explain_void_overrides(&mut findings);
    // The machine goes anyway, and a refusal would only keep its drain from starting.
    for finding in findings.iter_mut().filter(|it| it.blocks() && is_interruption(case.request)) {
        finding.effect = Effect::Warned;
        finding.exit = "The node is interrupted, so this passes".into();
    }
    findings
}

fn is_interruption(request: &NodeRequest) -> bool {
    request.node.is_interrupted()
        || (matches!(request.change, NodeChange::Delete)
            && karpenter::deletes_interrupted_node(request))
}

fn settles(request: &NodeRequest) -> Settles {
    let NodeChange::Update { old } = &request.change else { return Settles::Everything };
    let evicts = |it: &Taint| it.effect == TaintEffect::NoExecute && !old.taints.contains(it);
    if request.node.taints.iter().any(evicts) { Settles::Taints } else { Settles::Nothing }
}
