//! Commits that complete no task: the plan, the pruning, and what a build changed.

use anyhow::Result;

use super::context::Run;
use super::{claim, commit_gate, commits, fixer, prompts};
use crate::kernel::judge::implement::{FailurePolicy, implement};
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::landing::{Landing, LandingOutcome};
use crate::kernel::workspace::{Workspace, sealing};

/// Under verification, whatever a hook or the fixer adds to the commit is gated.
pub(super) async fn commit(run: &Run, workspace: &mut Workspace, what: &str) -> Result<()> {
    commit_gate::pass(run, workspace, "").await?;
    let gates = run.current_gates();
    let message = || commits::message(run, what, &what.replacen(": ", ", ", 1));
    let mut repairs = 0;
    let mut was_fixer_idle = false;
    loop {
        let rejection = match run.pool.lander.land(workspace, &Landing::new(&gates, &message)).await? {
            LandingOutcome::Landed => return Ok(()),
            LandingOutcome::Rejected(rejection) => rejection,
        };
        let can_be_mended = matches!(rejection, Rejection::Refused(_) | Rejection::Red(_) | Rejection::Unproven { .. });
        if !can_be_mended || was_fixer_idle || repairs == fixer::most_repairs(run) {
            return Err(rejection.halt().into());
        }
        repairs += 1;
        workspace.warn(format!("not committed: {}", rejection.summary()));
        was_fixer_idle = !call_fixer(run, workspace, &rejection).await?;
    }
}

/// The backlog may be all that the commit holds, so this fixer's edits to it count. Says whether it changed anything.
async fn call_fixer(run: &Run, workspace: &mut Workspace, rejection: &Rejection) -> Result<bool> {
    let key = sealing::key(workspace).await?;
    let before = claim::remember_backlog(run, workspace).await?;
    let prompt = prompts::chore_fixer(&run.session, &rejection.summary(), &rejection.details())?;
    let call = fixer::fixer_call(run, workspace, prompt, rejection.reason()).await?;
    // The next commit shows whether it helped, with or without a reply.
    let _outcome = implement(workspace, &call, FailurePolicy::Outage).await?;
    let after = claim::take_edits(run, workspace, &before, call.role).await?;
    fixer::stop_for_question(workspace).await?;
    Ok(after != before || sealing::key(workspace).await? != key)
}
