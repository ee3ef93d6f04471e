//! The commits that an agent, a gate or a hook has made in the user's tree. The user's own are never taken back.

use anyhow::Result;

use crate::git::{Git, HeadMove};
use crate::kernel::checkout::history;
use crate::model::ids::CommitId;

/// The commits from `floor` to `head`. It needs no session, so the reaper can use it.
pub struct OwnCommits {
    /// The commit to which the user last moved HEAD, or else the work's base.
    pub floor: CommitId,
    pub head: CommitId,
}

impl OwnCommits {
    pub fn among(moves: &[HeadMove], base: &CommitId, head: &CommitId) -> Self {
        Self { floor: history::users_last_commit(moves, base).unwrap_or(base).clone(), head: head.clone() }
    }

    /// Whether they hold an uncommitted file of the user's. `is_the_users` is told whether `floor` has the path.
    pub async fn sweep_up(&self, git: &Git, is_the_users: impl Fn(&str, bool) -> bool) -> Result<bool> {
        let committed = git.differences(&self.floor.tree(), &self.head.tree()).await?;
        Ok(committed.iter().any(|difference| is_the_users(&difference.path, difference.from.is_some())))
    }

    /// Without verification they stand, unless they drop history or hold a secret or a file of the user's.
    pub async fn are_harmless(&self, git: &Git, is_the_users: impl Fn(&str, bool) -> bool) -> Result<bool> {
        Ok(git.is_ancestor(&self.floor, &self.head).await?
            && !self.sweep_up(git, is_the_users).await?
            && !git.commits_leak(&*git.secrets().await?, &self.floor, &self.head).await?)
    }

    /// Their content stays in the files. Returns false if HEAD has moved meanwhile.
    pub async fn take_back(&self, git: &Git) -> Result<bool> {
        git.move_head(&self.head, &self.floor, "take back").await
    }
}
