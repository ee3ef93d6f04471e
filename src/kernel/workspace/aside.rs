//! Runs a chore while an assignment's own work waits, where a crash finds it as it was.

use anyhow::Result;

use super::{Workspace, lifecycle, private, shelf};
use crate::model::task::Task;

/// Runs `step` on the tip of the branch, as an assignment of its own.
pub async fn without_the_work<T>(
    workspace: &mut Workspace,
    title: &str,
    step: impl AsyncFnOnce(&mut Workspace) -> Result<T>,
) -> Result<T> {
    let chore = async |workspace: &mut Workspace| {
        lifecycle::begin(workspace, Task::chore(title), true).await?;
        let result = step(workspace).await?;
        lifecycle::close(workspace).await?;
        Ok(result)
    };
    if workspace.is_private() {
        private::release(workspace).await?;
        let label = format!("{}-aside", workspace.label);
        let mut other = Workspace::private(&workspace.checkout, &workspace.repositories, label);
        other.worker = workspace.worker;
        return chore(&mut other).await;
    }
    // The user's tree has room for one piece of work.
    let suspended = shelf::suspend(workspace).await?;
    let result: Result<T> = chore(workspace).await;
    if result.is_ok() {
        shelf::adopt(workspace, suspended).await?;
    }
    result
}
