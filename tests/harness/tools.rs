//! The programs that tests run: from PATH, else pinned versions from conda-forge.
//!
//! Installs go to `$DRAINGUARD_TOOLS`, or `drainguard/tools` in the user's cache folder.

use std::env;
use std::fs::{self, File};
use std::io::{Write, stderr};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

/// A conda-forge package and its pinned version.
#[derive(Clone, Copy)]
pub struct Package(&'static str, &'static str);

pub const ACTIONLINT: Package = Package("actionlint", "1.7.12");
pub const ETCD: Package = Package("etcd", "3.4.16");
pub const KUBERNETES_SERVER: Package = Package("kubernetes-server", "1.34.3");
pub const KUBERNETES_CLIENT: Package = Package("kubernetes-client", "1.34.3");
pub const HELM: Package = Package("kubernetes-helm", "4.2.0");
pub const POSTGRESQL: Package = Package("postgresql", "18.6");
pub const PROMETHEUS: Package = Package("prometheus", "2.34.0");
pub const MONGODB: Package = Package("mongodb", "8.0.23");
pub const RABBITMQ: Package = Package("rabbitmq-server", "4.2.5");
pub const ZSH: Package = Package("zsh", "5.9");
pub const REDIS: Package = Package("redis-server", "8.8.0");

const RATTLER_INSTALL: &str = r#"
import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def main(spec: str, prefix: str) -> None:
    records = await solve(["conda-forge"], [spec], virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix)


asyncio.run(main(*sys.argv[1:]))
"#;

impl Package {
    /// One of this package's programs, from PATH if it is there.
    pub fn program(self, name: &str) -> PathBuf {
        on_path(name).unwrap_or_else(|| self.pinned(name))
    }

    /// One of this package's programs in the pinned version, installed on first use.
    pub fn pinned(self, name: &str) -> PathBuf {
        let Package(package, version) = self;
        let prefix = install_once(&format!("{package}-{version}"), |prefix| {
            conda_install(&format!("{package}=={version}"), prefix);
        });
        prefix.join("bin").join(name)
    }
}

/// The kubectl on PATH serves only within its supported skew, one minor version from the server.
pub fn kubectl() -> &'static Path {
    static KUBECTL: LazyLock<PathBuf> = LazyLock::new(|| {
        let server = minor_version(&KUBERNETES_SERVER.program("kube-apiserver"), &["--version"]);
        on_path("kubectl")
            .filter(|kubectl| {
                let client = minor_version(kubectl, &["version", "--client"]);
                client.zip(server).is_some_and(|(a, b)| a.abs_diff(b) <= 1)
            })
            .unwrap_or_else(|| KUBERNETES_CLIENT.pinned("kubectl"))
    });
    &KUBECTL
}

/// The `bin` folder of a Python environment that holds these pip requirements.
pub fn python_environment(name: &str, requirements: &[&str]) -> PathBuf {
    let prefix = install_once(name, |prefix| {
        run(Command::new("python3").args(["-m", "venv"]).arg(prefix));
        run(Command::new(prefix.join("bin/pip")).arg("install").args(requirements));
    });
    prefix.join("bin")
}

/// The `bin` folders of PostgreSQL and of a Python with these requirements, for any user to run.
///
/// The Python on PATH may be in root's home, so this one comes from conda-forge.
pub fn database(name: &str, requirements: &[&str], as_root: bool) -> [PathBuf; 2] {
    let mut cache = cache_folder();
    let is_private = |folder: &Path| folder.metadata().is_ok_and(|it| it.mode() & 1 == 0);
    if as_root && cache.ancestors().any(is_private) {
        // Postgres has its folder built in, so a copy elsewhere would not run.
        cache = PathBuf::from("/var/cache/drainguard/tools");
    }
    let Package(package, version) = POSTGRESQL;
    let postgres = install_once_in(&cache, &format!("{package}-{version}"), |prefix| {
        conda_install(&format!("{package}=={version}"), prefix);
    });
    let python = install_once_in(&cache, name, |prefix| {
        conda_install("python==3.12.15", prefix);
        let python = prefix.join("bin/python3");
        run(Command::new(&python).args(["-m", "ensurepip"]));
        run(Command::new(&python).args(["-m", "pip", "install"]).args(requirements));
    });
    [postgres.join("bin"), python.join("bin")]
}

/// The folder in which a Debian package is unpacked, with what it needs and the machine lacks.
///
/// An install would start its services. This needs no root, but current package lists.
pub fn unpack_debian(package: &str) -> PathBuf {
    const UNPACK: &str = r#"
        plan=$(apt-get install --simulate --reinstall --no-install-recommends "$1")
        apt-get download $(echo "$plan" | awk '/^Inst/ { print $2 }')
        for archive in *.deb; do dpkg-deb --extract "$archive" . && rm "$archive"; done"#;
    install_once(package, |prefix| {
        fs::create_dir_all(prefix).expect("create a folder");
        run(Command::new("sh").args(["-ec", UNPACK, "unpack", package]).current_dir(prefix));
    })
}

/// The binary under test. Cargo builds it for tests and benchmarks, but not for examples.
pub fn drainguard() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
        option_env!("CARGO_BIN_EXE_drainguard").map_or_else(build_drainguard, PathBuf::from)
    });
    &BINARY
}

fn build_drainguard() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(super::PROJECT).stderr(stderr());
    cargo.args(["build", "--message-format=json", "--bin=drainguard"]);
    // Naming this example, and hiding what `cargo run` set, lets cargo reuse what it has built.
    cargo.args(["--example", env!("CARGO_CRATE_NAME")]);
    cargo.args((!cfg!(debug_assertions)).then_some("--release"));
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    let output = cargo.output().expect("run cargo");
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .flatten()
        .filter(|message| message["target"]["name"] == "drainguard")
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .expect("`cargo build` to build drainguard")
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
}

fn minor_version(program: &Path, args: &[&str]) -> Option<u32> {
    let mut command = Command::new(program);
    let output = command.args(args).env("KUBECONFIG", "/dev/null").output();
    let text = String::from_utf8(output.ok()?.stdout).ok()?;
    text.split_once("v1.")?.1.split('.').next()?.parse().ok()
}

fn cache_folder() -> PathBuf {
    if let Some(folder) = env::var_os("DRAINGUARD_TOOLS") {
        return std::path::absolute(folder).expect("a usable DRAINGUARD_TOOLS");
    }
    env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .expect("a home folder, or DRAINGUARD_TOOLS")
        .join("drainguard/tools")
}

/// Runs `install` unless an earlier run finished. Tests that race for it wait on a file lock.
fn install_once(name: &str, install: impl FnOnce(&Path)) -> PathBuf {
    install_once_in(&cache_folder(), name, install)
}

fn install_once_in(cache: &Path, name: &str, install: impl FnOnce(&Path)) -> PathBuf {
    let prefix = cache.join(name);
    let finished = prefix.join(".finished");
    fs::create_dir_all(cache).expect("create the tools folder");
    let lock = File::create(cache.join(format!("{name}.lock"))).expect("create a lock file");
    lock.lock().expect("lock the tools folder");
    if !finished.exists() {
        // Unlike `eprintln!`, this is not captured by `cargo test`.
        let _ = writeln!(stderr(), "Installing {name} into {}", prefix.display());
        let _ = fs::remove_dir_all(&prefix);
        install(&prefix);
        File::create(finished).expect("mark the install as finished");
    }
    prefix
}

fn conda_install(spec: &str, prefix: &Path) {
    match ["micromamba", "mamba", "conda"].into_iter().find_map(on_path) {
        Some(client) => run(Command::new(client)
            .args(["create", "--yes", "--override-channels"])
            .args(["--channel", "conda-forge", spec, "--prefix"])
            .arg(prefix)),
        None => {
            let python =
                python_environment("py-rattler-0.30.0", &["py-rattler==0.30.0"]).join("python");
            run(Command::new(python).args(["-c", RATTLER_INSTALL, spec]).arg(prefix));
        }
    }
}

/// Runs an installer, whose output is shown only if it fails.
fn run(command: &mut Command) {
    let program = command.get_program().display().to_string();
    let progress =
        indicatif::ProgressBar::new_spinner().with_message(format!("{program} is at work"));
    progress.enable_steady_tick(std::time::Duration::from_millis(200));
    let output = command.output();
    progress.finish_and_clear();
    match output {
        Ok(output) => {
            let said =
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            assert!(output.status.success(), "{program} failed ({}):\n{said}", output.status)
        }
        Err(error) => panic!("cannot run {program}: {error}"),
    }
}
