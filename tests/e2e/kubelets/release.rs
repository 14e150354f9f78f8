//! What `.ci/release` makes of this checkout, and of the last release. Each is built once a run.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::harness::real::RealCluster;
use crate::harness::tools::{self, HELM};
use crate::harness::{PROJECT, Sandbox};

const RELEASED_COMMIT: &str = "5f09990";

pub static CURRENT: LazyLock<Release> =
    LazyLock::new(|| Release::build(env!("CARGO_PKG_VERSION"), r#"ln -s "$CHECKOUT" source"#));

pub static RELEASED: LazyLock<Release> = LazyLock::new(|| {
    let version = format!("0.2.0-{RELEASED_COMMIT}");
    let check_out = format!(
        r#"git -C "$CHECKOUT" archive --output "$PWD/source.tar" {RELEASED_COMMIT} || {{
          echo "The upgrade starts from commit {RELEASED_COMMIT}: fetch the whole history." >&2
          exit 1
        }}
        mkdir source
        tar -xf source.tar -C source
        # Under the same version, cargo would mistake the two crates' files for each other.
        sed -i '/^name = "drainguard"$/{{n;s/^version = .*/version = "{version}"/}}' \
          source/Cargo.toml source/Cargo.lock
        # As in this checkout, so that what depends on it need not be built again.
        printf '[profile.dev.package.ring]\nopt-level = 2\n' >>source/Cargo.toml"#
    );
    Release::build(&version, &check_out)
});

pub struct Release {
    pub image: PathBuf,
    pub manifests: PathBuf,
    pub chart: PathBuf,
    _files: Sandbox,
}

impl Release {
    /// `check_out` is a script that makes the folder `source`.
    fn build(version: &str, check_out: &str) -> Release {
        RealCluster::prepare();
        let files = Sandbox::new();
        let script = format!(
            r#"{check_out}
            mkdir bin
            ln -s "$HELM" "$KUBECTL" bin
            PATH=$PWD/bin:$PATH source/.ci/release --profile dev \
              --image registry.example/team/drainguard team/drainguard {version}"#
        );
        let mut shell = Command::new("sh");
        shell.args(["-ec", &script]).current_dir(files.folder());
        shell.env("CHECKOUT", PROJECT).env("KUBECONFIG", "/dev/null").env("TMPDIR", files.folder());
        shell.env("HELM", HELM.program("helm")).env("KUBECTL", tools::kubectl());
        // The dependencies are those already built, but the binary that other tests run stays.
        shell.env(
            "CARGO_BUILD_BUILD_DIR",
            Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(""),
        );
        shell.env("CARGO_TARGET_DIR", files.folder().join("target"));
        // Build scripts watch these, which `cargo test` sets. They would cause needless rebuilds.
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
                shell.env_remove(&name);
            }
        }
        // A first build outlasts the sandbox's deadline.
        let output = shell.output().expect("run a shell");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let dist = files.folder().join("dist");
        Release {
            image: dist.join(format!("drainguard-{version}-image.tar")),
            manifests: dist.join("install.yaml"),
            chart: dist.join(format!("drainguard-{version}.tgz")),
            _files: files,
        }
    }
}
