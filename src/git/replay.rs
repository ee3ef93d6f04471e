//! Makes one change again on another tree, as a cherry-pick or a revert does, but away from every checkout.

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::handle::Git;
use super::merge::Merge;
use super::trees::{Difference, folders_above};
use crate::host::os;
use crate::model::ids::{Entry, TreeId, Treeish};

pub enum Replayed {
    Clean {
        tree: TreeId,
        /// The lists to which both sides added entries at one place, all of which are kept.
        joined: Vec<String>,
    },
    /// It holds the paths in conflict.
    Conflicted(Vec<String>),
}

impl Git {
    /// Does to `onto` what leads from `from` to `to`, and leaves the `except` paths as they are.
    pub async fn replay(&self, from: &Treeish, to: &Treeish, onto: &Treeish, except: &[String]) -> Result<Replayed> {
        let mut ours = self.differences(from, to).await?;
        ours.retain(|difference| !except.contains(&difference.path));
        let entries: Vec<Entry> = ours.iter().map(|it| (it.path.clone(), it.to.clone())).collect();
        if ours.is_empty() || are_apart(&ours, &self.differences(from, onto).await?) {
            return Ok(Replayed::Clean { tree: self.tree_with_entries(onto, &entries).await?, joined: Vec::new() });
        }
        let to = self.tree_with_entries(from, &entries).await?;

        // The merge writes only the files that it changes, so an empty folder will do for a working tree.
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let git_directory = os::path(&self.read(&["rev-parse", "--absolute-git-dir"]).await?);
        let places = [("GIT_DIR".into(), git_directory.into()), ("GIT_WORK_TREE".into(), folder.path().into())];
        let apart = self.in_directory(folder.path()).with_environment(places);
        let apart = apart.with_setting("core.sparseCheckout=false").with_setting("core.fsmonitor=false");
        let scratch = apart.scratch_index(onto).await?;
        Ok(match scratch.git.merge_trees(from, onto, &to).await? {
            Merge::Clean { tree, joined } => Replayed::Clean { tree, joined },
            Merge::Conflicted(account) => {
                let paths = scratch.git.unmerged_paths().await?;
                anyhow::ensure!(!paths.is_empty(), "git cannot merge: {account}");
                Replayed::Conflicted(paths)
            }
        })
    }
}

/// Whether git would have nothing to decide: the two share no path, and neither adds to a folder that the other may
/// have renamed.
fn are_apart(one: &[Difference], other: &[Difference]) -> bool {
    let keeps_clear = |changes: &[Difference], others: &[Difference]| {
        let paths: HashSet<&str> = others.iter().map(|it| it.path.as_str()).collect();
        let thinned: HashSet<&str> =
            others.iter().filter(|it| it.to.is_none()).flat_map(|it| folders_above(&it.path)).collect();
        changes.iter().all(|Difference { path, from, .. }| {
            let is_in_the_way = |folder| paths.contains(folder) || (from.is_none() && thinned.contains(folder));
            !paths.contains(path.as_str()) && !folders_above(path).any(is_in_the_way)
        })
    };
    keeps_clear(one, other) && keeps_clear(other, one)
}
