//! The projects in which the user lets agents act unasked. The record is kept outside them, so that none can
//! trust itself.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{files, values};
use crate::formats::digest::hex_digest;

fn record_path(root: &Path) -> Option<PathBuf> {
    let name = hex_digest(root.as_os_str().as_encoded_bytes());
    Some(super::user_directory()?.join("trusted").join(format!("{name}.json")))
}

pub fn is_trusted(root: &Path) -> Result<bool> {
    let Some(path) = record_path(root) else { return Ok(false) };
    let stored: Option<String> = values::load(&path)?;
    Ok(stored.is_some_and(|stored| stored == root.to_string_lossy()))
}

pub fn set_trusted(root: &Path, trusted: bool) -> Result<()> {
    let path = record_path(root).context("there is no home folder in which to record trust; set HOME")?;
    if trusted { values::save(&path, &root.to_string_lossy()) } else { files::remove(&path) }
}
