//! A project's folder as the finders see it, and what they find there.

use std::fs;
use std::path::{Path, PathBuf};

use crate::formats::document::{Document, readable_lines};

#[derive(Debug, Default)]
pub struct Detected {
    pub build: Option<String>,
    pub test: Option<String>,
    pub quality: Option<String>,
    /// What a new private repository or gate checkout needs before the gates can run.
    pub setup: Option<String>,
    pub copy: Vec<String>,
}

/// Runs `second` if `first` succeeds. Windows PowerShell has no `&&`.
pub fn both(first: &str, second: &str) -> String {
    if cfg!(windows) {
        format!("{first}; if ($?) {{ {second} }} else {{ exit 1 }}")
    } else {
        format!("{first} && {second}")
    }
}

/// Whether words that are added to this line of shell reach the program that it starts with.
pub fn is_one_command(line: &str) -> bool {
    !line.contains(['|', ';', '&', '<', '>', '(', '$', '`', '#', '\n'])
}

/// No manifest or lock file that is worth reading is larger.
const LARGEST_READ: u64 = 4 << 20;

pub struct Project<'a>(pub &'a Path);

impl Project<'_> {
    pub fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    pub fn text(&self, name: impl AsRef<Path>) -> Option<String> {
        let path = self.0.join(name);
        fs::metadata(&path).ok().filter(|it| it.is_file() && it.len() <= LARGEST_READ)?;
        Some(readable_lines(&Document::decode(fs::read(path).ok()?).ok()?.text))
    }

    /// The entries of `folder` and of the folders below it, to this many levels. Installed and hidden ones are left out.
    pub fn below(&self, folder: &str, levels: usize) -> Vec<PathBuf> {
        let mut all = Vec::new();
        let mut level = vec![self.0.join(folder)];
        for _ in 0..levels {
            level = level.iter().flat_map(|path| entries(path)).collect();
            level.retain(|path| !name_of(path).starts_with('.') && name_of(path) != "node_modules");
            all.extend(level.iter().cloned());
        }
        all
    }
}

/// What is in a folder, sorted by name.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.sort();
    paths
}

pub fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub fn is_installed(program: &str) -> bool {
    which::which(program).is_ok()
}

pub fn gates(build: Option<String>, test: Option<String>, quality: Option<String>) -> Detected {
    Detected { build, test, quality, ..Detected::default() }
}
