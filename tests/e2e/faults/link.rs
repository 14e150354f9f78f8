//! A loopback link between drainguard and the API server that a test can stall or cut.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::{Condvar, Mutex};

use crate::harness::{Cluster, Drainguard, tools};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Condition {
    #[default]
    Up,
    /// Connections stay open and carry nothing.
    Stalled,
    /// Connections are closed, and so is each new one.
    Cut,
}

#[derive(Default)]
struct Shared {
    condition: Mutex<Condition>,
    changed: Condvar,
    streams: Mutex<Vec<Arc<TcpStream>>>,
}

pub struct Link {
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl Link {
    /// Starts a replica that reaches the API server only through the returned link.
    pub fn spawn_replica(cluster: &Cluster, guard: &mut Drainguard) -> Link {
        let link = Link::to(cluster.server_url().replace("https://", ""));
        let token = cluster.token(Drainguard::ACCOUNT, None);
        let account = cluster.kubectl_via(&format!("https://{}", link.address), &token);
        let mut command = account.command(tools::drainguard());
        command.arg("serve");
        guard.spawn_command(cluster, command);
        link
    }

    fn to(server: String) -> Link {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("listen on loopback");
        let link = Link {
            address: listener.local_addr().expect("a local address"),
            shared: Arc::default(),
        };
        let alive = Arc::downgrade(&link.shared);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(shared) = alive.upgrade() else {
                    return;
                };
                if let Ok(server) = TcpStream::connect(&server) {
                    shared.join(Arc::new(client), Arc::new(server));
                }
            }
        });
        link
    }

    pub fn set(&self, new: Condition) {
        let mut condition = self.shared.condition.lock();
        *condition = new;
        if new == Condition::Cut {
            for stream in self.shared.streams.lock().drain(..) {
                let _ = stream.shutdown(Shutdown::Both);
            }
        }
        self.shared.changed.notify_all();
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.set(Condition::Cut);
    }
}

impl Shared {
    fn join(self: Arc<Self>, client: Arc<TcpStream>, server: Arc<TcpStream>) {
        let condition = self.condition.lock();
        if *condition == Condition::Cut {
            return;
        }
        self.streams.lock().extend([client.clone(), server.clone()]);
        for (from, to) in [(client.clone(), server.clone()), (server, client)] {
            let shared = self.clone();
            thread::spawn(move || shared.carry(&from, &to));
        }
    }

    fn carry(&self, mut from: &TcpStream, mut to: &TcpStream) {
        let _ = to.set_nodelay(true);
        let mut buffer = [0; 16 << 10];
        loop {
            let length = from.read(&mut buffer).unwrap_or(0);
            let is_stalled = |condition: &mut Condition| *condition == Condition::Stalled;
            self.changed.wait_while(&mut self.condition.lock(), is_stalled);
            if length == 0 || to.write_all(&buffer[..length]).is_err() {
                let _ = to.shutdown(Shutdown::Write);
                return;
            }
        }
    }
}
