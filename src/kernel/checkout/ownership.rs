//! Whose each uncommitted file is: the user's, the loop's, a gate's, or the work in hand.
//!
//! The decisions here look at no file. The caller brings the facts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::git::{Change, StashEntry};
use crate::model::ids::{Entry, Version};
use crate::store::{Store, files, values};

/// It is stored, so that the reaper and the next run know it too.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct FileOwnership {
    /// Whether a run is at work in the user's tree. `user`, `ignored`, `hidden` and `stash` are empty otherwise.
    pub is_held: bool,
    pub held_since: Option<SystemTime>,
    /// Whether finished work stays uncommitted, so that changes between tasks may be the run's own.
    pub leaves_work: bool,
    pub branch: Option<String>,
    /// The backlog, plan and work log: only the loop commits them, and no verdict depends on them.
    pub bookkeeping: Vec<String>,
    /// The prefixes of the logs and generated files, which are never committed.
    pub generated: Vec<String>,
    /// The user's uncommitted files.
    pub user: BTreeMap<String, UserFile>,
    /// What git ignored when the tree was taken over. It stays the user's if an agent rewrites the rules.
    pub ignored: BTreeSet<String>,
    /// The user's small ignored files, and those that git was told to overlook.
    pub hidden: BTreeMap<String, HiddenFile>,
    /// The stash as it was before the last agent call.
    pub stash: Vec<StashEntry>,
    /// While the loop waits or is paused, the stamp that each uncommitted file had when that began.
    pub before_wait: Option<BTreeMap<String, Option<String>>>,
    /// The fingerprint of each file that the last run left unfinished. Any other change is the user's.
    pub left: BTreeMap<String, Option<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UserFile {
    /// It is `None` for a file that the user deleted.
    pub stamp: Option<String>,
    pub in_index: Option<Version>,
    pub is_unmerged: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HiddenFile {
    pub stamp: Option<String>,
    /// Whether the copy is the user's own version, and not one that an earlier task left.
    pub is_original: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    User,
    /// It is bookkeeping, a log or a generated file.
    Loop,
    Gate,
    Work,
}

/// What is known about a changed path.
#[derive(Clone, Copy, Debug, Default)]
pub struct Facts {
    pub is_committed: bool,
    /// Whether it is as a gate or the set-up left it.
    pub is_artifact: bool,
    pub modified: Option<SystemTime>,
}

impl FileOwnership {
    fn file(store: &Store) -> PathBuf {
        store.tree.join("custody.json")
    }

    pub fn load(store: &Store) -> Result<Self> {
        Ok(values::load(&Self::file(store))?.unwrap_or_default())
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        values::save(&Self::file(store), self)
    }

    pub fn owner(&self, path: &str, facts: Facts) -> Owner {
        if self.is_the_loops(path) {
            Owner::Loop
        } else if self.user.contains_key(path) || (!facts.is_committed && self.was_ignored(path, facts.modified)) {
            Owner::User
        } else if !facts.is_committed && facts.is_artifact {
            Owner::Gate
        } else {
            Owner::Work
        }
    }

    pub fn is_the_loops(&self, path: &str) -> bool {
        self.is_generated(path) || self.is_bookkeeping(path)
    }

    pub fn is_generated(&self, path: &str) -> bool {
        path.ends_with(files::TEMPORARY_SUFFIX) || self.generated.iter().any(|prefix| path.starts_with(prefix))
    }

    pub fn is_bookkeeping(&self, path: &str) -> bool {
        self.bookkeeping.iter().any(|own| own == path)
    }

    /// In a folder that was ignored, only the files that were there already count.
    pub fn was_ignored(&self, path: &str, modified: Option<SystemTime>) -> bool {
        let is_old = modified.is_some() && modified < self.held_since;
        self.ignored.contains(path) || (is_old && folders_of(path).any(|folder| self.ignored.contains(folder)))
    }

    /// The index entries that put the user's files back as the user had staged them.
    pub fn index_repairs(&self, changes: &[Change], modified: impl Fn(&str) -> Option<SystemTime>) -> Vec<Entry> {
        let mut repairs = Vec::new();
        let mut seen = BTreeSet::new();
        // A path that is staged as deleted and still on disk is listed twice, with its index entry first.
        for change in changes.iter().filter(|change| seen.insert(&change.path)) {
            let path = &change.path;
            let is_newly_staged = change.in_head.is_none() && change.is_staged();
            match self.user.get(path) {
                Some(was) if !was.is_unmerged && was.in_index != change.in_index => {
                    repairs.push((path.clone(), was.in_index.clone()));
                }
                None if is_newly_staged && self.was_ignored(path, modified(path)) => repairs.push((path.clone(), None)),
                _ => {}
            }
        }
        repairs
    }
}

/// Each folder above `path`, outermost first and with its closing slash.
pub fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..=at])
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn at(second: u64) -> Option<SystemTime> {
        Some(SystemTime::UNIX_EPOCH + Duration::from_secs(second))
    }

    fn version(id: &str) -> Option<Version> {
        Version::new("100644", id)
    }

    fn ownership() -> FileOwnership {
        let staged = UserFile { stamp: None, in_index: version("mine"), is_unmerged: false };
        FileOwnership {
            held_since: at(100),
            bookkeeping: vec!["BACKLOG.md".into()],
            generated: vec!["logs/loop_".into()],
            user: [("notes".to_owned(), staged)].into(),
            ignored: [".env".to_owned(), "data/".to_owned()].into(),
            ..FileOwnership::default()
        }
    }

    #[test]
    fn each_path_has_one_owner() {
        let new = Facts { modified: at(200), ..Facts::default() };
        let old = Facts { modified: at(50), ..Facts::default() };
        for (path, facts, owner) in [
            ("src/main.rs", new, Owner::Work),
            ("BACKLOG.md", new, Owner::Loop),
            ("logs/loop_1.log", new, Owner::Loop),
            ("logs/other", new, Owner::Work),
            ("notes", new, Owner::User),
            (".env", new, Owner::User),
            (".env", Facts { is_committed: true, ..new }, Owner::Work),
            ("data/deep/old", old, Owner::User),
            ("data/deep/new", new, Owner::Work),
            ("database", old, Owner::Work),
            ("out.txt", Facts { is_artifact: true, ..new }, Owner::Gate),
            ("out.txt", Facts { is_artifact: true, is_committed: true, ..new }, Owner::Work),
        ] {
            assert_eq!(ownership().owner(path, facts), owner, "{path} {facts:?}");
        }
    }

    #[test]
    fn what_an_agent_staged_of_the_users_is_put_back() {
        let staged = |path: &str, id| Change { path: path.into(), in_index: version(id), ..Change::default() };
        let changes = [staged("notes", "theirs"), staged(".env", "secret"), staged("work", "new")];
        let repairs = ownership().index_repairs(&changes, |_| at(200));
        assert_eq!(repairs, [("notes".to_owned(), version("mine")), (".env".to_owned(), None)]);
        assert_eq!(ownership().index_repairs(&[staged("notes", "mine")], |_| at(200)), []);
    }
}
