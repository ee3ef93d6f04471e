//! Linked worktrees.

use std::path::Path;

use anyhow::{Context, Result};

use super::Git;

impl Git {
    /// Detached, so that no branch is left behind.
    pub async fn add_worktree(&self, directory: &Path, commit: &str) -> Result<()> {
        // Forced twice: a crash during an earlier `add` leaves the name registered and locked.
        let args = ["worktree", "add", "--quiet", "--force", "--force", "--detach", "--no-checkout"];
        self.read(&[&args[..], &[&directory.to_string_lossy(), commit]].concat()).await.map(drop)
    }

    /// Removes a worktree of ours however damaged it is, which `git worktree remove` will not.
    pub fn remove_worktree(common_directory: &Path, directory: &Path) -> Result<()> {
        let name = directory.file_name().unwrap_or_default();
        for folder in [directory, &common_directory.join("worktrees").join(name)] {
            if folder.exists() && !name.is_empty() {
                std::fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
            }
        }
        let _ = std::fs::remove_dir(common_directory.join("worktrees"));
        Ok(())
    }
}
