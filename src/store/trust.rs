//! The projects in which the user lets agents act unasked. Kept outside them, so that none can trust itself.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::files;
use crate::formats::digest::hex_digest;

fn record(root: &Path) -> Option<PathBuf> {
    let name = hex_digest(root.as_os_str().as_encoded_bytes());
    Some(super::user_directory()?.join("trusted").join(format!("{name}.json")))
}

pub fn is_trusted(root: &Path) -> bool {
    let stored: Option<String> = record(root).and_then(|path| files::load(&path).ok().flatten());
    stored.is_some_and(|stored| stored == root.to_string_lossy())
}

pub fn set_trusted(root: &Path, trusted: bool) -> Result<()> {
    let path = record(root).context("there is no home folder in which to record trust; set HOME")?;
    if trusted { files::save(&path, &root.to_string_lossy()) } else { files::remove(&path) }
}
