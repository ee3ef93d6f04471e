//! Finds the folders of a place that are worth keeping.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::sifting::{is_plain_folder, keep_only};
use crate::ecosystems::description::{Maker, WarmFolder};
use crate::ecosystems::{self, each, paths_at};
use crate::host::os;
use crate::host::sandbox::{Kind, Sandbox, box_of, sidecar_of};
use crate::store::files;

/// The place's own folder for what this variable names.
pub fn beside(place: &Path, variable: &str) -> PathBuf {
    sidecar_of(place).join(variable.to_lowercase())
}

/// The warm folders that variables have moved to the place's sidecar.
pub fn in_sidecar(place: &Path) -> Vec<(PathBuf, &'static WarmFolder)> {
    let each_of = |kind: &'static WarmFolder| kind.variables.iter().map(move |name| (beside(place, name), kind));
    let all = each(|it| it.warmth.folders).flat_map(each_of);
    all.filter(|(folder, _)| is_plain_folder(&sidecar_of(place), folder)).collect()
}

/// The warm folders among a tree's untracked `entries`, which are spelt as git lists them.
pub fn among(root: &Path, entries: &[String]) -> Vec<(PathBuf, &'static WarmFolder)> {
    let folders = entries.iter().filter_map(|entry| Some(root.join(os::path(entry.strip_suffix('/')?))));
    let plain = folders.filter(|folder| is_plain_folder(root, folder));
    plain.filter_map(|folder| ecosystems::warm_folder(&folder).map(|kind| (folder, kind))).collect()
}

/// Leaves a kept place with only its `tracked` files, its warm folders and the `named` ones.
pub fn sift(place: &Path, tracked: &[PathBuf], named: &[PathBuf]) -> Result<()> {
    let is_kept = |folder: &Path| named.iter().any(|it| it == folder) || ecosystems::warm_folder(folder).is_some();
    for folder in keep_only(place, tracked, &is_kept)? {
        let settings = ecosystems::warm_folder(&folder).map(|kind| kind.remembered_settings).unwrap_or_default();
        settings.iter().try_for_each(|name| files::remove(&folder.join(name)))?;
    }
    Ok(())
}

pub fn is_filled_by(maker: Maker, folder: &Path) -> bool {
    ecosystems::warm_folder(folder).is_some_and(|kind| kind.maker == maker)
}

/// What the toolchains have downloaded into the sandbox's layer over the home folder, as paths inside the place's box.
pub fn downloads(sandbox: Option<&Sandbox>, place: &Path) -> Vec<PathBuf> {
    let its_box = box_of(place);
    let at_home = each(|it| it.warmth.downloads).flat_map(|location| paths_at(location));
    let written = at_home.filter_map(|path| sandbox?.written_copy(place, Kind::Gate, &path));
    let plain = written.filter(|folder| is_plain_folder(&its_box, folder));
    let mut inside: Vec<PathBuf> = plain.filter_map(|it| Some(it.strip_prefix(&its_box).ok()?.to_owned())).collect();
    // A variable may name the usual folder, or one inside it.
    inside.sort();
    inside.dedup_by(|later, earlier| later.starts_with(earlier));
    inside
}
