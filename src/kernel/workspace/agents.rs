//! Lets agents into a workspace, and looks at what they did however they end.

use anyhow::Result;

use super::overwriting::park_versions;
use super::reconcile::{after_commands, reconcile};
use super::rollback::revert_to;
use super::sealing::snapshot;
use super::{LastWriter, Workspace, in_place, private};
use crate::kernel::agent::call::Call;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::session::Session;
use crate::model::ids::{CommitId, Entry, TreeId};
use crate::model::role::{Access, Role};

/// What roles that must change nothing came to.
pub struct Reading<T> {
    pub result: T,
    /// The paths that they changed all the same. Those changes are parked and undone.
    pub changed: Vec<String>,
}

/// A call about the workspace's task. The work is checked out for it.
pub async fn call_for<'a>(workspace: &mut Workspace, role: Role, access: Access, prompt: Prompt) -> Result<Call<'a>> {
    Ok(Call {
        directory: private::open(workspace).await?.directory,
        scope: workspace.scope(),
        task: Some(workspace.task().clone()).filter(|task| !task.is_chore()),
        env: workspace.environment(),
        earlier_calls: workspace.assignment.finished_calls.clone(),
        ..Call::new(workspace.session(), role, access, prompt)
    })
}

/// Makes calls by roles that may change the files.
pub async fn with_writers<T>(workspace: &mut Workspace, calls: impl AsyncFnOnce(&Session) -> Result<T>) -> Result<T> {
    after_commands(workspace).await?;
    if !workspace.is_private() {
        in_place::remember_stash(workspace).await?;
    }
    workspace.forget_changes();
    workspace.files.last_writer = LastWriter::Agent;
    workspace.files.has_agent_commits = false;
    workspace.assignment.has_agent = true;
    workspace.save()?;
    let result = calls(workspace.session()).await;
    let problem = reconcile(workspace).await.err();
    // While this is set, the hand-back undoes what an agent had no right to do.
    workspace.assignment.has_agent = problem.is_some();
    workspace.save()?;
    let result = result?;
    problem.map_or(Ok(result), Err)
}

/// Makes calls by roles that must change nothing.
pub async fn with_readers<T>(
    workspace: &mut Workspace,
    calls: impl AsyncFnOnce(&Session) -> Result<T>,
) -> Result<Reading<T>> {
    let before = snapshot(workspace).await?;
    let base = workspace.assignment.base.clone();
    let artifacts = workspace.files.artifacts.clone();
    let user_files_before = workspace.assignment.user_files.len();
    // A reader's commits never stand.
    let was_verified = std::mem::replace(&mut workspace.assignment.is_verified, true);
    let result = with_writers(workspace, calls).await;
    workspace.assignment.is_verified = was_verified;
    let before = with_users_commits(workspace, before, &base).await?;
    let mut changed = revert_to(workspace, &before, "changes by a read-only role").await?;
    // A judge that runs the tests makes again what the gates make, and that is no change.
    changed.retain(|path| !artifacts.names(path));
    let user_files = &mut workspace.assignment.user_files;
    let of_the_user = user_files.split_off(user_files_before.min(user_files.len()));
    park_versions(workspace, &of_the_user, "changes by a read-only role").await?;
    changed.extend(of_the_user.into_iter().map(|(path, _)| path));
    Ok(Reading { result: result?, changed })
}

/// `tree` with what the user has committed since `base`, so that going back to it undoes none of that.
async fn with_users_commits(workspace: &Workspace, tree: TreeId, base: &CommitId) -> Result<TreeId> {
    let committed = workspace.git()?.differences(&base.tree(), &workspace.assignment.base.tree()).await?;
    let entries: Vec<Entry> = committed.into_iter().map(|difference| (difference.path, difference.to)).collect();
    workspace.git()?.tree_with_entries(&tree, &entries).await
}
