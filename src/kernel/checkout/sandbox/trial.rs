//! Tries a sandbox for real, in a folder that stands in for a private repository.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result};

use crate::formats::plain_text::{clip, one_line};
use crate::git::Layout;
use crate::host::process::Spec;
use crate::host::sandbox::{self, Bubblewrap, Kind, Sandbox, Tool};
use crate::host::{Host, Queried, random_tag};
use crate::model::halt::Halt;
use crate::store::files;

/// A container may have to fetch its image first.
const TIMEOUT: Duration = Duration::from_secs(600);
const TIME_TO_ANSWER: Duration = Duration::from_secs(60);

pub(super) struct Trial {
    /// It has a host of its own, so that no other command gets into a sandbox that is only tried.
    host: Host,
    prefix: PathBuf,
    folder: PathBuf,
}

impl Trial {
    pub fn new(prefix: &Path) -> Result<Self> {
        let folder = sandbox::trial_folder(prefix);
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        Ok(Self { host: Host::detached(), prefix: prefix.to_owned(), folder })
    }

    pub fn worktrees(&self) -> &Path {
        self.prefix.parent().unwrap_or(&self.prefix)
    }

    /// Returns what `bwrap` has against these mounts, if anything.
    pub async fn objection_to(&mut self, bubblewrap: &Bubblewrap) -> Option<String> {
        let sandbox = Sandbox {
            prefix: self.prefix.clone(),
            tool: Tool::Bubblewrap(bubblewrap.clone()),
            hidden_variables: Vec::new(),
            kept_variables: Vec::new(),
            lands_in_checkout: false,
        };
        self.objection(&sandbox, Spec::new("true", &self.folder)).await
    }

    /// Has git inside read the user's repository, and write here what a variable says, as it will all night.
    pub async fn prove(&mut self, sandbox: &Sandbox, user: &Layout) -> Result<()> {
        let name = random_tag();
        let mut write = Spec::new("git", &self.folder);
        write.args(["config", "trial.passed", "true"]).env("GIT_CONFIG", self.folder.join(&name));
        write.needs.kind = Kind::Gate;
        let mut read = Spec::new("git", &self.folder);
        read.args(["rev-parse", "--resolve-git-dir"]).args([&user.common_directory]);
        read.needs.kind = Kind::Plumbing;

        let mut objection = self.objection(sandbox, write).await;
        if objection.is_none() && !self.folder.join(&name).exists() {
            objection = Some("the command that it was given has not written its file".into());
        }
        if objection.is_none() {
            objection = self.objection(sandbox, read).await;
        }
        let Some(objection) = objection else { return Ok(()) };
        let fix = match sandbox.tool {
            Tool::Bubblewrap(_) => "check the paths under `sandbox` in the config, or pass --no-sandbox",
            Tool::Wrapper(_) => {
                "`sandbox.wrapper` must run its arguments in the same folder and with the same variables; it needs \
                 git, write access to that folder, and read access to your repository"
            }
        };
        Err(cannot_start(&objection).hint(fix).into())
    }

    /// Returns the sandbox with its network closed, once a command has got its tunnel there.
    pub async fn closed(&mut self, sandbox: &Sandbox) -> Result<Sandbox> {
        const OPEN: &str = r#"to leave it open, put "sandbox": {"hosts": ["*"]} in the config"#;
        let cannot_close = |reason: &str, fix: &str| {
            let message = format!("the sandbox's network cannot be closed: {}", clip(reason, 600));
            Halt::bad_input(message).hint(format!("{fix}; {OPEN}"))
        };
        if let Some(scheme) = sandbox::network::unusable_proxy() {
            let reason = format!("your proxy's address starts with {scheme}://");
            return Err(cannot_close(&reason, "name an http:// proxy in `HTTPS_PROXY` and `HTTP_PROXY`").into());
        }
        let mut closed = sandbox.clone();
        if let Tool::Bubblewrap(bubblewrap) = &mut closed.tool {
            bubblewrap.is_network_closed = true;
        }
        self.host.set_sandbox(Some(closed.clone()));
        let spec = Spec { timeout: Some(TIMEOUT), ..Spec::new("true", &self.folder) };
        let tried = self.host.capture(&spec, |_| {}).await?;
        if !tried.end.succeeded() {
            return Err(cannot_close(&one_line(&tried.output), "allow bubblewrap a network namespace").into());
        }
        Ok(closed)
    }

    /// What a shell command prints inside, with no way out, however it ends.
    pub async fn ask(&self, sandbox: &Sandbox, question: &str) -> String {
        let mut spec = Spec { timeout: Some(TIME_TO_ANSWER), ..Spec::shell(question, &self.folder) };
        spec.needs.kind = Kind::Plumbing;
        match self.query(sandbox, &spec).await {
            Ok(Queried::Answered(output)) => String::from_utf8_lossy(&output.stdout).into_owned(),
            Ok(Queried::Hung(_)) | Err(_) => String::new(),
        }
    }

    async fn query(&self, sandbox: &Sandbox, spec: &Spec) -> io::Result<Queried> {
        self.host.set_sandbox(Some(sandbox.clone()));
        self.host.query(&spec.locate()?, spec).await
    }

    async fn objection(&mut self, sandbox: &Sandbox, mut spec: Spec) -> Option<String> {
        spec.timeout = Some(TIMEOUT);
        match self.query(sandbox, &spec).await {
            Ok(Queried::Answered(output)) if output.status.success() => None,
            Ok(Queried::Answered(output)) if output.stderr.is_empty() => {
                Some(format!("it ends with {}", output.status))
            }
            Ok(Queried::Answered(output)) => Some(one_line(&String::from_utf8_lossy(&output.stderr))),
            Ok(Queried::Hung(end)) => Some(format!("it {}", end.words())),
            Err(error) => Some(error.to_string()),
        }
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        let _ = files::remove(&self.folder);
        let _ = files::remove(&sandbox::box_of(&self.folder));
    }
}

pub(super) fn cannot_start(reason: &str) -> Halt {
    Halt::bad_input(format!("the sandbox cannot start: {}", clip(reason, 600)))
}
