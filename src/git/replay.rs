//! Makes one change again on another tree, as a cherry-pick or a revert does, but away from every checkout.

use anyhow::{Context, Result};

use super::{Git, Merge};
use crate::host::os;
use crate::model::ids::{Entry, TreeId};

pub enum Replayed {
    Clean(TreeId),
    /// It holds the paths in conflict.
    Conflicted(Vec<String>),
}

impl Git {
    /// Does to `onto` what leads from `from` to `to`, and leaves the `except` paths as they are.
    pub async fn replay(&self, from: &TreeId, to: &TreeId, onto: &TreeId, except: &[String]) -> Result<Replayed> {
        let differences = self.differences(from, to).await?.into_iter().filter(|it| !except.contains(&it.path));
        let entries: Vec<Entry> = differences.map(|it| (it.path, it.to)).collect();
        if entries.is_empty() {
            return Ok(Replayed::Clean(onto.clone()));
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
            Merge::Clean { tree, .. } => Replayed::Clean(tree),
            Merge::Conflicted(account) => {
                let paths = scratch.git.unmerged_paths().await?;
                anyhow::ensure!(!paths.is_empty(), "git cannot merge: {account}");
                Replayed::Conflicted(paths)
            }
        })
    }
}
