//! What all of `run`'s commits share: the subject's prefix, and the pruning of the backlog.

use anyhow::Result;

use super::{Run, matrix};
use crate::formats::backlog_edit;
use crate::kernel::landing::{Landing, LandingOutcome};
use crate::kernel::workspace::Workspace;

pub(super) fn subject(run: &Run, text: &str) -> String {
    format!("{}: {text}", run.session.settings.commits.prefix)
}

/// Makes a commit that completes no task. Under verification, whatever a hook adds to it is gated.
pub(super) async fn commit_chore(run: &Run, workspace: &mut Workspace, what: &str) -> Result<()> {
    let gates = matrix::current_gates(run);
    match run.pool.lander.land(workspace, &Landing::new(&gates, &|| subject(run, what))).await? {
        LandingOutcome::Landed => Ok(()),
        LandingOutcome::Rejected(rejection) => Err(rejection.halt().into()),
    }
}

/// Returns the backlog without its finished tasks, if the settings ask for that.
pub(super) fn pruned(run: &Run, text: impl AsRef<str> + Into<String>) -> String {
    if run.session.settings.backlog.prunes { backlog_edit::prune(text.as_ref()) } else { text.into() }
}
