//! Taking work out of a workspace. Nothing is discarded, only parked.

use anyhow::Result;

use super::changes::park_inside_submodules;
use super::left_out::hidden_work;
use super::overwriting::{Watched, park_unsaved};
use super::parked::{Parked, park_tree};
use super::reconcile::reconcile;
use super::sealing::snapshot;
use super::{Home, Workspace, private};
use crate::formats::plain_text::listed;
use crate::git::Difference;
use crate::model::ids::Treeish;

/// Copies the work to a ref, with what git does not see of it, and leaves it in place.
pub async fn park(workspace: &mut Workspace, why: &str) -> Result<Option<Parked>> {
    let git = private::open(workspace).await?;
    if let Home::Private(private, _) = &mut workspace.home {
        // Work that is given up may have broken what the set-up installed.
        private.repository.forget_setup();
    }
    let visible = snapshot(workspace).await?;
    let mut entries = git.versions_on_disk(&visible, &hidden_work(workspace).await?.paths()).await?;
    entries.extend(workspace.assignment.user_files.iter().cloned());
    let tree = git.tree_with_entries(&visible, &entries).await?;
    workspace.assignment.parked = Some(tree.clone().into());
    if let Some(start) = &workspace.assignment.start
        && git.differences(start, &tree).await?.is_empty()
    {
        return Ok(None);
    }
    park_tree(workspace, &tree, why).await
}

/// Parks the work, and undoes it.
pub async fn give_up(workspace: &mut Workspace, why: &str) -> Result<Option<Parked>> {
    let parked = park(workspace, why).await?;
    restore(workspace).await.map(|()| parked)
}

/// Undoes the work in hand, which the caller has parked. Safe to repeat.
pub async fn restore(workspace: &mut Workspace) -> Result<()> {
    private::open(workspace).await?;
    let target = workspace.assignment.start.clone().unwrap_or(workspace.assignment.base.tree());
    undo_hidden_work(workspace).await?;
    let tree = snapshot(workspace).await?;
    let differences = workspace.git()?.differences(&tree, &target).await?;
    let saved = workspace.assignment.parked.clone().unwrap_or(target.clone());
    undo(workspace, differences, &saved, &target).await?;
    let user_files = std::mem::take(&mut workspace.assignment.user_files);
    park_unsaved(workspace, user_files, [&saved, &target]).await?;
    workspace.save()
}

async fn undo_hidden_work(workspace: &mut Workspace) -> Result<()> {
    let checkout = workspace.checkout.clone();
    reconcile(workspace).await?;
    let mut hidden = hidden_work(workspace).await?;
    // A file that the agent marked itself becomes ordinary work, which is then undone like any other.
    hidden.overlooked.retain(|path| !checkout.ownership.borrow().hidden.contains_key(path));
    if !hidden.overlooked.is_empty() {
        workspace.git()?.stop_overlooking(&hidden.overlooked).await?;
        workspace.forget_changes();
    }
    if workspace.is_private() {
        workspace.forget_changes();
        return workspace.git()?.remove_files(&hidden.new_ignored).await;
    }
    // New ignored files stay in the user's tree, where their editor or their server may have made them.
    let (restored, kept) = checkout
        .with_user_files(|user_files, ownership| (user_files.restore_hidden(ownership), user_files.kept.clone()))
        .await;
    let restored = listed(restored?);
    if !restored.is_empty() {
        workspace.warn(format!(
            "put back your {restored}, which git does not track; the attempt's version is in {}",
            kept.display()
        ));
    }
    Ok(())
}

/// Parks and undoes what has changed since `snapshot` gave `tree`, and returns the paths.
pub async fn revert_to(workspace: &mut Workspace, tree: &Treeish, why: &str) -> Result<Vec<String>> {
    let now = snapshot(workspace).await?;
    let differences = workspace.git()?.differences(&now, tree).await?;
    let paths: Vec<String> = differences.iter().map(|difference| difference.path.clone()).collect();
    if !paths.is_empty() {
        park_tree(workspace, &now, why).await?;
        undo(workspace, differences, &now, tree).await?;
    }
    Ok(paths)
}

/// Applies `differences`, which lead to `target`, to all but the bookkeeping. A ref has the tree `saved`.
pub(super) async fn undo(
    workspace: &mut Workspace,
    mut differences: Vec<Difference>,
    saved: &Treeish,
    target: &Treeish,
) -> Result<()> {
    let checkout = workspace.checkout.clone();
    let git = workspace.git()?.clone();
    park_changes_in_submodules(workspace).await?;
    differences.retain(|difference| !checkout.bookkeeping.holds(&difference.path));
    let shared = differences.iter().filter(|_| !workspace.is_private());
    let shared: Vec<String> = shared.map(|difference| difference.path.clone()).collect();
    let watched = Watched::open(workspace, &shared);
    park_unsaved(workspace, git.versions_on_disk(saved, &shared).await?, [saved, target]).await?;
    git.apply(&differences).await?;
    watched.park_late_edits(workspace).await?;
    git.follow_gitlinks(&differences).await?;
    workspace.forget_changes();
    if differences.iter().any(|difference| difference.path.ends_with(".gitignore")) {
        Box::pin(revert_to(workspace, target, "hidden by the attempt's own ignore rules")).await?;
    }
    // What is left differs from HEAD only as earlier work did, and that was not staged.
    git.unstage(reconcile(workspace).await?.work.iter().filter(|change| change.is_staged())).await?;
    workspace.forget_changes();
    Ok(())
}

/// Takes the uncommitted changes out of the submodules, and onto refs.
async fn park_changes_in_submodules(workspace: &mut Workspace) -> Result<()> {
    let submodules = match workspace.home {
        // Those that the config hides may be the user's.
        Home::Borrowed => reconcile(workspace).await?.dirty_submodules(),
        _ => workspace.git()?.dirty_submodules().await?,
    };
    for note in park_inside_submodules(workspace.checkout.git(), workspace.git()?, submodules).await? {
        workspace.warn(note);
    }
    Ok(())
}
