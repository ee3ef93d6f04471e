//! The work in hand as a tree, a key or a patch.

use anyhow::Result;

use super::reconcile::reconcile;
use super::{Home, Workspace, in_place};
use crate::formats::document::readable;
use crate::formats::plain_text::clip;
use crate::git::Change;
use crate::model::ids::{CommitId, Entry, TreeId, TreeKey};

const LONGEST_PATCH: usize = 60_000;

/// The work as a tree. The index stays as it is.
pub async fn snapshot(workspace: &mut Workspace) -> Result<TreeId> {
    let git = workspace.git.clone();
    reconcile(workspace).await?.tree(&git).await
}

/// The key of the work, to which verdicts are bound.
pub async fn key(workspace: &mut Workspace) -> Result<TreeKey> {
    let tree = snapshot(workspace).await?;
    key_of(workspace, &tree).await
}

pub async fn key_of(workspace: &Workspace, tree: &TreeId) -> Result<TreeKey> {
    workspace.checkout.keys.of(&workspace.git, tree).await
}

/// The work as a patch of bounded size, for a prompt.
pub async fn patch(workspace: &mut Workspace) -> Result<String> {
    let tree = snapshot(workspace).await?;
    let patch = workspace.git.patch(&workspace.assignment.base.tree(), &tree).await?;
    Ok(clip(&readable(&patch), LONGEST_PATCH).into_owned())
}

/// Stages the work and nothing else of ours, and returns its tree. What the user has staged stays out of that tree.
pub async fn stage_work(workspace: &mut Workspace) -> Result<TreeId> {
    let git = workspace.git.clone();
    let mut changes = reconcile(workspace).await?.clone();
    git.stage(&changes.work).await?;
    let is_the_users = |change: &&Change| workspace.checkout.ownership.borrow().user.contains_key(&change.path);
    let staged = changes.rest.iter().chain(&changes.bookkeeping).filter(|change| change.is_staged());
    let (users, strays): (Vec<&Change>, Vec<&Change>) = staged.partition(is_the_users);
    git.unstage(strays).await?;
    let without_the_users: Vec<Entry> = users.into_iter().map(Change::entry_in_head).collect();
    let tree = git.tree_with_entries(&git.write_tree().await?, &without_the_users).await?;
    for change in &mut changes.work {
        change.is_unstaged = false;
    }
    workspace.files.changes = Some(changes);
    Ok(tree)
}

/// Whether the commits from the base to `head` hold an uncommitted file of the user's.
pub async fn has_swept_user_files(workspace: &Workspace, head: &CommitId) -> Result<bool> {
    match workspace.home {
        Home::InPlace(_) => in_place::has_swept_user_files(workspace, head).await,
        Home::Private(_) => Ok(false),
    }
}
