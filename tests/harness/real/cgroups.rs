//! One machine's cgroups. They lie below the test's own, so that its limits still apply.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::harness::Sandbox;

/// The kubelet exits if one of these is missing.
pub const CONTROLLERS: [&str; 9] =
    ["cpu", "cpuacct", "cpuset", "memory", "devices", "freezer", "blkio", "pids", "name=systemd"];

/// A cgroup is busy until its processes have died, and a frozen one does not die.
const REMOVE: &str = r#"
for try in $(seq 300); do
  left=
  for top; do
    [ -d "$top" ] || continue
    find "$top" -name freezer.state -exec sh -c 'for file; do echo THAWED >"$file"; done' sh {} +
    find "$top" -depth -type d -delete || left=yes
  done
  [ -n "$left" ] || exit 0
  sleep 0.1
done
exit 1"#;

pub fn check_requirements() {
    let is_root = fs::metadata("/proc/self").is_ok_and(|it| it.uid() == 0);
    assert!(is_root, "real kubelets need root on Linux: see docs/contributing.md");
    for controller in CONTROLLERS {
        own_cgroup(controller);
    }
}

/// The controllers that share a hierarchy with this one, as `mount` wants them, and our cgroup in it.
fn own_cgroup(controller: &str) -> (String, PathBuf) {
    let listed = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let found = listed.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let folder = format!("/sys/fs/cgroup/{}{path}", controller.trim_start_matches("name="));
        let is_it =
            controllers.split(',').any(|it| it == controller) && Path::new(&folder).is_dir();
        is_it.then(|| (controllers.to_owned(), PathBuf::from(folder)))
    });
    found.unwrap_or_else(|| {
        panic!("real kubelets need cgroup v1 with {controller}: see docs/contributing.md")
    })
}

/// Shell lines that mount each hierarchy afresh, which makes a cgroup namespace's root its top.
pub fn mount_script() -> String {
    let mount = |controller: &str| {
        let folder = format!("/sys/fs/cgroup/{}", controller.trim_start_matches("name="));
        format!("mkdir {folder}; mount -t cgroup -o {} cgroup {folder}\n", own_cgroup(controller).0)
    };
    format!("mount -t tmpfs tmpfs /sys/fs/cgroup\n{}", CONTROLLERS.map(mount).concat())
}

pub struct Cgroups {
    name: String,
}

impl Cgroups {
    /// Has the sandbox remove them, however the test ends.
    pub fn new(sandbox: &Sandbox, machine: &str) -> Cgroups {
        let cluster = sandbox.folder().file_name().expect("a name").display();
        let cgroups = Cgroups { name: format!("{cluster}-{machine}") };
        sandbox.on_close(&cgroups.removal());
        cgroups
    }

    pub fn folders(&self) -> [PathBuf; 9] {
        CONTROLLERS.map(|controller| self.folder(controller))
    }

    fn folder(&self, controller: &str) -> PathBuf {
        own_cgroup(controller).1.join(&self.name)
    }

    pub fn create(&self) {
        for folder in self.folders() {
            fs::create_dir_all(&folder).unwrap_or_else(|error| {
                panic!("real kubelets need to create the cgroup {}: {error}", folder.display())
            });
        }
        // A new cpuset is empty, and no process can join it.
        let cpuset = self.folder("cpuset");
        for file in ["cpuset.cpus", "cpuset.mems"] {
            let inherited = fs::read(cpuset.with_file_name(file)).expect(file);
            fs::write(cpuset.join(file), inherited).expect(file);
        }
    }

    /// A shell command that waits until they are empty, and removes them.
    pub fn removal(&self) -> String {
        let folders = self.folders().map(|folder| folder.display().to_string());
        let words =
            ["sh", "-c", REMOVE, "sh"].into_iter().chain(folders.iter().map(String::as_str));
        shlex::try_join(words).expect("paths without NUL")
    }

    /// The processes in the cgroups whose path contains `part`, by the ids that this process sees.
    pub fn processes(&self, part: &str) -> Vec<i32> {
        let files = WalkDir::new(self.folder("pids")).into_iter().flatten();
        let lists = files
            .filter(|it| it.file_name() == "cgroup.procs")
            .filter(|it| it.path().to_string_lossy().contains(part))
            .filter_map(|it| fs::read_to_string(it.path()).ok());
        let ids = lists.collect::<String>();
        ids.lines().filter_map(|id| id.parse().ok()).filter(|id| *id > 0).collect()
    }
}
