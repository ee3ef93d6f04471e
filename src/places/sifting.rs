//! Walks through what a place holds. An agent's code has run there, so no link is ever followed.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use crate::host::os;
use crate::store::files;

/// File systems stamp files with a clock that lags by up to one tick of the kernel.
pub const CLOCK_LAG: Duration = Duration::from_millis(10);

/// Whether `path` is a folder at or below `root`, with no link on the way.
pub fn is_plain_folder(root: &Path, path: &Path) -> bool {
    let is_folder = |step: &Path| fs::symlink_metadata(step).is_ok_and(|found| found.is_dir());
    let is_below = path.strip_prefix(root).is_ok_and(|it| it.components().all(|part| part != Component::ParentDir));
    is_below && path.ancestors().take_while(|step| step.starts_with(root)).all(is_folder)
}

/// Whether removing or copying `path` touches nothing outside `root`.
pub fn is_within(root: &Path, path: &Path) -> bool {
    path.file_name().is_some() && path.parent().is_some_and(|folder| is_plain_folder(root, folder))
}

fn walk(path: &Path, visit: &mut dyn FnMut(&Path, &Metadata)) {
    let mut pending = vec![path.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(metadata) = fs::symlink_metadata(&path) else { continue };
        visit(&path, &metadata);
        if metadata.is_dir() {
            pending.extend(files::children(&path));
        }
    }
}

pub struct Measure {
    pub bytes: u64,
    /// The latest time that a file there says it was changed.
    pub newest: SystemTime,
}

pub fn measure(path: &Path) -> Measure {
    let mut found = Measure { bytes: 0, newest: SystemTime::UNIX_EPOCH };
    walk(path, &mut |_, metadata| {
        found.bytes = found.bytes.saturating_add(metadata.len());
        found.newest = metadata.modified().map_or(found.newest, |time| time.max(found.newest));
    });
    found
}

/// A copy or an unpacked file may keep an old time of change, so the time of its making counts too.
fn is_written_since(metadata: &Metadata, since: SystemTime) -> bool {
    let changed = metadata.modified().ok().filter(|_| !metadata.is_dir());
    metadata.created().ok().max(changed) > Some(since)
}

/// The files and the whole folders at or below `path` that were written after `since`, apart from the `spared` folders.
pub fn written_since(path: &Path, since: SystemTime, is_spared: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), vec![path.to_owned()]);
    while let Some(path) = pending.pop() {
        match fs::symlink_metadata(&path) {
            Ok(metadata) if metadata.is_dir() && is_spared(&path) => {}
            Ok(metadata) if is_written_since(&metadata, since) => found.push(path),
            Ok(metadata) if metadata.is_dir() => pending.extend(files::children(&path)),
            Ok(_) | Err(_) => {}
        }
    }
    found
}

/// Dates back each file at or below `path` that is newer than `latest`.
pub fn date_back(path: &Path, latest: SystemTime) -> Result<()> {
    let mut newer = Vec::new();
    walk(path, &mut |path, metadata| {
        if metadata.is_file() && metadata.modified().is_ok_and(|time| time > latest) {
            newer.push((path.to_owned(), metadata.permissions()));
        }
    });
    for (path, permissions) in newer {
        let dated = os::open_to_owner(&path).and_then(|()| File::options().write(true).open(&path));
        let dated = dated.and_then(|file| file.set_modified(latest).and_then(|()| file.set_permissions(permissions)));
        dated.with_context(|| format!("cannot change the time of {}", path.display()))?;
    }
    Ok(())
}

/// Removes all below `root` but its `.git`, the `tracked` files, and the untracked folders that `is_kept` picks.
/// Returns those folders.
pub fn keep_only(root: &Path, tracked: &[PathBuf], is_kept: &dyn Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let mut sieve = Sieve {
        files: tracked.iter().map(PathBuf::as_path).collect(),
        folders: tracked.iter().flat_map(|file| file.ancestors().skip(1)).collect(),
        is_kept,
        kept: Vec::new(),
    };
    for entry in files::children(root).iter().filter(|entry| !entry.ends_with(".git")) {
        sieve.sift(entry)?;
    }
    Ok(sieve.kept)
}

struct Sieve<'a> {
    files: HashSet<&'a Path>,
    folders: HashSet<&'a Path>,
    is_kept: &'a dyn Fn(&Path) -> bool,
    kept: Vec<PathBuf>,
}

impl Sieve<'_> {
    /// Says whether anything is left of `path`.
    fn sift(&mut self, path: &Path) -> Result<bool> {
        let kind = fs::symlink_metadata(path).with_context(|| format!("cannot read {}", path.display()))?.file_type();
        let mut stays = (kind.is_file() || kind.is_symlink()) && self.files.contains(path);
        if kind.is_dir() && !path.ends_with(".git") {
            if !self.folders.contains(path) && (self.is_kept)(path) {
                self.kept.push(path.to_owned());
                return Ok(true);
            }
            os::open_to_owner(path).with_context(|| format!("cannot open {}", path.display()))?;
            for entry in files::children(path) {
                stays |= self.sift(&entry)?;
            }
        }
        if !stays {
            files::remove(path)?;
        }
        Ok(stays)
    }
}
