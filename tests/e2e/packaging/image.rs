//! The image: built from source by the Dockerfile, and run as a pod would run it.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::outside::{self, TARGET, run};
use crate::faults::minimal;
use crate::harness::{Cluster, Drainguard, DrainguardOptions, PROJECT, Sandbox, manual, text};

/// Keeps its images in the folder in which it is run.
const BUILDAH: &str = r#"env BUILDAH_ISOLATION=chroot buildah --storage-driver vfs \
    --root "$PWD/storage" --runroot "$PWD/run""#;

/// Starts an image as the installed drainguard's one replica, and expects it to guard a drain.
pub fn expect_to_guard(cluster: &Cluster, guard: &mut Drainguard, host: &Sandbox, image: &str) {
    let unpack = format!(
        "{BUILDAH} from --quiet --pull-never --name guard {image}
        {BUILDAH} inspect --type container guard > image.json"
    );
    run(host.folder(), &unpack);
    let image = fs::read(host.folder().join("image.json")).expect("read the image");
    let image: Value = serde_json::from_slice(&image).expect("JSON");
    let config = &image["OCIv1"]["config"];
    assert_eq!(config["User"], "65532:65532");

    // As in a pod: no kubeconfig, only the ServiceAccount's files and the API server's address.
    let published = cluster.kubectl.paste(
        "kubectl config view --raw -o 'jsonpath={..certificate-authority-data}' | base64 -d",
    );
    host.write("account/ca.crt", published.expect_success().stdout);
    host.write("account/token", cluster.token(Drainguard::ACCOUNT, None));
    host.write("account/namespace", "drainguard");
    let server = cluster.server_url();
    let (_, port) = server.rsplit_once(':').expect("a port");
    // The user is one that the image does not know, as on OpenShift.
    let script = format!(
        "cd '{}' && exec {BUILDAH} run --user 54321:0 \
         --env KUBERNETES_SERVICE_HOST=127.0.0.1 --env KUBERNETES_SERVICE_PORT={port} \
         --volume \"$PWD/account:/var/run/secrets/kubernetes.io/serviceaccount:ro\" \
         guard -- {} {} \"$@\"",
        host.folder().display(),
        text(&config["Entrypoint"][0]),
        text(&config["Cmd"][0]),
    );
    let mut command = Command::new("sh");
    command.args(["-c", &script, "sh"]).env_remove("KUBECONFIG");
    command.env("TMPDIR", cluster.sandbox.folder());
    guard.spawn_command(cluster, command);
    guard.wait_until_reached(cluster);
    minimal::expect_guarded_drain(cluster);
}

/// The tests pull no image. In place of Rust's stands an empty one, with this machine's toolchain
/// mounted into it.
#[test]
#[ignore = "needs buildah"]
fn built_from_source_by_the_dockerfile_it_guards_a_drain() {
    let host = Sandbox::new();
    let dockerfile = fs::read_to_string(format!("{PROJECT}/Dockerfile")).expect("the Dockerfile");
    let base = dockerfile.lines().find_map(|line| line.strip_prefix("FROM ")?.split(' ').next());
    let base = base.expect("a base image");
    assert!(base.contains(concat!("rust:", env!("CARGO_PKG_RUST_VERSION"), "-")), "{base}");
    let unoptimised = dockerfile.replace(" --release", "").replace("/release/", "/debug/");
    host.write("Dockerfile", unoptimised);

    let options = r#"build --pull-never --file "$PWD/Dockerfile" $volumes"#;
    let build = manual::blocks("docs/install.md", "Build").remove(0);
    let build = build.replace("docker build", &format!("{BUILDAH} {options}"));
    let script = format!(
        r#"toolchain=$(rustc --print sysroot) cargo_home=${{CARGO_HOME:-$HOME/.cargo}}
        cargo fetch --locked --manifest-path "$CHECKOUT/Cargo.toml" --target host-tuple
        mkdir -p root/tmp '{TARGET}'
        for folder in bin lib lib64; do ln -s usr/$folder root/$folder; done
        {BUILDAH} from --name rust scratch
        {BUILDAH} copy rust root /
        {BUILDAH} config --env "PATH=$toolchain/bin:/usr/bin" --env "CARGO_HOME=$cargo_home" \
            --env CARGO_NET_OFFLINE=true rust
        {BUILDAH} commit --rm rust {base}
        volumes="-v {TARGET}:/source/target -v $cargo_home:$cargo_home"
        for folder in /usr /etc/alternatives $toolchain; do
            volumes="$volumes -v $folder:$folder:ro"
        done
        IMAGE=drainguard TAG=test
        {} "$CHECKOUT""#,
        build.trim_end().trim_end_matches('.'),
    );
    outside::build(host.folder(), &script);
    let cluster = minimal::cluster();
    let mut guard = Drainguard::install(&cluster, DrainguardOptions::default());
    expect_to_guard(&cluster, &mut guard, &host, "drainguard:test");
}
