//! Turns in the working tree, first come first served, for loops that do not keep it between them.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::tree_lock::TreeLock;
use crate::kernel::session::{Session, budget, waiting};
use crate::model::halt::{Halt, HaltKind};
use crate::store::files;
use crate::store::lock::{self, Lock};

const POLL: Duration = Duration::from_millis(250);

/// A place in the queue: a locked file that is named after the time, so it lapses when its holder dies.
struct Ticket {
    path: PathBuf,
    _lock: Option<Lock>,
}

impl Ticket {
    async fn draw(session: &Session) -> Result<Self> {
        let name = format!("{:020}-{}", Timestamp::now().as_microsecond(), session.run.id);
        let path = session.repository.store.tree.join("turns").join(name);
        Ok(Self { _lock: Lock::acquire(&path, lock::A_MOMENT).await?, path })
    }

    fn is_first(&self) -> bool {
        let queue = self.path.parent().map(files::children).unwrap_or_default();
        let mut is_first = true;
        for ahead in queue.iter().filter(|path| **path < self.path) {
            // A ticket that is new may only not be locked yet.
            let is_old = files::modified(ahead).is_some_and(|at| at.elapsed().is_ok_and(|age| age > POLL));
            if Lock::is_held(ahead) {
                is_first = false;
            } else if is_old {
                let _ = files::remove(ahead);
            }
        }
        is_first
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let _ = files::remove(&self.path);
    }
}

/// Runs `work` while this loop alone has the tree.
pub async fn take<T>(session: &Session, work: impl Future<Output = Result<T>>) -> Result<T> {
    let lock = queue_up(session).await?;
    for note in &lock.notes {
        session.warn(note);
    }
    let result = work.await;
    let released = lock.release(result.is_ok()).await;
    // The reaper tries again, and what the turn achieved still counts.
    for note in released.unwrap_or_else(|error| vec![format!("cannot hand the working tree back: {error:#}")]) {
        session.warn(note);
    }
    result
}

async fn queue_up(session: &Session) -> Result<TreeLock> {
    let mut has_said = false;
    loop {
        waiting::proceed(session).await?;
        // A loop that is paused gives up its place.
        let ticket = Ticket::draw(session).await?;
        while !session.run.is_paused() {
            budget::check(session)?;
            if ticket.is_first() && !TreeLock::is_taken(&session.repository) {
                match TreeLock::acquire(&session.repository, &session.settings.command_line()).await {
                    Err(error) if Halt::of(&error).kind == HaltKind::Busy => {}
                    acquired => return acquired,
                }
            }
            if !has_said {
                has_said = true;
                session.info("another run is using this working tree; waiting for a turn");
            }
            session.host().interrupt.guard(tokio::time::sleep(POLL)).await?;
        }
    }
}
