//! What happens when a task's work is found wanting: the review, the blame and the fixer.

use anyhow::Result;

use super::claim::{self, CallEnd, Undo};
use super::task::{self, Job};
use super::{Run, baseline, matrix, prompts};
use crate::formats::plain_text::counted;
use crate::kernel::agent::call::Call;
use crate::kernel::gate::baseline::{Blame, blame};
use crate::kernel::judge::assess;
use crate::kernel::judge::check::{Checked, check};
use crate::kernel::judge::implement::{FailurePolicy, implement};
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::judge::repair::{RepairDecision, RepairPolicy};
use crate::kernel::judge::review::Approval;
use crate::kernel::workspace::agents::call_for;
use crate::kernel::workspace::{Workspace, snapshot};
use crate::model::role::{Access, Role};

/// Counts a repair, unless they are used up or the last one changed nothing.
pub(super) async fn may_repair(run: &Run, workspace: &mut Workspace, job: &mut Job, summary: &str) -> Result<bool> {
    let settings = &run.session.settings;
    let most = if run.is_verified() { settings.verify.max_repairs } else { settings.cadence.fixes_failures.into() };
    let failure = Some(format!("{summary} on {}", snapshot::key(workspace).await?));
    let policy = RepairPolicy { most_repairs: most as usize, most_idle_repairs: Some(1) };
    if policy.decide(job.repairs as usize, u32::from(job.last_failure == failure)) != RepairDecision::Repair {
        return Ok(false);
    }
    job.repairs += 1;
    job.last_failure = failure;
    Ok(true)
}

pub(super) async fn after_rejection(
    run: &Run,
    workspace: &mut Workspace,
    job: &mut Job,
    rejection: Rejection,
) -> Result<task::Stage> {
    if let Rejection::Red(failure) = &rejection {
        let mut gates = matrix::gates_for(run, &job.entries);
        gates.retain(|gate| gate.entry == failure.entry || gate.entry.is_none() || failure.entry.is_none());
        // Whoever fixes the branch needs the queue.
        run.pool.lander.queue.release(workspace.worker);
        let fix =
            async |workspace: &mut Workspace, failure| baseline::fix_baseline(run, workspace, &gates, failure).await;
        if blame(&run.pool.runner, workspace, &gates, fix).await? == Blame::Parent {
            let is_lost = workspace.stage::<Job>()?.is_none();
            return Ok(if is_lost { task::Stage::Execute } else { task::first_check(run) });
        }
    }
    match rejection {
        Rejection::UserFiles(_) | Rejection::Conflict(_) => Ok(task::Stage::Park(Some(rejection.summary()))),
        _ => match repair_or_park(run, workspace, job, rejection.summary(), rejection.details()).await? {
            task::Stage::Park(_) if !run.is_verified() => {
                // The next run gets a repair of its own.
                job.repairs = 0;
                job.last_failure = None;
                workspace.keep_stage(job)?;
                Err(rejection.halt().into())
            }
            next => Ok(next),
        },
    }
}

async fn repair_or_park(
    run: &Run,
    workspace: &mut Workspace,
    job: &mut Job,
    summary: String,
    output: String,
) -> Result<task::Stage> {
    if may_repair(run, workspace, job, &summary).await? {
        workspace.warn(format!("not landed: {summary}"));
        return Ok(task::Stage::Repair { summary, output });
    }
    Ok(task::Stage::Park(Some(format!("{summary}, after {}", counted(job.repairs, "repair")))))
}

/// Under verification the last repair gets the planner's stronger model.
pub(super) async fn call_fixer(
    run: &Run,
    workspace: &mut Workspace,
    summary: &str,
    output: &str,
    repair: u32,
) -> Result<()> {
    let is_last = run.is_verified() && repair >= run.session.settings.verify.max_repairs;
    let before = claim::remember_backlog(run, workspace).await?;
    let prompt = prompts::fixer(&run.session, workspace.task(), summary, output)?;
    let call = Call {
        role_prompt: Some(&run.role_prompts.0.executor),
        model_of: if is_last { Role::Planner } else { Role::Fixer },
        takes_instructions: true,
        ..call_for(workspace, Role::Fixer, Access::Full, prompt)
    };
    let called = implement(workspace, &call, FailurePolicy::Outage).await;
    if run.is_verified() {
        claim::undo_marks(run, workspace, Undo::AllEntries).await?;
    } else {
        // Reading the report restores a damaged backlog. A fixer's claim counts for nothing.
        claim::read_report(run, workspace, &before, CallEnd::Finished).await?;
    }
    // The gates judge what is there, whether or not the fixer ended with a reply.
    let _outcome = called?;
    Ok(())
}

/// The gates go first, so that no review is spent on work that does not build.
pub(super) async fn review(run: &Run, workspace: &mut Workspace, job: &mut Job) -> Result<task::Stage> {
    if let Checked::Rejected(rejection) =
        check(&run.pool.runner, workspace, &matrix::gates_for(run, &job.entries)).await?
    {
        return after_rejection(run, workspace, job, rejection).await;
    }
    let before = claim::remember_backlog(run, workspace).await?;
    let patch = snapshot::patch(workspace).await?;
    let call = call_for(workspace, Role::Reviewer, Access::ReadOnly, prompts::reviewer(workspace.task(), &patch));
    let reviewed = assess::review(workspace, &call, Approval::NoMajorFinding).await;
    if claim::read(&workspace.git.file(run.backlog_path())).as_ref() != Some(&before) {
        claim::undo_marks(run, workspace, Undo::AllEntries).await?;
    }
    let review = reviewed?;
    if review.passes(Approval::NoMajorFinding) {
        return Ok(task::Stage::Land);
    }
    let summary = review.summary();
    repair_or_park(run, workspace, job, summary, review.lines().join("\n")).await
}
