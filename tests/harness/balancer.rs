//! A stand-in for drainguard's Service: each new connection goes to the next replica that is ready.

use std::io;
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use super::api::Reply;
use super::tls;

/// The readiness probe's timeout in the manifests.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub(super) struct Backend {
    pub webhook: SocketAddr,
    pub ops: SocketAddr,
}

impl Backend {
    pub fn ops_get(&self, path: &str) -> Result<Reply, ureq::Error> {
        let request = tls::client("", None).get(format!("http://{}{path}", self.ops));
        let request = request.config().timeout_global(Some(PROBE_TIMEOUT));
        Reply::read(request.build().call()?)
    }

    pub fn is_ready(&self) -> bool {
        self.ops_get("/readyz").is_ok_and(|reply| reply.is_success())
    }
}

pub(super) struct Balancer {
    address: SocketAddr,
    /// Taken away to end the accepting thread.
    backends: Arc<Mutex<Option<Vec<Backend>>>>,
}

impl Balancer {
    pub fn start() -> Balancer {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("listen on loopback");
        let balancer = Balancer {
            address: listener.local_addr().expect("a local address"),
            backends: Arc::new(Mutex::new(Some(Vec::new()))),
        };
        let shared = balancer.backends.clone();
        thread::spawn(move || {
            for (turn, client) in listener.incoming().flatten().enumerate() {
                let Some(mut backends) = shared.lock().clone() else {
                    return;
                };
                let first = turn.checked_rem(backends.len()).unwrap_or(0);
                backends.rotate_left(first);
                thread::spawn(move || forward(&client, &backends));
            }
        });
        balancer
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    pub fn add(&self, backend: Backend) {
        self.backends.lock().get_or_insert_default().push(backend);
    }
}

impl Drop for Balancer {
    fn drop(&mut self) {
        self.backends.lock().take();
        let _ = TcpStream::connect(self.address);
    }
}

fn forward(client: &TcpStream, backends: &[Backend]) {
    let mut ready = backends.iter().filter(|backend| backend.is_ready());
    if let Some(server) = ready.find_map(|backend| TcpStream::connect(backend.webhook).ok()) {
        thread::scope(|scope| {
            scope.spawn(|| pipe(client, &server));
            pipe(&server, client);
        });
    }
}

fn pipe(mut from: &TcpStream, mut to: &TcpStream) {
    let _ = to.set_nodelay(true);
    let _ = io::copy(&mut from, &mut to);
    let _ = to.shutdown(Shutdown::Write);
}
