//! Web servers as pods, and clients that note every failure.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::fixtures::App;
use crate::harness::real::{BUSYBOX, RealCluster};
use crate::harness::{text, wait_until};

pub const PORT: u16 = 8080;
const TIMEOUT: Duration = Duration::from_secs(3);

/// Serves after the shell line `first`. It has a readiness probe and a `preStop` delay.
pub fn web_container(first: &str) -> Value {
    let script = format!(
        "trap exit TERM; {first}; echo >/index.html; busybox httpd -f -p {PORT} -h / & wait"
    );
    json!({
        "name": "main",
        "image": BUSYBOX,
        "command": ["/bin/sh", "-c", script],
        "readinessProbe": {"httpGet": {"port": PORT}, "periodSeconds": 1, "timeoutSeconds": 3},
        "lifecycle": {"preStop": {"sleep": {"seconds": 4}}},
    })
}

pub fn get(address: SocketAddr, path: &str) -> io::Result<()> {
    let (mut stream, mut status) = (TcpStream::connect_timeout(&address, TIMEOUT)?, [0; 12]);
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
    stream.read_exact(&mut status)?;
    status.ends_with(b"200").then_some(()).ok_or_else(|| io::Error::other("not a 200"))
}

/// Asks twenty times a second, and does not wait for an answer before the next.
pub struct Client {
    stop: Arc<AtomicBool>,
    thread: JoinHandle<Vec<bool>>,
}

impl Client {
    const EVERY: Duration = Duration::from_millis(50);

    /// It succeeds if at least `needed` of these answer.
    pub fn start(addresses: Vec<SocketAddr>, path: &'static str, needed: usize) -> Client {
        wait_until("all to answer", || addresses.iter().all(|it| get(*it, path).is_ok()));
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        let thread = thread::spawn(move || {
            let (mut rounds, mut next) = (Vec::<Vec<_>>::new(), Instant::now());
            let mut results = Vec::new();
            while !stopped.load(Ordering::Relaxed) || !rounds.is_empty() {
                if !stopped.load(Ordering::Relaxed) {
                    let ask = |&address| thread::spawn(move || get(address, path).is_ok());
                    rounds.push(addresses.iter().map(ask).collect());
                }
                for round in rounds.extract_if(.., |it| it.iter().all(JoinHandle::is_finished)) {
                    let answers = round.into_iter().map(|it| it.join().expect("an answer"));
                    results.push(answers.filter(|is_up| *is_up).count() >= needed);
                }
                next += Self::EVERY;
                thread::sleep(next.saturating_duration_since(Instant::now()));
            }
            results
        });
        Client { stop, thread }
    }

    /// Gives how often it has asked.
    #[track_caller]
    pub fn expect_no_failure(self, what: &str) -> usize {
        self.stop.store(true, Ordering::Relaxed);
        let results = self.thread.join().expect("the client");
        let failed = results.iter().filter(|is_up| !**is_up).count();
        assert_eq!(failed, 0, "{what} failed {failed} of {} times", results.len());
        results.len()
    }
}

impl RealCluster {
    /// Starts a Deployment of web servers, and a client of its Service.
    pub(super) fn serve_a_client(&self, name: &str, replicas: u32) -> Client {
        let app = App::deployment(&format!("default/{name}"), replicas);
        let app = app.pod_spec("containers", json!([web_container("sleep 1")]));
        self.api.create(&app.object);
        let service = self.api.create(&app.service(name, PORT));
        self.kubectl.run(&format!("rollout status deployment/{name}")).expect_success();
        let address = text(&service["spec"]["clusterIP"]).parse().expect("an address");
        Client::start(vec![SocketAddr::new(address, PORT)], "/", 1)
    }

    pub(super) fn on_each_node(&self, port: u16) -> Vec<SocketAddr> {
        let address = |node: String| SocketAddr::new(node.parse().expect("an address"), port);
        self.nodes.iter().map(|node| address(node.address())).collect()
    }
}
