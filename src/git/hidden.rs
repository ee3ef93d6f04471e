//! Files that `git status` does not show, and that a checkout would overwrite without a word.

use std::collections::HashSet;
use std::fs;

use anyhow::Result;

use super::{Difference, Git};
use crate::formats::document::decode_lossless;

impl Git {
    /// A folder that a rule names stands for its files, and ends in `/`.
    pub async fn ignored(&self) -> Result<Vec<String>> {
        let status = ["status", "--porcelain", "-z", "--no-renames", "--ignored=matching", "-unormal"];
        let listing = self.feed(&status, None).await?;
        Ok(listing.split('\0').filter_map(|entry| Some(entry.strip_prefix("!! ")?.to_owned())).collect())
    }

    /// The paths among `differences` that cannot be applied without destroying something that git has no copy of.
    pub async fn hidden_in_the_way(&self, differences: &[Difference]) -> Result<Vec<String>> {
        let (tracked, added): (Vec<&Difference>, Vec<&Difference>) =
            differences.iter().partition(|it| it.from.is_some());
        let leaving: HashSet<&str> = tracked.iter().map(|it| it.path.as_str()).collect();
        let is_taken = |path: &&String| {
            let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]);
            let is_file = |folder: &&str| fs::symlink_metadata(self.file(folder)).is_ok_and(|it| !it.is_dir());
            self.holds_more_than(folders.find(is_file).unwrap_or(path), &leaving)
        };
        let mut paths: Vec<String> = added.iter().map(|it| &it.path).filter(is_taken).cloned().collect();
        if !tracked.is_empty() {
            paths.extend(self.unwatched_edits(&tracked).await?);
        }
        Ok(paths)
    }

    fn holds_more_than(&self, path: &str, known: &HashSet<&str>) -> bool {
        let Ok(metadata) = fs::symlink_metadata(self.file(path)) else { return false };
        let holds_more = |child: fs::DirEntry| {
            self.holds_more_than(&format!("{path}/{}", decode_lossless(child.file_name().as_encoded_bytes())), known)
        };
        match metadata.is_dir() {
            true => fs::read_dir(self.file(path)).map_or(true, |children| children.flatten().any(holds_more)),
            false => !known.contains(path),
        }
    }

    /// Edits to files that are marked `assume-unchanged` (a lower-case tag) or `skip-worktree` (`S`).
    async fn unwatched_edits(&self, tracked: &[&Difference]) -> Result<Vec<String>> {
        let listing = self.feed(&["ls-files", "-v", "-z"], None).await?;
        let entries = listing.split('\0').filter_map(|entry| entry.split_once(' '));
        let unwatched: HashSet<&str> = entries.filter(|(tag, _)| *tag != "H").map(|(_, path)| path).collect();
        let mut edited = Vec::new();
        for Difference { path, from, .. } in tracked.iter().filter(|it| unwatched.contains(it.path.as_str())) {
            if self.file(path).is_file()
                && Some(&self.read(&["hash-object", "--", path]).await?) != from.as_ref().map(|version| &version.id)
            {
                edited.push(path.clone());
            }
        }
        Ok(edited)
    }
}
