//! The backstop's webhooks. Each is a copy of a webhook that fails open, narrowed to the list.

use k8s_openapi::api::admissionregistration::v1::{
    MatchCondition, ValidatingWebhook, ValidatingWebhookConfiguration as Registration,
};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{List, shape};
use crate::groups::{NodeChange, NodeRequest};
use crate::model::Taint;
use crate::policy::Policy;

pub const NAME: &str = "drainguard-backstop";
/// The API server's error shows nothing of drainguard's but these names.
pub const POD_WEBHOOK: &str = "guarded-pods-need-approval.drainguard.dev";
const NODE_WEBHOOK: &str = "nodes-with-data-need-approval.drainguard.dev";
/// Its calls are told from the others by this version of AdmissionReview. A path of their own would
/// be refused by any release that lacks it, and so fail every guarded eviction after a rollback.
pub const REVIEW_VERSION: &str = "v1beta1";
/// An annotation that keeps it empty until the API server reaches drainguard again.
pub const LIFTED: &str = "drainguard.dev/lifted";
/// The backstop holds only while drainguard's ServiceAccount has this right in its own namespace.
/// So the hold ends with the namespace, or with the Role, and nothing has to run for that.
pub const RIGHT: [&str; 3] = ["use", "backstop", "drainguard.dev"];

const CONDITION: &str = "listed";
const LIST_STARTS: &str = "sets.intersects(";

#[derive(Clone, Debug)]
pub struct Account {
    pub namespace: String,
    pub name: String,
}

pub fn lift_command() -> String {
    let patch =
        format!(r#"{{"metadata":{{"annotations":{{"{LIFTED}":"true"}}}},"webhooks":null}}"#);
    format!("kubectl patch validatingwebhookconfiguration {NAME} -p '{patch}'")
}

fn webhook<'a>(registration: &'a Registration, name: &str) -> Option<&'a ValidatingWebhook> {
    registration.webhooks.iter().flatten().find(|webhook| webhook.name == name)
}

/// `main` is the registration that fails open. It gives the Service, the CA and the selectors.
pub fn webhooks(
    main: &Registration,
    list: &List,
    policy: &Policy,
    account: &Account,
) -> Vec<ValidatingWebhook> {
    let [verb, resource, group] = RIGHT;
    let (namespace, name) = (json!(account.namespace), json!(account.name));
    let is_installed = format!(
        "authorizer.serviceAccount({namespace}, {name}).group('{group}').resource('{resource}')\
         .namespace({namespace}).check('{verb}').allowed()"
    );
    let copy = |of: &ValidatingWebhook, name: &str, test: String| {
        let mut copy = ValidatingWebhook {
            name: name.into(),
            failure_policy: Some("Fail".into()),
            admission_review_versions: vec![REVIEW_VERSION.into()],
            ..of.clone()
        };
        let expression = format!("{LIST_STARTS}{test} && {is_installed}");
        copy.match_conditions
            .get_or_insert_default()
            .push(MatchCondition { name: CONDITION.into(), expression });
        copy
    };

    let (of_pods, of_nodes) = fail_open(main);
    let pods = of_pods.filter(|_| !list.pods.is_empty()).map(|of| {
        let test = format!(
            "{}[?request.namespace].orValue([]), {})",
            json!(list.pods),
            shape::matching_in_cel()
        );
        copy(of, POD_WEBHOOK, test)
    });
    let nodes = of_nodes.filter(|_| !list.nodes.is_empty()).map(|of| {
        let test = format!(
            "{}, [oldObject.metadata.name]) && {}",
            json!(list.nodes),
            is_not_waived_in_cel(policy)
        );
        let mut copy = copy(of, NODE_WEBHOOK, test);
        copy.rules
            .iter_mut()
            .flatten()
            .for_each(|rule| rule.operations = Some(vec!["DELETE".into()]));
        copy
    });
    pods.into_iter().chain(nodes).collect()
}

/// The webhooks for evictions and for Nodes. One that has been set to fail closed needs no backstop.
fn fail_open(main: &Registration) -> (Option<&ValidatingWebhook>, Option<&ValidatingWebhook>) {
    let find =
        |name| webhook(main, name).filter(|it| it.failure_policy.as_deref() == Some("Ignore"));
    (find("eviction.drainguard.dev"), find("node.drainguard.dev"))
}

/// The part of a list that `main` would let pass unanswered.
pub fn needed(main: &Registration, list: &List) -> List {
    let (pods, nodes) = fail_open(main);
    List {
        pods: pods.map(|_| list.pods.clone()).unwrap_or_default(),
        nodes: nodes.map(|_| list.nodes.clone()).unwrap_or_default(),
    }
}

/// The list is frozen while drainguard is down, so the API server itself lets these deletions pass.
fn is_not_waived_in_cel(policy: &Policy) -> String {
    let taints = json!([&Taint::INTERRUPTIONS[..], &[Taint::OUT_OF_SERVICE]].concat());
    let tests = [
        "oldObject.?status.?conditions.orValue([]).exists(it, it.type == 'Ready' && it.status == 'True')".into(),
        format!("!oldObject.?spec.?taints.orValue([]).exists(it, it.key in {taints})"),
        "!has(oldObject.metadata.deletionTimestamp)".into(),
        format!("!(request.userInfo.username in {})", json!(policy.trusted_users)),
    ];
    tests.join(" && ")
}

/// The same test, for a request that has arrived.
pub fn is_not_waived(
    policy: &Policy,
    NodeRequest { node, change, caller, .. }: &NodeRequest,
) -> bool {
    matches!(change, NodeChange::Delete)
        && node.ready
        && !(node.is_interrupted() || node.is_out_of_service() || node.deleting)
        && !policy.trusts(&caller.user)
}

/// The list that a stored backstop has. A part that cannot be read is empty.
pub fn list_in(backstop: &Registration) -> List {
    fn read<T: DeserializeOwned>(webhook: Option<&ValidatingWebhook>) -> Option<T> {
        let condition =
            webhook?.match_conditions.iter().flatten().find(|it| it.name == CONDITION)?;
        let json = condition.expression.strip_prefix(LIST_STARTS)?;
        serde_json::Deserializer::from_str(json).into_iter().next()?.ok()
    }
    List {
        pods: read(webhook(backstop, POD_WEBHOOK)).unwrap_or_default(),
        nodes: read(webhook(backstop, NODE_WEBHOOK)).unwrap_or_default(),
    }
}
