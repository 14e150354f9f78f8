//! The binary as users get it: from the packaged crate, and from git.

use std::fs;
use std::path::Path;
use std::process::Command;

use parking_lot::Mutex;

use crate::faults::minimal;
use crate::harness::{Drainguard, DrainguardOptions, PROJECT, Sandbox};

/// Shared, so that the dependencies are built once, and apart from the binary that other tests run.
pub const TARGET: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/outside");
/// Each build ends in the same file of that folder.
static BUILDING: Mutex<()> = Mutex::new(());

/// Runs a shell script with no deadline, as a first build takes minutes.
#[track_caller]
pub fn run(folder: &Path, script: &str) {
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

/// Runs a script that builds the crate.
#[track_caller]
pub fn build(folder: &Path, script: &str) {
    let _building = BUILDING.lock();
    run(folder, script);
}

fn expect_install_to_guard(script: &str) {
    let outside = Sandbox::new();
    build(outside.folder(), script);
    // Nothing that it was built from may be needed any more.
    fs::remove_dir_all(outside.folder().join("source")).expect("remove the source");
    let cluster = minimal::cluster();
    let options = DrainguardOptions {
        binary: outside.folder().join("bin/drainguard"),
        ..DrainguardOptions::default()
    };
    let _guard = Drainguard::start_with(&cluster, options);
    minimal::expect_guarded_drain(&cluster);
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
