//! Takes private work to the front of the merge queue, gating it on top of the work ahead before that has landed.
//!
//! 1. The work is shelved: its tree is held by a ref in the user's repository, and recorded in the assignment.
//! 2. At the entrance, it is merged onto the last entry's tree, or onto the branch if the queue is empty.
//! 3. The result joins the queue and is gated, while those ahead are gated too.
//! 4. At the front, the verdict counts if the branch now has the files that the work was merged onto.
//!
//! If an entry ahead is thrown out, or someone else commits, the work starts again at 2. So no verdict is ever used for
//! another tree than the one that it was reached on. The queue itself is not stored: after a crash at any step, the
//! next process finds the work of step 1, or the merged work of step 4, and begins again.

use anyhow::Result;

use super::queue::{MergeQueue, Ticket};
use crate::git::Merge;
use crate::kernel::gate::Gate;
use crate::kernel::gate::passes::CachePolicy;
use crate::kernel::gate::runner::{GateRunner, Request};
use crate::kernel::judge::check;
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::workspace::shelf::{shelve, unshelve};
use crate::kernel::workspace::{Workspace, private, reconcile, snapshot};
use crate::model::event::GateSubject;
use crate::model::ids::TreeId;

pub(super) enum Front<'a> {
    /// The workspace is on the tip of the branch, with the merged work in its files, and the gates have passed.
    Reached(Ticket<'a>),
    Rejected(Rejection),
}

/// A place in the queue, with the tree that it holds and the tree that this was merged onto.
struct Place<'a> {
    ticket: Ticket<'a>,
    parent: TreeId,
    merged: TreeId,
}

enum Joined<'a> {
    Yes(Place<'a>),
    TryAgain,
    Conflicted(String),
}

pub(super) async fn reach_front<'a>(
    queue: &'a MergeQueue,
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
) -> Result<Front<'a>> {
    if let Some(rejection) = check::policy_violation(workspace).await? {
        return Ok(Front::Rejected(rejection));
    }
    let base = workspace.assignment.base.clone();
    let work = snapshot::stage_work(workspace).await?;
    shelve(workspace, &base, &work).await?;
    loop {
        workspace.session().host().interrupt.check()?;
        let front = match join(queue, workspace, &work).await? {
            Joined::Yes(place) => gate_and_wait(runner, workspace, gates, place).await?,
            Joined::TryAgain => None,
            Joined::Conflicted(account) => {
                private::set_files(workspace, &work).await?;
                unshelve(workspace)?;
                Some(Front::Rejected(Rejection::Conflict(account)))
            }
        };
        if let Some(front) = front {
            return Ok(front);
        }
        reconcile::after_commands(workspace).await?;
        private::set_files(workspace, &work).await?;
    }
}

async fn join<'a>(queue: &'a MergeQueue, workspace: &mut Workspace, work: &TreeId) -> Result<Joined<'a>> {
    let admission = queue.admit(workspace.worker).await;
    let ahead = admission.tail.last.clone();
    let parent = match &ahead {
        Some(entry) => entry.tree.clone(),
        None => workspace.checkout.branch.tip().await?.tree(),
    };
    let merge = if parent == workspace.assignment.base.tree() {
        Merge::Clean(work.clone())
    } else {
        private::merge_onto(workspace, work, &parent).await?
    };
    match (merge, ahead) {
        (Merge::Clean(merged), _) => Ok(match admission.join(merged.clone()) {
            Some(ticket) => Joined::Yes(Place { ticket, parent, merged }),
            None => Joined::TryAgain,
        }),
        (Merge::Conflicted(account), None) => Ok(Joined::Conflicted(account)),
        (Merge::Conflicted(_), Some(entry)) => {
            // A conflict with work that may never land is no conflict yet.
            drop(admission);
            queue.until_gone(entry.ticket).await;
            Ok(Joined::TryAgain)
        }
    }
}

/// Returns `None` if the work must join again.
async fn gate_and_wait<'a>(
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
    Place { ticket, parent, merged }: Place<'a>,
) -> Result<Option<Front<'a>>> {
    // The key is taken now, while a ref of the worker ahead still holds that tree.
    let parent_key = snapshot::key_of(workspace, &parent).await?;
    let request = Request { gates, cache: CachePolicy::Any, subject: GateSubject::Task };
    let Some(verdict) = runner.judge_unless(workspace, &merged, &request, ticket.thrown_out()).await? else {
        return Ok(None);
    };
    if !ticket.reach_front().await {
        return Ok(None);
    }
    // The user or another machine may have committed meanwhile.
    let tip = workspace.checkout.branch.tip().await?;
    if snapshot::key_of(workspace, &tip.tree()).await? != parent_key {
        return Ok(None);
    }
    reconcile::after_commands(workspace).await?;
    shelve(workspace, &tip, &merged).await?;
    private::point_at(workspace, &tip)?;
    unshelve(workspace)?;
    let Some(failure) = verdict.failure else { return Ok(Some(Front::Reached(ticket))) };
    drop(ticket);
    Ok(Some(Front::Rejected(check::red(runner, workspace, failure).await?)))
}
