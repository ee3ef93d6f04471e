//! The merge queue as workers meet it: an entrance that admits one at a time, tickets, and waiting for one's turn.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::{Mutex, Notify, OwnedMutexGuard};

use super::order::{QueueOrder, Tail, TicketNumber};
use super::window::Window;
use crate::model::ids::TreeId;

pub struct MergeQueue {
    pub window: RefCell<Window>,
    order: RefCell<QueueOrder>,
    changed: Notify,
    entrance: Arc<Mutex<()>>,
    /// The folder of the workspace that has the entrance to itself, so that its next landing cannot conflict.
    reserved: RefCell<Option<(PathBuf, OwnedMutexGuard<()>)>>,
}

/// The right to join next. Others wait at the entrance until it is used or dropped.
pub(super) struct Admission<'a> {
    queue: &'a MergeQueue,
    pub tail: Tail,
    _entrance: OwnedMutexGuard<()>,
}

/// A place in the queue. If it is dropped without landing, all behind it are thrown out.
pub(super) struct Ticket<'a> {
    queue: &'a MergeQueue,
    number: TicketNumber,
}

impl MergeQueue {
    pub fn new(slots: usize) -> Self {
        Self {
            window: RefCell::new(Window::new(slots)),
            order: RefCell::default(),
            changed: Notify::new(),
            entrance: Arc::default(),
            reserved: RefCell::default(),
        }
    }

    /// Returns when it is this workspace's turn, and the window has room.
    pub(super) async fn admit(&self, workspace: &Path) -> Admission<'_> {
        let entrance = match self.take_reservation(workspace) {
            Some(entrance) => entrance,
            None => self.entrance.clone().lock_owned().await,
        };
        self.until(|order| order.len() < self.window.borrow().size()).await;
        Admission { queue: self, tail: self.order.borrow().tail(), _entrance: entrance }
    }

    /// Keeps others out until this workspace has joined, and returns once the queue is empty.
    pub(super) async fn reserve(&self, workspace: &Path) {
        let admission = self.admit(workspace).await;
        self.until(QueueOrder::is_empty).await;
        self.reserved.replace(Some((workspace.to_owned(), admission._entrance)));
    }

    /// Lets others in again, if this workspace had kept them out.
    pub(super) fn release(&self, workspace: &Path) {
        self.take_reservation(workspace);
    }

    fn take_reservation(&self, workspace: &Path) -> Option<OwnedMutexGuard<()>> {
        self.reserved.borrow_mut().take_if(|(holder, _)| holder == workspace).map(|(_, entrance)| entrance)
    }

    /// Returns when the entry has landed or been thrown out.
    pub(super) async fn until_gone(&self, ticket: TicketNumber) {
        self.until(|order| order.position(ticket).is_none()).await;
    }

    async fn until(&self, holds: impl Fn(&QueueOrder) -> bool) {
        loop {
            let changed = self.changed.notified();
            if holds(&self.order.borrow()) {
                return;
            }
            changed.await;
        }
    }
}

impl<'a> Admission<'a> {
    /// Returns `None` if what the tree was merged onto has been thrown out meanwhile.
    pub fn join(self, tree: TreeId) -> Option<Ticket<'a>> {
        tracing::debug!(%tree, behind = ?self.tail.last, "joining the queue");
        let number = self.queue.order.borrow_mut().join(&self.tail, tree)?;
        Some(Ticket { queue: self.queue, number })
    }
}

impl Ticket<'_> {
    pub async fn thrown_out(&self) {
        self.queue.until_gone(self.number).await;
    }

    /// Waits for its turn. Returns false if it is thrown out instead.
    pub async fn reach_front(&self) -> bool {
        self.queue.until(|order| order.position(self.number).is_none_or(|position| position == 0)).await;
        self.queue.order.borrow().position(self.number).is_some()
    }

    pub fn landed(self) {
        tracing::debug!(ticket = ?self.number, "landed");
        self.queue.order.borrow_mut().land(self.number);
        self.queue.window.borrow_mut().grow();
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let thrown_out = self.queue.order.borrow_mut().throw_out(self.number);
        if thrown_out > 0 {
            tracing::debug!(ticket = ?self.number, thrown_out, "left the queue");
        }
        self.queue.changed.notify_waiters();
    }
}
