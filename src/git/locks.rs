//! Waiting for a lock that another git process holds.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::host::{Host, off_thread, process_tree};

/// An editor or a shell prompt that runs `git status` holds a lock for a moment. These tries take five seconds.
const QUICK_TRIES: u32 = 8;
/// `git commit -a` holds the index for as long as its editor is open.
const LONGEST_WAIT: Duration = Duration::from_secs(1800);

/// The first wording is that of lock files, and the second that of a reftable.
pub fn is_lock_message(message: &str) -> bool {
    message.contains(".lock': File exists") || message.contains("cannot lock references")
}

/// The search for the git command that holds a lock in one working tree.
pub struct LockHolder<'a> {
    directory: &'a Path,
    was_missing: bool,
}

impl<'a> LockHolder<'a> {
    pub fn new(directory: &'a Path) -> Self {
        Self { directory, was_missing: false }
    }

    /// Call this after each failed try. The holder may have let go and ended since that try, so the lock counts as
    /// left behind only if no git command ran before the try either.
    pub async fn has_left_it_behind(&mut self) -> bool {
        let directory = self.directory.to_owned();
        let is_missing = !off_thread(move || process_tree::is_running_in("git", &directory)).await;
        std::mem::replace(&mut self.was_missing, is_missing) && is_missing
    }
}

/// The pauses between tries of one command.
pub(super) struct LockWait<'a> {
    host: &'a Host,
    holder: LockHolder<'a>,
    began: Instant,
    tries: u32,
}

impl<'a> LockWait<'a> {
    pub fn new(host: &'a Host, directory: &'a Path) -> Self {
        Self { host, holder: LockHolder::new(directory), began: Instant::now(), tries: 0 }
    }

    /// Pauses and returns true, unless another try is no use.
    pub async fn pause(&mut self) -> bool {
        self.tries += 1;
        if self.tries <= QUICK_TRIES {
            tokio::time::sleep(Duration::from_millis(10 << self.tries)).await;
            return true;
        }
        if self.holder.has_left_it_behind().await || self.began.elapsed() > LONGEST_WAIT {
            return false;
        }
        self.host.interrupt.guard(tokio::time::sleep(Duration::from_millis(500))).await.is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::LockHolder;

    #[tokio::test]
    async fn a_lock_whose_holder_has_just_ended_gets_one_more_try() {
        let directory = tempfile::tempdir().unwrap();
        let mut holder = LockHolder::new(directory.path());
        assert!(!holder.has_left_it_behind().await);
        assert!(holder.has_left_it_behind().await);
    }
}
