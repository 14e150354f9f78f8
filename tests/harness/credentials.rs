//! The keys, tokens and kubeconfigs of one test cluster.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::sandbox::Sandbox;
use super::tls::{self, Authority};

/// Returns the API server's CA and the administrator's token.
pub(super) fn write_credentials(sandbox: &Sandbox) -> (String, String) {
    let authority = Authority::new();
    let serving = authority.issue("127.0.0.1");
    sandbox.write("api-server.crt", serving.certificate);
    sandbox.write("api-server.key", serving.key);
    let signing = tls::new_key();
    sandbox.write("service-accounts.key", signing.serialize_pem());
    sandbox.write("service-accounts.pub", signing.public_key_pem());
    let random = ring::rand::generate::<[u8; 24]>(&ring::rand::SystemRandom::new());
    let token = BASE64_STANDARD.encode(random.expect("random bytes").expose());
    sandbox.write("tokens.csv", format!("{token},admin,admin,system:masters\n"));
    (authority.pem(), token)
}

pub fn write_kubeconfig(sandbox: &Sandbox, server: &str, ca: &str, token: &str) -> PathBuf {
    let cluster =
        json!({"server": server, "certificate-authority-data": BASE64_STANDARD.encode(ca)});
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
    });
    sandbox.write(&sandbox.unique_name("kubeconfig"), kubeconfig.to_string())
}
