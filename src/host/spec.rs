//! A command line, with its environment and its limits.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::os;

#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub directory: PathBuf,
    /// `None` removes the variable.
    pub env: Vec<(String, Option<OsString>)>,
    pub stdin: Option<Vec<u8>>,
    pub timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
}

impl Spec {
    pub fn new(program: impl Into<OsString>, directory: &Path) -> Self {
        Self { program: program.into(), directory: directory.to_owned(), ..Self::default() }
    }

    /// Shell text, run by Bash or by PowerShell on Windows.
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

    pub fn option(&mut self, name: &str, value: Option<impl Into<OsString>>) -> &mut Self {
        self.args(value.into_iter().flat_map(|value| [name.into(), value.into()]))
    }

    pub fn env(&mut self, name: &str, value: impl Into<OsString>) -> &mut Self {
        self.env.push((name.to_owned(), Some(value.into())));
        self
    }

    /// As a person would type it.
    pub fn display(&self) -> String {
        let words = std::iter::once(&self.program).chain(&self.args).map(|word| word.to_string_lossy());
        words.map(|word| quote(&word)).collect::<Vec<_>>().join(" ")
    }

    /// Resolved here, because Windows does not find npm's `.cmd` shims by itself.
    pub fn locate(&self) -> io::Result<PathBuf> {
        which::which_in(&self.program, std::env::var_os("PATH"), &self.directory)
            .map_err(|_| io::Error::new(io::ErrorKind::NotFound, "no such executable"))
    }
}

pub fn quote(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), |quoted| quoted.into_owned())
}
