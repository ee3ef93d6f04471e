//! Keeps places between runs, in `places/PROJECT/` among the user's own data.
//!
//! A place is moved here as its run ends, and moved back to the same path by a later run, so no place here is in use and
//! the paths that its builds hold stay true. Its record is written last and removed first: an entry without one is what
//! a crash has left, and is deleted. Only the holder of a project's tree lock touches its entries.
//!
//! What was filled inside the sandbox and what was filled outside it have different names, and never meet.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::label::Label;
use super::sifting::{self, is_plain_folder, is_within};
use super::warm_folders;
use crate::ecosystems::project::name_of;
use crate::host::os;
use crate::host::sandbox::{Sandbox, box_of, sidecar_of};
use crate::store::{files, values};

/// What no run has used for this long is removed.
const LONGEST_UNUSED: Duration = Duration::from_secs(14 * 24 * 3600);
/// A tenth of the disk is left free, and this much is enough on a large one.
const LARGEST_RESERVE: u64 = 5_000_000_000;
const OWNER: &str = "owner.json";
const RECORD: &str = "record.json";
/// The name of the seed among the places.
const SEED: &str = "seed";

/// One project's places.
#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
    is_sandboxed: bool,
}

/// Each run writes this anew, so its age is that of the project's last use.
#[derive(Serialize, Deserialize)]
struct Owner {
    git_directory: PathBuf,
    most_bytes: u64,
}

#[derive(Serialize, Deserialize)]
struct Record {
    label: Label,
    bytes: u64,
    /// The time of its newest file.
    newest: SystemTime,
    /// For the seed, a digest of the manifests that it was built from.
    manifests: Option<String>,
}

/// The folder of one place in the cache.
struct Entry(PathBuf);

impl Entry {
    fn place(&self) -> PathBuf {
        self.0.join("place")
    }

    fn record(&self) -> Option<Record> {
        values::load(&self.0.join(RECORD)).ok().flatten()
    }

    /// A file from the future would look newer than a source that is checked out now.
    fn usable_in(&self, surroundings: &str) -> Option<Record> {
        let record = self.record().filter(|_| is_plain_folder(&self.0, &self.place()));
        record.filter(|record| record.label.surroundings == surroundings && record.newest <= SystemTime::now())
    }

    fn complete(&self, label: Label, manifests: Option<String>) -> Result<()> {
        let sifting::Measure { bytes, newest } = sifting::measure(&self.0);
        values::save(&self.0.join(RECORD), &Record { label, bytes, newest, manifests })
    }

    fn remove(&self) -> Result<()> {
        files::remove(&self.0.join(RECORD))?;
        files::remove(&self.0)
    }
}

impl Cache {
    /// `folder` is the project's, and those of other projects are beside it.
    pub fn new(folder: PathBuf, is_sandboxed: bool) -> Self {
        Self { folder, is_sandboxed }
    }

    fn prefix(&self) -> &'static str {
        if self.is_sandboxed { "sandboxed-" } else { "open-" }
    }

    fn entry(&self, name: &str) -> Entry {
        Entry(self.folder.join(format!("{}{name}", self.prefix())))
    }

    fn entries(&self) -> Vec<Entry> {
        files::children(&self.folder).into_iter().filter(|path| path.is_dir()).map(Entry).collect()
    }

    /// Says whose it is and how much it may hold, for a hand-back, which has no settings.
    pub fn claim(&self, git_directory: &Path, most_bytes: u64) -> Result<()> {
        let made = fs::create_dir_all(&self.folder).and_then(|()| os::close_to_others(&self.folder));
        made.with_context(|| format!("cannot make {}", self.folder.display()))?;
        files::remove(&self.folder.join(OWNER))?;
        values::save(&self.folder.join(OWNER), &Owner { git_directory: git_directory.to_owned(), most_bytes })
    }

    pub fn bytes(&self) -> u64 {
        self.entries().iter().filter_map(Entry::record).map(|record| record.bytes).sum()
    }

    pub fn has(&self, name: &str, surroundings: &str) -> bool {
        self.entry(name).usable_in(surroundings).is_some()
    }

    /// Moves a place here whose work has been saved. Its git folder, its copies and the rest of its box stay behind.
    pub fn put_away(&self, name: &str, place: &Path, label: Label, sandbox: Option<&Sandbox>) -> Result<()> {
        ensure!(is_plain_folder(place, place), "{} is no folder", place.display());
        let entry = self.entry(name);
        entry.remove()?;
        let left_behind = label.copied.iter().map(String::as_str).chain([".git"]).map(|it| place.join(os::path(it)));
        left_behind.filter(|path| is_within(place, path)).try_for_each(|path| files::remove(&path))?;
        for (folder, _) in warm_folders::in_sidecar(place) {
            shift(&folder, &sidecar_of(&entry.place()).join(folder.file_name().unwrap_or_default()))?;
        }
        for inside in warm_folders::downloads(sandbox, place) {
            shift(&box_of(place).join(&inside), &box_of(&entry.place()).join(&inside))?;
        }
        shift(place, &entry.place())?;
        entry.complete(label, None)
    }

    /// Moves the place of this name to `place`, if there is one that was made in these surroundings.
    pub fn take(&self, name: &str, place: &Path, surroundings: &str) -> Result<Option<Label>> {
        let entry = self.entry(name);
        let record = entry.usable_in(surroundings);
        files::remove(&entry.0.join(RECORD))?;
        if record.is_some() {
            shift(&entry.place(), place)?;
            for folder in [sidecar_of, box_of].iter().filter(|folder| folder(&entry.place()).exists()) {
                shift(&folder(&entry.place()), &folder(place))?;
            }
        }
        entry.remove()?;
        Ok(record.map(|record| record.label))
    }

    /// Where the seed is, and what is known of it.
    pub fn seed(&self, surroundings: &str) -> Option<(PathBuf, Label)> {
        let entry = self.entry(SEED);
        Some((entry.place(), entry.usable_in(surroundings)?.label))
    }

    /// A digest of the manifests that the seed was built from, if there is one. Asking counts as a use of it.
    pub fn manifests_of_seed(&self, surroundings: &str) -> Option<String> {
        let entry = self.entry(SEED);
        let record = entry.usable_in(surroundings)?;
        let file = fs::File::options().write(true).open(entry.0.join(RECORD));
        file.and_then(|file| file.set_modified(SystemTime::now())).ok()?;
        record.manifests
    }

    /// Replaces the seed with what `plant` puts in the place that it is given.
    pub fn renew_seed(&self, label: Label, manifests: String, plant: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let entry = self.entry(SEED);
        entry.remove()?;
        fs::create_dir_all(entry.place()).with_context(|| format!("cannot make {}", entry.0.display()))?;
        plant(&entry.place())?;
        entry.complete(label, Some(manifests))
    }

    /// Removes the places that this run could have taken.
    pub fn remove_offered(&self) -> Result<()> {
        self.entries().iter().filter(|entry| name_of(&entry.0).starts_with(self.prefix())).try_for_each(Entry::remove)
    }

    /// Removes all of this project's places.
    pub fn empty(&self) -> Result<()> {
        self.entries().iter().try_for_each(Entry::remove)
    }

    /// Removes what is damaged or long unused, and then the least useful places until the rest fit the cap and the disk.
    pub fn trim(&self) -> Result<()> {
        let most_bytes = owner_of(&self.folder).map_or(0, |owner| owner.most_bytes);
        let mut kept = Vec::new();
        for entry in self.entries() {
            match entry.record().filter(|record| record.bytes <= most_bytes && !is_long_unused(&entry.0.join(RECORD))) {
                Some(record) => kept.push((entry, record.bytes)),
                None => entry.remove()?,
            }
        }
        // Those of the last run are worth most, and among them the low numbers, which every run uses, and the seed.
        let claimed = files::modified(&self.folder.join(OWNER));
        kept.sort_by_cached_key(|(entry, _)| {
            let number = name_of(&entry.0).rsplit('-').next().and_then(|number| number.parse::<usize>().ok());
            (files::modified(&entry.0.join(RECORD)) < claimed, number.unwrap_or(2))
        });
        while kept.iter().map(|(_, bytes)| bytes).sum::<u64>() > most_bytes || !has_room(&self.folder, 0) {
            let Some((entry, _)) = kept.pop() else { break };
            entry.remove()?;
        }
        Ok(())
    }

    fn abandoned(&self) -> Vec<PathBuf> {
        let is_abandoned = |folder: &PathBuf| match owner_of(folder) {
            Some(owner) => !owner.git_directory.exists() || is_long_unused(&folder.join(OWNER)),
            None => is_long_unused(folder),
        };
        let projects = files::children(self.folder.parent().unwrap_or(&self.folder));
        projects.into_iter().filter(|folder| *folder != self.folder && is_abandoned(folder)).collect()
    }

    /// Removes the places of other projects that are gone or long unused, and returns how many bytes they held.
    pub fn remove_abandoned(&self) -> Result<u64> {
        let mut bytes = 0;
        for folder in self.abandoned() {
            // A run that begins there now must find each place whole, or not at all.
            let aside = folder.with_extension("going");
            if aside == folder || fs::rename(&folder, &aside).is_ok() {
                bytes += sifting::measure(&aside).bytes;
                files::remove(&aside)?;
            }
        }
        Ok(bytes)
    }
}

fn owner_of(folder: &Path) -> Option<Owner> {
    values::load(&folder.join(OWNER)).ok().flatten()
}

fn is_long_unused(path: &Path) -> bool {
    files::modified(path).and_then(|time| time.elapsed().ok()) > Some(LONGEST_UNUSED)
}

/// Moves a folder into the place of whatever is at `to`.
fn shift(from: &Path, to: &Path) -> Result<()> {
    files::remove(to)?;
    let moved = fs::create_dir_all(to.parent().unwrap_or(to)).and_then(|()| fs::rename(from, to));
    moved.with_context(|| format!("cannot move {} to {}", from.display(), to.display()))
}

/// Whether the disk of `folder` keeps its reserve with so many more bytes on it.
pub fn has_room(folder: &Path, bytes: u64) -> bool {
    let Ok(disk) = fs4::statvfs(folder) else { return true };
    disk.available_space().saturating_sub(bytes) >= LARGEST_RESERVE.min(disk.total_space() / 10)
}
