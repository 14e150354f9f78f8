//! Keeps each approved deletion of a Node from taking effect until its rivals have been judged.
//!
//! On an idle machine the first would else be over before the second looks, with or without a ledger.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::harness::tls::{Authority, Server};
use crate::harness::{Cluster, Port};

const DELAY: Duration = Duration::from_millis(250);

pub struct SlowWebhook {
    _server: Server,
    _port: Port,
}

impl SlowWebhook {
    pub fn start(cluster: &Cluster) -> SlowWebhook {
        let (port, authority) = (Port::reserve(), Authority::new());
        let server = Server::start(
            SocketAddr::from((Ipv4Addr::LOCALHOST, port.number())),
            &authority.issue("127.0.0.1"),
            Router::new().fallback(approve_late),
        );
        cluster.create(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "slow"},
            "webhooks": [{
                "name": "slow.example.com",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": {
                    "url": format!("https://{port}"),
                    "caBundle": BASE64_STANDARD.encode(authority.pem()),
                },
                "rules": [{
                    "apiGroups": [""], "apiVersions": ["v1"],
                    "operations": ["DELETE"], "resources": ["nodes"],
                }],
            }],
        }));
        SlowWebhook { _server: server, _port: port }
    }
}

async fn approve_late(Json(review): Json<Value>) -> Json<Value> {
    tokio::time::sleep(DELAY).await;
    Json(json!({
        "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
        "response": {"uid": review["request"]["uid"], "allowed": true},
    }))
}
