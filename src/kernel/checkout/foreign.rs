//! Takes out of the user's tree what an agent brought in and did not write: the user's stash, or another branch.

use std::collections::HashMap;

use anyhow::Result;

use super::ownership::FileOwnership;
use crate::git::{Difference, Git, Layout, StashEntry, Status};
use crate::model::ids::{CommitId, Entry};

/// The versions that came in, by path. The user's own files and the bookkeeping are looked after elsewhere.
pub struct ForeignVersions(Vec<Entry>);

impl ForeignVersions {
    pub fn new(mut versions: Vec<Entry>, ownership: &FileOwnership) -> Self {
        versions.retain(|(path, _)| !ownership.user.contains_key(path) && !ownership.is_bookkeeping(path));
        Self(versions)
    }

    /// Gives each of the paths the version that `base` has.
    ///
    /// Returns the files that held both foreign and other changes, as they were. Such work cannot land.
    pub async fn undo(self, git: &Git, base: &CommitId) -> Result<Vec<Entry>> {
        let paths: Vec<String> = self.0.iter().map(|(path, _)| path.clone()).collect();
        let foreign: HashMap<_, _> = self.0.into_iter().collect();
        let on_disk = git.versions_on_disk(&base.tree(), &paths).await?;
        let present = git.tree_with_entries(&base.tree(), &on_disk).await?;
        let changed = git.differences(&base.tree(), &present).await?;
        let mixed = changed.iter().filter(|change| foreign.get(&change.path) != Some(&change.to));
        let mixed = mixed.map(|change| (change.path.clone(), change.to.clone())).collect();
        git.apply(&changed.into_iter().map(Difference::reversed).collect::<Vec<_>>()).await?;
        Ok(mixed)
    }
}

/// Stores again each entry of `before` that has left the stash. Returns what such entries brought into the tree.
///
/// An agent that runs `git stash` on a clean tree saves nothing, so its `git stash pop` takes the user's entry.
pub async fn put_stash_back(git: &Git, layout: &Layout, before: &[StashEntry], status: &Status) -> Result<Vec<Entry>> {
    if before.is_empty() {
        return Ok(Vec::new());
    }
    let now = git.stash(layout).await?;
    // A pop that conflicts changes the files and keeps the entry.
    let has_conflicted = status.changes.iter().any(|change| change.is_unmerged);
    let mut versions = Vec::new();
    for entry in before.iter().rev() {
        let is_gone = now.iter().all(|other| other.commit != entry.commit);
        if is_gone {
            git.store_stash(entry).await?;
        }
        if is_gone || (has_conflicted && now.first() == Some(entry)) {
            versions.extend(git.stashed_versions(entry).await?);
        }
    }
    Ok(versions)
}
