//! What a kubelet does for drainguard's own pod: it mounts the volumes and passes the arguments.

use std::fs;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{Cluster, Drainguard, text, tools};

pub const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/drainguard/deployments/drainguard";

/// The installed Deployment's command, with its volumes written below the sandbox.
pub fn pod_command(cluster: &Cluster) -> Command {
    refresh_volumes(cluster);
    let account = cluster.kubectl_with(&cluster.token(Drainguard::ACCOUNT, None));
    let mut command = account.command(tools::drainguard());
    for argument in items(&pod_spec(cluster)["containers"][0]["args"]) {
        command.arg(text(argument).replace("=/", "=./"));
    }
    command
}

/// Writes each Secret and ConfigMap to its mount path, one file after the other.
pub fn refresh_volumes(cluster: &Cluster) {
    let pod = pod_spec(cluster);
    for mount in items(&pod["containers"][0]["volumeMounts"]) {
        let volume = items(&pod["volumes"]).find(|volume| volume["name"] == mount["name"]);
        let volume = volume.expect("a volume for each mount");
        let secret = volume["secret"]["secretName"].as_str();
        let source = match secret {
            Some(name) => format!("secrets/{name}"),
            None => format!("configmaps/{}", text(&volume["configMap"]["name"])),
        };
        let source = cluster.api.get(&format!("/api/v1/namespaces/drainguard/{source}"));
        for (name, contents) in source["data"].as_object().expect("data") {
            let contents = match secret {
                Some(_) => BASE64_STANDARD.decode(text(contents)).expect("base64"),
                None => text(contents).into(),
            };
            let path = format!(".{}/{name}", text(&mount["mountPath"]));
            let written = cluster.sandbox.write(&format!("{path}.new"), contents);
            fs::rename(written, cluster.sandbox.folder().join(path)).expect("replace a file");
        }
    }
}

fn pod_spec(cluster: &Cluster) -> Value {
    cluster.api.get(DEPLOYMENT)["spec"]["template"]["spec"].take()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
