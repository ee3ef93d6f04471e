//! Work that was given up, on a ref under `refs/agentic-loop/parked/` in the user's repository.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Workspace;
use crate::formats::plain_text::one_line;
use crate::git::{Git, Layout, short};
use crate::model::event::Event;
use crate::model::ids::{CommitId, TreeId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parked {
    pub reference: String,
}

impl Parked {
    /// Parks a tree that the repository of `git` has. It returns `None` when the tree is no different from `base`.
    pub async fn new(user: &Git, git: &Git, tree: &TreeId, base: &CommitId, message: &str) -> Result<Option<Self>> {
        if git.differences(&base.tree(), tree).await?.is_empty() {
            return Ok(None);
        }
        let commit = git.commit_aside(tree, base, &one_line(message)).await?;
        Ok(Some(Self::of_commit(user, git, &commit, base).await?))
    }

    /// Parks a commit as it is. The ref is in a private repository too, where the next agent may read it.
    pub async fn of_commit(user: &Git, git: &Git, commit: &CommitId, base: &CommitId) -> Result<Self> {
        let reference = format!("refs/agentic-loop/parked/{}", short(commit));
        git.set_reference(&reference, commit).await?;
        if git.directory != user.directory {
            user.fetch_commit(&git.directory, commit, base, &reference).await?;
        }
        Ok(Self { reference })
    }

    /// The command that brings the work back.
    pub fn recover(&self) -> String {
        format!("git cherry-pick -n {}", self.reference)
    }
}

/// Parks a tree as work on the workspace's task, and says so.
pub(super) async fn park_tree(workspace: &Workspace, tree: &TreeId, why: &str) -> Result<Option<Parked>> {
    let message = format!("Parked: {} ({why})", workspace.task().title);
    let message = workspace.session().secrets.mask(&message);
    let parked =
        Parked::new(workspace.checkout.git(), &workspace.git, tree, &workspace.assignment.base, &message).await?;
    if let Some(parked) = &parked {
        workspace.emit(Event::Parked { reference: parked.reference.clone(), recover: parked.recover() });
    }
    Ok(parked)
}

/// Empties a private repository's stash onto parked refs, where it neither goes with the repository nor is popped by
/// the next agent. Returns what the user should be told.
pub(super) async fn park_stash(user: &Git, git: &Git, layout: &Layout, base: &CommitId) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for entry in git.stash(layout).await? {
        let parked = Parked::of_commit(user, git, &entry.commit, base).await?;
        notes.push(format!(
            "an agent left changes in its stash; `git stash apply {}` brings them back",
            parked.reference
        ));
    }
    if !notes.is_empty() {
        git.delete_reference("refs/stash").await?;
    }
    Ok(notes)
}
