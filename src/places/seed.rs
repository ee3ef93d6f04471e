//! Copies the folders that make a place warm: from the user's tree, or from a gate checkout by way of the cache.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};

use super::relocate::Relocation;
use super::sifting::{self, is_plain_folder, is_within};
use super::{cache, warm_folders};
use crate::ecosystems::description::{Contents, Maker, WarmFolder};
use crate::ecosystems::project::Project;
use crate::ecosystems::{self, each};
use crate::host::os;
use crate::host::sandbox::{Sandbox, box_of, sidecar_of};

/// Some file systems round times to this.
const COARSEST_TIME: Duration = Duration::from_secs(2);

/// Files and folders of one tree, ready to be copied to a place.
pub struct Seed {
    root: PathBuf,
    parts: Vec<Part>,
}

struct Part {
    source: PathBuf,
    /// Gives the one of a place's three folders that it goes to.
    folder: fn(&Path) -> PathBuf,
    inside: PathBuf,
}

/// What a tree holds that git does not track.
pub struct Untracked {
    pub root: PathBuf,
    /// They are spelt as git lists them.
    pub entries: Vec<String>,
    /// The folders that `cache.paths` names.
    pub named: Vec<String>,
}

impl Seed {
    /// Takes nothing for which `is_withheld` holds.
    pub fn of_the_user(tree: &Untracked, is_withheld: &dyn Fn(&Path) -> bool) -> Self {
        let is_trusted = |kind: &WarmFolder| kind.maker == Maker::StrictBuild;
        let mut seed = Self::of_tree(tree, &is_trusted);
        for kind in each(|it| it.warmth.folders).filter(|kind| is_trusted(kind)) {
            for name in kind.variables {
                let Some(folder) = std::env::var_os(name).map(PathBuf::from).filter(|it| it.has_root()) else {
                    continue;
                };
                seed.add(kind, &folder, sidecar_of, Path::new(&name.to_lowercase()));
            }
        }
        seed.parts.retain(|part| !is_withheld(&part.source));
        seed
    }

    /// Installed folders come along only `with_installs`, which is where they spare the set-up.
    pub fn of_checkout(tree: &Untracked, with_installs: bool, sandbox: Option<&Sandbox>) -> Self {
        let place = &tree.root;
        let mut seed = Self::of_tree(tree, &|kind| with_installs || kind.maker != Maker::Installer);
        for (folder, kind) in warm_folders::in_sidecar(place) {
            seed.add(kind, &folder, sidecar_of, Path::new(folder.file_name().unwrap_or_default()));
        }
        for inside in warm_folders::downloads(sandbox, place) {
            seed.parts.push(Part { source: box_of(place).join(&inside), folder: box_of, inside });
        }
        seed
    }

    /// All of a place that was itself made by `plant`.
    pub fn of_whole(place: &Path) -> Self {
        let folders: [fn(&Path) -> PathBuf; 3] = [Path::to_owned, sidecar_of, box_of];
        let parts = folders.map(|folder| Part { source: folder(place), folder, inside: PathBuf::new() });
        Self {
            root: place.to_owned(),
            parts: parts.into_iter().filter(|it| is_plain_folder(&it.source, &it.source)).collect(),
        }
    }

    fn of_tree(Untracked { root, entries, named }: &Untracked, is_wanted: &dyn Fn(&WarmFolder) -> bool) -> Self {
        let mut seed = Self { root: root.clone(), parts: Vec::new() };
        for (folder, kind) in warm_folders::among(root, entries).into_iter().filter(|(_, kind)| is_wanted(kind)) {
            seed.add(kind, &folder, Path::to_owned, folder.strip_prefix(root).unwrap_or(&folder));
        }
        for path in named.iter().filter(|path| entries.iter().any(|entry| Path::new(path).starts_with(entry))) {
            let source = root.join(os::path(path));
            if is_plain_folder(root, &source) && !has_rules_of_its_own(&source) {
                seed.parts.push(Part { source, folder: Path::to_owned, inside: os::path(path) });
            }
        }
        seed
    }

    fn add(&mut self, kind: &WarmFolder, source: &Path, folder: fn(&Path) -> PathBuf, inside: &Path) {
        for part in kind.seeding.iter().flat_map(|seeding| (seeding.parts)(source, &Project(&self.root))) {
            if let Some(rest) = part.strip_prefix(source).ok().filter(|_| is_within(source, &part)) {
                self.parts.push(Part { inside: inside.join(rest), source: part, folder });
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn bytes(&self) -> u64 {
        self.parts.iter().map(|part| sifting::measure(&part.source).bytes).sum()
    }

    /// Copies it to a place that has no files yet. The copies lead to that place, and are older than its files will be.
    pub fn plant(&self, place: &Path) -> Result<()> {
        ensure!(self.is_empty() || cache::has_room(place, self.bytes()), "the disk has no room for a seed");
        let latest = SystemTime::now() - COARSEST_TIME;
        let relocation = Relocation::new(&self.root, place)?;
        for Part { source, folder, inside } in &self.parts {
            let target: PathBuf = folder(place).join(inside).components().collect();
            relocation.copy(source, &target)?;
            sifting::date_back(&target, latest)?;
        }
        Ok(())
    }
}

/// An ecosystem's folder is copied only as far as that is known to be sound, whatever the config names.
fn has_rules_of_its_own(folder: &Path) -> bool {
    let names_its_tree = |inside: &PathBuf| ecosystems::tool_folder(inside) == Some(Contents::Configured);
    ecosystems::warm_folder(folder).is_some()
        || Project(folder).below(".", 2).iter().chain([&folder.to_owned()]).any(names_its_tree)
}
