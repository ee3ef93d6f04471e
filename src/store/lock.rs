//! Operating-system file locks, which die with their holder.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::files;

/// This wait is long enough to outlast another process's `is_held`.
pub const A_MOMENT: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Returns `None` when someone else holds the lock for longer than `patience`.
    pub async fn acquire(path: &Path, patience: Duration) -> Result<Option<Self>> {
        let context = || format!("cannot lock {}", path.display());
        let file = files::open_for_append(path).with_context(context)?;
        let began = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self(file))),
                Err(TryLockError::Error(error)) => return Err(error).with_context(context),
                Err(TryLockError::WouldBlock) if began.elapsed() >= patience => return Ok(None),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    }

    pub fn is_held(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

impl Drop for Lock {
    /// Closing the file alone would leave the lock held by a child between its fork and its exec.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
