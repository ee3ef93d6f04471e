//! What the next user of a place must know about the files that it finds there.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::config::Settings;
use crate::ecosystems::each;
use crate::formats::digest::hex_digest;
use crate::model::ids::Treeish;
use crate::store::{files, values};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Label {
    /// What `surroundings` gave when the place was opened. It is of no use in any others.
    pub surroundings: String,
    /// The paths that were copied from the user's tree. They may hold secrets, so they are not kept.
    pub copied: Vec<String>,
    pub installed: Option<Installed>,
    /// Only a gate checkout has one, and a seed that was taken from it.
    pub history: Option<History>,
}

/// A set-up that need not be run again, since all that it made is in folders that are kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Installed {
    /// A digest of the manifests and the copied files that it ran with.
    pub inputs: String,
    pub folders: Vec<String>,
}

/// What a gate checkout's products and installs may no longer fit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    /// The tree that it holds.
    pub tree: Treeish,
    /// The files that earlier builds there have had, and that this tree lacks.
    pub gone: HashSet<String>,
    pub has_changed_manifests: bool,
}

impl Label {
    /// It is beside the place, where nothing in the sandbox can write.
    fn file(place: &Path) -> PathBuf {
        place.with_added_extension("label")
    }

    /// Says that the place is idle and sound, so that the hand-back keeps it.
    pub fn attach(&self, place: &Path) -> Result<()> {
        if place.exists() { values::save(&Self::file(place), self) } else { Ok(()) }
    }

    /// Takes the label off a place, if it has one that can be read.
    pub fn detach(place: &Path) -> Result<Option<Self>> {
        let label = values::load(&Self::file(place)).ok().flatten();
        files::remove(&Self::file(place))?;
        Ok(label)
    }
}

/// A digest of all that shapes builds and installs and is not in the tree: the commands, the sandbox and the toolchains.
pub fn surroundings(settings: &Settings) -> String {
    let toolchains: Vec<Option<String>> = each(|it| it.warmth.toolchain).map(|part| state_of(part)).collect();
    let sandbox = settings.sandbox.is_on.then_some(&settings.sandbox);
    let (parallel, entries) = (&settings.parallel, &settings.checks.entries);
    let facts = (entries, &parallel.setup, &parallel.copy, &settings.cache.paths, sandbox, toolchains);
    hex_digest(format!("{facts:?}").as_bytes())
}

/// A program is known by its file, since asking each for its version would cost more than a warm place saves.
fn state_of(part: &str) -> Option<String> {
    if let Some(variable) = part.strip_prefix('$') {
        return std::env::var(variable).ok();
    }
    let file = match part.strip_prefix("~/") {
        Some(path) => std::env::home_dir()?.join(path),
        None => which::which(part).ok()?,
    };
    let file = dunce::canonicalize(file).ok()?;
    let metadata = file.metadata().ok()?;
    Some(format!("{file:?} {} {:?}", metadata.len(), metadata.modified().ok()))
}
