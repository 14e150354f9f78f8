//! The client reaches a cluster as kubectl does, and a roll rides out the loss of it.

use std::io::{BufRead, BufReader, Write, copy};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};

use super::{finish, spawn, user};
use crate::harness::{Cluster, ClusterOptions, Kubectl, Machines, wait_until};

/// A proxy whose every tunnel ends at the API server. Gives its URL, and the count of its tunnels.
fn proxy(cluster: &Cluster) -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").expect("listen");
    let url = format!("http://{}", listener.local_addr().expect("an address"));
    let (server, tunnels) =
        (cluster.server_url().replace("https://", ""), Arc::new(AtomicUsize::new(0)));
    let counted = tunnels.clone();
    thread::spawn(move || -> std::io::Result<()> {
        for client in listener.incoming() {
            let (mut client, mut server) = (client?, TcpStream::connect(&server)?);
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            counted.fetch_add(1, Ordering::Relaxed);
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            let (mut to_client, mut from_server) = (client.try_clone()?, server.try_clone()?);
            thread::spawn(move || copy(&mut from_server, &mut to_client));
            thread::spawn(move || copy(&mut client, &mut server));
        }
        Ok(())
    });
    (url, tunnels)
}

fn changed(cluster: &Cluster, user: &Kubectl, change: impl FnOnce(&mut Value)) -> Kubectl {
    let file = fs::read(user.kubeconfig()).expect("the kubeconfig");
    let mut config: Value = serde_json::from_slice(&file).expect("JSON");
    change(&mut config);
    let path =
        cluster.sandbox.write(&cluster.sandbox.unique_name("kubeconfig"), config.to_string());
    Kubectl::new(cluster.sandbox.clone(), path)
}

#[test]
fn through_a_proxy_and_with_an_oidc_token() {
    let cluster = Cluster::start_with(ClusterOptions::api_server_only());
    cluster.add_nodes(&["node-1"]);
    let (sre, (url, tunnels)) = (user(&cluster, "drainguard-drain"), proxy(&cluster));
    let is_tunnelled = |user: &Kubectl, environment: &[(&str, &str)]| {
        let before = tunnels.load(Ordering::Relaxed);
        let mut command = user.drainguard("drain node-1 --dry-run");
        cluster.sandbox.run(command.envs(environment.iter().copied())).expect_success();
        tunnels.load(Ordering::Relaxed) > before
    };
    let named =
        changed(&cluster, &sre, |it| it["clusters"][0]["cluster"]["proxy-url"] = json!(url));
    assert!(is_tunnelled(&named, &[("NO_PROXY", "127.0.0.1")]));
    assert!(!is_tunnelled(&sre, &[("HTTPS_PROXY", &url), ("NO_PROXY", "127.0.0.1")]));
    // Only the proxy is ever told this name.
    let remote = changed(&cluster, &sre, |it| {
        it["clusters"][0]["cluster"]["server"] = json!("https://api.invalid");
        it["clusters"][0]["cluster"]["tls-server-name"] = json!("127.0.0.1");
    });
    assert!(is_tunnelled(&remote, &[("HTTPS_PROXY", &url), ("NO_PROXY", "other.invalid")]));

    let oidc = changed(&cluster, &sre, |it| {
        let config = json!({"id-token": it["users"][0]["user"]["token"]});
        it["users"][0]["user"] = json!({"auth-provider": {"name": "oidc", "config": config}});
    });
    assert!(!is_tunnelled(&oidc, &[]));
}

#[test]
fn a_roll_outlasts_a_restart_of_the_api_server_and_a_revoked_token() {
    let cluster = Cluster::start_with(ClusterOptions::api_server_only());
    cluster.add_nodes(&["node-1", "node-2"]);
    let sre = user(&cluster, "drainguard-drain");
    let issue = || {
        let status = json!({"token": cluster.token("default/drainguard-drain", None)});
        let version = "client.authentication.k8s.io/v1";
        let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
        let path = cluster.sandbox.write("credential", credential.to_string());
        json!({"apiVersion": version, "command": "cat", "args": [path], "interactiveMode": "Never"})
    };
    let plugin = changed(&cluster, &sre, |it| it["users"][0]["user"] = json!({"exec": issue()}));
    let step = "echo $NODE >>steps; echo stepping; until [ -e over ]; do sleep 0.1; done";
    let mut roll = spawn(
        &cluster,
        &plugin,
        &format!("node-1 node-2 --reboot --yes --exec '{step}; touch reboot/$NODE'"),
    );

    roll.wait_for_line("stepping");
    // The tokens of a ServiceAccount end with it.
    cluster.kubectl.run("delete serviceaccount drainguard-drain").expect_success();
    cluster.kubectl.run("create serviceaccount drainguard-drain").expect_success();
    issue();
    cluster.restart_api_server();
    wait_until("the old token to be refused", || sre.run("get nodes").code != Some(0));
    let machines = Machines::start(&cluster, Duration::ZERO);
    cluster.sandbox.write("over", "");
    finish(roll);
    let steps = fs::read_to_string(cluster.sandbox.folder().join("steps")).expect("the steps");
    assert_eq!((steps.as_str(), machines.log().rebooted.len()), ("node-1\nnode-2\n", 2));
}
