//! The stash.

use anyhow::Result;

use super::handle::Git;
use super::layout::Layout;
use crate::model::ids::{CommitId, Entry};

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct StashEntry {
    pub commit: CommitId,
    pub message: String,
}

impl Git {
    /// The entries, newest first.
    pub async fn stash(&self, layout: &Layout) -> Result<Vec<StashEntry>> {
        // This is asked around every agent call, and a stash in files always has this log.
        if !layout.has_reftable() && !layout.common_directory.join("logs/refs/stash").exists() {
            return Ok(Vec::new());
        }
        let log = self.log(&["--walk-reflogs", "--ignore-missing", "--format=%H %gs", "refs/stash", "--"]).await?;
        let entries = log.iter().filter_map(|record| record.split_once(' '));
        Ok(entries.map(|(id, message)| StashEntry { commit: CommitId::new(id), message: message.into() }).collect())
    }

    /// Puts an entry on top of the stash.
    pub async fn store_stash(&self, entry: &StashEntry) -> Result<()> {
        self.with_own_identity().run(&["stash", "store", "--quiet", "--message", &entry.message, &entry.commit]).await
    }

    /// Each path that applying the entry would change, with the version that the entry has.
    pub async fn stashed_versions(&self, entry: &StashEntry) -> Result<Vec<Entry>> {
        let made_on = self.tree_of(&format!("{}^1", entry.commit)).await?;
        let differences = self.differences(&made_on, &entry.commit.tree()).await?;
        let mut versions: Vec<Entry> = differences.into_iter().map(|it| (it.path, it.to)).collect();
        if let Some(untracked) = self.resolve(&format!("{}^3", entry.commit)).await? {
            versions.extend(self.entries_of(&CommitId::new(untracked).tree()).await?);
        }
        Ok(versions)
    }
}
