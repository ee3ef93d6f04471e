//! Merging a task's work with what has landed, through the user's merge drivers.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result};

use super::handle::{Git, IN_THE_WAY, failure};
use crate::formats::conflict_markers;
use crate::formats::conflict_markers::{LANDED_LABEL, WORK_LABEL};
use crate::formats::document::{decode_lossless, encode_lossless};
use crate::model::ids::{TreeId, Treeish};

pub enum Merge {
    Clean {
        tree: TreeId,
        /// The lists to which both sides added entries at one place, all of which are kept.
        joined: Vec<String>,
    },
    /// It holds git's account of the conflict.
    Conflicted(String),
}

/// The versions that the index has of a path in conflict. Each is there if it is a regular file.
#[derive(Default)]
struct Sides {
    has_base: bool,
    has_landed: bool,
    has_work: bool,
}

impl Git {
    /// Merges what changed from `base` to `work` into the index and the files, which must hold `landed`.
    ///
    /// Where both sides only added to a list in prose, both are kept. Any other conflict leaves its markers.
    pub async fn merge_trees(&self, base: &Treeish, landed: &Treeish, work: &Treeish) -> Result<Merge> {
        let labels = [(landed, LANDED_LABEL), (work, WORK_LABEL)];
        let labels = labels.map(|(tree, label)| (format!("GITHEAD_{tree}"), label.into()));
        // Only this style shows what was there before.
        let git = self.with_setting("merge.conflictStyle=diff3").with_environment(labels);
        let output = git.output(&["merge-recursive", base, "--", landed, work], None).await?;
        if output.status.code().is_none_or(|code| code > 1) && !IN_THE_WAY.is_in(&output) {
            return Err(failure(&["merge-recursive"], &output));
        }
        let joined = if output.status.success() { Some(Vec::new()) } else { self.keep_both_sides().await? };
        if let Some(joined) = joined {
            return Ok(Merge::Clean { tree: self.write_tree().await?, joined });
        }
        let account = [output.stdout, output.stderr].concat();
        Ok(Merge::Conflicted(String::from_utf8_lossy(&account).trim().to_owned()))
    }

    pub async fn unmerged_paths(&self) -> Result<Vec<String>> {
        Ok(self.unmerged().await?.into_keys().collect())
    }

    async fn unmerged(&self) -> Result<BTreeMap<String, Sides>> {
        let mut unmerged: BTreeMap<String, Sides> = BTreeMap::new();
        for record in self.records(&["ls-files", "--unmerged", "-z"]).await? {
            let Some((header, path)) = record.split_once('\t') else { continue };
            let sides = unmerged.entry(path.to_owned()).or_default();
            let is_file = header.starts_with("100");
            match header.rsplit(' ').next() {
                Some("1") => sides.has_base = is_file,
                Some("2") => sides.has_landed = is_file,
                _ => sides.has_work = is_file,
            }
        }
        Ok(unmerged)
    }

    /// Joins the lists to which both sides added. Returns their paths, if that leaves no conflict.
    async fn keep_both_sides(&self) -> Result<Option<Vec<String>>> {
        let unmerged = self.unmerged().await?;
        let mut resolved = Vec::new();
        for (path, sides) in unmerged.iter().filter(|(_, sides)| sides.has_landed && sides.has_work) {
            let file = self.file(path);
            let Ok(bytes) = fs::read(&file) else { continue };
            if let Some(text) = conflict_markers::keep_both(path, &decode_lossless(&bytes), !sides.has_base) {
                fs::write(&file, encode_lossless(&text)).with_context(|| format!("cannot write {}", file.display()))?;
                resolved.push(path.clone());
            }
        }
        self.stage_paths(&resolved).await?;
        Ok((!resolved.is_empty() && resolved.len() == unmerged.len()).then_some(resolved))
    }
}
