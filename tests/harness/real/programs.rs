//! The programs of a node. Debian's are only unpacked, as an install would start their services.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use crate::harness::tools::{self, ETCD, KUBERNETES_SERVER, unpack_debian};

pub struct Programs {
    pub etcd: PathBuf,
    /// The folder with the kubelet and the control plane, all of one version.
    pub kubernetes: PathBuf,
    pub busybox: PathBuf,
    pub cni_plugins: PathBuf,
    pub iptables: PathBuf,
    unpacked: [PathBuf; 4],
}

impl Programs {
    /// Must come before the thread leaves the machine's network.
    pub fn install() -> Programs {
        tools::kubectl();
        let unpacked = ["containerd", "runc", "iproute2", "iptables"].map(unpack_debian);
        Programs {
            etcd: ETCD.program("etcd"),
            kubernetes: KUBERNETES_SERVER.pinned("kubelet").with_file_name(""),
            busybox: unpack_debian("busybox-static").join("bin/busybox"),
            cni_plugins: unpack_debian("containernetworking-plugins").join("usr/lib/cni"),
            iptables: unpacked[3].join("usr/sbin/xtables-legacy-multi"),
            unpacked,
        }
    }

    /// A shell that finds these programs, and sees nothing of the user's environment.
    pub fn shell(&self) -> Command {
        let within = |folders: &[&str]| -> Vec<PathBuf> {
            let roots = self.unpacked.iter().map(PathBuf::as_path).chain(["/".as_ref()]);
            roots.flat_map(|root| folders.iter().map(|it| root.join(it))).collect()
        };
        let mut path = within(&["usr/sbin", "usr/bin", "sbin", "bin"]);
        path.insert(0, self.kubernetes.clone());
        let libraries = format!("usr/lib/{}-linux-gnu", env::consts::ARCH);
        let join = |folders| env::join_paths::<Vec<PathBuf>, _>(folders).expect("a search path");
        let mut shell = Command::new("/bin/sh");
        shell
            .env_clear()
            .env("PATH", join(path))
            .env("LD_LIBRARY_PATH", join(within(&[&libraries])))
            .env("XTABLES_LIBDIR", self.unpacked[3].join(libraries).join("xtables"));
        shell
    }
}
