//! What `.ci/release` makes of this checkout, and of the last release. Each is built once a run.

use std::path::PathBuf;
use std::sync::LazyLock;

use crate::harness::Sandbox;
use crate::harness::real::RealCluster;
use crate::harness::tools::{self, HELM};
use crate::packaging::outside::build;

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
            ln -s '{}' '{}' bin
            PATH=$PWD/bin:$PATH KUBECONFIG=/dev/null TMPDIR=$PWD source/.ci/release --profile dev \
              --image registry.example/team/drainguard team/drainguard {version}"#,
            HELM.program("helm").display(),
            tools::kubectl().display(),
        );
        build(files.folder(), &script);
        let dist = files.folder().join("dist");
        Release {
            image: dist.join(format!("drainguard-{version}-image.tar")),
            manifests: dist.join("install.yaml"),
            chart: dist.join(format!("drainguard-{version}.tgz")),
            _files: files,
        }
    }
}
