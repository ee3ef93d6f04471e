//! Names the folders that go with a private repository.

use std::path::{Path, PathBuf};

/// The folder in which the sandbox keeps what a private repository's commands wrote elsewhere. They cannot see it.
pub fn box_of(repository: &Path) -> PathBuf {
    repository.with_added_extension("box")
}

/// A folder beside a private repository for what belongs to it and must not be in its tree.
pub fn sidecar_of(repository: &Path) -> PathBuf {
    repository.with_added_extension("own")
}

/// The folder that stands in for a private repository when something is only tried.
pub fn trial_folder(prefix: &Path) -> PathBuf {
    let mut name = prefix.as_os_str().to_owned();
    name.push(format!("trial-{}", std::process::id()));
    name.into()
}
