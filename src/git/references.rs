//! Reading and moving HEAD, branches and other refs.

use std::path::PathBuf;

use anyhow::Result;

use super::handle::{Git, No, OWN_REFLOG_ACTION};
use crate::host::os;
use crate::model::ids::CommitId;

/// One entry of HEAD's reflog.
#[derive(Clone, Debug)]
pub struct HeadMove {
    /// Where HEAD was after the move.
    pub commit: CommitId,
    pub message: String,
}

impl Git {
    /// The object that `revision` names, if there is one.
    pub async fn resolve(&self, revision: &str) -> Result<Option<String>> {
        self.ask(&["rev-parse", "--quiet", "--verify", revision], No::Quietly).await
    }

    pub async fn is_branch_name(&self, name: &str) -> Result<bool> {
        // Git would take `@{-1}` for the name of another branch.
        Ok(self.ask(&["check-ref-format", "--branch", name], No::Saying(&["not a valid"])).await?.as_deref()
            == Some(name))
    }

    pub async fn head(&self) -> Result<CommitId> {
        self.read(&["rev-parse", "HEAD"]).await.map(CommitId::new)
    }

    /// The branch that is checked out, unless HEAD is detached.
    pub async fn current_branch(&self) -> Result<Option<String>> {
        let reference = self.ask(&["symbolic-ref", "--quiet", "HEAD"], No::Quietly).await?.unwrap_or_default();
        Ok(reference.strip_prefix("refs/heads/").map(str::to_owned))
    }

    /// The working tree of this repository in which `branch` is checked out.
    pub async fn worktree_on(&self, branch: &str) -> Result<Option<PathBuf>> {
        let listing = self.read(&["worktree", "list", "--porcelain"]).await?;
        let wanted = format!("branch refs/heads/{branch}");
        let record = listing.split("\n\n").find(|record| record.lines().any(|line| line == wanted));
        Ok(record.and_then(|record| record.lines().next()?.strip_prefix("worktree ")).map(os::path))
    }

    /// The full name and the tip of each ref that starts with `prefix`.
    pub(super) async fn references_under(&self, prefix: &str) -> Result<Vec<(String, CommitId)>> {
        let listing = self.read(&["for-each-ref", "--format=%(refname) %(objectname)", prefix]).await?;
        let lines = listing.lines().filter_map(|line| line.split_once(' '));
        Ok(lines.map(|(reference, id)| (reference.to_owned(), CommitId::new(id))).collect())
    }

    pub async fn set_reference(&self, reference: &str, commit: &CommitId) -> Result<()> {
        self.run(&["update-ref", reference, commit]).await
    }

    pub async fn delete_reference(&self, reference: &str) -> Result<()> {
        self.run(&["update-ref", "-d", reference]).await
    }

    pub async fn delete_references_under(&self, prefix: &str) -> Result<()> {
        let orders = self.feed(&["for-each-ref", "--format=delete %(refname)", prefix], None).await?;
        if !orders.is_empty() {
            self.feed(&["update-ref", "--stdin"], Some(&orders)).await?;
        }
        Ok(())
    }

    /// Moves a ref from `from` to `to`. Returns false if it was no longer at `from`.
    pub async fn move_reference(&self, reference: &str, from: &CommitId, to: &CommitId, why: &str) -> Result<bool> {
        let message = format!("{OWN_REFLOG_ACTION}: {why}");
        match self.run(&["update-ref", "-m", &message, reference, to, from]).await {
            Ok(()) => Ok(true),
            Err(_) if self.resolve(reference).await?.as_deref() != Some(from) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// `move_reference` for HEAD and the branch that it is on. The index and the files stay as they are.
    pub async fn move_head(&self, from: &CommitId, to: &CommitId, why: &str) -> Result<bool> {
        self.move_reference("HEAD", from, to, why).await
    }

    /// Points HEAD at a branch, or detaches it at `commit`. The index and the files stay as they are.
    pub async fn point_head(&self, branch: Option<&str>, commit: &CommitId) -> Result<()> {
        let Some(branch) = branch else {
            return self.run(&["update-ref", "--no-deref", "HEAD", commit]).await;
        };
        let reference = format!("refs/heads/{branch}");
        if self.resolve(&reference).await?.is_none() {
            self.set_reference(&reference, commit).await?;
        }
        self.run(&["symbolic-ref", "HEAD", &reference]).await
    }

    /// The last moves of HEAD, newest first. There are none where the reflog is turned off.
    pub async fn head_moves(&self) -> Result<Vec<HeadMove>> {
        let args = ["reflog", "--no-show-signature", "-200", "--format=%H %gs"];
        let log = self.ask(&args, No::Saying(&["does not have any commits"])).await?.unwrap_or_default();
        let parse = |line: &str| {
            let (commit, message) = line.split_once(' ').unwrap_or((line, ""));
            HeadMove { commit: CommitId::new(commit), message: message.to_owned() }
        };
        Ok(log.lines().map(parse).collect())
    }
}
