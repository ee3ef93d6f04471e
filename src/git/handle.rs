//! Runs `git` in one folder, and tells its "no" from its failures.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::locks::{LockWait, is_lock_message};
use crate::formats::document::{decode_lossless, encode_lossless};
use crate::formats::plain_text::printable;
use crate::host::batch::Batch;
use crate::host::process::{Captured, Spec};
use crate::host::sandbox::Kind;
use crate::host::{Host, Queried, os};
use crate::model::halt::Halt;

/// Every move of HEAD that the loop, an agent or a gate makes is logged under an action that begins with this.
pub const OWN_REFLOG_ACTION: &str = "agentic-loop";

const INDEX_VARIABLE: &str = "GIT_INDEX_FILE";

static PROGRAM: std::sync::LazyLock<Option<PathBuf>> = std::sync::LazyLock::new(|| which::which("git").ok());

/// A handle for running git in one folder.
#[derive(Clone)]
pub struct Git {
    pub(super) host: Rc<Host>,
    pub directory: PathBuf,
    pub(super) settings: Vec<String>,
    pub(super) environment: Vec<(String, OsString)>,
    pub(super) needs_github_login: bool,
    /// The processes that read and write objects, if they outlast one operation.
    pub(super) batches: Option<Rc<Batches>>,
}

#[derive(Default)]
pub(super) struct Batches {
    pub(super) git_directory: Option<PathBuf>,
    pub(super) headers: Batch,
    pub(super) contents: Batch,
    pub(super) trees: Batch,
}

impl Git {
    pub fn new(host: Rc<Host>, directory: &Path) -> Self {
        // Maintenance would detach itself and then be ended as a leftover process.
        let settings = vec!["maintenance.auto=false".into(), "gc.auto=0".into()];
        let directory = directory.to_owned();
        Self { host, directory, settings, environment: Vec::new(), needs_github_login: false, batches: None }
    }

    /// A handle on the user's repository, which reads all objects through the same few processes.
    pub fn of_user(host: Rc<Host>, root: &Path, git_directory: &Path) -> Self {
        let batches = Batches { git_directory: Some(git_directory.to_owned()), ..Batches::default() };
        Self { batches: Some(batches.into()), ..Self::new(host, root) }
    }

    pub fn in_directory(&self, directory: &Path) -> Self {
        Self::new(self.host.clone(), directory)
    }

    pub fn with_setting(&self, setting: impl Into<String>) -> Self {
        let mut git = self.clone();
        git.settings.push(setting.into());
        git
    }

    /// The variables reach hooks and filters too.
    pub fn with_environment(&self, variables: impl IntoIterator<Item = (String, OsString)>) -> Self {
        let mut git = self.clone();
        git.environment.extend(variables);
        git
    }

    pub fn with_index(&self, index: &Path) -> Self {
        self.with_environment([(INDEX_VARIABLE.into(), index.into())])
    }

    /// The file that git calls `path`. In the sandbox, one that leads out of its repository counts as missing.
    pub fn file(&self, path: &str) -> PathBuf {
        let file = self.directory.join(os::path(path));
        self.host.reachable(&file, &file)
    }

    /// Like `file`, for a caller that looks at a link, or removes it, and does not follow it.
    pub fn entry(&self, path: &str) -> PathBuf {
        let file = self.directory.join(os::path(path));
        let folder = file.parent().filter(|_| file.file_name().is_some());
        self.host.reachable(&file, folder.unwrap_or(&file))
    }

    /// Whether git runs inside the sandbox here.
    pub fn is_sandboxed(&self) -> bool {
        self.host.sandbox().is_some_and(|sandbox| sandbox.repository_of(&self.directory).is_some())
    }

    /// A hook in the user's checkout would run the code that agents have landed there, outside the sandbox.
    pub(super) fn skips_hooks(&self) -> bool {
        !self.is_sandboxed() && self.host.sandbox().is_some_and(|sandbox| sandbox.lands_in_checkout)
    }

    /// Fetches from another repository on this machine. One in the sandbox is read inside it, where a link or a setting
    /// there can reach nothing.
    pub(super) async fn fetch_from(&self, source: &Git, options: &[&str], mapping: &str) -> Result<()> {
        let mut inside = None;
        if let Some(sandbox) = self.host.sandbox().filter(|_| source.is_sandboxed()) {
            let spec = Spec { args: vec!["upload-pack".into()], ..source.spec(&[], None) };
            inside = Some(format!("--upload-pack={}", sandbox.shell_text(spec.program.as_ref(), &spec)?));
        }
        let from = text_of(&source.directory);
        let mut args = vec!["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
        args.extend(options.iter().copied().chain(inside.as_deref()).chain(["--", &from, mapping]));
        self.with_setting("protocol.file.allow=always").run(&args).await
    }

    pub async fn version(&self) -> Result<String> {
        self.read(&["--version"]).await
    }

    pub(super) fn spec(&self, args: &[&str], stdin: Option<&str>) -> Spec {
        let mut spec = Spec::new(PROGRAM.as_deref().unwrap_or("git".as_ref()), &self.directory);
        spec.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
        if self.skips_hooks() {
            spec.args(["-c", "core.hooksPath=/dev/null"]);
        }
        spec.args(args.iter().map(|arg| os::path(arg)));
        spec.needs.kind = Kind::Plumbing;
        let indexes = self.environment.iter().filter(|(name, _)| name == INDEX_VARIABLE);
        spec.needs.writable.extend(indexes.filter_map(|(_, index)| Some(Path::new(index).parent()?.to_owned())));
        spec.env("GIT_TERMINAL_PROMPT", "0");
        spec.env("GIT_OPTIONAL_LOCKS", "0");
        // Git tells of a held lock only in words, so they must be English.
        spec.env("LANGUAGE", "en");
        for (name, value) in &self.environment {
            spec.env(name, value);
        }
        spec.needs_github_login = self.needs_github_login;
        spec.idle_timeout = self.host.idle_timeout.get();
        spec.stdin = stdin.map(|text| encode_lossless(text).into_owned());
        spec
    }

    pub(super) async fn output(&self, args: &[&str], stdin: Option<&str>) -> Result<Output> {
        let program = PROGRAM.as_ref().ok_or_else(|| Halt::bad_input("git is not on PATH").hint("install git"))?;
        let began = Instant::now();
        let queried = self.host.query(program, &self.spec(args, stdin)).await;
        match queried.with_context(|| format!("cannot run git in {}", self.directory.display()))? {
            Queried::Answered(output) => {
                self.trace(args, output.status.success(), began);
                Ok(output)
            }
            Queried::Hung(end) => {
                self.host.interrupt.check()?;
                let halt = Halt::failed(format!("`git {}` {}", subcommand(args), end.words()));
                Err(halt
                    .hint("a hook or a filter may be waiting for something; mend that and run the same command")
                    .into())
            }
        }
    }

    fn trace(&self, args: &[&str], succeeded: bool, began: Instant) {
        tracing::debug!(?args, directory = ?self.directory, succeeded, took = ?began.elapsed(), "git");
    }

    /// Runs a plumbing command. It fails with a `Halt` only if git is missing or hangs.
    pub(super) async fn feed(&self, args: &[&str], stdin: Option<&str>) -> Result<String> {
        let mut lock_wait = LockWait::new(&self.host, &self.directory);
        loop {
            let output = self.output(args, stdin).await?;
            if output.status.success() {
                return Ok(decode_lossless(&output.stdout).into_owned());
            }
            if !is_lock_message(&String::from_utf8_lossy(&output.stderr)) || !lock_wait.pause().await {
                return Err(failure(args, &output));
            }
        }
    }

    /// Runs a plumbing command for its effect.
    pub(super) async fn run(&self, args: &[&str]) -> Result<()> {
        self.feed(args, None).await?;
        Ok(())
    }

    /// Runs a plumbing command on paths that it reads from its input, unless there are none.
    pub(super) async fn run_on_paths(
        &self,
        args: &[&str],
        paths: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<()> {
        let input: String = paths.into_iter().map(|path| format!("{}\0", path.as_ref())).collect();
        if !input.is_empty() {
            self.feed(&[args, &["-z", "--stdin"]].concat(), Some(&input)).await?;
        }
        Ok(())
    }

    pub(super) async fn read(&self, args: &[&str]) -> Result<String> {
        Ok(self.feed(args, None).await?.trim_end_matches(['\n', '\r']).to_owned())
    }

    /// The records of a command that was given `-z`.
    pub(super) async fn records(&self, args: &[&str]) -> Result<Vec<String>> {
        Ok(self.feed(args, None).await?.split_terminator('\0').map(str::to_owned).collect())
    }

    /// What `git log` prints for each commit, with no word of its signature. Paths are taken literally.
    pub(super) async fn log(&self, args: &[&str]) -> Result<Vec<String>> {
        self.records(&[&["--literal-pathspecs", "log", "--no-show-signature", "-z"], args].concat()).await
    }

    /// Runs a command that can answer "no", which is `None` here. Any other failure is an error.
    pub(super) async fn ask(&self, args: &[&str], no: No) -> Result<Option<String>> {
        self.ask_about(args, None, no).await
    }

    pub(super) async fn ask_about(&self, args: &[&str], stdin: Option<&str>, no: No) -> Result<Option<String>> {
        let output = self.output(args, stdin).await?;
        if output.status.success() {
            return Ok(Some(decode_lossless(&output.stdout).trim_end().to_owned()));
        }
        if no.is_in(&output) { Ok(None) } else { Err(failure(args, &output)) }
    }

    /// Runs a command that may call hooks, a signer or the network, any of which can hang.
    pub(super) async fn supervise(
        &self,
        args: &[&str],
        stdin: Option<&str>,
        timeout: Option<Duration>,
    ) -> Result<Captured> {
        let mut spec = Spec { timeout, ..self.spec(args, stdin) };
        spec.needs.kind = Kind::Command;
        let mut lock_wait = LockWait::new(&self.host, &self.directory);
        loop {
            let began = Instant::now();
            let captured = self.host.capture(&spec, |_| {}).await?;
            // The other arguments may hold a remote's address, with a password in it.
            self.trace(&args[..1], captured.end.succeeded(), began);
            if captured.end.succeeded() || !is_lock_message(&captured.output) || !lock_wait.pause().await {
                return Ok(captured);
            }
        }
    }
}

/// How one git command says "no", as opposed to "I could not find out".
#[derive(Clone, Copy)]
pub(super) enum No {
    /// It exits with 1, and reports no error.
    Quietly,
    /// It fails as it does for any other reason, so only one of these wordings tells.
    Saying(&'static [&'static str]),
}

/// Git's refusal to replace files that hold uncommitted changes.
pub(super) const IN_THE_WAY: No =
    No::Saying(&["would be overwritten", "would be removed", "would lose", "not uptodate"]);

impl No {
    pub(super) fn is_in(self, output: &Output) -> bool {
        let message = String::from_utf8_lossy(&output.stderr);
        match self {
            Self::Quietly => {
                output.status.code() == Some(1) && !message.contains("fatal: ") && !message.contains("error: ")
            }
            Self::Saying(wordings) => wordings.iter().any(|words| message.contains(words)),
        }
    }
}

pub(super) fn failure(args: &[&str], output: &Output) -> anyhow::Error {
    let message = String::from_utf8_lossy(&output.stderr);
    let reason = if message.trim().is_empty() { output.status.to_string() } else { printable(message.trim()).into() };
    anyhow!("`git {}` failed: {reason}", subcommand(args))
}

fn subcommand<'a>(args: &[&'a str]) -> &'a str {
    args.iter().find(|arg| !arg.starts_with('-')).unwrap_or(&args[0])
}

pub(super) fn text_of(path: &Path) -> String {
    decode_lossless(path.as_os_str().as_encoded_bytes()).into_owned()
}

/// The start of a commit's id, for people.
pub fn short(commit: &str) -> &str {
    commit.get(..9).unwrap_or(commit)
}
