//! The speculative merge queue: finished work is gated on top of the work ahead of it, before that has landed.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::{Mutex, Notify, OwnedMutexGuard};

use crate::kernel::gate::{CachePolicy, Gate, GateFailure};
use crate::kernel::landing::Rejection;
use crate::kernel::workspace::Workspace;

#[derive(Default)]
pub(crate) struct Queue {
    /// Each ticket's number, and the tree that the branch will have once it lands.
    entries: RefCell<VecDeque<(u64, String)>>,
    issued: Cell<u64>,
    /// Counts the times that entries were thrown out.
    upsets: Cell<u64>,
    changed: Notify,
    entrance: Arc<Mutex<()>>,
}

/// A place in the queue. Dropped without landing, it throws out all behind it, since they built on it.
pub(crate) struct Ticket<'a> {
    queue: &'a Queue,
    number: u64,
}

impl Queue {
    fn position(&self, number: u64) -> Option<usize> {
        self.entries.borrow().iter().position(|(own, _)| *own == number)
    }

    async fn until(&self, holds: impl Fn() -> bool) {
        loop {
            let changed = self.changed.notified();
            if holds() {
                return;
            }
            changed.await;
        }
    }

    pub async fn close_to_others(&self) -> OwnedMutexGuard<()> {
        let closed = self.entrance.clone().lock_owned().await;
        self.until(|| self.entries.borrow().is_empty()).await;
        closed
    }

    /// Returns at the front of the queue, with the work moved onto the real tip of the branch and the
    /// verdict of the gates on the result.
    pub async fn reach_front<'a>(
        &'a self,
        workspace: &mut Workspace,
        work: &str,
        gates: &[Gate],
    ) -> Result<Result<(Ticket<'a>, Result<(), GateFailure>), Rejection>> {
        let (site, base) = (workspace.site.clone(), workspace.assignment.base.clone());
        let repository = &site.session.repository;
        workspace.shelve(&base, work)?;
        loop {
            repository.host.interrupt.check()?;
            let entrance = match workspace.right_of_way.take() {
                Some(entrance) => entrance,
                None => self.entrance.clone().lock_owned().await,
            };
            let (ahead, upsets) = (self.entries.borrow().back().cloned(), self.upsets.get());
            let parent = match &ahead {
                Some((_, tree)) => tree.clone(),
                None => repository.head().await?,
            };
            let merged =
                if parent == base { Ok(work.to_owned()) } else { workspace.merge(&base, work, &parent).await? };
            let merged = match merged {
                Ok(merged) if self.upsets.get() == upsets => merged,
                failed => {
                    drop(entrance);
                    workspace.set_files(work).await?;
                    match (failed, ahead) {
                        (Err(conflict), None) => {
                            return workspace.unshelve().map(|()| Err(Rejection::Conflict(conflict)));
                        }
                        // A conflict with work that may never land is no conflict yet.
                        (Err(_), Some((number, _))) => self.until(|| self.position(number).is_none()).await,
                        (Ok(_), _) => {}
                    }
                    continue;
                }
            };
            let ticket = Ticket { queue: self, number: self.issued.replace(self.issued.get() + 1) };
            self.entries.borrow_mut().push_back((ticket.number, merged.clone()));
            drop(entrance);

            let key = site.key_of(&merged).await?;
            workspace.before_command().await?;
            let verdict = tokio::select! {
                verdict = workspace.run_gates(gates, CachePolicy::Any(&key)) => Some(verdict?),
                () = self.until(|| self.position(ticket.number).is_none()) => None,
            };
            self.until(|| self.position(ticket.number).is_none_or(|position| position == 0)).await;
            if let (Some(verdict), Some(_)) = (verdict, self.position(ticket.number)) {
                // The user or another machine may have committed meanwhile.
                let tip = repository.head().await?;
                if site.key_of(&tip).await? == site.key_of(&parent).await? {
                    workspace.shelve(&tip, &merged)?;
                    workspace.git.point_head(None, &tip).await?;
                    workspace.unshelve()?;
                    return Ok(Ok((ticket, verdict)));
                }
            }
            drop(ticket);
            workspace.reconcile().await?;
            workspace.set_files(work).await?;
        }
    }
}

impl Ticket<'_> {
    pub fn landed(self) {
        self.queue.entries.borrow_mut().retain(|(number, _)| *number != self.number);
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        if let Some(position) = self.queue.position(self.number) {
            self.queue.entries.borrow_mut().truncate(position);
            self.queue.upsets.set(self.queue.upsets.get() + 1);
        }
        self.queue.changed.notify_waiters();
    }
}

impl Workspace {
    /// Whether the work may land on another tree than the one that it was judged on.
    pub async fn may_be_merged(&self) -> Result<bool> {
        let session = self.session();
        let has_company = session.settings.parallel.jobs > 1 || session.settings.commits.push_to.is_some();
        Ok(has_company || session.repository.head().await? != self.assignment.base)
    }

    /// Moves private work onto the tip of the branch, unless that conflicts; landing will then say so.
    pub async fn rebase(&mut self) -> Result<()> {
        let (base, tip) = (self.assignment.base.clone(), self.session().repository.head().await?);
        if !self.is_private() || base == tip {
            return Ok(());
        }
        let work = self.snapshot().await?;
        self.shelve(&base, &work)?;
        let (base, tree) = self.merge(&base, &work, &tip).await?.map_or((base, work), |merged| (tip, merged));
        self.shelve(&base, &tree)?;
        self.check_out(&base, &tree).await?;
        self.unshelve()
    }

    async fn merge(&mut self, base: &str, work: &str, parent: &str) -> Result<Result<String, String>> {
        self.surveyed = None;
        // The worktree's copy of the bookkeeping differs from its index, which would stop the merge.
        self.git.force_tree(work).await?;
        let merged = self.git.merge_trees(base, work, parent).await?;
        if merged.is_ok() {
            self.follow_submodules().await?;
        }
        Ok(merged)
    }
}
