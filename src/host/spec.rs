//! A command line, with its environment and its limits.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::dialogue::Dialogue;
use super::os;
use super::sandbox::network::policy::Traffic;

#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub directory: PathBuf,
    /// A value of `None` removes the variable.
    pub env: Vec<(String, Option<OsString>)>,
    /// Whether it reaches GitHub for the loop, and so keeps what `Host::withheld` takes from the others.
    pub needs_github_login: bool,
    pub stdin: Option<Vec<u8>>,
    /// More input, which follows `stdin` for as long as the child runs.
    pub dialogue: Option<Arc<Dialogue>>,
    pub timeout: Option<Duration>,
    /// How long the child may be silent while it does no work.
    pub idle_timeout: Option<Duration>,
    /// Whether only its descendants can show that it works. An agent's own runtime uses the processor even when stuck.
    pub works_through_descendants: bool,
    /// The caller signals this when it sees, by other means than the output, that the child is at work.
    pub sign_of_life: Arc<Notify>,
    /// The caller signals this to end the child, for a reason that its output does not show.
    pub dismissal: Arc<Notify>,
    pub needs: Needs,
}

impl Spec {
    pub fn new(program: impl Into<OsString>, directory: &Path) -> Self {
        Self { program: program.into(), directory: directory.to_owned(), ..Self::default() }
    }

    /// Has Bash run `text`, or PowerShell on Windows.
    pub fn shell(text: &str, directory: &Path) -> Self {
        let (program, args) = os::shell(text);
        let mut spec = Self::new(program, directory);
        spec.args(args);
        spec
    }

    pub fn args(&mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> &mut Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Adds `name` and `value` as two arguments, if there is a value.
    pub fn option(&mut self, name: &str, value: Option<impl Into<OsString>>) -> &mut Self {
        if let Some(value) = value {
            self.args.push(name.into());
            self.args.push(value.into());
        }
        self
    }

    pub fn env(&mut self, name: &str, value: impl Into<OsString>) -> &mut Self {
        self.env.push((name.to_owned(), Some(value.into())));
        self
    }

    pub(super) fn pipes(&self) -> os::Pipes {
        os::Pipes { has_stdin: self.stdin.is_some(), has_stderr: true }
    }

    /// Returns the command line as a person would type it.
    pub fn display(&self) -> String {
        let mut words = vec![quote(&self.program.to_string_lossy())];
        for argument in &self.args {
            words.push(quote(&argument.to_string_lossy()));
        }
        words.join(" ")
    }

    /// Finds the program on PATH. We do that ourselves, because Windows does not find npm's `.cmd` shims by itself.
    pub fn locate(&self) -> io::Result<PathBuf> {
        which::which_in(&self.program, std::env::var_os("PATH"), &self.directory)
            .map_err(|_| io::Error::new(io::ErrorKind::NotFound, "no such executable"))
    }
}

/// Quotes a word for a POSIX shell, where it needs that.
pub fn quote(word: &str) -> String {
    match shlex::try_quote(word) {
        Ok(quoted) => quoted.into_owned(),
        Err(_) => word.to_owned(),
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// The set-up, a hook, or anything else that is none of the following.
    #[default]
    Command,
    /// A short git command. Several run at once, and none has anything to keep outside the repository.
    Plumbing,
    Gate,
    Agent,
    /// An agent that only reads. It may run beside another agent in the same repository.
    Reader,
}

/// What one command needs of the sandbox.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    pub kind: Kind,
    /// Folders of the loop's own that it writes to.
    pub writable: Vec<PathBuf>,
    /// The credentials that are its own.
    pub paths: Vec<PathBuf>,
    pub variables: Vec<String>,
    /// The hosts that only it may reach in a closed network, and afterwards those that it was refused.
    pub traffic: Arc<Traffic>,
}
