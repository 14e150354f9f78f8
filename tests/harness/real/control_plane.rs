//! A control plane with every controller, which reaches Services through a kube-proxy of its own.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa};
use serde_json::Value;

use super::machine::{Machine, kube_proxy};
use super::network::{API_SERVICE, CONTROL_PLANE, SERVICES};
use super::programs::Programs;
use crate::harness::{Api, Kubectl, Sandbox, eventually, tls, write_kubeconfig};

/// No secret, as nothing outside the cluster's network can connect.
const ADMIN_TOKEN: &str = "admin";

pub struct ControlPlane {
    pub api: Api,
    pub kubectl: Kubectl,
    pub ca: String,
    machine: Machine,
}

impl ControlPlane {
    pub fn start(sandbox: &Arc<Sandbox>, programs: &Arc<Programs>, nodes: u8) -> ControlPlane {
        let machine = Machine::new(sandbox, programs, "control-plane");
        let ca = write_credentials(&machine, nodes);
        let server = format!("https://{CONTROL_PLANE}:6443");
        let kubeconfig = write_kubeconfig(sandbox, &server, &ca, ADMIN_TOKEN);
        for copy in ["admin.kubeconfig", "proxy.kubeconfig"] {
            fs::copy(&kubeconfig, machine.folder.join(copy)).expect("copy the kubeconfig");
        }
        machine.boot("", &script(&programs.etcd));
        let api = Api::new(tls::client(&ca, None), server, ADMIN_TOKEN.to_owned());
        let wait_for = |path: &str| {
            eventually(path, || match api.try_send("GET", path, &Value::Null) {
                Ok(reply) if reply.is_success() => Ok(()),
                other => {
                    Err(format!("{other:?}\n{}", machine.run_beside("tail -n 5 *.log").stdout))
                }
            });
        };
        wait_for("/readyz");
        machine.write("is-serving", "");
        wait_for("/api/v1/namespaces/default/serviceaccounts/default");
        ControlPlane { api, kubectl: Kubectl::new(sandbox.clone(), kubeconfig), ca, machine }
    }

    /// The contents of a kubeconfig for a node's kubelet, which has only a node's rights.
    pub fn kubelet_kubeconfig(&self, sandbox: &Sandbox, node: &str) -> Vec<u8> {
        let path =
            write_kubeconfig(sandbox, &format!("https://{CONTROL_PLANE}:6443"), &self.ca, node);
        fs::read(path).expect("read the kubeconfig")
    }
}

fn script(etcd: &Path) -> String {
    let client = "--kubeconfig admin.kubeconfig --leader-elect=false --secure-port=0";
    format!(
        "'{}' --data-dir /run/etcd >etcd.log 2>&1 &
        kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address {CONTROL_PLANE} \
          --service-cluster-ip-range {SERVICES} --token-auth-file tokens.csv \
          --tls-cert-file tls.crt --tls-private-key-file tls.key \
          --kubelet-client-certificate client.crt --kubelet-client-key tls.key \
          --kubelet-preferred-address-types InternalIP --allow-privileged \
          --authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction \
          --service-account-issuer https://{CONTROL_PLANE} --service-account-key-file signing.pub \
          --service-account-signing-key-file signing.key >api-server.log 2>&1 &
        echo booted
        until [ -e is-serving ]; do sleep 0.1; done
        kube-controller-manager {client} --use-service-account-credentials --root-ca-file ca.crt \
          --service-account-private-key-file signing.key --flex-volume-plugin-dir /run/flex \
          >controller-manager.log 2>&1 &
        kube-scheduler {client} >scheduler.log 2>&1 &
        {}",
        etcd.display(),
        // It borrows a Node's name, as without one it does nothing for 30 s.
        kube_proxy("node-1", CONTROL_PLANE),
    )
}

/// Returns the CA. Each kubelet's token is its node's name.
fn write_credentials(machine: &Machine, nodes: u8) -> String {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "test CA");
    let authority = CertifiedIssuer::self_signed(params, tls::new_key()).expect("sign a CA");
    let (key, signing) = (tls::new_key(), tls::new_key());
    let params = CertificateParams::new([CONTROL_PLANE, API_SERVICE].map(String::from));
    let certificate = params.expect("valid names").signed_by(&key, &authority).expect("sign");
    let mut client = CertificateParams::default();
    client.distinguished_name.push(DnType::OrganizationName, "system:masters");
    machine.write("client.crt", client.signed_by(&key, &authority).expect("sign").pem());
    machine.write("ca.crt", authority.pem());
    machine.write("tls.crt", certificate.pem());
    machine.write("tls.key", key.serialize_pem());
    machine.write("signing.key", signing.serialize_pem());
    machine.write("signing.pub", signing.public_key_pem());
    let kubelets =
        (1..=nodes).map(|it| format!("node-{it},system:node:node-{it},{it},system:nodes\n"));
    let admin = format!("{ADMIN_TOKEN},admin,admin,system:masters\n");
    machine.write("tokens.csv", admin + &kubelets.collect::<String>());
    authority.pem()
}
