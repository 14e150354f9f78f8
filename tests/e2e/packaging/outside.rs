//! The binary as users get it: from the packaged crate, from git, and in the image.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use parking_lot::Mutex;

use crate::faults::stage;
use crate::harness::{Drainguard, DrainguardOptions, PROJECT, Sandbox, manual, text};

/// Shared, so that the dependencies are built once, and apart from the binary that other tests run.
const TARGET: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/outside");
/// Each build ends in the same file of that folder.
static BUILDING: Mutex<()> = Mutex::new(());

/// Runs a shell script with no deadline, as a first build takes minutes.
#[track_caller]
fn run(folder: &Path, script: &str) {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(folder);
    shell.env("CARGO_TARGET_DIR", TARGET).env("CHECKOUT", PROJECT);
    // Build scripts watch these, which `cargo test` sets. They would cause needless rebuilds.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|it| name.to_string_lossy().starts_with(it))
        {
            shell.env_remove(name);
        }
    }
    let output = shell.output().expect("run a shell");
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
}

fn expect_install_to_guard(script: &str) {
    let outside = Sandbox::new();
    {
        let _building = BUILDING.lock();
        run(outside.folder(), script);
    }
    // Nothing that it was built from may be needed any more.
    fs::remove_dir_all(outside.folder().join("source")).expect("remove the source");
    let cluster = stage::cluster();
    let options = DrainguardOptions {
        binary: outside.folder().join("bin/drainguard"),
        ..DrainguardOptions::default()
    };
    let _guard = Drainguard::start_with(&cluster, options);
    stage::expect_guarded_drain(&cluster);
}

#[test]
#[ignore = "builds the crate again"]
fn installed_from_the_package_it_guards_a_drain() {
    expect_install_to_guard(concat!(
        r#"cargo package --locked --no-verify --allow-dirty --manifest-path "$CHECKOUT/Cargo.toml"
        mkdir source
        tar -xz -C source --strip-components=1 -f "$CARGO_TARGET_DIR/package/drainguard-"#,
        env!("CARGO_PKG_VERSION"),
        r#".crate"
        cargo install --locked --debug --root . --path source"#,
    ));
}

#[test]
#[ignore = "builds the crate again"]
fn installed_from_git_it_guards_a_drain() {
    expect_install_to_guard(
        r#"git clone --quiet "$CHECKOUT" source
        # Cargo keeps a copy of each URL that it has fetched.
        name=$(basename "$PWD")
        trap 'rm -rf "${CARGO_HOME:-$HOME/.cargo}"/git/*/"$name"-*' EXIT
        ln -s source "$name"
        cargo install --locked --debug --root . --git "file://$PWD/$name" drainguard"#,
    );
}

/// Builds as docs/install.md says, but for the profile, and returns buildah with its own storage.
fn build_image(context: &Path) -> String {
    let documented = manual::blocks("docs/install.md", "Build").remove(0);
    let (compile, build) = documented.split_once('\n').expect("two commands");
    manual::copy_from_checkout(&["Dockerfile", ".dockerignore", "LICENSE"], context);
    let release = context.join("target/release");
    fs::create_dir_all(&release).expect("create a folder");
    {
        let _building = BUILDING.lock();
        run(Path::new(PROJECT), &compile.replace(" --release", ""));
        let binary = PathBuf::from(TARGET).join("debug/drainguard");
        fs::copy(binary, release.join("drainguard")).expect("copy the binary");
    }
    let folder = context.display();
    let buildah = format!(
        "env BUILDAH_ISOLATION=chroot buildah --storage-driver vfs \
         --root {folder}/storage --runroot {folder}/run"
    );
    let build = build.replace("buildah", &buildah);
    run(context, &format!("IMAGE=drainguard TAG=test; {build}"));
    buildah
}

#[test]
#[ignore = "needs buildah"]
fn the_image_guards_a_drain_as_a_user_who_is_not_root() {
    let context = Sandbox::new();
    let buildah = build_image(context.folder());
    run(
        context.folder(),
        &format!(
            "{buildah} from --pull-never --name guard drainguard:test
        {buildah} inspect --type image drainguard:test > image.json"
        ),
    );
    let image = fs::read(context.folder().join("image.json")).expect("read the image");
    let image: serde_json::Value = serde_json::from_slice(&image).expect("JSON");
    let config = &image["OCIv1"]["config"];
    assert_eq!(config["User"], "65532:65532");

    // As in a pod: no kubeconfig, only the ServiceAccount's files and the API server's address.
    let cluster = stage::cluster();
    let mut guard = Drainguard::install(&cluster, DrainguardOptions::default());
    let published = cluster.kubectl.paste(
        "kubectl config view --raw -o 'jsonpath={..certificate-authority-data}' | base64 -d",
    );
    context.write("account/ca.crt", published.expect_success().stdout);
    context.write("account/token", cluster.token(Drainguard::ACCOUNT, None));
    context.write("account/namespace", "drainguard");
    let server = cluster.server_url();
    let (_, port) = server.rsplit_once(':').expect("a port");
    let script = format!(
        "exec {buildah} run --env KUBERNETES_SERVICE_HOST=127.0.0.1 \
         --env KUBERNETES_SERVICE_PORT={port} \
         --volume {}/account:/var/run/secrets/kubernetes.io/serviceaccount:ro \
         guard -- {} {} \"$@\"",
        context.folder().display(),
        text(&config["Entrypoint"][0]),
        text(&config["Cmd"][0]),
    );
    let mut command = Command::new("sh");
    command.args(["-c", &script, "sh"]).env_remove("KUBECONFIG");
    command.env("TMPDIR", cluster.sandbox.folder());
    guard.spawn_command(&cluster, command);
    guard.wait_until_reached(&cluster);
    stage::expect_guarded_drain(&cluster);
}
