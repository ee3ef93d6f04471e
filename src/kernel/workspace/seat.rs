//! A worker runs one agent at a time, so that `--jobs` counts agents and no two share an `AGENTIC_WORKER`.
//!
//! Each of the worker's tasks has a handle on its seat. A task leaves the seat while it waits for anything but an agent.

use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::{Mutex, Notify, OwnedMutexGuard};

#[derive(Default)]
pub struct Seat {
    lock: Arc<Mutex<()>>,
    taken: Option<OwnedMutexGuard<()>>,
    /// It is notified when the seat is left.
    on_leaving: Rc<Notify>,
}

impl Seat {
    pub fn new(on_leaving: Rc<Notify>) -> Self {
        Self { on_leaving, ..Self::default() }
    }

    /// A new handle that has taken the seat, unless another task is in it or waits for it.
    pub fn try_take(&self) -> Option<Self> {
        let taken = Some(self.lock.clone().try_lock_owned().ok()?);
        Some(Self { lock: self.lock.clone(), taken, on_leaving: self.on_leaving.clone() })
    }

    pub async fn take(&mut self) {
        if self.taken.is_none() {
            self.taken = Some(self.lock.clone().lock_owned().await);
        }
    }

    pub fn leave(&mut self) {
        if self.taken.take().is_some() {
            self.on_leaving.notify_one();
        }
    }
}
