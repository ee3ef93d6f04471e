//! Records the sandbox of a run, for whoever has to tidy up after it.

use std::path::PathBuf;

use anyhow::Result;

use crate::host::sandbox::Sandbox;
use crate::kernel::session::repository::Repository;
use crate::store::{files, values};

fn file(repository: &Repository) -> PathBuf {
    repository.store.tree.join("sandbox.json")
}

pub(super) fn adopt(repository: &Repository, sandbox: Sandbox) -> Result<()> {
    values::save(&file(repository), &sandbox)?;
    repository.host.set_sandbox(Some(sandbox));
    Ok(())
}

/// What a sandboxed run has left is read inside its sandbox, whoever reads it.
pub fn recall(repository: &Repository) -> Result<()> {
    repository.host.set_sandbox(values::load(&file(repository))?);
    Ok(())
}

/// The private repositories must be gone.
pub fn end(repository: &Repository) -> Result<()> {
    repository.host.set_sandbox(None);
    files::remove(&file(repository))
}
