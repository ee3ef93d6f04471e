//! Making, finding and naming commits.

use std::time::Duration;

use anyhow::Result;

use super::Git;
use crate::host::process::Captured;

pub const STEP_TRAILER: &str = "Agentic-Step";

impl Git {
    pub async fn resolve(&self, revision: &str) -> Result<Option<String>> {
        self.ask(&["rev-parse", "--quiet", "--verify", revision]).await
    }

    pub async fn head(&self) -> Result<String> {
        self.read(&["rev-parse", "HEAD"]).await
    }

    /// Commits the index, with the user's hooks and signing.
    pub async fn commit(&self, message: &str, timeout: Option<Duration>) -> Result<Captured> {
        let args = ["commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"];
        self.supervise(&args, Some(message), timeout).await
    }

    pub(super) fn with_own_identity(&self) -> Self {
        self.with_setting("user.name=agentic-loop").with_setting("user.email=agentic-loop@localhost")
    }

    /// A commit that no branch will hold: no hooks, no signature, and no need of the user's identity.
    pub async fn commit_aside(&self, tree: &str, parent: &str, message: &str) -> Result<String> {
        let git = self.with_own_identity();
        let tree = format!("{tree}^{{tree}}");
        Ok(git.feed(&["commit-tree", "--no-gpg-sign", "-p", parent, &tree], Some(message)).await?.trim().to_owned())
    }

    pub async fn set_reference(&self, reference: &str, commit: &str) -> Result<()> {
        self.read(&["update-ref", reference, commit]).await.map(drop)
    }

    pub async fn delete_reference(&self, reference: &str) -> Result<()> {
        self.read(&["update-ref", "-d", reference]).await.map(drop)
    }

    /// Moves the present branch from `from` to `to`; false if it was no longer at `from`.
    pub async fn move_head(&self, from: &str, to: &str, why: &str) -> Result<bool> {
        match self.read(&["update-ref", "-m", &format!("agentic-loop: {why}"), "HEAD", to, from]).await {
            Err(_) if self.head().await? != from => Ok(false),
            moved => moved.map(|_| true),
        }
    }

    /// Points HEAD at a branch, or detaches it at `commit`, and leaves the index and the files alone.
    pub async fn point_head(&self, branch: Option<&str>, commit: &str) -> Result<()> {
        let Some(branch) = branch else {
            return self.read(&["update-ref", "--no-deref", "HEAD", commit]).await.map(drop);
        };
        let reference = format!("refs/heads/{branch}");
        if self.resolve(&reference).await?.is_none() {
            self.set_reference(&reference, commit).await?;
        }
        self.read(&["symbolic-ref", "HEAD", &reference]).await.map(drop)
    }

    pub async fn is_ancestor(&self, ancestor: &str, commit: &str) -> Result<bool> {
        Ok(self.ask(&["merge-base", "--is-ancestor", ancestor, commit]).await?.is_some())
    }

    /// The commit after `base` that carries this step's trailer, and its subject.
    pub async fn find_step(&self, base: &str, step: &str) -> Result<Option<(String, String)>> {
        let (wanted, range) = (format!("--grep={STEP_TRAILER}: {step}"), format!("{base}..HEAD"));
        let found =
            self.ask(&["log", "--no-show-signature", "-1", "--format=%H %s", "-F", &wanted, &range, "--"]).await?;
        Ok(found.and_then(|line| line.split_once(' ').map(|(commit, subject)| (commit.into(), subject.into()))))
    }

    /// Newest first.
    pub async fn subjects(&self, most: Option<usize>) -> Result<Vec<String>> {
        let most = format!("--max-count={}", most.map_or("-1".into(), |most| most.to_string()));
        let subjects = self.ask(&["log", "--no-show-signature", "--format=%s", &most, "HEAD", "--"]).await?;
        Ok(subjects.unwrap_or_default().lines().map(str::to_owned).collect())
    }

    /// Whether every move of HEAD since it was at `base` was made under this reflog action.
    pub async fn moved_only_by(&self, action: &str, base: &str) -> Result<bool> {
        let log = self.ask(&["reflog", "--no-show-signature", "-200", "--format=%H %gs"]).await?.unwrap_or_default();
        let moves: Vec<(&str, &str)> = log.lines().filter_map(|line| line.split_once(' ')).collect();
        let at_base = moves.iter().position(|(commit, _)| *commit == base);
        Ok(at_base.is_some_and(|at_base| moves[..at_base].iter().all(|(_, why)| why.starts_with(action))))
    }
}
