//! Beginning an assignment in a workspace, moving it to the tip of the branch, and ending it.

use anyhow::Result;

use super::parked::park_stash;
use super::rollback::{park_changes_in_submodules, restore};
use super::shelf::{shelve, unshelve};
use super::snapshot::{snapshot, stage_work};
use super::{Home, InPlace, Origin, Workspace, private, reconcile};
use crate::formats::plain_text::listed;
use crate::git::Merge;
use crate::host::random_tag;
use crate::model::task::Task;
use crate::store::assignment::Assignment;

/// Begins a new assignment on the tip of the branch.
pub async fn begin(workspace: &mut Workspace, task: Task, is_verified: bool) -> Result<()> {
    let checkout = workspace.checkout.clone();
    let session = &checkout.session;
    let tip = checkout.branch.tip().await?;
    let step = format!("{}.{}", session.run.id, &random_tag()[..8]);
    let assignment = Assignment::new(session.workflow, step, task, tip.clone(), workspace.location());
    let branch_pattern = session.ledger().branch_pattern.clone();
    workspace.assignment = Assignment { is_verified, branch_pattern, ..assignment };
    workspace.origin = Origin::New;
    workspace.forget_changes();
    match workspace.home {
        Home::Private(_) => {
            private::check_out(workspace, &tip, &tip.tree()).await?;
            if private::prepare(workspace).await? {
                private::check_out(workspace, &tip, &tip.tree()).await?;
            }
        }
        Home::InPlace(_) if !checkout.branch.is_checked_out().await? => {
            return Err(checkout.branch.left_by_the_user().into());
        }
        Home::InPlace(InPlace { has_leftovers: true, .. }) => {
            workspace.assignment.start = Some(snapshot(workspace).await?)
        }
        Home::InPlace(_) => {}
    }
    workspace.save()
}

/// Ends the assignment. Work that neither landed nor was parked stays in the user's tree, or goes with a private one.
pub async fn close(workspace: &mut Workspace) -> Result<()> {
    let checkout = workspace.checkout.clone();
    reconcile::after_commands(workspace).await?;
    match workspace.home {
        Home::InPlace(_) => keep_earlier_hidden_files(workspace).await?,
        Home::Private(_) => {
            park_changes_in_submodules(workspace).await?;
            let base = &workspace.assignment.base;
            for note in park_stash(checkout.git(), &workspace.git, workspace.layout(), base).await? {
                workspace.warn(note);
            }
        }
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
    let (changed, kept) = checkout
        .with_user_files(|user_files, ownership| (user_files.accept_hidden(ownership), user_files.kept.clone()))
        .await;
    let changed = listed(changed?);
    if !changed.is_empty() {
        workspace.info(format!(
            "{changed} changed, which git does not track; your earlier version is in {}",
            kept.display()
        ));
    }
    Ok(())
}

/// Drops the work in hand, which the caller has parked, and moves to the tip of the branch.
pub async fn start_over(workspace: &mut Workspace) -> Result<()> {
    restore(workspace).await?;
    if workspace.is_private() {
        let tip = workspace.checkout.branch.tip().await?;
        shelve(workspace, &tip, &tip.tree()).await?;
        private::check_out(workspace, &tip, &tip.tree()).await?;
        unshelve(workspace)?;
    }
    Ok(())
}

/// Moves private work onto the tip of the branch, unless that conflicts. Landing will then say so.
pub async fn rebase(workspace: &mut Workspace) -> Result<()> {
    let base = workspace.assignment.base.clone();
    let tip = workspace.checkout.branch.tip().await?;
    if !workspace.is_private() || base == tip {
        return Ok(());
    }
    let work = stage_work(workspace).await?;
    shelve(workspace, &base, &work).await?;
    match private::merge_onto(workspace, &work, &tip.tree()).await? {
        Merge::Clean { tree: merged, .. } => {
            shelve(workspace, &tip, &merged).await?;
            private::point_at(workspace, &tip)?;
        }
        Merge::Conflicted(_) => private::set_files(workspace, &work).await?,
    }
    for path in &workspace.checkout.bookkeeping.paths {
        private::copy_bookkeeping(workspace, path).await?;
    }
    unshelve(workspace)
}
