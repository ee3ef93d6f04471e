//! Anyone can write an issue, so a task from GitHub reaches an agent only in the sandbox.

use crate::config::Settings;
use crate::formats::imported::has_open_github_task;
use crate::model::halt::Halt;
use crate::workflows::own_branch;

/// Fails if agents that are not confined would read such a task, unless the config file accepts that.
pub fn check(settings: &Settings, backlog: &str) -> Result<(), Halt> {
    if settings.sandbox.is_on || settings.sandbox.is_declined || !has_open_github_task(backlog) {
        return Ok(());
    }
    Err(own_branch::unconfined(&format!("{} has tasks from GitHub", settings.backlog.path)))
}
