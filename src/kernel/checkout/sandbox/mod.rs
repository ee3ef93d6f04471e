//! Plans the sandbox of a run, and proves that it works.

mod mounts;
pub mod network;
mod record;
mod registries;
pub mod secret_files;
mod trial;

use anyhow::Result;

pub use self::record::{end, recall};
use self::trial::Trial;
use super::private::registry;
use crate::config::Settings;
use crate::config::sandbox::Hosts;
use crate::host::sandbox::{self, Sandbox, Tool};
use crate::kernel::agent::credentials;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;

pub struct Plan {
    pub sandbox: Sandbox,
    /// What the user should know about folders that could not be made writable.
    pub warnings: Vec<String>,
}

/// Fails with exit code 2 unless a command has run in this very sandbox. It changes nothing for later commands.
pub async fn plan(repository: &Repository, settings: &Settings) -> Result<Plan> {
    let prefix = registry::common_prefix(repository)?;
    let mut trial = Trial::new(&prefix)?;
    let wanted = &settings.sandbox;
    let (tool, warnings) = match wanted.wrapper.split_first() {
        Some((program, arguments)) => {
            let found = which::which_in(program, std::env::var_os("PATH"), &settings.root).map_err(|_| {
                Halt::bad_input(format!("`sandbox.wrapper` names `{program}`, which cannot be run"))
                    .hint("install it, or correct the name")
            })?;
            let words = [&[found.to_string_lossy().into_owned()], arguments].concat();
            (Tool::Wrapper(words), Vec::new())
        }
        None => {
            let (bubblewrap, warnings) = mounts::plan(repository, settings, &mut trial).await?;
            (Tool::Bubblewrap(bubblewrap), warnings)
        }
    };
    let mut sandbox = Sandbox {
        prefix,
        tool,
        hidden_variables: [credentials::all().variables, wanted.hide.variables.clone()].concat(),
        kept_variables: wanted.keep.variables.clone(),
        lands_in_checkout: settings.commits.branch_pattern.is_none(),
    };
    trial.prove(&sandbox, &repository.layout).await?;
    if let Hosts::Listed(_) = wanted.hosts {
        sandbox = trial.closed(&sandbox).await?;
    }
    Ok(Plan { sandbox, warnings })
}

/// Whether the sandbox works on this machine with no settings.
pub async fn needs_no_tuning(repository: &Repository) -> Result<bool> {
    let mut trial = Trial::new(&registry::common_prefix(repository)?)?;
    Ok(mounts::needs_no_tuning(&mut trial).await)
}

/// From here on, commands in private repositories run inside. Returns what the user should be told.
pub async fn start(repository: &Repository, settings: &Settings) -> Result<Vec<String>> {
    registry::note(repository, &sandbox::trial_folder(&registry::common_prefix(repository)?))?;
    // A folder can be hidden only if it is there when a command starts, and this one may be filled at any moment.
    std::fs::create_dir_all(repository.store.kept())?;
    let Plan { sandbox, warnings } = plan(repository, settings).await?;
    record::adopt(repository, sandbox)?;
    Ok(warnings)
}
