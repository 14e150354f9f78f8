//! Where the database's programs run: a sandbox of their own, and never as root.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{Sandbox, tools};

const PATRONI: &[&str] = &["patroni[kubernetes]==4.1.5", "psycopg[binary]==3.3.11"];
const NOBODY: u32 = 65_534;

/// Postgres leaves the sandbox's process group. On SIGQUIT it takes its children and its shared
/// memory with it. The id is negative while `initdb` runs, which stays in the group.
const STOP_POSTGRES: &str = r#"
for file in "$2"/home/*/postmaster.pid; do
    read -r pid <"$file" && [ "$pid" -gt 0 ] && kill -s QUIT "$pid" || continue
    tries=100
    while [ -e "$file" ] && [ $((tries -= 1)) -gt 0 ]; do sleep 0.1; done
done"#;

pub(super) struct Host {
    pub sandbox: Sandbox,
    /// The only folder in which the programs can write.
    pub home: PathBuf,
    python_bin: PathBuf,
    postgres_bin: PathBuf,
    user: Option<u32>,
    password: String,
}

impl Host {
    pub fn new() -> Host {
        let sandbox = Sandbox::new();
        sandbox.on_close(STOP_POSTGRES);
        let home = sandbox.folder().join("home");
        fs::create_dir(&home).expect("create a folder");
        let is_root = home.metadata().expect("the folder's owner").uid() == 0;

        let [postgres_bin, python_bin] = tools::database("patroni-4.1.5", PATRONI, is_root);
        if is_root {
            set_mode(sandbox.folder(), 0o711);
            chown(&home, Some(NOBODY), Some(NOBODY)).expect("give the folder away");
        }
        set_mode(&home, 0o700);
        Host {
            sandbox,
            home,
            python_bin,
            postgres_bin,
            user: is_root.then_some(NOBODY),
            password: std::iter::repeat_with(fastrand::alphanumeric).take(24).collect(),
        }
    }

    pub fn password(&self) -> &str {
        &self.password
    }

    /// Writes a file that the programs can read.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.sandbox.write(&format!("home/{name}"), contents);
        set_mode(&path, 0o644);
        path
    }

    pub fn python(&self) -> Command {
        self.command(&self.python_bin.join("python3"))
    }

    pub fn psql(&self) -> Command {
        self.command(&self.postgres_bin.join("psql"))
    }

    pub fn pg_ctl(&self) -> Command {
        self.command(&self.postgres_bin.join("pg_ctl"))
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", &self.postgres_bin)
            .env("HOME", &self.home)
            .env("TMPDIR", &self.home)
            .env("PGPASSWORD", &self.password)
            .current_dir(&self.home);
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).expect("set permissions");
}
