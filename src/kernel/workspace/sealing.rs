//! Makes a value of the work in hand: a tree that the user's repository has, and its key.

use anyhow::{Context, Result};

use super::reconcile::reconcile;
use super::{Home, Workspace, left_out};
use crate::git::Change;
use crate::kernel::checkout::work::Work;
use crate::model::ids::{Entry, TreeId, TreeKey};

/// The files stay where they are, and verified work is staged. This costs nothing until they change again.
pub async fn seal(workspace: &mut Workspace) -> Result<Work> {
    if workspace.files.work.is_some() || matches!(workspace.home, Home::Sealed(_)) {
        return workspace.files.work.clone().context("there is no work in hand");
    }
    let is_staged = workspace.assignment.is_verified || workspace.is_private();
    let tree = if is_staged { stage_work(workspace).await? } else { snapshot(workspace).await? };
    let has_changes = has_work(workspace).await?;
    workspace.files.left_out = left_out::record(workspace).await?;
    let base = workspace.assignment.base.clone();
    if let Home::Private(private, _) = &workspace.home
        && has_changes
    {
        private.repository.send_tree_home(&tree, &base, &workspace.label).await?;
    }
    let work = Work::new(&workspace.checkout, &base, &tree).await?;
    Ok(workspace.files.work.insert(work).clone())
}

pub async fn has_work(workspace: &mut Workspace) -> Result<bool> {
    Ok(!changed_paths(workspace).await?.is_empty())
}

pub async fn changed_paths(workspace: &mut Workspace) -> Result<Vec<String>> {
    Ok(match workspace.home {
        Home::Sealed(_) => {
            workspace.files.work.iter().flat_map(|work| &work.changes).map(|it| it.path.clone()).collect()
        }
        _ => reconcile(workspace).await?.work.iter().map(|change| change.path.clone()).collect(),
    })
}

/// The key of the work, to which verdicts are bound.
pub async fn key(workspace: &mut Workspace) -> Result<TreeKey> {
    Ok(seal(workspace).await?.key)
}

/// The work as a patch of bounded size, for a prompt.
pub async fn patch(workspace: &mut Workspace) -> Result<String> {
    seal(workspace).await?.patch(&workspace.checkout).await
}

/// The files as a tree in their own repository. The index stays as it is.
pub(super) async fn snapshot(workspace: &mut Workspace) -> Result<TreeId> {
    let git = workspace.git()?.clone();
    reconcile(workspace).await?.tree(&git).await
}

/// Stages the work and nothing else of ours, and returns its tree. What the user has staged stays out of that tree.
async fn stage_work(workspace: &mut Workspace) -> Result<TreeId> {
    let git = workspace.git()?.clone();
    let mut changes = reconcile(workspace).await?.clone();
    git.stage(&changes.work).await?;
    let is_the_users = |change: &&Change| workspace.checkout.ownership.borrow().user.contains_key(&change.path);
    let staged = changes.rest.iter().chain(&changes.bookkeeping).filter(|change| change.is_staged());
    let (users, strays): (Vec<&Change>, Vec<&Change>) = staged.partition(is_the_users);
    git.unstage(strays).await?;
    let without_the_users: Vec<Entry> = users.into_iter().map(Change::entry_in_head).collect();
    let mut tree = git.write_tree().await?;
    if !without_the_users.is_empty() {
        tree = git.tree_with_entries(&tree, &without_the_users).await?;
    }
    for change in &mut changes.work {
        change.is_unstaged = false;
    }
    workspace.files.changes = Some(changes);
    Ok(tree)
}
