//! Waits for what the gates need, such as a test database, when they fail on a branch that has no fault of its own.

use anyhow::Result;

use super::baseline::judge_base;
use super::passes::CachePolicy;
use super::runner::GateRunner;
use super::{Gate, GateFailure};
use crate::formats::plain_text::{clip, clip_start};
use crate::kernel::checkout::remote;
use crate::kernel::session::Session;
use crate::kernel::session::patience::Patience;
use crate::kernel::workspace::{Workspace, lifecycle, reconcile};
use crate::model::event::EventScope;
use crate::model::halt::Halt;

/// Gates the tip of the branch after each pause, in a workspace that holds no work. Says whether it has turned green.
pub async fn wait_out(
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
    failure: &GateFailure,
) -> Result<bool> {
    let session = runner.session();
    let mut patience = Patience::of(session);
    let reason = format!("{} fails without any task's work", failure.name());
    workspace.seat.leave();
    loop {
        reconcile::reconcile(workspace).await?;
        if !pause(session, &mut patience, &workspace.scope(), &reason).await? {
            return Ok(false);
        }
        // The user or another machine may have mended it.
        remote::catch_up(&workspace.checkout).await?;
        reconcile::after_absence(workspace, &workspace.assignment.base.tree()).await?;
        if workspace.is_private() {
            lifecycle::start_over(workspace).await?;
        }
        // Failures from before say nothing about any tree, and must not make a gate look flaky.
        runner.knowledge.passes.borrow_mut().forget_failures();
        if judge_base(runner, workspace, gates, CachePolicy::Never).await?.failure.is_none() {
            workspace.info(format!("{} passes again", failure.name()));
            return Ok(true);
        }
    }
}

/// Like `Patience::pause`, but the time cap only ends the waiting: red gates are the better thing to tell.
pub async fn pause(session: &Session, patience: &mut Patience, scope: &EventScope, reason: &str) -> Result<bool> {
    match patience.pause(session, scope, reason).await {
        Err(error) if Halt::is_cap(&error) => Ok(false),
        paused => paused,
    }
}

/// Ends the run after `wait_out` has failed.
pub fn not_recovered(failure: &GateFailure, diagnosis: &str) -> Halt {
    let headline = format!("{} fails without any task's work, and has not recovered", failure.name());
    ending(&headline, &failure.transcript(), diagnosis)
}

/// Ends a run whose gates are red by no task's fault. `diagnosis` is what the fixer said, if it was asked.
pub fn ending(headline: &str, output: &str, diagnosis: &str) -> Halt {
    let mut message = format!("{headline}\n{}", clip_start(output.trim(), 1500)).trim_end().to_owned();
    if !diagnosis.trim().is_empty() {
        message += &format!("\nThe fixer says: {}", clip(diagnosis.trim(), 1500));
    }
    Halt::needs_person(message).hint("no task was blamed, and the work is kept; make the gates pass and run again")
}
