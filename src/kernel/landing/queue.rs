//! The merge queue as workers meet it: an entrance that admits one at a time, tickets, and waiting for one's turn.

use std::cell::RefCell;
use std::sync::Arc;

use tokio::sync::{Mutex, Notify, OwnedMutexGuard};

use super::order::{QueueOrder, Tail, TicketNumber};
use crate::model::ids::TreeId;

#[derive(Default)]
pub struct MergeQueue {
    order: RefCell<QueueOrder>,
    changed: Notify,
    entrance: Arc<Mutex<()>>,
    /// The worker that has the entrance to itself, so that its next landing cannot conflict.
    reserved: RefCell<Option<(usize, OwnedMutexGuard<()>)>>,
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
    pub(super) async fn admit(&self, worker: usize) -> Admission<'_> {
        let entrance = match self.take_reservation(worker) {
            Some(entrance) => entrance,
            None => self.entrance.clone().lock_owned().await,
        };
        Admission { queue: self, tail: self.order.borrow().tail(), _entrance: entrance }
    }

    /// Keeps others out until this worker has joined, and returns once the queue is empty.
    pub(super) async fn reserve(&self, worker: usize) {
        let admission = self.admit(worker).await;
        self.until(QueueOrder::is_empty).await;
        self.reserved.replace(Some((worker, admission._entrance)));
    }

    /// Lets others in again, if this worker had kept them out.
    pub fn release(&self, worker: usize) {
        self.take_reservation(worker);
    }

    fn take_reservation(&self, worker: usize) -> Option<OwnedMutexGuard<()>> {
        self.reserved.borrow_mut().take_if(|(holder, _)| *holder == worker).map(|(_, entrance)| entrance)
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
