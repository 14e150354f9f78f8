//! What a person reads of a cluster of 15 charts. `UPDATE_SNAPSHOTS=1` writes the files anew.

use std::process::Command;

use crate::harness::fixtures::Charts;
use crate::harness::{PROJECT, Sandbox, tools};

#[test]
fn check_and_the_plans_each_fit_one_screen() {
    let table = [
        ("check", "check --all"),
        ("reboot", "drain -l pool=old --reboot --dry-run"),
        (
            "reboot-accepted",
            "drain -l pool=old --reboot --max-parallel 3 --delete-emptydir-data --accept-downtime --skip-blocked --dry-run",
        ),
        (
            "delete-zone",
            "drain -l topology.kubernetes.io/zone=z-a --delete --delete-emptydir-data --dry-run",
        ),
        ("delete-all", "drain -l pool=old --delete --dry-run"),
    ];
    for (name, arguments) in table {
        let mut command = Command::new(tools::drainguard());
        command.env_clear().args(arguments.split(' ')).args(["--from", Charts::DUMP]);
        let said = Sandbox::new().run(&mut command).stdout;
        let path = format!("{PROJECT}/tests/e2e/cli/snapshots/{name}.txt");
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            std::fs::write(&path, &said).expect("write the snapshot");
        }
        assert_eq!(said, std::fs::read_to_string(path).expect("the snapshot"));
        assert!(said.lines().count() <= 40 && said.lines().all(|it| it.len() <= 100), "{said}");
    }
}
