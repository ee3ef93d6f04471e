//! Unfinished work as a tree, while its files are disturbed or gone, and how it is taken up again.

use std::time::SystemTime;

use anyhow::Result;

use super::parked::Parked;
use super::reconcile::reconcile;
use super::rollback::{restore, revert_to, undo};
use super::sealing::snapshot;
use super::{LeftOut, Origin, Workspace, lifecycle, private, rescue};
use crate::formats::plain_text::{clip_start, listed, one_line};
use crate::git::{Merge, Replayed};
use crate::model::ids::{CommitId, Entry, Treeish};
use crate::model::task::Task;
use crate::store::assignment::{Assignment, Location};

/// Clears the user's tree for other work. `adopt` brings the assignment back.
pub async fn suspend(workspace: &mut Workspace) -> Result<Assignment> {
    let git = workspace.git()?.clone();
    let tree = reconcile(workspace).await?.tree_with_bookkeeping(&git).await?;
    rescue::put_on_shelf(workspace.checkout.git(), &git, &mut workspace.assignment, &tree).await?;
    workspace.save()?;
    let base = workspace.assignment.base.tree();
    undo(workspace, git.differences(&tree, &base).await?, &tree, &base).await?;
    Ok(workspace.assignment.clone())
}

/// Takes up an assignment that was begun earlier, wherever its work is.
pub async fn adopt(workspace: &mut Workspace, assignment: Assignment) -> Result<()> {
    let checkout = workspace.checkout.clone();
    let mut landed = None;
    if assignment.has_begun_to_commit() {
        landed = checkout.git().find_step(&assignment.base, &checkout.branch.tip().await?, &assignment.step).await?;
    }
    workspace.origin = landed.map_or(Origin::Adopted, Origin::Landed);
    workspace.assignment = assignment;
    workspace.assignment.began.get_or_insert_with(SystemTime::now);
    workspace.forget_changes();
    let base = workspace.assignment.base.clone();
    match workspace.assignment.location.clone() {
        _ if workspace.has_landed() && workspace.is_private() => {
            let tree = base.tree();
            return private::replace_work(workspace, &base, &tree).await;
        }
        _ if workspace.has_landed() => {}
        Location::Shelf(tree) if workspace.is_private() => {
            // Shelved work may hold the agent's tick, which a copy would wipe out.
            let has_changes = !checkout.git().differences(&base.tree(), &tree).await?.is_empty();
            let kept = if has_changes { checkout.bookkeeping.committed.as_slice() } else { &[] };
            workspace.files.left_out = LeftOut::default();
            let tree = if checkout.branch.is_own { on_todays_code(workspace, tree).await? } else { tree };
            return private::open_with(workspace, Some(&tree), kept).await;
        }
        Location::Shelf(tree) => carry_over(workspace, &base, &tree).await?,
        // Commits made since are the user's, and must be accepted before an agent's are folded.
        Location::Here | Location::Private(_) => _ = reconcile(workspace).await?,
    }
    workspace.assignment.location = Location::Here;
    workspace.save()
}

/// Moves shelved work onto the branch, which has caught up with its base since. A conflict waits for the landing.
async fn on_todays_code(workspace: &mut Workspace, tree: Treeish) -> Result<Treeish> {
    let (checkout, base) = (&workspace.checkout, workspace.assignment.base.tree());
    let (git, books, tip) = (checkout.git(), &checkout.bookkeeping.paths, checkout.branch.tip().await?);
    let Replayed::Clean { tree: merged, .. } = git.replay(&base, &tree, &tip.tree(), books).await? else {
        return Ok(tree);
    };
    let mut as_left = Vec::new();
    for path in books {
        as_left.push((path.clone(), git.version_in(&tree, path).await?));
    }
    let merged = git.tree_with_entries(&merged, &as_left).await?;
    workspace.assignment.base = tip;
    Ok(merged.into())
}

/// Merges shelved work into the user's tree, whose branch may have moved since.
async fn carry_over(workspace: &mut Workspace, old_base: &CommitId, tree: &Treeish) -> Result<()> {
    let git = workspace.git()?.clone();
    let head = git.head().await?;
    workspace.assignment.base = head.clone();
    revert_to(workspace, &head.tree(), "left by an interrupted step").await?;
    let mut differences = git.differences(&old_base.tree(), tree).await?;
    differences.retain(|difference| !workspace.checkout.bookkeeping.holds(&difference.path));
    let hidden = git.hidden_in_the_way(&differences).await?;
    let entries: Vec<Entry> = differences.into_iter().map(|difference| (difference.path, difference.to)).collect();
    let work = git.tree_with_entries(&old_base.tree(), &entries).await?;
    let merge = if hidden.is_empty() {
        let scratch = git.scratch_index(&head.tree()).await?;
        scratch.git.refresh_index().await?;
        scratch.git.merge_trees(&old_base.tree(), &head.tree(), &work).await?
    } else {
        Merge::Conflicted(format!("it would overwrite {}", listed(hidden)))
    };
    workspace.forget_changes();
    let Merge::Conflicted(conflict) = merge else { return Ok(()) };
    // The markers are not worth saving: both sides are.
    workspace.assignment.parked = Some(snapshot(workspace).await?.into());
    restore(workspace).await?;
    let message = format!("Parked: {} (conflict)", workspace.task().title);
    let parked = Parked::new(&git, &git, &work, old_base, &message).await?;
    let recover = parked.map_or(String::new(), |parked| format!("; recover it with `{}`", parked.recover()));
    workspace.warn(format!(
        "earlier work on this task no longer applies and is begun again ({}){recover}",
        clip_start(&one_line(&conflict), 200)
    ));
    workspace.assignment.stage = serde_json::Value::Null;
    Ok(())
}

/// Runs `step` on the tip of the branch, as an assignment of its own. The work waits where a crash finds it as it was.
pub async fn without_the_work<T>(
    workspace: &mut Workspace,
    title: &str,
    step: impl AsyncFnOnce(&mut Workspace) -> Result<T>,
) -> Result<T> {
    let chore = async |workspace: &mut Workspace| {
        lifecycle::begin(workspace, Task::chore(title), true).await?;
        let result = step(workspace).await?;
        lifecycle::close(workspace).await?;
        Ok(result)
    };
    if workspace.is_private() {
        private::release(workspace).await?;
        let label = format!("{}-aside", workspace.label);
        let mut other = Workspace::private(&workspace.checkout, &workspace.repositories, label);
        other.worker = workspace.worker;
        return chore(&mut other).await;
    }
    // The user's tree has room for one piece of work.
    let suspended = suspend(workspace).await?;
    let result: Result<T> = chore(workspace).await;
    if result.is_ok() {
        adopt(workspace, suspended).await?;
    }
    result
}
