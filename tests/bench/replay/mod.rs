//! A stand-in for the API server, for a cluster that the real one cannot hold on a small machine.
//!
//! It serves JSON that is rendered beforehand, over TLS on loopback, so that it leaves the CPU to
//! drainguard. It neither authenticates nor validates.

mod api;
mod selector;
mod store;

use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::calls::Call;
use crate::harness::tls::{Authority, Server};
use crate::harness::{Kubectl, Port, Sandbox, wait_until, write_kubeconfig};
use crate::population::{Population, Size};
use store::{Change, Store, Stored};

const READY: &str = r#""status":"True","type":"Ready""#;
const NOT_READY: &str = r#""status":"False","type":"Ready""#;

struct Shared {
    store: Mutex<Store>,
    calls: Mutex<Vec<Call>>,
}

pub struct Replay {
    pub kubectl: Kubectl,
    pub sandbox: Arc<Sandbox>,
    shared: Arc<Shared>,
    _server: Server,
    _port: Port,
}

impl Replay {
    pub fn start(size: Size) -> (Replay, Population) {
        let mut store = Store::new();
        let population = Population::generate(size.nodes(), |object| {
            let stored = Stored::new(object.key.clone(), object.json);
            let objects = &mut store.collection(&object.resource).objects;
            assert!(objects.insert(object.key, stored).is_none(), "a name twice");
        });
        let shared = Arc::new(Shared { store: Mutex::new(store), calls: Mutex::default() });

        let (authority, port) = (Authority::new(), Port::reserve());
        let routes = axum::Router::new().fallback(api::answer).with_state(shared.clone());
        let server = Server::start(port.address(), &authority.issue("127.0.0.1"), routes);

        let sandbox = Arc::new(Sandbox::new());
        let url = format!("https://{port}");
        let kubeconfig = write_kubeconfig(&sandbox, &url, &authority.pem(), "unchecked");
        let replay = Replay {
            kubectl: Kubectl::new(sandbox.clone(), kubeconfig),
            sandbox,
            shared,
            _server: server,
            _port: port,
        };
        (replay, population)
    }

    /// The calls since this was last asked.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.shared.calls.lock())
    }

    /// Ends every watch with 410 Gone.
    pub fn expire_watches(&self) {
        self.shared.store.lock().compact();
    }

    /// Changes pods at this rate for about `duration`, and waits until a watch has taken it all.
    /// Each pod turns unready, goes, comes back and turns Ready, so the cluster ends as it began.
    pub fn churn(&self, pods: &[String], per_second: u32, duration: Duration) {
        let (start, store) = (Instant::now(), &self.shared.store);
        let (mut due, mut last) = (start, 0);
        for key in pods.iter().cycle() {
            let original = store.lock().collection("pods").objects[key].clone();
            let (ready, unready) = (&original.json, &original.json.replacen(READY, NOT_READY, 1));
            assert_ne!(ready, unready, "{key} has no Ready condition");
            for (change, json) in [
                (Change::Modified, unready),
                (Change::Deleted, unready),
                (Change::Added, unready),
                (Change::Modified, ready),
            ] {
                due += Duration::from_secs(1) / per_second;
                sleep(due.saturating_duration_since(Instant::now()));
                let mut store = store.lock();
                store.commit(change, "pods", key, json);
                last = store.version;
            }
            // `commit` needs the first version in the text, should this pod's turn come again.
            let mut store = store.lock();
            store.collection("pods").objects.insert(key.clone(), original);
            if due >= start + duration {
                break;
            }
        }
        wait_until("drainguard's watch to take every change", || {
            store.lock().collection("pods").delivered >= last
        });
    }
}
