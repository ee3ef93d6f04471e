//! Takes private work to the front of the merge queue, gating it on top of the work ahead before that has landed.
//!
//! 1. The work is shelved: its tree is held by a ref in the user's repository, and recorded in the assignment.
//! 2. At the entrance, it is merged onto the last entry's tree, or onto the branch if the queue is empty.
//! 3. The result joins the queue and is gated, while those ahead are gated too.
//! 4. At the front, the pass counts if the branch now has the files that the work was merged onto.
//!
//! If an entry ahead is thrown out, or someone else commits, the work starts again at 2. So no verdict is ever used for
//! another tree than the one that it was reached on. The queue itself is not stored: after a crash at any step, the
//! next process finds the work of step 1, or the merged work of step 4, and begins again.
//!
//! Work that is red at 3 leaves at once, so that those behind it lose no more time. It is then judged on the tip of the
//! branch, outside the queue, and only a verdict from outside can reject it. While failures are common, work must pass
//! on its own base before it joins.

use anyhow::Result;

use super::order::TicketNumber;
use super::queue::{MergeQueue, Ticket};
use super::window::WorkKind;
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

/// What came of one try to get through the queue.
enum Passage<'a> {
    Ended(Front<'a>),
    /// What it was merged onto is not what the branch has become.
    Void,
    Red,
    /// It may not join until it has passed outside.
    Unproven,
}

/// One piece of work on its way to the front.
pub(super) struct Speculation<'a, 'w> {
    queue: &'a MergeQueue,
    runner: &'w GateRunner,
    workspace: &'w mut Workspace,
    gates: &'w [Gate],
    kind: WorkKind,
    has_passed_outside: bool,
    /// Whether the window has been told how this work fared.
    is_counted: bool,
    /// Whether the files hold anything but the work on its own base.
    has_merged: bool,
}

impl<'a, 'w> Speculation<'a, 'w> {
    pub fn new(
        queue: &'a MergeQueue,
        runner: &'w GateRunner,
        workspace: &'w mut Workspace,
        gates: &'w [Gate],
        kind: WorkKind,
    ) -> Self {
        let is_counted = gates.is_empty();
        Self { queue, runner, workspace, gates, kind, has_passed_outside: false, is_counted, has_merged: false }
    }

    pub async fn reach_front(mut self) -> Result<Front<'a>> {
        loop {
            if !self.must_pass_outside() {
                match self.pass_through().await? {
                    Passage::Ended(front) => return Ok(front),
                    Passage::Red => lifecycle::rebase(self.workspace).await?,
                    Passage::Void | Passage::Unproven => {}
                }
            }
            let checked = check::check(self.runner, self.workspace, self.gates).await?;
            if let Checked::Rejected(rejection) = checked {
                self.count(true);
                return Ok(Front::Rejected(rejection));
            }
            self.has_passed_outside = true;
        }
    }

    fn count(&mut self, has_failed: bool) {
        if !self.is_counted {
            self.is_counted = true;
            self.queue.window.borrow_mut().note_result(self.kind, has_failed);
        }
    }

    fn must_pass_outside(&self) -> bool {
        !self.has_passed_outside && !self.gates.is_empty() && self.queue.window.borrow().are_failures_common(self.kind)
    }

    /// Unless the work reaches the front, it is back in the files afterwards, on its own base.
    async fn pass_through(&mut self) -> Result<Passage<'a>> {
        if let Some(rejection) = check::policy_violation(self.workspace).await? {
            return Ok(Passage::Ended(Front::Rejected(rejection)));
        }
        let base = self.workspace.assignment.base.clone();
        let work = snapshot::stage_work(self.workspace).await?;
        shelve(self.workspace, &base, &work).await?;
        loop {
            self.workspace.session().host().interrupt.check()?;
            self.has_merged = false;
            let passage = self.try_once(&work).await?;
            if let Passage::Ended(Front::Reached(_)) = passage {
                return Ok(passage);
            }
            // A needless checkout would wipe edits that git overlooks, which may be why the work is red.
            if self.has_merged || matches!(passage, Passage::Void) {
                self.put_back(&work).await?;
            }
            if !matches!(passage, Passage::Void) {
                unshelve(self.workspace)?;
                return Ok(passage);
            }
        }
    }

    async fn put_back(&mut self, tree: &TreeId) -> Result<()> {
        reconcile::after_commands(self.workspace).await?;
        private::set_files(self.workspace, tree).await
    }

    async fn try_once(&mut self, work: &TreeId) -> Result<Passage<'a>> {
        let admission = self.queue.admit(&self.workspace.git.directory).await;
        if self.must_pass_outside() {
            return Ok(Passage::Unproven);
        }
        let ahead = admission.tail.last.clone();
        let parent = match &ahead {
            Some(entry) => entry.tree.clone(),
            None => self.workspace.checkout.branch.tip().await?.tree(),
        };
        self.has_merged = parent != self.workspace.assignment.base.tree();
        let merge = if self.has_merged {
            private::merge_onto(self.workspace, work, &parent).await?
        } else {
            Merge::Clean { tree: work.clone(), joined: Vec::new() }
        };
        let ahead = ahead.map(|entry| entry.ticket);
        match (merge, ahead) {
            (Merge::Clean { tree: merged, .. }, _) => match admission.join(merged.clone()) {
                Some(ticket) => self.gate_and_wait(Place { ticket, parent, merged, ahead }).await,
                None => Ok(Passage::Void),
            },
            (Merge::Conflicted(account), None) => Ok(Passage::Ended(Front::Rejected(Rejection::Conflict(account)))),
            (Merge::Conflicted(_), Some(ahead)) => {
                // A conflict with work that may never land is no conflict yet.
                drop(admission);
                self.queue.until_gone(ahead).await;
                Ok(Passage::Void)
            }
        }
    }

    async fn gate_and_wait(&mut self, Place { ticket, parent, merged, ahead }: Place<'a>) -> Result<Passage<'a>> {
        // The key is taken now, while a ref of the worker ahead still holds that tree.
        let parent_key = snapshot::key_of(self.workspace, &parent).await?;
        let Some(has_passed) = self.gate(&merged, &ticket).await? else { return Ok(Passage::Void) };
        if !has_passed {
            // If such work may no longer join at all, the window need not keep it out too.
            if !self.must_pass_outside() {
                self.queue.window.borrow_mut().shrink();
            }
            self.count(true);
            drop(ticket);
            if let Some(ahead) = ahead {
                self.queue.until_gone(ahead).await;
            }
            return Ok(Passage::Red);
        }
        if !ticket.reach_front().await {
            return Ok(Passage::Void);
        }
        // Blaming takes a while, so a pass that counted sooner would make failures look rare.
        self.count(false);
        // The user or another machine may have committed meanwhile.
        let tip = self.workspace.checkout.branch.tip().await?;
        if snapshot::key_of(self.workspace, &tip.tree()).await? != parent_key {
            return Ok(Passage::Void);
        }
        reconcile::after_commands(self.workspace).await?;
        shelve(self.workspace, &tip, &merged).await?;
        private::point_at(self.workspace, &tip)?;
        unshelve(self.workspace)?;
        Ok(Passage::Ended(Front::Reached(ticket)))
    }

    /// Says whether the gates pass on `merged`. It returns `None` if the ticket is thrown out first.
    async fn gate(&mut self, merged: &TreeId, ticket: &Ticket<'_>) -> Result<Option<bool>> {
        let request = Request { gates: self.gates, cache: CachePolicy::Any, subject: GateSubject::Task };
        let mut tries = 0;
        loop {
            let verdict = self.runner.judge_unless(self.workspace, merged, &request, ticket.thrown_out()).await?;
            let Some(verdict) = verdict else { return Ok(None) };
            tries += 1;
            if verdict.failure.is_none() || !self.runner.has_flaky_gate() || tries == TRIES_IF_FLAKY {
                return Ok(Some(verdict.failure.is_none()));
            }
            self.put_back(merged).await?;
        }
    }
}
