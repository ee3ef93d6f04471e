//! The projects in which the user lets agents act unasked, and the configs that they have run. The records are kept
//! outside the projects, so that none can trust itself.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{files, values};
use crate::formats::digest::hex_digest;

fn name_of(root: &Path) -> String {
    hex_digest(root.as_os_str().as_encoded_bytes())
}

fn record_path(root: &Path) -> Option<PathBuf> {
    Some(super::user_directory()?.join("trusted").join(format!("{}.json", name_of(root))))
}

/// The folder has a record for each config that was run in this project, named by the digest of its content.
fn run_configs(root: &Path) -> Option<PathBuf> {
    Some(super::user_directory()?.join("run-configs").join(name_of(root)))
}

fn config_record(root: &Path, config: &Path) -> Option<PathBuf> {
    Some(run_configs(root)?.join(format!("{}.json", hex_digest(&std::fs::read(config).ok()?))))
}

pub fn is_trusted(root: &Path) -> Result<bool> {
    let Some(path) = record_path(root) else { return Ok(false) };
    let stored: Option<String> = values::load(&path)?;
    Ok(stored.is_some_and(|stored| stored == root.to_string_lossy()))
}

/// Taking the trust back also forgets the configs that were run.
pub fn set_trusted(root: &Path, trusted: bool) -> Result<()> {
    let path = record_path(root).context("there is no home folder in which to record trust; set HOME")?;
    if trusted {
        return values::save(&path, &root.to_string_lossy());
    }
    [path].into_iter().chain(run_configs(root)).try_for_each(|path| files::remove(&path))
}

/// Whether the user has run this project with the config as it is now.
pub fn has_run(root: &Path, config: &Path) -> bool {
    config_record(root, config).is_some_and(|record| record.exists())
}

pub fn note_run(root: &Path, config: &Path) -> Result<()> {
    config_record(root, config).map_or(Ok(()), |record| values::save(&record, &config.to_string_lossy()))
}
