//! One task, from the executor's first call to its commit or its `[b]`.

use anyhow::Result;

use super::context::Run;
use super::job::Job;
use super::{claim, unverified, verified};
use crate::kernel::workspace::Workspace;

pub(super) async fn work(run: &Run, workspace: &mut Workspace, job: Job) -> Result<()> {
    if workspace.is_adopted() && !workspace.has_landed() {
        if claim::was_closed_by_the_user(run, workspace) {
            return claim::withdraw(workspace).await;
        }
        // From here on it may be the agent or the loop that closes the entry.
        workspace.assignment.forget_as_left(workspace.session().store())?;
    }
    if run.is_verified() {
        verified::work(run, workspace, job).await
    } else {
        unverified::work(run, workspace, job).await
    }
}
