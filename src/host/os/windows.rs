//! What is particular to Windows. `unix.rs` offers the same names.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap, CreationFlags, JobObject, KillOnDrop};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::signal::windows::{self as console, CtrlBreak, CtrlC, CtrlClose, CtrlShutdown};
use windows_sys::Win32::Foundation::CloseHandle;
use windows_sys::Win32::System::Console::{
    ENABLE_VIRTUAL_TERMINAL_PROCESSING, GetConsoleMode, GetStdHandle, STD_ERROR_HANDLE, STD_OUTPUT_HANDLE,
    SetConsoleMode,
};
use windows_sys::Win32::System::Power::{ES_CONTINUOUS, ES_SYSTEM_REQUIRED, SetThreadExecutionState};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, OpenProcess, PROCESS_TERMINATE, TerminateProcess,
};

use super::pipes::Pipes;

pub const SIGINT: u8 = 2;

/// A child in a job object, which the system closes, with all its processes, when we die.
pub struct Child(Box<dyn ChildWrapper>);

impl Child {
    pub fn spawn(mut command: Command, pipes: Pipes) -> io::Result<Self> {
        pipes.connect(&mut command);
        // The child gets a group of its own, so that Ctrl-C reaches only us.
        let mut flags = CreationFlags(Default::default());
        flags.0.0 = CREATE_NEW_PROCESS_GROUP;
        CommandWrap::from(command).wrap(flags).wrap(KillOnDrop).wrap(JobObject).spawn().map(Self)
    }

    /// Starts the child outside any job object, with a console of its own.
    pub fn spawn_detached(mut command: Command, pipes: Pipes) -> io::Result<Self> {
        pipes.connect(&mut command);
        detach(&mut command);
        Ok(Self(Box::new(command.spawn()?)))
    }

    pub fn id(&self) -> Option<u32> {
        self.0.id()
    }

    pub fn take_pipes(&mut self) -> (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>) {
        (self.0.stdin().take(), self.0.stdout().take(), self.0.stderr().take())
    }

    /// Waits for the child alone; the wrapper would wait for the whole job.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.0.inner_mut().wait().await
    }

    pub async fn finish(&mut self) {
        let _ = self.0.start_kill();
        let _ = tokio::time::timeout(Duration::from_secs(1), self.wait()).await;
    }
}

/// Gives the child a console of its own, so that neither Ctrl-C nor closing the window reaches it.
pub fn detach(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW);
}

pub fn own_session() -> Option<u32> {
    None
}

/// Windows has no way to ask a console program to end.
pub fn terminate(id: u32) {
    kill(id);
}

pub fn kill(id: u32) {
    // SAFETY: the handle is checked, used once and closed.
    unsafe {
        let process = OpenProcess(PROCESS_TERMINATE, 0, id);
        if !process.is_null() {
            TerminateProcess(process, 1);
            CloseHandle(process);
        }
    }
}

pub struct Signals(CtrlC, CtrlBreak, CtrlClose, CtrlShutdown);

impl Signals {
    pub fn new() -> io::Result<Self> {
        Ok(Self(console::ctrl_c()?, console::ctrl_break()?, console::ctrl_close()?, console::ctrl_shutdown()?))
    }

    pub async fn next(&mut self) -> u8 {
        const SIGTERM: u8 = 15;
        tokio::select! {
            _ = self.0.recv() => SIGINT,
            _ = self.1.recv() => SIGINT,
            _ = self.2.recv() => SIGTERM,
            _ = self.3.recv() => SIGTERM,
        }
    }
}

/// Returns the program and the arguments that run `text` in a shell.
pub fn shell(text: &str) -> (&'static str, Vec<String>) {
    match ["pwsh", "powershell"].into_iter().find(|program| which::which(program).is_ok()) {
        // The default policy of Windows PowerShell refuses `npm`, which it finds as npm.ps1.
        Some(program) => (
            program,
            ["-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-Command", text].map(String::from).into(),
        ),
        None => ("cmd", vec!["/d".into(), "/c".into(), text.into()]),
    }
}

/// Takes a path as git printed it. On Windows, git always prints UTF-8.
pub fn path(text: &str) -> PathBuf {
    text.into()
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_file(target, link)
}

/// Lets the owner change a file or a folder.
#[expect(clippy::permissions_set_readonly_false, reason = "on Windows this clears one attribute and widens no access")]
pub fn open_to_owner(path: &Path) -> io::Result<()> {
    let mut permissions = std::fs::metadata(path)?.permissions();
    permissions.set_readonly(false);
    std::fs::set_permissions(path, permissions)
}

/// Access is inherited from the folder above, which in a user's profile admits only that user.
pub fn close_to_others(_folder: &Path) -> io::Result<()> {
    Ok(())
}

pub fn private_file() -> std::fs::OpenOptions {
    std::fs::File::options()
}

pub fn mode(metadata: &std::fs::Metadata) -> u32 {
    metadata.permissions().readonly().into()
}

pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// Returns a text that differs once the file has been written to or replaced.
pub fn change_stamp(metadata: &std::fs::Metadata) -> String {
    format!("{}:{:?}", metadata.len(), metadata.modified().ok())
}

/// Where a user's programs keep data that belongs to no project.
pub fn user_state_directory() -> Option<PathBuf> {
    std::env::var_os("LOCALAPPDATA").map(PathBuf::from)
}

/// Asks the console to obey escape sequences, and returns whether it does on stdout or stderr.
pub fn enable_ansi() -> bool {
    // SAFETY: the handles are the process's own, and `mode` outlives the calls.
    let enable = |stream| unsafe {
        let handle = GetStdHandle(stream);
        let mut mode = 0;
        GetConsoleMode(handle, &mut mode) != 0 && SetConsoleMode(handle, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0
    };
    enable(STD_OUTPUT_HANDLE) | enable(STD_ERROR_HANDLE)
}

/// Holds off idle sleep while it lives.
pub struct StayAwake;

impl StayAwake {
    pub fn new() -> Self {
        // SAFETY: takes plain flags.
        unsafe { SetThreadExecutionState(ES_CONTINUOUS | ES_SYSTEM_REQUIRED) };
        Self
    }
}

impl Drop for StayAwake {
    fn drop(&mut self) {
        // SAFETY: takes plain flags.
        unsafe { SetThreadExecutionState(ES_CONTINUOUS) };
    }
}

pub fn is_root() -> bool {
    false
}
