//! What is particular to Unix. `windows.rs` offers the same names.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::pipes::Pipes;
#[cfg(target_os = "linux")]
use super::spawned::Spawned;
use crate::formats::document::encode_lossless;

pub const SIGINT: u8 = libc::SIGINT as u8;

/// A child in a session of its own. Dropping it does not end it.
pub enum Child {
    #[cfg(target_os = "linux")]
    Spawned(Spawned),
    Forked(tokio::process::Child),
}

impl Child {
    pub fn spawn(mut command: Command, pipes: Pipes) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        if let Some(child) = Spawned::start(command.as_std(), pipes)? {
            return Ok(Self::Spawned(child));
        }
        pipes.connect(&mut command);
        detach(&mut command);
        command.spawn().map(Self::Forked)
    }

    /// Only Windows makes a difference here.
    pub fn spawn_detached(command: Command, pipes: Pipes) -> io::Result<Self> {
        Self::spawn(command, pipes)
    }

    pub fn id(&self) -> Option<u32> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Spawned(child) => child.id(),
            Self::Forked(child) => child.id(),
        }
    }

    pub fn take_pipes(&mut self) -> (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>) {
        match self {
            #[cfg(target_os = "linux")]
            Self::Spawned(child) => std::mem::take(&mut child.pipes),
            Self::Forked(child) => (child.stdin.take(), child.stdout.take(), child.stderr.take()),
        }
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Spawned(child) => child.wait().await,
            Self::Forked(child) => child.wait().await,
        }
    }

    /// Kills the child if it still runs, and collects its status so that it leaves no zombie.
    pub async fn finish(&mut self) {
        if let Some(id) = self.id() {
            kill(id);
            let _ = tokio::time::timeout(Duration::from_secs(1), self.wait()).await;
        }
    }
}

/// Gives the child a session of its own, since the terminal can stop a mere process group that reads `/dev/tty`.
pub fn detach(command: &mut Command) {
    // SAFETY: `setsid` is async-signal-safe and touches no memory.
    unsafe {
        command.pre_exec(|| if libc::setsid() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) });
    }
}

pub fn own_session() -> Option<u32> {
    // SAFETY: takes and returns plain integers.
    u32::try_from(unsafe { libc::getsid(0) }).ok()
}

pub fn is_root() -> bool {
    // SAFETY: takes nothing and cannot fail.
    unsafe { libc::geteuid() == 0 }
}

fn send(id: u32, signal: i32) {
    if let Ok(id @ 2..) = i32::try_from(id) {
        // SAFETY: takes plain integers, and an id above 1 names exactly one process.
        unsafe { libc::kill(id, signal) };
    }
}

pub fn terminate(id: u32) {
    send(id, libc::SIGTERM);
}

pub fn kill(id: u32) {
    send(id, libc::SIGKILL);
}

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    /// This is `None` under `nohup`, which asks us to outlive the terminal.
    hang_up: Option<Signal>,
}

impl Signals {
    pub fn new() -> io::Result<Self> {
        // SAFETY: a zeroed `sigaction` is valid, and a null action only reads the present one.
        let ignores_hang_up = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
        };
        // With a handler, passing a file size limit is an error to report and not sudden death.
        // The handler stays installed when its listener is dropped.
        let _listener = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hang_up: if ignores_hang_up { None } else { Some(signal(SignalKind::hangup())?) },
        })
    }

    /// Waits for a signal that asks us to stop, and returns its number.
    pub async fn next(&mut self) -> u8 {
        tokio::select! {
            _ = self.interrupt.recv() => SIGINT,
            _ = self.terminate.recv() => libc::SIGTERM as u8,
            Some(()) = async { self.hang_up.as_mut()?.recv().await } => libc::SIGHUP as u8,
        }
    }
}

/// Returns the program and the arguments that run `text` in a shell.
pub fn shell(text: &str) -> (&'static str, Vec<String>) {
    static HAS_BASH: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| which::which("bash").is_ok());
    let program = if *HAS_BASH { "bash" } else { "sh" };
    (program, vec!["-c".into(), text.into()])
}

/// Turns a path that git printed back into its exact bytes, which need not be UTF-8.
pub fn path(text: &str) -> PathBuf {
    OsStr::from_bytes(&encode_lossless(text)).into()
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Lets the owner read, change and enter a file or a folder.
pub fn open_to_owner(path: &Path) -> io::Result<()> {
    let mode = std::fs::metadata(path)?.mode();
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode | 0o700))
}

pub fn close_to_others(folder: &Path) -> io::Result<()> {
    std::fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))
}

/// Options under which a new file is for its owner alone.
pub fn private_file() -> std::fs::OpenOptions {
    let mut options = std::fs::File::options();
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

pub fn mode(metadata: &std::fs::Metadata) -> u32 {
    metadata.mode()
}

/// Returns a path that starts this program, even after an upgrade has replaced its file.
pub fn own_program() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    if path.exists() {
        return Ok(path);
    }
    Ok(format!("/proc/{}/exe", std::process::id()).into())
}

/// Returns a text that differs once the file has been written to or replaced.
pub fn change_stamp(metadata: &std::fs::Metadata) -> String {
    format!("{}:{}:{}.{}", metadata.len(), metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
}

/// Where a user's programs keep data that belongs to no project.
pub fn user_state_directory() -> Option<PathBuf> {
    let stated = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    stated.or_else(|| Some(std::env::home_dir()?.join(".local/state")))
}

/// A Unix terminal understands escape sequences without being asked.
pub fn enable_ansi() -> bool {
    true
}

/// Holds off idle sleep while it lives.
pub struct StayAwake(Option<std::process::Child>);

impl StayAwake {
    pub fn new() -> Self {
        let arguments: &[&str] = if cfg!(target_os = "macos") {
            &["caffeinate", "-i"]
        } else {
            &["systemd-inhibit", "--what=idle:sleep", "--who=agentic-loop", "--why=Agents at work", "--no-ask-password"]
        };
        // `cat` ends when our end of its pipe closes, however we die.
        let mut command = std::process::Command::new(arguments[0]);
        command.args(&arguments[1..]).arg("cat").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self(command.spawn().ok())
    }
}

impl Drop for StayAwake {
    fn drop(&mut self) {
        if let Some(holder) = &mut self.0
            && holder.kill().is_ok()
        {
            let _ = holder.wait();
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::{Child, Command, Duration, Path, Pipes, io};

    const ALL_PIPES: Pipes = Pipes { has_stdin: true, has_stderr: true };

    fn start(shell: &str, script: &str, pipes: Pipes) -> Child {
        let mut command = Command::new(shell);
        command.args(["-c", script]).current_dir("/dev").env("ADDED", "a b").env_remove("HOME");
        Child::spawn(command, pipes).unwrap()
    }

    async fn printed(child: &mut Child) -> String {
        let (stdin, stdout, stderr) = child.take_pipes();
        if let Some(mut stdin) = stdin {
            stdin.write_all(b"input\n").await.unwrap();
        }
        let mut text = String::new();
        stdout.unwrap().read_to_string(&mut text).await.unwrap();
        if let Some(mut stderr) = stderr {
            stderr.read_to_string(&mut text).await.unwrap();
        }
        text
    }

    /// A program that is named without its folder is forked.
    #[tokio::test]
    async fn a_child_starts_the_same_with_and_without_a_fork() {
        let script = r#"read -r _ _ _ _ _ session _ </proc/$$/stat; [ $session = $$ ] && echo leader
                        cat; pwd -P; echo "$ADDED ${HOME-none}"; echo error >&2; kill -PIPE $$"#;
        for shell in ["/bin/sh", "sh"] {
            let mut child = start(shell, script, ALL_PIPES);
            assert_eq!(printed(&mut child).await, "leader\ninput\n/dev\na b none\nerror\n");
            assert_eq!(child.wait().await.unwrap().signal(), Some(libc::SIGPIPE));
            assert_eq!(child.id(), None);

            let mut child =
                start(shell, "cat; echo error >&2 && exit 3", Pipes { has_stdin: false, has_stderr: false });
            assert_eq!(printed(&mut child).await, "");
            assert_eq!(child.wait().await.unwrap().code(), Some(3));
        }
    }

    #[tokio::test]
    async fn a_missing_program_is_an_error() {
        let error = Child::spawn(Command::new("/no/such/program"), ALL_PIPES).err().unwrap();
        assert_eq!(error.kind(), io::ErrorKind::NotFound);
    }

    #[tokio::test]
    async fn a_dropped_child_leaves_no_zombie() {
        let id = start("/bin/sh", "cat", ALL_PIPES).id().unwrap();
        let is_collected = async {
            while Path::new(&format!("/proc/{id}")).exists() {
                start("/bin/sh", "cat", ALL_PIPES).finish().await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), is_collected).await.unwrap();
    }
}
