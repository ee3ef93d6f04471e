//! Takes private work to the front of the merge queue, gating it on top of the work ahead before that has landed.
//!
//! 1. The work is shelved: its tree is held by a ref in the user's repository, and recorded in the assignment.
//! 2. At the entrance, it is merged onto the last entry's tree, or onto the branch if the queue is empty.
//! 3. The result joins the queue and is gated, while those ahead are gated too.
//! 4. At the front, the verdict counts if the branch now has the files that the work was merged onto.
//!
//! Work that is red at 3 leaves at once, so that those behind it lose no more time. It is then judged on the tip of the
//! branch, outside the queue, and only that verdict can reject it. While failures are common, all work must pass there
//! before it joins.
//!
//! If an entry ahead is thrown out, or someone else commits, the work starts again at 2. So no verdict is ever used for
//! another tree than the one that it was reached on. The queue itself is not stored: after a crash at any step, the
//! next process finds the work of step 1, or the merged work of step 4, and begins again.

use anyhow::Result;

use super::order::TicketNumber;
use super::queue::{MergeQueue, Ticket};
use crate::git::Merge;
use crate::kernel::gate::Gate;
use crate::kernel::gate::passes::CachePolicy;
use crate::kernel::gate::runner::{GateRunner, Request};
use crate::kernel::judge::check::{self, Checked};
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::workspace::shelf::{shelve, unshelve};
use crate::kernel::workspace::{Workspace, lifecycle, private, reconcile, snapshot};
use crate::model::event::GateSubject;
use crate::model::ids::TreeId;

/// How many runs work gets in its place when a gate is flaky, before those behind it are thrown out.
const TRIES_IF_FLAKY: u32 = 3;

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
    ahead: Option<TicketNumber>,
}

enum Gated<'a> {
    AtTheFront(Ticket<'a>),
    Red,
    /// What it was merged onto is not what the branch has become.
    Void,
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
    let mut must_pass_first = !gates.is_empty() && queue.window.borrow().are_failures_common();
    let mut was_red_in_queue = false;
    loop {
        if must_pass_first {
            lifecycle::rebase(workspace).await?;
            if let Checked::Rejected(rejection) = check::check(runner, workspace, gates).await? {
                if !was_red_in_queue {
                    queue.window.borrow_mut().note_failure_outside();
                }
                return Ok(Front::Rejected(rejection));
            }
        }
        if let Some(front) = speculate(queue, runner, workspace, gates).await? {
            return Ok(front);
        }
        was_red_in_queue = true;
        must_pass_first = true;
    }
}

/// Returns `None` if the work was red in the queue. It is then back in the files, on its own base.
async fn speculate<'a>(
    queue: &'a MergeQueue,
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
) -> Result<Option<Front<'a>>> {
    if let Some(rejection) = check::policy_violation(workspace).await? {
        return Ok(Some(Front::Rejected(rejection)));
    }
    let base = workspace.assignment.base.clone();
    let work = snapshot::stage_work(workspace).await?;
    shelve(workspace, &base, &work).await?;
    loop {
        workspace.session().host().interrupt.check()?;
        match join(queue, workspace, &work).await? {
            Joined::Yes(place) => {
                let was_merged = place.merged != work;
                match gate_and_wait(queue, runner, workspace, gates, place).await? {
                    Gated::AtTheFront(ticket) => return Ok(Some(Front::Reached(ticket))),
                    Gated::Void => put_back(workspace, &work).await?,
                    Gated::Red => {
                        // A needless checkout would wipe edits that git overlooks, which may be why it is red.
                        if was_merged {
                            put_back(workspace, &work).await?;
                        }
                        unshelve(workspace)?;
                        return Ok(None);
                    }
                }
            }
            Joined::TryAgain => put_back(workspace, &work).await?,
            Joined::Conflicted(account) => {
                put_back(workspace, &work).await?;
                unshelve(workspace)?;
                return Ok(Some(Front::Rejected(Rejection::Conflict(account))));
            }
        }
    }
}

async fn put_back(workspace: &mut Workspace, work: &TreeId) -> Result<()> {
    reconcile::after_commands(workspace).await?;
    private::set_files(workspace, work).await
}

async fn join<'a>(queue: &'a MergeQueue, workspace: &mut Workspace, work: &TreeId) -> Result<Joined<'a>> {
    let admission = queue.admit(&workspace.git.directory).await;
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
        (Merge::Clean(merged), ahead) => Ok(match admission.join(merged.clone()) {
            Some(ticket) => Joined::Yes(Place { ticket, parent, merged, ahead: ahead.map(|entry| entry.ticket) }),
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

async fn gate_and_wait<'a>(
    queue: &MergeQueue,
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
    Place { ticket, parent, merged, ahead }: Place<'a>,
) -> Result<Gated<'a>> {
    // The key is taken now, while a ref of the worker ahead still holds that tree.
    let parent_key = snapshot::key_of(workspace, &parent).await?;
    let Some(has_passed) = gate_while_queued(runner, workspace, gates, &merged, &ticket).await? else {
        return Ok(Gated::Void);
    };
    if !has_passed {
        queue.window.borrow_mut().note_failure_in_queue();
        drop(ticket);
        if let Some(ahead) = ahead {
            queue.until_gone(ahead).await;
        }
        return Ok(Gated::Red);
    }
    if !ticket.reach_front().await {
        return Ok(Gated::Void);
    }
    // The user or another machine may have committed meanwhile.
    let tip = workspace.checkout.branch.tip().await?;
    if snapshot::key_of(workspace, &tip.tree()).await? != parent_key {
        return Ok(Gated::Void);
    }
    reconcile::after_commands(workspace).await?;
    shelve(workspace, &tip, &merged).await?;
    private::point_at(workspace, &tip)?;
    unshelve(workspace)?;
    Ok(Gated::AtTheFront(ticket))
}

/// Says whether the gates pass on `merged`. It returns `None` if the ticket is thrown out first.
async fn gate_while_queued(
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
    merged: &TreeId,
    ticket: &Ticket<'_>,
) -> Result<Option<bool>> {
    let request = Request { gates, cache: CachePolicy::Any, subject: GateSubject::Task };
    let mut tries = 0;
    loop {
        let Some(verdict) = runner.judge_unless(workspace, merged, &request, ticket.thrown_out()).await? else {
            return Ok(None);
        };
        tries += 1;
        if verdict.failure.is_none() || !runner.has_flaky_gate() || tries == TRIES_IF_FLAKY {
            return Ok(Some(verdict.failure.is_none()));
        }
        put_back(workspace, merged).await?;
    }
}
