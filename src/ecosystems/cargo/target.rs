//! Cargo's build folder, and the part of it that another tree can use.
//!
//! That is the builds of packages from a registry or from git, which the lock file pins. The project's own packages are
//! left out: they would be built again anyway, and they hold the path and the uncommitted code of the tree they are from.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::ecosystems::description::{Maker, Seeding, WarmFolder};
use crate::ecosystems::project::{Project, entries, name_of};

const MARKER: &str = "CACHEDIR.TAG";

pub(super) const TARGET: WarmFolder = WarmFolder {
    recognises: |folder| folder.ends_with("target") && folder.join(MARKER).exists(),
    variables: &["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"],
    maker: Maker::StrictBuild,
    remembered_settings: &[],
    seeding: Some(Seeding { manifest: "Cargo.toml", parts }),
};

fn parts(target: &Path, project: &Project<'_>) -> Vec<PathBuf> {
    let lock = project.text(target.with_file_name("Cargo.lock")).or_else(|| project.text("Cargo.lock"));
    let pinned = pinned_packages(&lock.unwrap_or_default());
    let mut parts = Vec::new();
    // A profile's folder is one further down when the build is for another platform.
    for profile in Project(target).below(".", 2) {
        let is_pinned = |unit: &PathBuf| name_and_hash(unit).is_some_and(|(package, _)| pinned.contains(package));
        let units: Vec<PathBuf> = entries(&profile.join(".fingerprint")).into_iter().filter(is_pinned).collect();
        let hashes: HashSet<&str> = units.iter().filter_map(|unit| Some(name_and_hash(unit)?.1)).collect();
        let mut files = [entries(&profile.join("deps")), entries(&profile.join("build"))].concat();
        files.retain(|file| name_and_hash(file).is_some_and(|(_, hash)| hashes.contains(hash)));
        // Cargo writes a fingerprint last, so in this order a build that is going on cannot pass for a finished one.
        parts.extend(units.into_iter().chain(files));
    }
    if !parts.is_empty() {
        parts.extend(Some(target.join(MARKER)).filter(|marker| marker.exists()));
    }
    parts
}

/// The names of the packages that come from elsewhere, and have no namesake in the project.
fn pinned_packages(lock: &str) -> HashSet<String> {
    let lock: toml::Table = lock.parse().unwrap_or_default();
    let names = |has_source: bool| -> HashSet<String> {
        let packages = lock.get("package").and_then(toml::Value::as_array).into_iter().flatten();
        let chosen = packages.filter(|package| package.get("source").is_some() == has_source);
        chosen.filter_map(|package| Some(package.get("name")?.as_str()?.to_owned())).collect()
    };
    &names(true) - &names(false)
}

/// All that belongs to one build of a package is called `NAME-HASH`, perhaps with extensions.
fn name_and_hash(path: &Path) -> Option<(&str, &str)> {
    name_of(path).split('.').next()?.rsplit_once('-')
}
