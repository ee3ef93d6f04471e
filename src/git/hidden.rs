//! Files that `git status` does not show: a commit leaves them out, and a checkout overwrites them without a word.

use std::collections::HashSet;
use std::fs;

use anyhow::Result;

use super::handle::{Git, No};
use super::trees::{Difference, folders_above};
use crate::formats::document::decode_lossless;

#[derive(Default)]
pub struct Unstageable {
    /// The files that are marked `assume-unchanged` or `skip-worktree`, edited or not.
    pub overlooked: Vec<String>,
    /// The files whose mode differs, where git is told to ignore that.
    pub modes: Vec<String>,
    /// The folders in which git tracks nothing.
    pub folders: Vec<String>,
}

impl Git {
    /// The ignored paths. A folder that a rule names stands for its files, and ends in `/`.
    pub async fn ignored(&self) -> Result<Vec<String>> {
        let args = ["status", "--porcelain", "-z", "--no-renames", "--ignored=matching", "-unormal"];
        let records = self.records(&args).await?;
        Ok(records.iter().filter_map(|record| record.strip_prefix("!! ")).map(str::to_owned).collect())
    }

    /// All that git does not track, ignored or not. A folder with no tracked file stands for its files, and ends in `/`.
    pub async fn untracked_entries(&self) -> Result<Vec<String>> {
        self.records(&["ls-files", "-z", "--others", "--directory"]).await
    }

    pub async fn is_ignored(&self, path: &str) -> Result<bool> {
        match self.ask(&["check-ignore", "-q", "--", path], No::Quietly).await {
            // This repository's rules do not reach there.
            Err(error) if error.to_string().contains("is in submodule") => Ok(false),
            answer => Ok(answer?.is_some()),
        }
    }

    /// The files on disk that are marked `assume-unchanged` or `skip-worktree`, so that git overlooks edits to them.
    pub async fn overlooked(&self) -> Result<Vec<String>> {
        let records = self.records(&["ls-files", "-v", "-z"]).await?;
        let entries = records.iter().filter_map(|record| record.split_once(' '));
        // `H` is the tag of an ordinary file, and `M` that of an unmerged one.
        let marked = entries.filter(|(tag, _)| !matches!(*tag, "H" | "M")).map(|(_, path)| path);
        Ok(marked.filter(|path| self.file(path).is_file()).map(str::to_owned).collect())
    }

    pub async fn stop_overlooking(&self, paths: &[String]) -> Result<()> {
        self.run_on_paths(&["update-index", "--no-assume-unchanged"], paths).await?;
        self.run_on_paths(&["update-index", "--no-skip-worktree"], paths).await
    }

    /// What differs from the index although all that git would stage has been staged.
    pub async fn unstageable(&self) -> Result<Unstageable> {
        let args = ["ls-files", "-z", "-v", "--cached", "--modified", "--others", "--directory", "--exclude-standard"];
        let mut found = Unstageable::default();
        for record in self.with_setting(format!("core.fileMode={}", cfg!(unix))).records(&args).await? {
            match record.split_once(' ') {
                Some(("C", path)) => found.modes.push(path.to_owned()),
                Some(("?", path)) if path.ends_with('/') => found.folders.push(path.to_owned()),
                Some(("h" | "S" | "s", path)) if self.file(path).is_file() => found.overlooked.push(path.to_owned()),
                _ => {}
            }
        }
        Ok(found)
    }

    pub async fn overlook(&self, paths: impl IntoIterator<Item = &String>) -> Result<()> {
        self.run_on_paths(&["update-index", "--assume-unchanged"], paths).await
    }

    /// Writes those of the `paths` that a sparse checkout has left out.
    pub async fn add_to_sparse_checkout(&self, mut paths: Vec<String>) -> Result<()> {
        paths.retain(|path| self.entry(path).symlink_metadata().is_err());
        self.run_on_paths(&["update-index", "--no-skip-worktree"], &paths).await?;
        self.run_on_paths(&["checkout-index", "--force", "--index"], &paths).await
    }

    /// The paths among `differences` that cannot be applied without destroying something that git has no copy of.
    pub async fn hidden_in_the_way(&self, differences: &[Difference]) -> Result<Vec<String>> {
        let (tracked, added): (Vec<&Difference>, Vec<&Difference>) =
            differences.iter().partition(|difference| difference.from.is_some());
        let leaving: HashSet<&str> = tracked.iter().map(|difference| difference.path.as_str()).collect();
        let mut paths = Vec::new();
        for Difference { path, .. } in added {
            if self.holds_more_than(self.first_file_along(path), &leaving) {
                paths.push(path.clone());
            }
        }
        if !tracked.is_empty() {
            paths.extend(self.overlooked_edits(&tracked).await?);
        }
        Ok(paths)
    }

    /// A file may stand where `path` needs a folder.
    fn first_file_along<'a>(&self, path: &'a str) -> &'a str {
        let is_file = |folder: &&str| fs::symlink_metadata(self.entry(folder)).is_ok_and(|it| !it.is_dir());
        folders_above(path).find(is_file).unwrap_or(path)
    }

    fn holds_more_than(&self, path: &str, known: &HashSet<&str>) -> bool {
        let Ok(metadata) = fs::symlink_metadata(self.entry(path)) else { return false };
        if !metadata.is_dir() {
            return !known.contains(path);
        }
        let Ok(children) = fs::read_dir(self.file(path)) else { return true };
        children.flatten().any(|child| {
            let name = child.file_name();
            self.holds_more_than(&format!("{path}/{}", decode_lossless(name.as_encoded_bytes())), known)
        })
    }

    async fn overlooked_edits(&self, tracked: &[&Difference]) -> Result<Vec<String>> {
        let overlooked: HashSet<String> = self.overlooked().await?.into_iter().collect();
        let mut edited = Vec::new();
        for Difference { path, from, .. } in tracked.iter().filter(|it| overlooked.contains(&it.path)) {
            let on_disk = self.read(&["hash-object", "--", path]).await?;
            if from.as_ref().is_none_or(|version| version.id != on_disk) {
                edited.push(path.clone());
            }
        }
        Ok(edited)
    }
}
