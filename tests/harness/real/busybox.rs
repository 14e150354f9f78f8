//! An image that only waits for SIGTERM. It is every workload, and every pod's sandbox.

use std::path::PathBuf;

use serde_json::json;

use super::programs::Programs;
use crate::harness::Sandbox;

pub const IMAGE: &str = "registry.example/busybox:1";

/// In the format of `docker save`.
pub(super) fn write_archive(sandbox: &Sandbox, programs: &Programs) -> PathBuf {
    let manifest = json!([{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]);
    let folder = sandbox.write("busybox/manifest.json", manifest.to_string()).with_file_name("");
    let run = |script: &str| {
        let mut shell = programs.shell();
        shell.args(["-ec", script]).arg(&programs.busybox).current_dir(&folder);
        sandbox.run(&mut shell).expect_success().stdout
    };
    let digest = run(
        r#"mkdir -m 755 bin; cp "$0" bin; ln -s busybox bin/sh; for name in sleep cat; do ln -s busybox bin/$name; done
        tar -cf layer.tar bin; sha256sum layer.tar"#,
    );
    let config = json!({
        "os": "linux",
        "architecture": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
        // A container's first process ignores SIGTERM unless it traps it.
        "config": {"Entrypoint": ["/bin/sh", "-c", "trap exit TERM; /bin/sleep 9999999 & wait"]},
        "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{}", &digest[..64])]},
    });
    sandbox.write("busybox/config.json", config.to_string());
    run("tar -cf image.tar manifest.json config.json layer.tar");
    folder.join("image.tar")
}
