//! A temporary folder and a process group that vanish together, however the test ends.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::wait::eventually;

/// Waits for its input to close, which the kernel does even when the test dies of SIGKILL.
const JANITOR: &str = r#"
trap '' HUP INT TERM
extra=$(cat)
kill -s KILL -- "-$1"
eval "$extra"
rm -rf "$2" || { sleep 1; rm -rf "$2"; }
"#;

pub struct Sandbox {
    folder: PathBuf,
    /// Leads the process group that every other process joins.
    leader: Mutex<Child>,
    janitor: Mutex<Child>,
    files_made: AtomicUsize,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        let folder = tempfile::TempDir::with_prefix("drainguard-").expect("a temporary folder");
        let folder = folder.keep();
        let leader = spawn_reader(&mut Command::new("cat"));
        let janitor = spawn_reader(
            Command::new("sh")
                .args(["-c", JANITOR, "janitor", &leader.id().to_string()])
                .arg(&folder),
        );
        Sandbox {
            folder,
            leader: Mutex::new(leader),
            janitor: Mutex::new(janitor),
            files_made: AtomicUsize::new(0),
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().expect("a parent folder")).expect("create a folder");
        fs::write(&path, contents).expect("write a file");
        path
    }

    /// A file name that this sandbox has not given out before.
    pub fn unique_name(&self, name: &str) -> String {
        format!("{}-{name}", self.files_made.fetch_add(1, Ordering::Relaxed))
    }

    /// Adds a shell line to the clean-up, for a program that leaves its process group.
    pub fn on_close(&self, shell_line: &str) {
        let mut janitor = self.janitor.lock();
        let input = janitor.stdin.as_mut().expect("an open sandbox");
        writeln!(input, "{shell_line}").expect("write to the janitor");
    }

    /// Starts a program in the background, with stdout and stderr in one log.
    pub fn spawn(&self, command: &mut Command) -> Process {
        let (log, file) = self.new_log();
        let errors = file.try_clone().expect("share the log");
        self.start(command.stdout(file).stderr(errors), log)
    }

    /// Runs a program to its end.
    #[track_caller]
    pub fn run(&self, command: &mut Command) -> Output {
        let (stdout_path, stdout) = self.new_log();
        let (stderr_path, stderr) = self.new_log();
        let mut process = self.start(command.stdout(stdout).stderr(stderr), stderr_path);
        Output {
            code: process.wait().code(),
            stdout: read_log(&stdout_path),
            stderr: process.output(),
        }
    }

    /// Ends every process and removes the folder. Dropping does the same.
    pub fn close(&self) {
        // `wait` closes the child's input first.
        let _ = self.janitor.lock().wait();
        let _ = self.leader.lock().wait();
    }

    fn new_log(&self) -> (PathBuf, File) {
        let path = self.folder.join(self.unique_name("output.log"));
        let file = File::create(&path).expect("create a log");
        (path, file)
    }

    fn start(&self, command: &mut Command, log: PathBuf) -> Process {
        let name = command.get_program().display().to_string();
        let group = self.leader.lock().id().cast_signed();
        let child = command.stdin(Stdio::null()).process_group(group).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        Process { name, child, log }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.close();
    }
}

/// Starts a process that reads a pipe from us, in its own group so that Ctrl-C passes it by.
fn spawn_reader(command: &mut Command) -> Child {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .expect("start a shell tool")
}

fn read_log(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// What a finished program left. `code` is absent when a signal ended it.
#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn expect_success(self) -> Output {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn expect_failure(self) -> Output {
        assert_ne!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(i32)]
pub enum Signal {
    Hangup = libc::SIGHUP,
    Interrupt = libc::SIGINT,
    Terminate = libc::SIGTERM,
    Kill = libc::SIGKILL,
    Stop = libc::SIGSTOP,
    Continue = libc::SIGCONT,
}

/// A program in the background. Dropping it kills it.
pub struct Process {
    name: String,
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// All that it has printed so far.
    pub fn output(&self) -> String {
        read_log(&self.log)
    }

    pub fn tail(&self) -> String {
        let output = self.output();
        let lines: Vec<&str> = output.lines().collect();
        lines[lines.len().saturating_sub(40)..].join("\n")
    }

    pub fn is_running(&mut self) -> bool {
        self.status().is_none()
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        if let Some(status) = self.status() {
            panic!("{} ended ({status}):\n{}", self.name, self.tail());
        }
    }

    #[allow(unsafe_code)]
    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            // SAFETY: `kill` touches no memory, and the id stays this child's until we reap it.
            unsafe { libc::kill(self.id().cast_signed(), signal as i32) };
        }
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually(&format!("{} to end", self.name), || {
            self.status().ok_or_else(|| format!("\n{}", self.tail()))
        })
    }

    /// Waits for a clean exit, and returns the output.
    #[track_caller]
    pub fn wait_for_success(&mut self) -> String {
        let status = self.wait();
        assert!(status.success(), "{}: {status}\n{}", self.name, self.tail());
        self.output()
    }

    /// Waits for a whole line that contains `needle`, and returns the line.
    #[track_caller]
    pub fn wait_for_line(&mut self, needle: &str) -> String {
        eventually(&format!("{} to print {needle:?}", self.name), || {
            let running = self.is_running();
            let output = self.output();
            let mut lines = output.split_inclusive('\n');
            match lines.find(|line| line.ends_with('\n') && line.contains(needle)) {
                Some(line) => Ok(line.trim_end().to_owned()),
                None if running => Err(format!("\n{}", self.tail())),
                None => panic!("{} ended without printing {needle:?}:\n{output}", self.name),
            }
        })
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("poll a child process")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
