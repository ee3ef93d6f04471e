//! One reading of what differs between HEAD, the index and the files.

use std::collections::HashSet;

use anyhow::Result;

use super::handle::{Git, No};
use crate::model::ids::{CommitId, Entry, Version};

#[derive(Clone, Debug, Default)]
pub struct Status {
    pub head: CommitId,
    /// The branch that is checked out, unless HEAD is detached.
    pub branch: Option<String>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, Default)]
pub struct Change {
    pub path: String,
    pub in_head: Option<Version>,
    pub in_index: Option<Version>,
    pub is_unstaged: bool,
    pub is_deleted: bool,
    pub is_unmerged: bool,
    /// The path is an untracked folder with a `.git` of its own.
    pub is_repository: bool,
    /// The path is a submodule with uncommitted changes inside.
    pub is_dirty_submodule: bool,
    /// The path is a regular file whose content differs, with the same mode and nothing staged.
    pub is_only_edited: bool,
}

impl Change {
    pub fn is_staged(&self) -> bool {
        self.in_head != self.in_index || self.is_unmerged
    }

    pub fn is_untracked(&self) -> bool {
        self.in_head.is_none() && self.in_index.is_none() && !self.is_unmerged
    }

    pub fn is_submodule(&self) -> bool {
        self.in_index.as_ref().is_some_and(Version::is_gitlink)
    }

    pub fn entry_in_head(&self) -> Entry {
        (self.path.clone(), self.in_head.clone())
    }

    /// Reads a record of `git status --porcelain=v2`.
    fn parse(record: &str) -> Option<Self> {
        let (kind, rest) = record.split_once(' ')?;
        if kind == "?" {
            let path = rest.trim_end_matches('/').to_owned();
            return Some(Self { path, is_unstaged: true, is_repository: rest.ends_with('/'), ..Self::default() });
        }
        let fields: Vec<&str> = rest.splitn(if kind == "u" { 10 } else { 8 }, ' ').collect();
        // An ordinary record ("1") and an unmerged one ("u") both open with these two fields.
        let [states, submodule_state, ..] = fields[..] else { return None };
        let (in_head, in_index, file_mode) = match (kind, &fields[..]) {
            ("1", [_, _, head, index, file, head_id, index_id, _]) => {
                (Version::new(head, head_id), Version::new(index, index_id), file)
            }
            ("u", [_, _, _, ours, _, file, _, ours_id, _, _]) => (Version::new(ours, ours_id), None, file),
            _ => return None,
        };
        Some(Self {
            path: (*fields.last()?).to_owned(),
            is_only_edited: states == ".M" && file_mode.starts_with("100") && fields[2] == *file_mode,
            in_head,
            in_index,
            is_unstaged: !states.ends_with('.'),
            is_deleted: *file_mode == "000000",
            is_unmerged: kind == "u",
            is_repository: false,
            is_dirty_submodule: submodule_state.contains(['M', 'U']),
        })
    }
}

impl Git {
    pub async fn status(&self) -> Result<Status> {
        self.status_with(&["-uall"]).await
    }

    /// Returns the status without untracked files, which spares git a walk of the whole tree.
    pub async fn status_of_tracked(&self) -> Result<Status> {
        self.status_with(&["-uno"]).await
    }

    /// The submodules that have uncommitted changes inside, even if the config hides those.
    pub async fn dirty_submodules(&self) -> Result<Vec<String>> {
        if !self.file(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let changes = self.status_with(&["-unormal", "--ignore-submodules=none"]).await?.changes;
        Ok(changes.into_iter().filter(|change| change.is_dirty_submodule).map(|change| change.path).collect())
    }

    async fn status_with(&self, options: &[&str]) -> Result<Status> {
        let args =
            [&["status", "--porcelain=v2", "-z", "--branch", "--no-renames", "--no-ahead-behind"], options].concat();
        let mut status = Status::default();
        for record in self.feed(&args, None).await?.split('\0') {
            if let Some(head) = record.strip_prefix("# branch.oid ") {
                status.head = CommitId::new(head);
            } else if let Some(branch) = record.strip_prefix("# branch.head ") {
                status.branch = (branch != "(detached)").then(|| branch.to_owned());
            } else {
                status.changes.extend(Change::parse(record));
            }
        }
        self.drop_unnormalised(&mut status).await?;
        Ok(status)
    }

    /// A file that was committed before its `text` or `filter` attribute shows as modified in every checkout.
    async fn drop_unnormalised(&self, status: &mut Status) -> Result<()> {
        let has_attributes = |path: &str| {
            let folders = path.match_indices('/').map(|(at, _)| &path[..=at]).chain([""]);
            folders.map(|folder| self.file(&format!("{folder}.gitattributes"))).any(|file| file.exists())
        };
        // `hash-object` reads a path a line, and unquotes it.
        let is_suspect =
            |it: &&Change| it.is_only_edited && !it.path.contains(['\n', '\r', '"']) && has_attributes(&it.path);
        let suspects: Vec<&Change> = status.changes.iter().filter(is_suspect).collect();
        if suspects.is_empty() {
            return Ok(());
        }
        let paths: String = suspects.iter().flat_map(|change| [change.path.as_str(), "\n"]).collect();
        // A file that has gone since is a change like any other.
        let (args, is_gone) = (["hash-object", "--no-filters", "--stdin-paths"], No::Saying(&["could not open"]));
        let ids = self.ask_about(&args, Some(&paths), is_gone).await?.unwrap_or_default();
        let mut same = HashSet::new();
        for (change, id) in suspects.iter().zip(ids.lines()) {
            if change.in_head.as_ref().is_some_and(|version| version.id == id) {
                same.insert(change.path.clone());
            }
        }
        status.changes.retain(|change| !same.contains(&change.path));
        Ok(())
    }
}
