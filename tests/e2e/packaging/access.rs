//! Least privilege: the right to the registration, and the roles for the CLI.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::render::{self, Objects};
use crate::faults::minimal::{self, SOLE_PRIMARY};
use crate::harness::{Cluster, Drainguard, items, text, wait_until};

const REFUSAL: &str = "drainguard may change only the caBundle";

/// Each as `verb resource.group`.
fn rights(objects: &Objects, role: &str) -> BTreeSet<String> {
    let mut rights = BTreeSet::new();
    for rule in items(&objects[&format!("ClusterRole/{role}")]["rules"]) {
        let each = |field: &str| items(&rule[field]).iter().map(text);
        for (verb, resource) in each("verbs").flat_map(|v| each("resources").map(move |r| (v, r))) {
            rights.extend(each("apiGroups").map(|group| format!("{verb} {resource}.{group}")));
        }
    }
    rights
}

#[test]
fn the_check_role_lists_what_the_webhook_does_and_the_drain_role_includes_it() {
    let objects = render::kustomize(&json!({"resources": ["../manifests"]}));
    let [mut listed, check, drain] =
        ["drainguard", "drainguard-check", "drainguard-drain"].map(|role| rights(&objects, role));
    listed.retain(|right| right.starts_with("list "));
    listed.insert("list leases.coordination.k8s.io".into());
    assert_eq!(Vec::from_iter(listed.difference(&check)), [&""; 0]);
    assert!(check.iter().all(|it| it.starts_with("list ") && it != "list secrets."), "{check:?}");
    for right in check.iter().flat_map(|it| [it.clone(), it.replacen("list", "watch", 1)]) {
        assert!(drain.contains(&right), "{right}");
    }
}

#[test]
fn the_token_changes_only_the_ca_bundle_and_the_check_role_sees_all_that_an_admin_does() {
    let cluster = minimal::cluster();
    let guard = Drainguard::start(&cluster);
    only_the_ca_bundle_may_change(&cluster);

    let bundle = guard.ca_bundle();
    guard.set_ca_bundle("");
    wait_until("the caBundle to be back", || guard.ca_bundle() == bundle);
    minimal::expect_guarded_drain(&cluster);

    for command in [
        "create serviceaccount pipeline",
        "create clusterrolebinding pipeline --clusterrole drainguard-check \
         --serviceaccount default:pipeline",
    ] {
        cluster.kubectl.run(command).expect_success();
    }
    let token = cluster.token("default/pipeline", None);
    let pipeline = cluster.kubectl_with(&token);
    let run = |arguments| cluster.sandbox.run(&mut pipeline.drainguard(arguments));
    wait_until("the binding to apply", || run("check node-2").code == Some(0));
    let [own, admins] = [run("check node-1 -o json"), cluster.drainguard("check node-1 -o json")];
    assert_eq!((own.code, own.json()), (Some(1), admins.json()));
    run("audit").expect_success();
    assert_eq!(cluster.api.with_token(&token).evict_dry_run(SOLE_PRIMARY).code, 403);
}

fn only_the_ca_bundle_may_change(cluster: &Cluster) {
    let account = cluster.api.with_token(&cluster.token(Drainguard::ACCOUNT, None));
    let try_out = |change: &dyn Fn(&mut Value)| {
        let mut registration = cluster.api.get(Drainguard::REGISTRATION);
        change(&mut registration);
        account.send("PUT", &format!("{}?dryRun=All", Drainguard::REGISTRATION), &registration)
    };
    let set = |pointer: &str, value: &Value| {
        let (parent, key) = pointer.rsplit_once('/').expect("a pointer");
        try_out(&|object| object.pointer_mut(parent).expect(parent)[key] = value.clone())
    };
    wait_until("the policy to apply", || {
        !set("/webhooks/0/timeoutSeconds", &json!(1)).is_success()
    });
    set("/webhooks/0/clientConfig/caBundle", &json!("bmV3")).expect_success();

    let other = json!({"matchLabels": {"other": "yes"}});
    let changes = [
        ("/webhooks/0/rules/0/resources", json!(["secrets"])),
        ("/webhooks/1/rules", Value::Null),
        ("/webhooks/0/clientConfig", json!({"url": "https://localhost/"})),
        ("/webhooks/1/clientConfig/service/namespace", json!("default")),
        ("/webhooks/0/failurePolicy", json!("Fail")),
        ("/webhooks/0/namespaceSelector", other.clone()),
        ("/webhooks/0/objectSelector", other),
        ("/webhooks/0/matchConditions", json!([{"name": "never", "expression": "false"}])),
        ("/webhooks/1/matchConditions", Value::Null),
        ("/webhooks/0/name", json!("other.drainguard.dev")),
        ("/webhooks", Value::Null),
        ("/metadata/annotations", Value::Null),
        ("/metadata/labels/added", json!("yes")),
        ("/metadata/finalizers", json!(["drainguard.dev/stay"])),
    ];
    for (pointer, value) in changes {
        let reply = set(pointer, &value);
        assert!(reply.message().contains(REFUSAL), "{pointer}: {reply:?}");
    }
    let added = try_out(&|object| {
        let mut webhook = object["webhooks"][0].clone();
        webhook["name"] = json!("added.drainguard.dev");
        object["webhooks"].as_array_mut().expect("webhooks").push(webhook);
    });
    assert!(added.message().contains(REFUSAL), "{added:?}");
}
