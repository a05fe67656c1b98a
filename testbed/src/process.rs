//! Child processes that cannot outlive us.

use std::{
    fs::File,
    net::TcpListener,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        OnceLock,
        atomic::{AtomicU16, Ordering},
    },
};

/// The folder of the pinned programs, installed on first use.
pub fn tools() -> &'static Path {
    static TOOLS: OnceLock<PathBuf> = OnceLock::new();
    TOOLS.get_or_init(|| {
        let set = std::env::var("BUNDLE_TOOL_SET").unwrap_or("test".into());
        let output = Command::new(crate::project_root().join("hack/tools.sh"))
            .arg(set)
            .stderr(Stdio::inherit())
            .output()
            .unwrap();
        assert!(output.status.success(), "hack/tools.sh failed");
        String::from_utf8(output.stdout).unwrap().trim().into()
    })
}

/// From below the range that the kernel hands out, so that nothing takes the port before its server starts.
pub fn free_port() -> u16 {
    static NEXT: OnceLock<AtomicU16> = OnceLock::new();
    let next = NEXT.get_or_init(|| fastrand::u16(11_000..21_000).into());
    std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

/// A scratch folder and a process group. Its keeper ends both when we go, however we go.
pub struct Yard {
    pub folder: PathBuf,
    keeper: Child,
}

impl Default for Yard {
    fn default() -> Self {
        let folder = tempfile::Builder::new()
            .prefix("manifest-bundle-")
            .tempdir()
            .unwrap()
            .keep();
        let script = r#"read -r _; [ -n "$BUNDLE_KEEP_LOGS" ] || rm -rf "$0"; kill -9 0"#;
        let mut keeper = Command::new("sh");
        keeper
            .args(["-c", script])
            .arg(&folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Self {
            keeper: keeper.process_group(0).spawn().unwrap(),
            folder,
        }
    }
}

impl Yard {
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.folder.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path.display().to_string()
    }

    pub fn spawn(&self, name: &str, command: &mut Command) -> Process {
        let log = self.folder.join(format!("{name}.log"));
        let file = File::options()
            .create(true)
            .append(true)
            .open(&log)
            .unwrap();
        command
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .process_group(self.keeper.id() as i32);
        Process {
            child: command
                .spawn()
                .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")),
            log,
        }
    }
}

impl Drop for Yard {
    fn drop(&mut self) {
        drop(self.keeper.stdin.take());
        let _ = self.keeper.wait();
    }
}

#[derive(Debug)]
pub struct Descendant {
    pub id: u32,
    pub name: String,
    pub is_zombie: bool,
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into()
    }

    /// From `/proc`, so on Linux only.
    pub fn children(&self) -> Vec<Descendant> {
        let child = |entry: std::fs::DirEntry| {
            let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
            let (id, rest) = stat.split_once(" (")?;
            let (name, rest) = rest.rsplit_once(") ")?;
            let mut fields = rest.split(' ');
            let (state, parent) = (fields.next()?, fields.next()?);
            let child = Descendant {
                id: id.parse().ok()?,
                name: name.into(),
                is_zombie: state == "Z",
            };
            (parent == self.id().to_string()).then_some(child)
        };
        std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(child)
            .collect()
    }

    /// The most that it has had in memory, in bytes.
    pub fn peak_memory(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .unwrap();
        line.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        assert!(
            self.exit_status().is_none(),
            "it has exited:\n{}",
            self.log()
        );
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.id())])
                .status()
                .unwrap()
                .success()
        );
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
