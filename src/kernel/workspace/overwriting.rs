//! The user can edit their tree at any moment, so the loop replaces no file there until it has saved what is in it.
//!
//! The files are opened first, and what git does not have of them is parked. A write that comes even later still
//! reaches the old file, which is read once more after it has been replaced.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::time::SystemTime;

use anyhow::Result;

use super::Workspace;
use super::parked::park_tree;
use crate::formats::document::decode_lossless;
use crate::git::blobs;
use crate::model::ids::{Entry, Treeish, Version};

/// A process may have only so many files open. Windows cannot always replace one that is.
const MOST_WATCHED: usize = if cfg!(unix) { 128 } else { 0 };
const WHY: &str = "edited while the loop replaced the file";

/// Files that are about to be replaced, each with its size and time when it was opened.
pub(super) struct Watched(Vec<(String, File, SizeAndTime)>);

type SizeAndTime = Option<(u64, SystemTime)>;

fn size_and_time(file: &File) -> SizeAndTime {
    let metadata = file.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

impl Watched {
    pub fn open(workspace: &Workspace, paths: &[String]) -> Self {
        let open = |path: &String| {
            let entry = workspace.checkout.git().entry(path);
            let file = entry.symlink_metadata().ok().filter(|it| it.is_file()).and_then(|_| File::open(entry).ok())?;
            let state = size_and_time(&file);
            Some((path.clone(), file, state))
        };
        Self(paths.iter().filter_map(open).take(MOST_WATCHED).collect())
    }

    /// Parks those that were written to since they were opened.
    pub async fn park_late_edits(self, workspace: &Workspace) -> Result<()> {
        let mut edits = Vec::new();
        for (path, mut file, state) in self.0 {
            if size_and_time(&file) != state {
                let mut bytes = Vec::new();
                file.read_to_end(&mut bytes)?;
                let id = blobs::write(workspace.git()?, &decode_lossless(&bytes)).await?;
                edits.push((path, Version::new("100644", &id)));
            }
        }
        park_versions(workspace, &edits, WHY).await
    }
}

/// Parks those of the `versions` that are in none of the `saved` trees.
pub(super) async fn park_unsaved(workspace: &Workspace, mut versions: Vec<Entry>, saved: [&Treeish; 2]) -> Result<()> {
    let git = workspace.git()?;
    // A file that is missing holds nothing to lose.
    versions.retain(|(_, version)| version.is_some());
    for tree in saved {
        let with_versions = git.tree_with_entries(tree, &versions).await?;
        let differences = git.differences(tree, &with_versions).await?;
        let differing: HashSet<String> = differences.into_iter().map(|difference| difference.path).collect();
        versions.retain(|(path, _)| differing.contains(path));
    }
    park_versions(workspace, &versions, WHY).await
}

pub(super) async fn park_versions(workspace: &Workspace, versions: &[Entry], why: &str) -> Result<()> {
    let git = workspace.git().unwrap_or(workspace.checkout.git());
    let tree = git.tree_with_entries(&workspace.assignment.base.tree(), versions).await?;
    park_tree(workspace, &tree, why).await.map(drop)
}
