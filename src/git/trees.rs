//! Reading, comparing and composing trees.

use std::collections::HashMap;

use anyhow::Result;

use super::{Git, No, failure};
use crate::model::ids::{CommitId, Entry, TreeId, Version};

/// A path that differs between two trees.
#[derive(Clone, Debug)]
pub struct Difference {
    pub path: String,
    pub from: Option<Version>,
    pub to: Option<Version>,
}

impl Difference {
    pub fn reversed(self) -> Self {
        Self { path: self.path, from: self.to, to: self.from }
    }

    /// Reads a header such as `:100644 100644 ID ID M`.
    fn parse(header: &str, path: &str) -> Option<Self> {
        let fields: Vec<&str> = header.trim_start_matches(':').split(' ').collect();
        let [from_mode, to_mode, from_id, to_id, _] = fields[..] else { return None };
        Some(Self { path: path.to_owned(), from: Version::new(from_mode, from_id), to: Version::new(to_mode, to_id) })
    }
}

impl Git {
    pub async fn differences(&self, from: &TreeId, to: &TreeId) -> Result<Vec<Difference>> {
        if from == to {
            return Ok(Vec::new());
        }
        let records = self.records(&["diff-tree", "-r", "-z", "--raw", "--no-renames", from, to]).await?;
        let (pairs, _) = records.as_chunks::<2>();
        Ok(pairs.iter().filter_map(|[header, path]| Difference::parse(header, path)).collect())
    }

    /// Whether the repository has the tree and all that is in it.
    pub async fn has_whole_tree(&self, tree: &TreeId) -> Result<bool> {
        let args = ["rev-list", "--objects", "--quiet", "--missing=allow-promisor", &format!("{tree}^{{tree}}"), "--"];
        let is_missing = No::Saying(&["bad revision", "bad object", "bad tree object", "missing ", "Could not read"]);
        Ok(self.ask(&args, is_missing).await?.is_some())
    }

    /// The id of the tree itself, where `tree` may be the id of a commit that has it.
    pub async fn own_id_of(&self, tree: &TreeId) -> Result<TreeId> {
        Ok(TreeId::new(self.read(&["rev-parse", "--verify", &format!("{tree}^{{tree}}")]).await?))
    }

    pub async fn entries_of(&self, tree: &TreeId) -> Result<Vec<Entry>> {
        let parse = |record: &String| {
            let (header, path) = record.split_once('\t')?;
            let [mode, _kind, id] = header.split(' ').collect::<Vec<_>>()[..] else { return None };
            Some((path.to_owned(), Version::new(mode, id)))
        };
        Ok(self.records(&["ls-tree", "-r", "-z", tree]).await?.iter().filter_map(parse).collect())
    }

    /// Writes `tree` with these entries changed, through a scratch index.
    pub async fn tree_with_entries(&self, tree: &TreeId, entries: &[Entry]) -> Result<TreeId> {
        if entries.is_empty() {
            return Ok(tree.clone());
        }
        let scratch = self.scratch_index(tree).await?;
        scratch.git.set_entries(entries).await?;
        scratch.git.write_tree().await
    }

    /// Stores these files as git would commit them on top of `tree`, whatever it is told to ignore or overlook.
    pub async fn versions_on_disk(&self, tree: &TreeId, paths: &[String]) -> Result<Vec<Entry>> {
        let files: Vec<&String> = paths.iter().filter(|path| !self.file(path).is_dir()).collect();
        let mut versions = HashMap::new();
        if !files.is_empty() {
            let scratch = self.scratch_index(tree).await?;
            scratch.git.stage_paths(files).await?;
            versions.extend(scratch.git.staged_entries(&[]).await?);
        }
        Ok(paths.iter().map(|path| (path.clone(), versions.get(path).cloned().flatten())).collect())
    }

    /// What `tree` holds apart from the `except` paths, in a form fit for comparing.
    pub async fn listing_without(&self, tree: &TreeId, except: &[String]) -> Result<String> {
        let mut args = vec!["--literal-pathspecs", "ls-tree", "-z", tree, "--", "."];
        // Naming each folder above an excepted path opens just those folders.
        for path in except {
            args.extend(path.match_indices('/').map(|(at, _)| &path[..=at]));
        }
        let mut listing = String::new();
        for record in self.records(&args).await? {
            let path = record.split_once('\t').map_or("", |(_, path)| path);
            if except.iter().all(|excepted| excepted != path) {
                listing += &record;
                listing.push('\0');
            }
        }
        Ok(listing)
    }

    /// The file as a checkout of `commit` would write it.
    pub async fn file_at(&self, commit: &CommitId, path: &str) -> Result<Option<Vec<u8>>> {
        let args = ["cat-file", "--filters", &format!("{commit}:{path}")];
        let output = self.output(&args, None).await?;
        if output.status.success() {
            return Ok(Some(output.stdout));
        }
        // A missing file fails as a broken filter does. `ls-tree` tells the two apart.
        let entry = self.read(&["--literal-pathspecs", "ls-tree", commit, "--", path]).await?;
        if entry.is_empty() { Ok(None) } else { Err(failure(&args, &output)) }
    }

    pub async fn patch(&self, from: &TreeId, to: &TreeId) -> Result<String> {
        self.read(&["diff-tree", "-r", "-M", "--stat", "--patch", "--no-color", from, to]).await
    }
}
