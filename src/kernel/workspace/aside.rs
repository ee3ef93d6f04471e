//! Lends a workspace to a chore while its own work waits on the shelf, where a crash finds it as it was.

use anyhow::Result;

use super::{Workspace, lifecycle, rescue, shelf};
use crate::model::ids::{CommitId, TreeId};
use crate::model::task::Task;

/// Runs `step` on the tip of the branch as an assignment of its own, and takes the work up again.
pub async fn without_the_work<T>(
    workspace: &mut Workspace,
    title: &str,
    step: impl AsyncFnOnce(&mut Workspace) -> Result<T>,
) -> Result<T> {
    let suspended = shelf::suspend(workspace).await?;
    lifecycle::begin(workspace, Task::chore(title), true).await?;
    let result = step(workspace).await?;
    lifecycle::close(workspace).await?;
    shelf::adopt(workspace, suspended).await?;
    Ok(result)
}

/// The same for a step that may return a new base and a tree on top of it, which then take the place of the work.
/// Says whether it did.
pub async fn to_replace_the_work(
    workspace: &mut Workspace,
    title: &str,
    step: impl AsyncFnOnce(&mut Workspace) -> Result<Option<(CommitId, TreeId)>>,
) -> Result<bool> {
    let mut suspended = shelf::suspend(workspace).await?;
    lifecycle::begin(workspace, Task::chore(title), true).await?;
    let replacement = step(workspace).await?;
    if let Some((base, tree)) = replacement.clone() {
        suspended.base = base;
        rescue::put_on_shelf(workspace.checkout.git(), &workspace.git, &mut suspended, tree).await?;
        suspended.save(workspace.session().store())?;
    }
    lifecycle::close(workspace).await?;
    shelf::adopt(workspace, suspended).await?;
    Ok(replacement.is_some())
}
