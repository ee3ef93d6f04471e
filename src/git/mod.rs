//! Typed operations over the user's own `git` program, so that hooks, signing, LFS and submodules work.

mod commits;
mod hidden;
mod index;
mod layout;
mod patches;
mod remote;
mod status;
mod submodules;
mod worktrees;

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::io::AsyncWriteExt;

pub use self::commits::STEP_TRAILER;
pub use self::index::{Difference, Version};
pub use self::layout::Layout;
pub use self::patches::Patch;
pub use self::remote::Push;
pub use self::status::{Change, Status};
use crate::formats::document::{decode_lossless, encode_lossless};
use crate::formats::plain_text::printable;
use crate::host::process::{Captured, Spec};
use crate::host::{Host, os};
use crate::model::halt::Halt;

/// An editor or a prompt that runs `git status` holds a lock for a moment.
const LOCK_RETRIES: u32 = 8;

static PROGRAM: std::sync::LazyLock<Option<PathBuf>> = std::sync::LazyLock::new(|| which::which("git").ok());

#[derive(Clone)]
pub struct Git {
    host: Rc<Host>,
    pub directory: PathBuf,
    index: Option<PathBuf>,
    settings: Vec<String>,
}

impl Git {
    pub fn new(host: Rc<Host>, directory: &Path) -> Self {
        // Maintenance would detach itself and then be ended as a leftover process.
        let settings = vec!["maintenance.auto=false".into(), "gc.auto=0".into()];
        Self { host, directory: directory.to_owned(), index: None, settings }
    }

    pub fn in_directory(&self, directory: &Path) -> Self {
        Self::new(self.host.clone(), directory)
    }

    pub fn with_setting(&self, setting: impl Into<String>) -> Self {
        let mut git = self.clone();
        git.settings.push(setting.into());
        git
    }

    pub fn with_index(&self, index: &Path) -> Self {
        Self { index: Some(index.to_owned()), ..self.clone() }
    }

    /// The file that git calls `path`.
    pub fn file(&self, path: &str) -> PathBuf {
        self.directory.join(os::path(path))
    }

    fn spec(&self, args: &[&str], stdin: Option<&str>) -> Spec {
        let mut spec = Spec::new(PROGRAM.as_deref().unwrap_or("git".as_ref()), &self.directory);
        spec.args(self.settings.iter().flat_map(|setting| ["-c", setting])).args(args.iter().map(|arg| os::path(arg)));
        spec.env("GIT_TERMINAL_PROMPT", "0").env("GIT_OPTIONAL_LOCKS", "0");
        spec.env.extend(self.index.iter().map(|index| ("GIT_INDEX_FILE".into(), Some(index.into()))));
        spec.stdin = stdin.map(|text| encode_lossless(text).into_owned());
        spec
    }

    async fn output(&self, args: &[&str], stdin: Option<&str>) -> Result<std::process::Output> {
        let program = PROGRAM.as_ref().ok_or_else(|| Halt::bad_input("git is not on PATH").hint("install git"))?;
        let mut spec = self.spec(args, stdin);
        // Some of its messages are matched.
        spec.env("LANGUAGE", "en");
        let mut command = self.host.command(program, &spec, 0);
        os::detach(&mut command);
        let mut child = command.spawn().with_context(|| format!("cannot run git in {}", self.directory.display()))?;
        let pipe = child.stdin.take();
        let feed = async {
            if let (Some(mut pipe), Some(bytes)) = (pipe, &spec.stdin) {
                let _ = pipe.write_all(bytes).await;
            }
        };
        Ok(tokio::join!(child.wait_with_output(), feed).0?)
    }

    /// Plumbing: quick, and never interrupted, so that a clean stop can still tidy up.
    async fn feed(&self, args: &[&str], stdin: Option<&str>) -> Result<String> {
        let mut tries = 0;
        loop {
            let output = self.output(args, stdin).await?;
            if output.status.success() {
                return Ok(decode_lossless(&output.stdout).into_owned());
            }
            let message = String::from_utf8_lossy(&output.stderr);
            if !wait_for_lock(&message, &mut tries).await {
                bail!("`git {}` failed: {}", args[0], printable(message.trim()));
            }
        }
    }

    async fn read(&self, args: &[&str]) -> Result<String> {
        Ok(self.feed(args, None).await?.trim_end_matches(['\n', '\r']).to_owned())
    }

    /// `None` when git answers no.
    async fn ask(&self, args: &[&str]) -> Result<Option<String>> {
        let output = self.output(args, None).await?;
        Ok(output.status.success().then(|| decode_lossless(&output.stdout).trim_end().to_owned()))
    }

    /// For commands that run hooks, a signer or the network, any of which can hang.
    async fn supervise(&self, args: &[&str], stdin: Option<&str>, timeout: Option<Duration>) -> Result<Captured> {
        let spec = Spec { timeout, ..self.spec(args, stdin) };
        let mut tries = 0;
        loop {
            let captured = self.host.capture(&spec, |_| {}).await?;
            if captured.end.succeeded() || !wait_for_lock(&captured.output, &mut tries).await {
                return Ok(captured);
            }
        }
    }

    pub async fn version(&self) -> Result<String> {
        self.read(&["--version"]).await
    }
}

pub fn is_lock_message(message: &str) -> bool {
    message.contains(".lock': File exists")
}

async fn wait_for_lock(message: &str, tries: &mut u32) -> bool {
    *tries += 1;
    let again = is_lock_message(message) && *tries <= LOCK_RETRIES;
    if again {
        tokio::time::sleep(Duration::from_millis(10 << *tries)).await;
    }
    again
}

pub fn short(commit: &str) -> &str {
    commit.get(..9).unwrap_or(commit)
}
