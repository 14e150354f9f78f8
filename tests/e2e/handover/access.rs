//! What `manifests/handover` lets drainguard's ServiceAccount write: one change an action.

use serde_json::{Value, json};

use crate::harness::fixtures::deployment;
use crate::harness::{
    Api, Cluster, ClusterOptions, Drainguard, DrainguardOptions, eventually, path_of,
};

const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

#[test]
fn the_service_account_may_make_each_actions_change_and_no_other() {
    let cluster = Cluster::start_with(ClusterOptions::api_server_only());
    let _installed = Drainguard::install(&cluster, DrainguardOptions::default());
    cluster.grant_handover();
    let account = Account(cluster.api.with_token(&cluster.token(Drainguard::ACCOUNT, None)));

    surge(&cluster, &account);
    let addresses = json!([{"addresses": [{"ip": "192.0.2.1"}], "ports": [{"port": 5432}]}]);
    let contents = [
        ("ConfigMap", json!({"data": {"key": "value"}})),
        ("Endpoints", json!({"subsets": addresses})),
    ];
    for (kind, content) in contents {
        switchover(&cluster, &account, kind, &content);
    }
}

fn surge(cluster: &Cluster, account: &Account) {
    let template = |template: Value| json!({"spec": {"template": template}});
    let restart = template(annotations(json!({RESTARTED_AT: "2026-01-01T00:00:00Z"})));
    let create = |name: &str, spec: Value| {
        let plain = deployment(&format!("shop/{name}"), 1, &json!({"app": name}));
        path_of(&cluster.create(&merged(&plain, &json!({"spec": spec}))))
    };
    let annotated = json!({"template": annotations(json!({"kept": "yes"}))});
    let (web, bare) = (create("web", annotated), create("bare", json!({})));
    account.may_not("PATCH", &web, &metadata_changes()[0], "may change only");
    account.may("PATCH", &web, &restart);
    account.may("PATCH", &bare, &restart);

    let mut other_changes = metadata_changes();
    other_changes.extend([
        json!({"metadata": {"labels": {"added": "yes"}}}),
        json!({"spec": {"replicas": 0}}),
        json!({"spec": {"paused": true}}),
        json!({"spec": {"minReadySeconds": 5}}),
        json!({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}}),
        template(json!({"spec": {"containers": [{"name": "main", "image": "other"}]}})),
        template(json!({"spec": {"serviceAccountName": "other"}})),
        template(json!({"metadata": {"labels": {"added": "yes"}}})),
        template(annotations(json!({"added": "yes"}))),
        template(annotations(json!({"kept": "no"}))),
        template(annotations(json!({"kept": null}))),
    ]);
    for change in &other_changes {
        for patch in [change, &merged(&restart, change)] {
            account.may_not("PATCH", &web, patch, "may change only");
        }
    }
    for (name, spec) in [
        ("pair", json!({"replicas": 2})),
        ("paused", json!({"paused": true})),
        ("recreated", json!({"strategy": {"type": "Recreate"}})),
    ] {
        account.may_not("PATCH", &create(name, spec), &restart, "may restart only");
    }

    let scale = json!({"spec": {"replicas": 0}});
    account.may_not("PATCH", &format!("{web}/scale"), &scale, "cannot patch");
    account.may_not("DELETE", &web, &Value::Null, "cannot delete");
    let new = deployment("shop/new", 1, &json!({"app": "new"}));
    account.may_not("POST", collection(&web), &new, "cannot create");
    // Nobody else is held to the policy.
    cluster.api.patch(&web, &scale);
}

fn switchover(cluster: &Cluster, account: &Account, kind: &str, content: &Value) {
    let object = |name: &str| {
        let labels = json!({"application": "spilo", "cluster-name": "pg"});
        let metadata = json!({"namespace": "db", "name": name, "labels": labels});
        json!({"apiVersion": "v1", "kind": kind, "metadata": metadata})
    };
    let request = json!({"leader": "pg-0", "member": "pg-1", "drainguard.dev/attempt": "1"});
    let request = annotations(request);
    let failover = merged(&object("pg-failover"), &request);
    let path = path_of(&failover);

    for name in ["pg-config", "pg-leader", "pg", "dns-failover"] {
        let other = merged(&object(name), &request);
        cluster.create(&object(name));
        account.may_not("PATCH", &path_of(&other), &request, "may write only");
        cluster.api.delete(&path_of(&other));
        account.may_not("POST", collection(&path), &other, "may write only");
    }

    let mut other_changes = metadata_changes();
    other_changes.push(content.clone());
    other_changes.push(annotations(json!({"scheduled_at": "2026-01-01T00:00:00Z"})));
    let other_changes = other_changes.into_iter().map(|it| (it, "may change only"));
    let other_requests = [json!({"leader": ""}), json!({"member": ""}), json!({"member": "pg-0"})];
    let other_requests = other_requests.map(|it| (annotations(it), "must name both"));
    let mut refused: Vec<_> = other_changes.chain(other_requests).collect();
    for (change, why) in &refused {
        account.may_not("POST", collection(&path), &merged(&failover, change), why);
    }
    account.may("POST", collection(&path), &failover);

    cluster.api.annotate(&path, "kept", Some("yes"));
    refused.extend([
        (annotations(json!({"leader": null})), "must name both"),
        (annotations(json!({"kept": null})), "may change only"),
        (json!({"metadata": {"labels": {"application": null}}}), "may change only"),
    ]);
    for (change, why) in &refused {
        account.may_not("PATCH", &path, change, why);
    }
    let withdrawal = annotations(json!({"leader": null, "member": null}));
    account.may("PATCH", &path, &withdrawal);
    account.may("PATCH", &path, &request);
    account.may_not("PUT", &path, &failover, "cannot update");
    account.may_not("DELETE", &path, &Value::Null, "cannot delete");
    cluster.api.patch(&path, content);
}

fn metadata_changes() -> Vec<Value> {
    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": "gone", "uid": "1"});
    vec![
        annotations(json!({"added": "yes"})),
        json!({"metadata": {"finalizers": ["example.com/hold"]}}),
        json!({"metadata": {"ownerReferences": [owner]}}),
    ]
}

fn annotations(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

fn collection(path: &str) -> &str {
    path.rsplit_once('/').expect("an object's path").0
}

/// Keeps nulls, so that two patches merge into one.
fn merged(base: &Value, change: &Value) -> Value {
    let (Some(_), Some(fields)) = (base.as_object(), change.as_object()) else {
        return change.clone();
    };
    let mut result = base.clone();
    for (key, value) in fields {
        result[key] = merged(&base[key], value);
    }
    result
}

/// Both methods wait, as RBAC and policies take hold a moment after they are applied.
struct Account(Api);

impl Account {
    #[track_caller]
    fn may(&self, method: &str, path: &str, body: &Value) {
        let what = format!("{method} {path} {body} to pass");
        eventually(&what, || match self.0.send(method, path, body) {
            reply if reply.is_success() => Ok(()),
            reply => Err(reply.message().to_owned()),
        });
    }

    #[track_caller]
    fn may_not(&self, method: &str, path: &str, body: &Value, why: &str) {
        let dry_run = format!("{path}?dryRun=All");
        let what = format!("{method} {path} {body} to be refused with {why:?}");
        eventually(&what, || match self.0.send(method, &dry_run, body) {
            reply if reply.code == 403 && reply.message().contains(why) => Ok(()),
            reply => Err(format!("{} {}", reply.code, reply.message())),
        });
    }
}
