//! Work that was given up, on a ref under `refs/agentic-loop/parked/` in the user's repository.
//!
//! People push these refs, so no secret is on one.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Workspace;
use crate::formats::plain_text::one_line;
use crate::git::secrets::Masked;
use crate::git::{Git, Layout, short};
use crate::host::os;
use crate::model::event::Event;
use crate::model::ids::{CommitId, Treeish};
use crate::store::{Store, files};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parked {
    pub reference: String,
    /// The folder with the files that are masked on the ref, as they were.
    #[serde(skip)]
    originals: Option<PathBuf>,
}

impl Parked {
    /// Parks a tree that the repository of `git` has. It returns `None` when the tree is no different from `base`.
    pub async fn new(user: &Git, git: &Git, tree: &Treeish, base: &CommitId, message: &str) -> Result<Option<Self>> {
        if git.differences(&base.tree(), tree).await?.is_empty() {
            return Ok(None);
        }
        let commit = git.commit_aside(tree, base, &one_line(message)).await?;
        Ok(Some(Self::of_commit(user, git, &commit, base).await?))
    }

    /// Parks a commit, with its secrets masked. The ref is in a private repository too, where the next agent may read it.
    pub async fn of_commit(user: &Git, git: &Git, commit: &CommitId, base: &CommitId) -> Result<Self> {
        let masked = git.masked(&*user.secrets().await?, base, commit).await?;
        let (commit, originals) = (&masked.commit, keep_originals(user, &masked).await?);
        let reference = format!("refs/agentic-loop/parked/{}", short(commit));
        git.set_reference(&reference, commit).await?;
        if git.directory != user.directory {
            user.fetch_commit(&git.directory, commit, base, &reference).await?;
        }
        Ok(Self { reference, originals })
    }

    /// The name by which any private repository finds it.
    pub fn commit(&self) -> &str {
        self.reference.rsplit('/').next().unwrap_or_default()
    }

    /// The command that brings the work back.
    pub fn recover(&self) -> String {
        format!("git cherry-pick -n {}", self.reference)
    }
}

/// Writes the files that were masked to a folder that is named as the ref is. Returns it, if there were any.
async fn keep_originals(user: &Git, masked: &Masked) -> Result<Option<PathBuf>> {
    if masked.originals.is_empty() {
        return Ok(None);
    }
    let folder = Store::new(&user.layout().await?.git_directory, None).kept().join(short(&masked.commit));
    // An agent can write a tree whose paths lead anywhere.
    let stays_inside = |path: &Path| path.components().all(|part| matches!(part, Component::Normal(_)));
    for (path, bytes) in masked.originals.iter().filter(|(path, _)| stays_inside(&os::path(path))) {
        files::write_private(&folder.join(os::path(path)), bytes)?;
    }
    Ok(Some(folder))
}

/// Parks a tree as work on the workspace's task, and says so.
pub(super) async fn park_tree(workspace: &Workspace, tree: &Treeish, why: &str) -> Result<Option<Parked>> {
    let message = format!("Parked: {} ({why})", workspace.task().title);
    let user = workspace.checkout.git();
    let parked = Parked::new(user, workspace.git().unwrap_or(user), tree, &workspace.assignment.base, &message).await?;
    if let Some(parked) = &parked {
        workspace.emit(Event::Parked { reference: parked.reference.clone(), recover: parked.recover() });
        if let Some(folder) = &parked.originals {
            workspace
                .warn(format!("secrets are masked on that ref; the files as they were are in {}", folder.display()));
        }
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
