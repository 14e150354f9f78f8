//! Loopback ports that no other test, in this process or another, can take.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;

/// Below the range that the kernel hands to outgoing connections.
const CANDIDATES: Range<u16> = 12_000..32_000;

/// A TCP port kept for one program, also while that program restarts.
pub struct Port {
    number: u16,
    /// The UDP port of the same number is the lock. The kernel frees it however we end.
    _lock: UdpSocket,
}

impl Port {
    pub fn reserve() -> Port {
        (0..1000)
            .find_map(|_| {
                let number = fastrand::u16(CANDIDATES);
                let lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
                TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
                Some(Port { number, _lock: lock })
            })
            .expect("a free loopback port")
    }

    pub fn number(&self) -> u16 {
        self.number
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}

/// Shows `127.0.0.1:<number>`.
impl fmt::Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address().fmt(formatter)
    }
}
