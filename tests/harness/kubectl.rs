//! Real kubectl, and any other command, confined to the test cluster's kubeconfig.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use super::sandbox::{Output, Process, Sandbox};
use super::tools;

#[derive(Clone)]
pub struct Kubectl {
    sandbox: Arc<Sandbox>,
    kubeconfig: PathBuf,
}

impl Kubectl {
    pub fn new(sandbox: Arc<Sandbox>, kubeconfig: PathBuf) -> Kubectl {
        Kubectl { sandbox, kubeconfig }
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// A command that sees nothing of the user's environment but PATH, with our kubectl first on it.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let kubectl_folder = tools::kubectl().parent().map(Path::to_owned);
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = kubectl_folder.into_iter().chain(env::split_paths(&inherited));
        let home = self.sandbox.folder();
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", env::join_paths(path).expect("a valid PATH"))
            // Rare garbage collection trades memory for a much cheaper start of each Go program.
            .env("GOGC", "400")
            .env("HOME", home)
            .env("TMPDIR", home)
            .env("KUBECACHEDIR", home.join("kubectl-cache"))
            .env("KUBECONFIG", &self.kubeconfig)
            .current_dir(home);
        command
    }

    /// Runs kubectl to its end. `arguments` are split as a shell would split them.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> Output {
        self.sandbox.run(&mut self.kubectl(arguments))
    }

    pub fn spawn(&self, arguments: &str) -> Process {
        self.sandbox.spawn(&mut self.kubectl(arguments))
    }

    /// Starts `kubectl drain` in the background.
    pub fn drain(&self, node: &str) -> Process {
        self.spawn(&format!("drain {node} --ignore-daemonsets"))
    }

    /// Runs a line as if it were pasted into a shell.
    #[track_caller]
    pub fn paste(&self, line: &str) -> Output {
        // On a terminal, the person would be asked for the reason.
        let reason = match line.starts_with("drainguard allow ") && !line.contains("--re") {
            true => " --reason '<why>'",
            false => "",
        };
        let script = format!(r#"drainguard() {{ "$0" "$@"; }}; {line}{reason}"#);
        self.sandbox.run(self.command("sh").args(["-c", &script]).arg(tools::drainguard()))
    }

    fn kubectl(&self, arguments: &str) -> Command {
        let mut command = self.command(tools::kubectl());
        command.args(shlex::split(arguments).expect("balanced quotes"));
        command
    }
}
