//! A network namespace with no link to the machine's. It is the control plane's host and the switch.
//!
//! Node N is 10.200.0.1N, and its pods are in 10.244.N.0/24.

use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::os::fd::AsRawFd;

use super::programs::Programs;
use crate::harness::Sandbox;

pub const CONTROL_PLANE: &str = "10.200.0.1";
pub const SERVICES: &str = "10.96.0.0/16";
/// The cluster IP of the Service `kubernetes`.
pub const API_SERVICE: &str = "10.96.0.1";

pub fn address_of(node: u8) -> String {
    format!("10.200.0.1{node}")
}

pub fn pods_of(node: u8) -> String {
    format!("10.244.{node}.0/24")
}

/// Shell lines for the routes to these nodes' pods, and to the Services.
pub fn routes(device: &str, nodes: impl Iterator<Item = u8>) -> String {
    let to_pods = nodes.map(|it| format!("ip route add {} via {}\n", pods_of(it), address_of(it)));
    // Without a route, `connect` fails before kube-proxy's rules can rewrite the address.
    format!("ip route add {SERVICES} dev {device}\n{}", to_pods.collect::<String>())
}

/// Dropping it takes the thread back to the machine's network, so it must stay on that thread.
pub struct Network {
    home: File,
    _same_thread: PhantomData<*const ()>,
}

impl Network {
    #[allow(unsafe_code)]
    pub fn enter(sandbox: &Sandbox, programs: &Programs, nodes: u8) -> Network {
        let home = File::open("/proc/thread-self/ns/net").expect("this thread's network");
        #[cfg(target_os = "linux")]
        // SAFETY: `unshare` touches no memory, and moves only the calling thread.
        let result = unsafe { libc::unshare(libc::CLONE_NEWNET) };
        #[cfg(not(target_os = "linux"))]
        let result = -1;
        let error = io::Error::last_os_error();
        assert_eq!(result, 0, "real kubelets need the right to make namespaces: {error}");
        let network = Network { home, _same_thread: PhantomData };
        let script = format!(
            "ip link set lo up
            # Unless it is given one, a bridge changes its address when a node is unplugged.
            ip link add switch address 02:00:00:00:01:00 type bridge
            ip link set switch up
            ip address add {CONTROL_PLANE}/24 dev switch
            # Otherwise traffic between nodes would meet the control plane's kube-proxy.
            filter=/proc/sys/net/bridge/bridge-nf-call-iptables
            if [ -e $filter ]; then echo 0 >$filter; fi
            {}",
            routes("switch", 1..=nodes)
        );
        sandbox.run(programs.shell().args(["-ec", &script])).expect_success();
        network
    }
}

impl Drop for Network {
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        #[cfg(target_os = "linux")]
        // SAFETY: `setns` touches no memory, and the file is open.
        unsafe {
            libc::setns(self.home.as_raw_fd(), libc::CLONE_NEWNET);
        }
    }
}
