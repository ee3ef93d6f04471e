//! What a run keeps on disk.

pub mod answers;
pub mod assignment;
pub mod control;
pub mod files;
pub mod journal;
#[cfg(test)]
mod journal_properties;
pub mod lock;
mod notes;
pub mod passes;
pub mod runs;
pub mod task_master;
pub mod test_runs;
pub mod totals;
pub mod transcripts;
pub mod trust;
pub mod values;

use std::path::{Path, PathBuf};

use crate::host::os;

/// The version of every stored format. Raising it needs a migration and a new fixture.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug)]
pub struct Store {
    /// Journals, notes and remembered passes. Deleting it loses no work.
    pub state: PathBuf,
    /// The lock, and who owns which uncommitted file. These facts belong to the working tree, so
    /// they stay with it when the state folder is moved or deleted.
    pub tree: PathBuf,
}

impl Store {
    pub fn new(git_directory: &Path, state: Option<PathBuf>) -> Self {
        Self {
            state: state.unwrap_or_else(|| git_directory.join("agentic-loop")),
            tree: git_directory.join("agentic-loop-tree"),
        }
    }

    /// Keeps other users from the runs and from the copies of the user's files, whichever release wrote them.
    pub fn close_to_others(&self) {
        for folder in [&self.state.join("runs"), &self.tree] {
            // Some file systems have no permissions.
            let _ = std::fs::create_dir_all(folder).and_then(|()| os::close_to_others(folder));
        }
    }

    /// The folder of what cannot be parked on a ref.
    pub fn kept(&self) -> PathBuf {
        self.tree.join("kept")
    }
}

/// Our folder among the user's own data, outside every repository.
pub fn user_directory() -> Option<PathBuf> {
    os::user_state_directory().map(|directory| directory.join("agentic-loop"))
}
