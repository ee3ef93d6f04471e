//! The shared branch on a remote.

use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::handle::{Git, No, text_of};
use super::layout::Layout;
use super::network;
use crate::host::process::End;
use crate::model::halt::Halt;
use crate::model::ids::CommitId;
use crate::secrets::credentials;

const NETWORK_TIMEOUT: Option<Duration> = Some(Duration::from_secs(600));
/// The exit code of `git ls-remote --exit-code` when nothing matches.
const NO_SUCH_REF: i32 = 2;
/// An alias runs in git's own shell, as a hook would. `git hook run` passes input on only since git 2.40.
pub const RUN_HOOK: &str = r#"alias.agentic-hook=!run() { [ ! -x "$1" ] || "$@"; }; run"#;

pub enum Push {
    Accepted,
    /// This holds git's message. Only a fetch tells whether someone else was first.
    Refused(String),
}

/// Each list of addresses has the one that git uses, and then the one that the config spells before `insteadOf`.
#[derive(Debug, Default)]
pub struct Remote {
    pub name: String,
    pub fetches_from: Vec<String>,
    pub pushes_to: Vec<String>,
    /// What `gh repo set-default` has noted: `base` for this remote's repository, or the name of another.
    pub gh_default: Option<String>,
}

impl Git {
    pub async fn has_remote(&self, remote: &str) -> Result<bool> {
        Ok(self.ask(&["remote", "get-url", "--", remote], No::Saying(&["No such remote"])).await?.is_some())
    }

    pub async fn remotes(&self) -> Result<Vec<Remote>> {
        let config = self.ask(&["config", "-z", "--get-regexp", r"^remote\."], No::Quietly).await?.unwrap_or_default();
        let mut remotes = Vec::new();
        for name in self.read(&["remote"]).await?.lines() {
            let value_of = |key: &str| {
                let start = format!("remote.{name}.{key}\n");
                config.split('\0').find_map(|entry| entry.strip_prefix(&start)).map(str::to_owned)
            };
            let Some(address) = value_of("url") else { continue };
            let for_fetches = self.read(&["remote", "get-url", "--", name]).await?;
            let for_pushes = self.read(&["remote", "get-url", "--push", "--", name]).await?;
            remotes.push(Remote {
                name: name.to_owned(),
                pushes_to: vec![for_pushes, value_of("pushurl").unwrap_or(address.clone())],
                fetches_from: vec![for_fetches, address],
                gh_default: value_of("gh-resolved"),
            });
        }
        Ok(remotes)
    }

    /// The local branches, and those that were fetched from `remote`, each as its name and its tip.
    pub async fn branches_here_and_on(&self, remote: &str) -> Result<Vec<(String, CommitId)>> {
        let mut branches = Vec::new();
        for prefix in ["refs/heads/".to_owned(), format!("refs/remotes/{remote}/")] {
            let found = self.references_under(&prefix).await?.into_iter();
            branches.extend(found.filter_map(|(name, tip)| Some((name.strip_prefix(&prefix)?.to_owned(), tip))));
        }
        Ok(branches)
    }

    /// Returns the remote's tip of `branch`, or `None` while the remote has no such branch.
    pub async fn fetch(&self, remote: &str, branch: &str) -> Result<Option<CommitId>> {
        self.fetch_into(remote, branch, &format!("refs/remotes/{remote}/{branch}")).await
    }

    /// Fetches `branch` from a remote or an address to the ref `tracking`, and returns its tip if there is such a branch.
    pub async fn fetch_into(&self, remote: &str, branch: &str, tracking: &str) -> Result<Option<CommitId>> {
        let mapping = format!("+refs/heads/{branch}:{tracking}");
        let connected = network::connect(self).await?;
        let fetched = connected
            .git
            .supervise(&["fetch", "--quiet", "--no-tags", "--", remote, &mapping], None, NETWORK_TIMEOUT)
            .await?;
        if fetched.end.succeeded() {
            return Ok(self.resolve(tracking).await?.map(CommitId::new));
        }
        // A failed fetch does not say whether the branch is missing or the remote is out of reach.
        // The branch's bare name would match `other/NAME` too.
        let probe = ["ls-remote", "--exit-code", "--heads", "--", remote, &format!("refs/heads/{branch}")];
        if connected.git.supervise(&probe, None, NETWORK_TIMEOUT).await?.end == End::Exited(NO_SUCH_REF) {
            return Ok(None);
        }
        bail!("cannot fetch {branch} from {remote}: {}", fetched.output.trim())
    }

    /// Where a push from here skips the `pre-push` hook, runs it in the sandboxed repository `inside`, which has the
    /// commit checked out. Returns what the hook printed if it refuses.
    pub async fn objection_of_skipped_hook(
        &self,
        inside: &Git,
        layout: &Layout,
        remote: &str,
        commit: &CommitId,
        branch: &str,
    ) -> Result<Option<String>> {
        let hook = layout.hooks.join("pre-push");
        if !self.skips_hooks() || !hook.exists() {
            return Ok(None);
        }
        let address = credentials::removed(&self.read(&["remote", "get-url", "--push", "--", remote]).await?);
        let theirs = self.resolve(&format!("refs/remotes/{remote}/{branch}")).await?;
        let theirs = theirs.unwrap_or_else(|| "0".repeat(commit.len()));
        let update = format!("refs/heads/{branch} {commit} refs/heads/{branch} {theirs}\n");
        // There is no login inside, so `push` uploads the large files.
        let git = inside.with_setting(RUN_HOOK).with_environment([("GIT_LFS_SKIP_PUSH".into(), "1".into())]);
        let ran = git.supervise(&["agentic-hook", &text_of(&hook), remote, &address], Some(&update), None).await?;
        Ok((!ran.end.succeeded()).then(|| format!("{}\nThe pre-push hook {}.", ran.output.trim_end(), ran.end.words())))
    }

    /// Fetches the refs that `mapping` names, and forgets those of them that the remote no longer has.
    pub async fn fetch_mapping(&self, remote: &str, mapping: &str) -> Result<()> {
        let args = ["fetch", "--quiet", "--no-tags", "--prune", "--no-prune-tags", "--", remote, mapping];
        let fetched = network::connect(self).await?.git.supervise(&args, None, NETWORK_TIMEOUT).await?;
        ensure!(fetched.end.succeeded(), "cannot fetch from {remote}: {}", fetched.output.trim());
        Ok(())
    }

    pub async fn push(&self, remote: &str, commit: &CommitId, branch: &str) -> Result<Push> {
        self.push_mappings(remote, Some(commit), &[], &[format!("{commit}:refs/heads/{branch}")]).await
    }

    /// The large files of `commit` are uploaded first.
    pub(super) async fn push_mappings(
        &self,
        remote: &str,
        commit: Option<&CommitId>,
        options: &[String],
        mappings: &[String],
    ) -> Result<Push> {
        if let Some(commit) = commit
            && let Err(error) = super::lfs::push(self, remote, commit).await
        {
            return if error.is::<Halt>() { Err(error) } else { Ok(Push::Refused(error.to_string())) };
        }
        let connected = network::connect(self).await?;
        let mut args = vec!["push", "--quiet", "--no-follow-tags"];
        args.extend(options.iter().map(String::as_str).chain(["--", remote]));
        args.extend(mappings.iter().map(String::as_str));
        let pushed = connected.git.supervise(&args, None, NETWORK_TIMEOUT).await?;
        Ok(if pushed.end.succeeded() { Push::Accepted } else { Push::Refused(pushed.output) })
    }
}
