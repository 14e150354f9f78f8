//! A bare TLS connection to a replica, for requests that no HTTP client would send.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::harness::Drainguard;

/// Well short of the limit on idleness, so that it cannot pass for one of the tighter limits.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Connection(StreamOwned<ClientConnection, TcpStream>);

impl Connection {
    /// Completes a handshake, verifying what the API server would verify.
    pub fn open(address: SocketAddr, ca_bundle: &str) -> io::Result<Connection> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            CertificateDer::pem_slice_iter(ca_bundle.as_bytes()).flatten(),
        );
        #[allow(deprecated, reason = "loopback needs no post-quantum key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let name = Drainguard::HOST.try_into().map_err(io::Error::other)?;
        let mut tls = ClientConnection::new(Arc::new(config), name).map_err(io::Error::other)?;
        let mut socket = TcpStream::connect(address)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        while tls.is_handshaking() {
            tls.complete_io(&mut socket)?;
        }
        Ok(Connection(StreamOwned::new(tls, socket)))
    }

    /// The replica's certificate, in DER.
    pub fn certificate(&self) -> Vec<u8> {
        self.0.conn.peer_certificates().expect("a certificate")[0].to_vec()
    }

    /// Starts an eviction review whose body is announced by `header`.
    pub fn start_request(&mut self, header: &str) {
        let head = format!(
            "POST /validate/eviction?timeout=30s HTTP/1.1\r\nhost: {}\r\nconnection: close\r\n\
             content-type: application/json\r\n{header}\r\n\r\n",
            Drainguard::HOST
        );
        self.send(head.as_bytes());
    }

    /// Returns false once the replica has hung up, as it may after an early refusal.
    pub fn send(&mut self, bytes: &[u8]) -> bool {
        self.0.write_all(bytes).is_ok()
    }

    /// All that the replica sends before it hangs up.
    #[track_caller]
    pub fn read_to_close(self) -> String {
        // Reading through the stream would first try again to write what the replica turned down.
        let (mut tls, mut socket) = self.0.into_parts();
        let mut received = Vec::new();
        while has_more(tls.read_tls(&mut socket)) && tls.process_new_packets().is_ok() {
            let _ = tls.reader().read_to_end(&mut received);
        }
        String::from_utf8_lossy(&received).into_owned()
    }
}

/// Whether a read got bytes. Panics if the replica neither sent any nor hung up.
#[track_caller]
pub fn has_more(read: io::Result<usize>) -> bool {
    let timed_out = read.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock);
    assert!(!timed_out, "the connection was left open");
    read.is_ok_and(|length| length > 0)
}
