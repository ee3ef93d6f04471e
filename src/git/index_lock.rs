//! Holding git's lock on an index across several commands, the way `git commit -a` does.

use std::fs;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::handle::Git;
use super::index;
use super::layout::Layout;

/// The content of a lock that is ours. It lets the reaper remove one whatever other git is running.
const SIGNATURE: &[u8] = b"agentic-loop is moving this branch\n";

/// While this lives, no other git command can change the index. Changes go to a copy until `commit`.
pub struct IndexLock {
    lock: PathBuf,
    index: PathBuf,
    copy: PathBuf,
}

impl IndexLock {
    fn paths(layout: &Layout) -> Self {
        let folder = &layout.git_directory;
        Self { lock: folder.join("index.lock"), index: folder.join("index"), copy: folder.join("index.agentic-loop") }
    }

    /// Returns `None` while someone else holds the lock.
    pub fn try_take(layout: &Layout) -> Result<Option<Self>> {
        let path = layout.git_directory.join("index.lock");
        let context = || format!("cannot write {}", path.display());
        let mut file = match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(None),
            file => file.with_context(context)?,
        };
        let lock = Self::paths(layout);
        file.write_all(SIGNATURE).with_context(context)?;
        Ok(Some(lock))
    }

    /// Removes the lock if a loop that has died held it.
    pub fn remove_abandoned(layout: &Layout) {
        if fs::read(layout.git_directory.join("index.lock")).is_ok_and(|content| content == SIGNATURE) {
            drop(Self::paths(layout));
        }
    }

    /// A handle whose changes to the index take effect at `commit`.
    pub async fn edit(&self, git: &Git) -> Result<Git> {
        index::copy(&self.index, &self.copy).await?;
        Ok(git.with_index(&self.copy))
    }

    /// Puts the edited copy in place, and lets go of the lock.
    pub fn commit(self) -> Result<()> {
        fs::rename(&self.copy, &self.index).with_context(|| format!("cannot write {}", self.index.display()))
    }
}

impl Drop for IndexLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.copy.with_added_extension("lock"));
        let _ = fs::remove_file(&self.copy);
        let _ = fs::remove_file(&self.lock);
    }
}
