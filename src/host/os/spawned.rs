//! Starts a child in a session of its own on Linux, without a fork.
//!
//! The standard library reaches `setsid` only through `pre_exec`, and that makes it fork. A fork copies our page tables
//! and makes each page that we write afterwards fault, which costs about as much as a short git command does.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString, c_char, c_int, c_short};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use libc::pid_t;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use super::pipes::Pipes;

/// Linux before 5.3 has none, and some containers refuse them.
static HAS_PROCESS_DESCRIPTORS: LazyLock<bool> = LazyLock::new(|| descriptor_of(std::process::id() as pid_t).is_ok());

/// The children that were dropped while they ran. Each start collects those that have ended since.
static ORPHANS: Mutex<Vec<pid_t>> = Mutex::new(Vec::new());

pub struct Spawned {
    id: pid_t,
    /// This becomes readable when the child ends.
    descriptor: AsyncFd<OwnedFd>,
    /// Once this is known, the id may be another process's.
    status: Option<ExitStatus>,
    pub(super) pipes: (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>),
}

impl Spawned {
    /// Returns `None` if nothing was started. The standard library then tries: it also searches `PATH`, and runs a
    /// script that has no `#!`.
    pub(super) fn start(command: &Command, pipes: Pipes) -> io::Result<Option<Self>> {
        if !Path::new(command.get_program()).is_absolute() || !*HAS_PROCESS_DESCRIPTORS {
            return Ok(None);
        }
        orphans().retain(|id| matches!(collect(*id), Ok(None)));

        let (their_stdin, stdin) = pipes.has_stdin.then(pipe).transpose()?.unzip();
        let (stdout, their_stdout) = pipe()?;
        let (stderr, their_stderr) = pipes.has_stderr.then(pipe).transpose()?.unzip();
        let pipes = (
            stdin.map(|end| ChildStdin::from_std(end.into())).transpose()?,
            Some(ChildStdout::from_std(stdout.into())?),
            stderr.map(|end| ChildStderr::from_std(end.into())).transpose()?,
        );
        let streams = [their_stdin.map_or_else(null, Ok)?, their_stdout, their_stderr.map_or_else(null, Ok)?];
        let Ok(id) = posix_spawn(command, streams) else { return Ok(None) };
        match descriptor_of(id).and_then(watch) {
            Ok(descriptor) => Ok(Some(Self { id, descriptor, status: None, pipes })),
            Err(error) => {
                // SAFETY: takes plain integers. The child has not been collected, so its id still names its group.
                unsafe { libc::killpg(id, libc::SIGKILL) };
                orphans().push(id);
                Err(error)
            }
        }
    }

    pub(super) fn id(&self) -> Option<u32> {
        self.status.is_none().then_some(self.id as u32)
    }

    pub(super) async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = self.status {
                return Ok(status);
            }
            let mut readiness = self.descriptor.readable().await?;
            self.status = collect(self.id)?;
            readiness.clear_ready();
        }
    }
}

impl Drop for Spawned {
    fn drop(&mut self) {
        if self.status.is_none() {
            orphans().push(self.id);
        }
    }
}

fn orphans() -> MutexGuard<'static, Vec<pid_t>> {
    ORPHANS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The end to read from, and the end to write to.
fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))
}

fn null() -> io::Result<OwnedFd> {
    File::options().read(true).write(true).open("/dev/null").map(OwnedFd::from)
}

fn descriptor_of(id: pid_t) -> io::Result<OwnedFd> {
    // SAFETY: takes plain integers.
    match unsafe { libc::syscall(libc::SYS_pidfd_open, id, 0) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, so nothing else owns it.
        descriptor => Ok(unsafe { OwnedFd::from_raw_fd(descriptor as c_int) }),
    }
}

fn watch(descriptor: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: an `OwnedFd` stays open, and the same, for as long as it lives.
    Ok(unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }?)
}

/// Returns the status of a child that has ended, and frees its id.
fn collect(id: pid_t) -> io::Result<Option<ExitStatus>> {
    let mut status = 0;
    // SAFETY: writes only to `status`.
    match unsafe { libc::waitpid(id, &mut status, libc::WNOHANG) } {
        ..0 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        _ => Ok(Some(ExitStatus::from_raw(status))),
    }
}

/// Our own variables with the command's changes, each as `NAME=value`.
fn environment(command: &Command) -> io::Result<Vec<CString>> {
    let mut variables: BTreeMap<OsString, OsString> = std::env::vars_os().collect();
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => variables.insert(name.into(), value.into()),
            None => variables.remove(name),
        };
    }
    variables
        .iter()
        .map(|(name, value)| Ok(CString::new([name.as_bytes(), b"=", value.as_bytes()].concat())?))
        .collect()
}

/// `streams` become the child's stdin, stdout and stderr.
fn posix_spawn(command: &Command, streams: [OwnedFd; 3]) -> io::Result<pid_t> {
    let c_string = |text: &OsStr| CString::new(text.as_bytes());
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let words: Vec<CString> = words.map(c_string).collect::<Result<_, _>>()?;
    let variables = environment(command)?;
    let directory = c_string(command.get_current_dir().unwrap_or(Path::new(".")).as_os_str())?;
    let [argv, envp]: [Vec<*mut c_char>; 2] = [&words, &variables]
        .map(|texts| texts.iter().map(|text| text.as_ptr().cast_mut()).chain([std::ptr::null_mut()]).collect());

    let checked = |code| if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) };
    let (mut actions, mut attributes, mut signals) =
        (MaybeUninit::uninit(), MaybeUninit::uninit(), MaybeUninit::uninit());
    let (actions, attributes, signals) = (actions.as_mut_ptr(), attributes.as_mut_ptr(), signals.as_mut_ptr());
    // SAFETY: each of the three is initialised before it is used, and none moves. `argv` and `envp` end with a null
    // pointer, and the strings that they point to outlive the call.
    unsafe {
        checked(libc::posix_spawnattr_init(attributes))?;
        checked(libc::posix_spawn_file_actions_init(actions))?;
        let start = || {
            // Rust ignores this signal, and a child would inherit that.
            libc::sigemptyset(signals);
            libc::sigaddset(signals, libc::SIGPIPE);
            checked(libc::posix_spawnattr_setsigdefault(attributes, signals))?;
            let flags = libc::POSIX_SPAWN_SETSID as c_short | libc::POSIX_SPAWN_SETSIGDEF as c_short;
            checked(libc::posix_spawnattr_setflags(attributes, flags))?;
            for (stream, number) in streams.iter().zip(0..) {
                checked(libc::posix_spawn_file_actions_adddup2(actions, stream.as_raw_fd(), number))?;
            }
            checked(libc::posix_spawn_file_actions_addchdir_np(actions, directory.as_ptr()))?;
            let mut id = 0;
            checked(libc::posix_spawn(&mut id, argv[0], actions, attributes, argv.as_ptr(), envp.as_ptr()))?;
            Ok(id)
        };
        let started = start();
        libc::posix_spawn_file_actions_destroy(actions);
        libc::posix_spawnattr_destroy(attributes);
        started
    }
}
