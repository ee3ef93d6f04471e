//! Turns in the working tree, first come first served, for loops that do not keep it between them.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::kernel::lock::tree_lock::TreeLock;
use crate::kernel::session::Session;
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
        let (held, lapsed): (Vec<_>, Vec<_>) =
            queue.iter().filter(|it| **it < self.path).partition(|it| Lock::is_held(it));
        // One that is new may only not be locked yet.
        let is_old = |path: &&&PathBuf| {
            path.metadata().and_then(|it| it.modified()).is_ok_and(|at| at.elapsed().is_ok_and(|age| age > POLL))
        };
        lapsed.iter().filter(is_old).for_each(|path| _ = files::remove(path));
        held.is_empty()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let _ = files::remove(&self.path);
    }
}

/// Runs `work` while this loop alone has the tree.
pub async fn take<T>(session: &Session, work: impl Future<Output = Result<T>>) -> Result<T> {
    let tenancy = queue_up(session).await?;
    tenancy.notes.iter().for_each(|note| session.warn(note));
    let result = work.await;
    match tenancy.release(result.is_ok()).await {
        Ok(notes) => notes.into_iter().for_each(|note| session.warn(note)),
        // The reaper tries again, and what the turn achieved still counts.
        Err(error) => session.warn(format!("cannot hand the working tree back: {error:#}")),
    }
    result
}

async fn queue_up(session: &Session) -> Result<TreeLock> {
    let mut has_said = false;
    loop {
        session.proceed().await?;
        // A loop that is paused gives up its place.
        let ticket = Ticket::draw(session).await?;
        while !session.run.is_paused() {
            session.check_budget()?;
            if ticket.is_first() && !TreeLock::is_taken(&session.repository) {
                match TreeLock::acquire(&session.repository).await {
                    Err(error) if Halt::of(&error).kind == HaltKind::Busy => {}
                    tenancy => return tenancy,
                }
            }
            if !std::mem::replace(&mut has_said, true) {
                session.info("another run is using this working tree; waiting for a turn");
            }
            session.host().interrupt.guard(tokio::time::sleep(POLL)).await?;
        }
    }
}
