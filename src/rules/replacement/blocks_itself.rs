//! `BlocksItself`: the pod is the last that answers a webhook, without which its own successor
//! cannot be created.

use super::is_last;
use crate::api::{Finding, Outlook, Reason};
use crate::groups::{Case, Group, Member, creation_is_refused};
use crate::model::{Backend, OwnerKind};
use crate::policy::critical::webhooks;
use crate::rules::availability::downtime::has_other_backing;
use crate::rules::needs_action;
use crate::text::quoted;

/// The webhook that this pod alone serves, and that would be asked about its successor.
fn own_webhook<'a>(case: &Case<'a>) -> Option<&'a Backend> {
    let (world, pod) = (case.world, case.pod);
    let namespace = world.snapshot.namespace_labels(&pod.key.namespace)?;
    let is_asked = |backend: &Backend| {
        backend.new_pods.as_ref().is_some_and(|filter| {
            !filter.has_conditions
                && filter.namespaces.matches(namespace)
                && filter.pods.matches(&case.successor().labels)
        })
    };
    webhooks(world.snapshot, pod)
        .find(|(backend, service)| is_asked(backend) && !has_other_backing(world, service, pod))
        .map(|(backend, _)| backend)
}

pub fn judge(case: &Case, group: &Group) -> Option<Finding> {
    if case.pod.is_owned_by(OwnerKind::Job) || !is_last(case, group) {
        return None;
    }
    let webhook = own_webhook(case)?;
    // A sibling that exists already can start without being admitted again.
    let survives = |other: &Member| {
        !other.is_leaving() && other.pod.is_some_and(|pod| pod.node != case.pod.node)
    };
    if group.others.iter().any(survives) {
        return None;
    }
    let risk = format!(
        "{} is the last pod behind the fail-closed webhook {}, which would be asked about its \
         replacement, so that could never be created",
        case.pod.key,
        quoted(&webhook.name)
    );
    Some(if group.size > 1 && !creation_is_refused(case) {
        let exit = "it may go once the replacement of another replica has been created";
        Finding::deny(Reason::BlocksItself, Outlook::Wait, risk, exit)
    } else {
        let remedy = "add a replica, or leave its namespace out of the webhook's namespaceSelector";
        needs_action(case, Reason::BlocksItself, risk, remedy)
    })
}
