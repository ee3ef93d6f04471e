//! Copies of the user's files, kept while a run works in their tree.
//!
//! They are plain copies, since git's filters would not give the same bytes back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;

use super::ownership::{FileOwnership, HiddenFile, UserFile};
use crate::formats::plain_text::listed;
use crate::git::Change;
use crate::host::{self, os};
use crate::kernel::session::repository::Repository;
use crate::store::{Store, files};

/// A larger file of the user's is kept out of commits, but no copy of it is made.
const LARGEST_COPY: u64 = 256 << 20;
/// No copy is made of the largest untracked files either, once the copies of the others take this much.
const MOST_COPIED: u64 = 1 << 30;

/// Of files, each with its size, those that are left out when the smallest are copied first.
fn beyond_the_cap(mut files: Vec<(String, u64)>) -> BTreeSet<String> {
    files.sort_by_key(|(_, size)| *size);
    let mut total: u64 = 0;
    files.retain(|(_, size)| {
        total = total.saturating_add(*size);
        *size > LARGEST_COPY || total > MOST_COPIED
    });
    files.into_iter().map(|(path, _)| path).collect()
}

/// Its methods read and copy files, so they run through `off_thread`.
pub struct UserFiles {
    root: PathBuf,
    store: Store,
    /// A new folder, for versions that would otherwise be lost.
    pub kept: PathBuf,
}

pub async fn off_thread<T: Send + 'static>(
    repository: &Repository,
    ownership: &mut FileOwnership,
    work: impl FnOnce(&UserFiles, &mut FileOwnership) -> T + Send + 'static,
) -> T {
    let root = repository.layout.root.clone();
    let user_files = UserFiles { root, store: repository.store.clone(), kept: repository.kept() };
    let mut taken = std::mem::take(ownership);
    let (result, taken) = host::off_thread(move || (work(&user_files, &mut taken), taken)).await;
    *ownership = taken;
    result
}

impl UserFiles {
    fn file(&self, path: &str) -> PathBuf {
        self.root.join(os::path(path))
    }

    fn copies(&self) -> PathBuf {
        self.store.tree.join("user")
    }

    fn copy_of(&self, path: &str) -> PathBuf {
        self.copies().join(os::path(path))
    }

    fn make_copy(&self, path: &str) -> Result<()> {
        let file = self.file(path);
        let is_copied = |it: fs::Metadata| (it.is_file() || it.is_symlink()) && it.len() <= LARGEST_COPY;
        if fs::symlink_metadata(&file).is_ok_and(is_copied) {
            files::copy(&file, &self.copy_of(path))
        } else {
            files::remove(&self.copy_of(path))
        }
    }

    fn has_changed(&self, path: &str, earlier: &Option<String>) -> bool {
        let stamp = files::stamp(&self.file(path));
        let is_like_its_copy = || files::fingerprint(&self.file(path)) == files::fingerprint(&self.copy_of(path));
        stamp != *earlier && (stamp.is_none() || !is_like_its_copy())
    }

    /// Records these changes as the user's, without copying them yet.
    pub fn note(&self, ownership: &mut FileOwnership, changes: &[Change]) {
        // A path that is listed twice has its index entry first.
        for change in changes.iter().rev() {
            let stamp = files::stamp(&self.file(&change.path));
            let file = UserFile { stamp, in_index: change.in_index.clone(), is_unmerged: change.is_unmerged };
            ownership.user.insert(change.path.clone(), file);
        }
    }

    /// Copies those of the user's files that `is_outdated` picks. Returns the untracked ones that the cap leaves out.
    fn copy_users_files(
        &self,
        ownership: &FileOwnership,
        is_outdated: impl Fn(&String, &UserFile) -> bool,
    ) -> Result<BTreeSet<String>> {
        let outdated: Vec<&String> =
            ownership.user.iter().filter(|(path, file)| is_outdated(path, file)).map(|(path, _)| path).collect();
        if outdated.is_empty() {
            return Ok(BTreeSet::new());
        }
        let size = |path: &str| fs::symlink_metadata(self.file(path)).map_or(0, |metadata| metadata.len());
        let untracked = ownership.user.iter().filter(|(_, file)| file.in_index.is_none());
        let left_out = beyond_the_cap(untracked.map(|(path, _)| (path.clone(), size(path))).collect());
        for path in &left_out {
            files::remove(&self.copy_of(path))?;
        }
        for path in outdated.into_iter().filter(|path| !left_out.contains(*path)) {
            self.make_copy(path)?;
        }
        Ok(left_out)
    }

    /// Takes the tree over, with copies of the user's files and of the `hidden` ones. Returns those that are too large.
    pub fn hold(&self, ownership: &mut FileOwnership, hidden: Vec<String>) -> Result<BTreeSet<String>> {
        files::remove(&self.copies())?;
        ownership.hidden.clear();
        for path in hidden.into_iter().filter(|path| !ownership.user.contains_key(path)) {
            // A file that cannot be read is not ours to protect, and must not stop the run.
            if self.make_copy(&path).is_ok() {
                let stamp = files::stamp(&self.file(&path));
                ownership.hidden.insert(path, HiddenFile { stamp, is_original: true });
            }
        }
        let left_out = self.copy_users_files(ownership, |_, _| true)?;
        ownership.is_held = true;
        ownership.held_since = Some(SystemTime::now());
        ownership.save(&self.store)?;
        Ok(left_out)
    }

    /// Takes the `touched` files as the user's, as they are now, and forgets those that are no longer `uncommitted`.
    pub fn accept(
        &self,
        ownership: &mut FileOwnership,
        touched: &[Change],
        uncommitted: &BTreeSet<String>,
    ) -> Result<()> {
        let before = ownership.user.clone();
        // An ignored config never shows as a change, and stays the user's.
        ownership.user.retain(|path, _| uncommitted.contains(path) || ownership.ignored.contains(path));
        self.note(ownership, touched);
        self.copy_users_files(ownership, |path, file| before.get(path).is_none_or(|was| was.stamp != file.stamp))?;
        self.accept_hidden(ownership)?;
        ownership.save(&self.store)
    }

    /// Hands the tree back. `left` has the fingerprints of the unfinished work in it.
    pub fn release(&self, ownership: &mut FileOwnership, left: BTreeMap<String, Option<String>>) -> Result<()> {
        ownership.is_held = false;
        ownership.user.clear();
        ownership.ignored.clear();
        ownership.hidden.clear();
        ownership.stash.clear();
        ownership.before_wait = None;
        ownership.left = left;
        ownership.save(&self.store)?;
        files::remove(&self.copies())
    }

    /// The user's uncommitted files that no longer are what they were.
    pub fn changed(&self, ownership: &FileOwnership) -> Vec<String> {
        let changed = ownership.user.iter().filter(|(path, was)| self.has_changed(path, &was.stamp));
        changed.map(|(path, _)| path.clone()).collect()
    }

    /// Puts these uncommitted files back, and returns those of which there was no copy.
    pub fn restore(&self, ownership: &mut FileOwnership, paths: &[String]) -> Result<BTreeSet<String>> {
        let mut lost = BTreeSet::new();
        for path in paths {
            let Some(was) = ownership.user.get_mut(path) else { continue };
            let file = self.file(path);
            match (&was.stamp, files::stamp(&self.copy_of(path))) {
                (None, _) if file.is_dir() => {}
                (None, _) => files::remove(&file)?,
                (Some(_), Some(_)) => files::copy(&self.copy_of(path), &file)?,
                (Some(_), None) => _ = lost.insert(path.clone()),
            }
            was.stamp = files::stamp(&file);
        }
        Ok(lost)
    }

    /// Moves the copies of these files to the `kept` folder.
    pub fn keep_copies(&self, paths: &[String]) -> Result<()> {
        for path in paths.iter().filter(|path| files::stamp(&self.copy_of(path)).is_some()) {
            files::copy(&self.copy_of(path), &self.kept.join(os::path(path)))?;
        }
        Ok(())
    }

    fn changed_hidden(&self, ownership: &FileOwnership) -> Vec<String> {
        let has_copy = |path: &str| files::stamp(&self.copy_of(path)).is_some();
        let changed =
            ownership.hidden.iter().filter(|(path, was)| self.has_changed(path, &was.stamp) && has_copy(path));
        changed.map(|(path, _)| path.clone()).collect()
    }

    /// Undoes what a task did to the hidden files, and names them. The changed versions go to the `kept` folder.
    pub fn restore_hidden(&self, ownership: &mut FileOwnership) -> Result<Vec<String>> {
        let changed = self.changed_hidden(ownership);
        for (path, was) in ownership.hidden.iter_mut().filter(|(path, _)| changed.contains(path)) {
            let file = self.file(path);
            if files::stamp(&file).is_some() {
                files::copy(&file, &self.kept.join(os::path(path)))?;
            }
            files::copy(&self.copy_of(path), &file)?;
            was.stamp = files::stamp(&file);
        }
        Ok(changed)
    }

    /// Lets the changes to the hidden files stand. Returns a note for the user if original versions were put aside.
    pub fn accept_hidden(&self, ownership: &mut FileOwnership) -> Result<Option<String>> {
        let changed = self.changed_hidden(ownership);
        let mut originals = Vec::new();
        for (path, was) in ownership.hidden.iter_mut().filter(|(path, _)| changed.contains(path)) {
            if was.is_original {
                self.keep_copies(std::slice::from_ref(path))?;
                originals.push(path.clone());
            }
            self.make_copy(path)?;
            *was = HiddenFile { stamp: files::stamp(&self.file(path)), is_original: false };
        }
        if !changed.is_empty() {
            ownership.save(&self.store)?;
        }
        let (originals, kept) = (listed(originals), self.kept.display());
        let note = format!("{originals} changed, which git does not track; your earlier version is in {kept}");
        Ok((!originals.is_empty()).then_some(note))
    }
}

#[cfg(test)]
mod tests {
    use super::beyond_the_cap;

    #[test]
    fn the_smallest_files_are_copied_until_the_cap_is_reached() {
        let megabytes = [("a", 250), ("b", 251), ("notes", 1), ("c", 252), ("d", 253), ("e", 254), ("huge", 300)];
        let left_out = beyond_the_cap(megabytes.map(|(name, size)| (name.into(), size << 20)).into());
        assert_eq!(Vec::from_iter(left_out), ["e", "huge"]);
    }
}
