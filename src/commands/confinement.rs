//! The flags that turn the sandbox on and off, and the memory that a night has needed it.

use std::path::PathBuf;

use anyhow::Result;

use crate::store::{Store, values};

#[derive(clap::Args, Clone, Copy, Debug, Default)]
pub struct Confinement {
    /// Confine agents, gates and hooks to their private repository; the work is then verified
    #[arg(long, overrides_with = "no_sandbox")]
    sandbox: bool,
    /// Run them with your own rights, whatever the config says
    #[arg(long)]
    no_sandbox: bool,
}

impl Confinement {
    /// Whether the user wants the sandbox, if they have said.
    pub fn choice(self) -> Option<bool> {
        (self.sandbox || self.no_sandbox).then_some(self.sandbox)
    }
}

/// A night's code outlasts its journal, and is there under any `--state-dir`. So the mark belongs to the working tree.
fn mark(store: &Store) -> PathBuf {
    store.tree.join("was-sandboxed.json")
}

pub fn note_sandboxed_night(store: &Store) -> Result<()> {
    values::save(&mark(store), &true)
}

/// Whether the repository may hold code that has only ever run in the sandbox.
pub fn has_had_sandboxed_night(store: &Store) -> Result<bool> {
    Ok(mark(store).exists() || store.runs()?.iter().any(|run| run.checkpoint.ledger.is_sandboxed))
}
