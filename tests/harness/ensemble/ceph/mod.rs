//! Three Ceph mons as Rook runs them on volume claims, so that they can move. There are no OSDs.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::{Ensemble, MEMBERS, System, client, confined};
use crate::harness::fixtures::Rook;
use crate::harness::{Cluster, Port, Sandbox, tools};

const IDS: [char; MEMBERS] = ['a', 'b', 'c'];
const FSID: &str = "5d3a0c1e-7b42-4f6a-9c58-2e1f0b7d4a63";

pub struct Ceph {
    /// Where Debian's packages are unpacked.
    root: PathBuf,
    configuration: PathBuf,
    _ports: [Port; MEMBERS],
}

impl Ceph {
    fn libraries(&self) -> PathBuf {
        self.root.join(format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH))
    }

    fn library_path(&self) -> String {
        let libraries = self.libraries().display().to_string();
        format!("{libraries}:{libraries}/ceph:{}", libraries.replace("/usr/lib/", "/lib/"))
    }

    fn program(&self, name: &str, sandbox: &Sandbox) -> Command {
        let mut command = confined(self.root.join("usr/bin").join(name), sandbox);
        command.env("LD_LIBRARY_PATH", self.library_path()).env("CEPH_CONF", &self.configuration);
        command
    }
}

impl System for Ceph {
    // Rook gives mons no readiness probe.
    const READY_MEANS_JOINED: bool = false;

    fn new(sandbox: &Sandbox) -> Ceph {
        let ports: [Port; MEMBERS] = std::array::from_fn(|_| Port::reserve());
        let addresses = ports.each_ref().map(|port| format!("[v2:{port}]"));
        let configuration = sandbox.folder().join("ceph.conf");
        let ceph = Ceph { root: tools::unpack_debian("ceph-mon"), configuration, _ports: ports };
        let settings = format!(
            include_str!("ceph.conf"),
            fsid = FSID,
            mons = addresses.join(","),
            folder = sandbox.folder().display(),
            plugins = ceph.libraries().join("ceph").display(),
        );
        sandbox.write("ceph.conf", settings);

        let mut map = ceph.program("monmaptool", sandbox);
        map.args(["--create", "--fsid", FSID, "monmap"]);
        for (id, address) in IDS.iter().zip(&addresses) {
            map.args(["--addv", &id.to_string(), address]);
        }
        sandbox.run(&mut map).expect_success();
        for id in IDS {
            let mut format = ceph.program("ceph-mon", sandbox);
            format.args(["--mkfs", "--monmap", "monmap", "--id", &id.to_string()]);
            sandbox.run(&mut format).expect_success();
        }
        ceph
    }

    fn workloads(&self) -> (Vec<Value>, Vec<&'static str>) {
        let patterns = vec![
            "rook-ceph/rook-ceph-mon-a-*",
            "rook-ceph/rook-ceph-mon-b-*",
            "rook-ceph/rook-ceph-mon-c-*",
        ];
        (Rook::movable_mons(&IDS), patterns)
    }

    fn programs(&self, sandbox: &Sandbox, member: usize) -> Vec<Command> {
        let mut mon = self.program("ceph-mon", sandbox);
        mon.args(["-d", "--id", &IDS[member].to_string()]);
        vec![mon]
    }

    fn client(&self) -> Command {
        let mut client = client::command(include_str!("client.py"), &json!(self.configuration));
        client.env("LD_LIBRARY_PATH", self.library_path());
        client
    }
}

impl Ensemble<Ceph> {
    /// Stands in for Rook: copies the mons' own health into a CephCluster, until this is dropped.
    pub fn publish_health(&self, cluster: &Cluster) -> Arc<()> {
        Rook::add_ceph_cluster_of(cluster, MEMBERS);
        let handle = Arc::new(());
        let (alive, shared) = (Arc::downgrade(&handle), self.shared.clone());
        let api = cluster.api.clone();
        thread::spawn(move || {
            while alive.strong_count() > 0 {
                let output = shared.sandbox.run(shared.system.client().arg("print_health"));
                let Ok(reply) = api.try_send("GET", Rook::CEPH_CLUSTER, &Value::Null) else {
                    break;
                };
                let mut object = reply.body;
                object["status"] = json!({"ceph": status(&output.stdout, &output.stderr)});
                let _ = api.try_send("PUT", Rook::CEPH_CLUSTER, &object);
                thread::sleep(Duration::from_secs(2));
            }
        });
        handle
    }
}

/// What Rook makes of the health in `ceph status`, or of the failure to get it.
fn status(health: &str, error: &str) -> Value {
    let Ok(health) = serde_json::from_str::<Value>(health) else {
        let details = json!({"error": {"severity": "Urgent", "message": error}});
        return json!({"health": "HEALTH_ERR", "details": details});
    };
    let details = health["checks"].as_object().into_iter().flatten().map(|(name, check)| {
        let message = &check["summary"]["message"];
        (name.clone(), json!({"severity": check["severity"], "message": message}))
    });
    json!({"health": health["status"], "details": details.collect::<Map<_, _>>()})
}
