//! Beginning an assignment in a workspace, moving it to the tip of the branch, and ending it.

use anyhow::Result;

use super::overwriting::park_versions;
use super::rollback::{restore, revert_to};
use super::sealing::{has_work, seal, snapshot};
use super::{Home, LeftOut, Origin, Workspace, private, reconcile};
use crate::formats::plain_text::listed;
use crate::git::Replayed;
use crate::host::random_tag;
use crate::model::ids::{CommitId, Treeish};
use crate::model::task::Task;
use crate::store::assignment::{Assignment, Location};

/// Begins a new assignment on the tip of the branch.
pub async fn begin(workspace: &mut Workspace, task: Task, is_verified: bool) -> Result<()> {
    let checkout = workspace.checkout.clone();
    let session = &checkout.session;
    let tip = checkout.branch.tip().await?;
    let step = format!("{}.{}", session.run.id, &random_tag()[..8]);
    let assignment = Assignment::new(session.workflow, step, task, tip.clone(), Location::Here);
    let branch_pattern = session.ledger().branch_pattern.clone();
    workspace.assignment = Assignment { is_verified, branch_pattern, ..assignment };
    workspace.origin = Origin::New;
    workspace.forget_changes();
    if workspace.is_private() {
        clear(workspace, &tip).await?;
    } else if !checkout.branch.is_checked_out().await? {
        return Err(checkout.branch.left_by_the_user().into());
    } else if workspace.has_leftovers {
        workspace.assignment.start = Some(snapshot(workspace).await?.into());
    }
    workspace.save()
}

/// Leaves a private assignment with no work, on this commit.
pub(super) async fn clear(workspace: &mut Workspace, commit: &CommitId) -> Result<()> {
    private::replace_work(workspace, commit, &commit.tree()).await?;
    workspace.files.left_out = LeftOut::default();
    Ok(())
}

/// Moves the assignment to the commit that its work has become.
pub async fn note_landed(workspace: &mut Workspace, commit: &CommitId) -> Result<()> {
    if workspace.is_private() {
        let overlooked = workspace.files.left_out.overlooked.clone();
        park_versions(workspace, &overlooked, "edits that git was told to overlook").await?;
        clear(workspace, commit).await?;
    }
    workspace.assignment.base = commit.clone();
    Ok(())
}

/// Ends the assignment. Work that neither landed nor was parked stays in the user's tree, and is otherwise dropped.
pub async fn close(workspace: &mut Workspace) -> Result<()> {
    let checkout = workspace.checkout.clone();
    reconcile::after_commands(workspace).await?;
    private::release(workspace).await?;
    if !workspace.is_private() {
        keep_earlier_hidden_files(workspace).await?;
    }
    workspace.assignment.remove(checkout.session.store())?;
    if workspace.is_adopted() {
        checkout.git().delete_reference(&workspace.assignment.shelf_reference()).await?;
    }
    Ok(())
}

/// A task may have good reason to change a file such as `.env`, but git has no copy of what was there.
async fn keep_earlier_hidden_files(workspace: &Workspace) -> Result<()> {
    let checkout = &workspace.checkout;
    if checkout.ownership.borrow().hidden.is_empty() {
        return Ok(());
    }
    if let Some(note) = checkout.with_user_files(|user_files, ownership| user_files.accept_hidden(ownership)).await? {
        workspace.info(note);
    }
    Ok(())
}

/// Drops the work in hand, which the caller has parked, and moves to the tip of the branch.
pub async fn start_over(workspace: &mut Workspace) -> Result<()> {
    if !matches!(workspace.home, Home::Sealed(_)) || has_work(workspace).await? {
        restore(workspace).await?;
    }
    if workspace.is_private() {
        clear(workspace, &workspace.checkout.branch.tip().await?).await?;
    }
    workspace.save()
}

/// Makes `tree` on top of `base` the work in hand. In the user's tree, the base stays.
pub async fn replace_work(workspace: &mut Workspace, base: &CommitId, tree: &Treeish) -> Result<()> {
    if workspace.is_private() {
        private::replace_work(workspace, base, tree).await?;
        return workspace.save();
    }
    revert_to(workspace, tree, "changed by a gate").await.map(drop)
}

/// Moves private work onto the tip of the branch, unless that conflicts. Landing will then say so.
pub async fn rebase(workspace: &mut Workspace) -> Result<()> {
    let checkout = workspace.checkout.clone();
    let tip = checkout.branch.tip().await?;
    if !workspace.is_private() || workspace.assignment.base == tip {
        return Ok(());
    }
    let Replayed::Clean { tree, joined } = seal(workspace).await?.merge_onto(&checkout, &tip.tree()).await? else {
        return Ok(());
    };
    tell_of_joined(workspace, &joined);
    replace_work(workspace, &tip, &tree).await
}

pub fn tell_of_joined(workspace: &Workspace, joined: &[String]) {
    if !joined.is_empty() {
        workspace.info(format!("this task and other work both added to {}; all entries are kept", listed(joined)));
    }
}
