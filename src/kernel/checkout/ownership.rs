//! Whose each uncommitted file is: the user's, a gate's, or the work in hand.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::formats::digest::hex_digest;
use crate::git::{Change, Git, Status, Version};
use crate::host::os;
use crate::kernel::session::repository::Repository;
use crate::store::values;
use crate::store::{Store, files};

/// A larger file of the user's is kept out of commits, but no copy of it is made.
const LARGEST_COPY: u64 = 256 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct FileOwnership {
    /// True while a run owns the working tree.
    pub is_held: bool,
    /// Whether finished work stays uncommitted, so that changes between tasks may be the run's own.
    pub leaves_work: bool,
    pub branch: Option<String>,
    /// The backlog, plan and work log: only the loop commits them, and no verdict depends on them.
    pub bookkeeping: Vec<String>,
    /// Prefixes of the logs and generated files, which are never committed.
    pub generated: Vec<String>,
    pub user: BTreeMap<String, UserFile>,
    /// What git ignored when the tree was taken over. It stays the user's if an agent rewrites the rules.
    pub ignored: BTreeSet<String>,
    pub held_since: Option<SystemTime>,
    /// What the last run left unfinished, by content. Any other change is the user's.
    pub left: BTreeMap<String, Option<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct UserFile {
    /// `None` for a file that the user deleted.
    stamp: Option<String>,
    in_index: Option<Version>,
    is_unmerged: bool,
}

/// Untracked files that gates or set-up made, by stamp. They stay out of commits until something else changes them.
pub(crate) type GateArtifacts = BTreeMap<String, Option<String>>;

pub(crate) fn products_file(store: &Store, directory: Option<&Path>) -> PathBuf {
    let name = directory.and_then(Path::file_name).map_or("here".into(), |name| name.to_string_lossy());
    store.tree.join("products").join(format!("{name}.json"))
}

pub(crate) fn is_product(products: &GateArtifacts, git: &Git, path: &str) -> bool {
    products.get(path).is_some_and(|stamp| *stamp == files::stamp(&git.file(path)))
}

/// Stands for a file's content and mode; `None` when it is missing.
pub(crate) fn fingerprint(path: &Path) -> Option<String> {
    let metadata = std::fs::symlink_metadata(path).ok()?;
    let content = match std::fs::read_link(path) {
        Ok(target) => Some(target.into_os_string().into_encoded_bytes()),
        Err(_) => (metadata.is_file() && metadata.len() < 16 << 20).then(|| std::fs::read(path).ok()).flatten(),
    };
    content.map(|bytes| format!("{} {}", hex_digest(&bytes), os::mode(&metadata))).or_else(|| files::stamp(path))
}

impl FileOwnership {
    pub fn load(store: &Store) -> Result<Self> {
        Ok(values::load(&store.tree.join("custody.json"))?.unwrap_or_default())
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        values::save(&store.tree.join("custody.json"), self)
    }

    pub fn copies(store: &Store) -> PathBuf {
        store.tree.join("user")
    }

    pub fn is_generated(&self, path: &str) -> bool {
        path.ends_with(files::TEMPORARY_SUFFIX) || self.generated.iter().any(|prefix| path.starts_with(prefix))
    }

    pub fn is_bookkeeping(&self, path: &str) -> bool {
        self.bookkeeping.iter().any(|own| own == path)
    }

    /// In a folder that was ignored, only the files that were there already count.
    pub fn was_ignored(&self, git: &Git, path: &str) -> bool {
        let is_old = || std::fs::symlink_metadata(git.file(path)).is_ok_and(|it| it.modified().ok() < self.held_since);
        let mut folders = path.match_indices('/').map(|(at, _)| &path[..=at]);
        self.ignored.contains(path) || (folders.any(|folder| self.ignored.contains(folder)) && is_old())
    }

    /// Whether this path in the user's tree is theirs. One that has a `committed` version was not ignored.
    pub fn is_the_users(&self, git: &Git, path: &str, committed: Option<&Version>) -> bool {
        self.user.contains_key(path) || (committed.is_none() && self.was_ignored(git, path))
    }

    /// Sorts what is uncommitted into the last run's leftovers and the user's files.
    pub fn sort(&mut self, git: &Git, status: &Status, products: &GateArtifacts, also_the_users: Option<String>) {
        self.left.retain(|path, content| *content == fingerprint(&git.file(path)));
        let ignored = also_the_users.map(|path| Change { path, ..Change::default() });
        let is_the_users = |change: &&Change| {
            let path = &change.path;
            !(self.is_generated(path)
                || self.is_bookkeeping(path)
                || self.left.contains_key(path)
                || is_product(products, git, path))
        };
        let describe = |change: &Change| {
            let stamp = files::stamp(&git.file(&change.path));
            (
                change.path.clone(),
                UserFile { stamp, in_index: change.in_index.clone(), is_unmerged: change.is_unmerged },
            )
        };
        self.user = ignored.iter().chain(&status.changes).filter(is_the_users).map(describe).collect();
        self.branch.clone_from(&status.branch);
    }

    /// Takes the tree over, with a plain copy of each of the user's files: git's filters would not give the same bytes back.
    pub fn hold(&mut self, repository: &Repository) -> Result<()> {
        let copies = Self::copies(&repository.store);
        files::remove(&copies)?;
        for path in self.user.keys() {
            let file = repository.git.file(path);
            if std::fs::symlink_metadata(&file)
                .is_ok_and(|it| (it.is_file() || it.is_symlink()) && it.len() <= LARGEST_COPY)
            {
                files::copy(&file, &copies.join(os::path(path)))?;
            }
        }
        (self.is_held, self.held_since) = (true, Some(SystemTime::now()));
        self.save(&repository.store)
    }

    pub fn release(&mut self, store: &Store, left: BTreeMap<String, Option<String>>) -> Result<()> {
        (self.is_held, self.user, self.left) = (false, BTreeMap::new(), left);
        self.ignored.clear();
        self.save(store)?;
        files::remove(&Self::copies(store))
    }

    /// The user's files that no longer are what they were.
    pub fn changed_user_files(&self, repository: &Repository) -> Vec<String> {
        let has_changed = |(path, was): &(&String, &UserFile)| {
            let (file, copy) = (repository.git.file(path), Self::copies(&repository.store).join(os::path(path)));
            let stamp = files::stamp(&file);
            stamp != was.stamp && (stamp.is_none() || fingerprint(&file) != fingerprint(&copy))
        };
        self.user.iter().filter(has_changed).map(|(path, _)| path.clone()).collect()
    }

    /// Returns the paths of which there was no copy.
    pub fn restore_user_files(&mut self, repository: &Repository, paths: &[String]) -> Result<Vec<String>> {
        let mut lost = Vec::new();
        for (path, was) in self.user.iter_mut().filter(|(path, _)| paths.contains(path)) {
            let (file, copy) = (repository.git.file(path), Self::copies(&repository.store).join(os::path(path)));
            match (&was.stamp, files::stamp(&copy)) {
                (None, _) if file.is_dir() => {}
                (None, _) => files::remove(&file)?,
                (Some(_), Some(_)) => files::copy(&copy, &file)?,
                (Some(_), None) => lost.push(path.clone()),
            }
            was.stamp = files::stamp(&file);
        }
        Ok(lost)
    }

    /// The index entries that put the user's files back as the user had staged them.
    pub fn user_index_repairs(&self, git: &Git, status: &Status) -> Vec<(String, Option<Version>)> {
        let now: BTreeMap<&str, &Change> =
            status.changes.iter().rev().map(|change| (change.path.as_str(), change)).collect();
        let differs = |(path, was): &(&String, &UserFile)| {
            !was.is_unmerged && now.get(path.as_str()).is_some_and(|it| it.in_index != was.in_index)
        };
        let is_swept_in = |it: &&Change| it.in_head.is_none() && it.is_staged() && self.was_ignored(git, &it.path);
        let swept_in = status.changes.iter().filter(is_swept_in).map(|change| (change.path.clone(), None));
        self.user
            .iter()
            .filter(differs)
            .map(|(path, was)| (path.clone(), was.in_index.clone()))
            .chain(swept_in)
            .collect()
    }
}
