//! A project's folder as the finders see it, and what they find there.

use std::path::{Path, PathBuf};

use crate::config::file::Gates;
use crate::formats::document::readable_lines;
use crate::store::files;

#[derive(Debug, Default)]
pub struct Detected {
    pub gates: Gates,
    /// What a new private repository or gate checkout needs before the gates can run.
    pub setup: Option<String>,
    pub copy: Vec<String>,
}

/// Runs `second` if `first` succeeds. Windows PowerShell has no `&&`.
pub(super) fn both(first: &str, second: &str) -> String {
    if cfg!(windows) {
        format!("{first}; if ($?) {{ {second} }} else {{ exit 1 }}")
    } else {
        format!("{first} && {second}")
    }
}

pub(super) struct Project<'a>(pub(super) &'a Path);

impl Project<'_> {
    pub(super) fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    pub(super) fn text(&self, name: impl AsRef<Path>) -> Option<String> {
        files::read_document(&self.0.join(name), files::CONFIG_LIMIT).ok()?.map(|file| readable_lines(&file.text))
    }

    /// The entries of `folder` and of the folders below it, to this many levels. Installed and hidden ones are left out.
    pub(super) fn below(&self, folder: &str, levels: usize) -> Vec<PathBuf> {
        let mut all = Vec::new();
        let mut level = vec![self.0.join(folder)];
        for _ in 0..levels {
            level = level.iter().flat_map(|path| files::children(path)).collect();
            level.retain(|path| !name_of(path).starts_with('.') && name_of(path) != "node_modules");
            all.extend(level.iter().cloned());
        }
        all
    }
}

pub(super) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub fn is_installed(program: &str) -> bool {
    which::which(program).is_ok()
}

pub(super) fn gates(build: Option<String>, test: Option<String>, quality: Option<String>) -> Detected {
    Detected { gates: Gates { build, test, quality, ..Gates::default() }, ..Detected::default() }
}
