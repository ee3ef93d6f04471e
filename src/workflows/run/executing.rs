//! The executor's call on one task, and what it came to.

use anyhow::Result;

use super::claim::{self, CallEnd};
use super::context::Run;
use super::job::{Claim, Job, Stage, Step};
use super::prompts;
use super::set_aside::SetAside;
use crate::formats::backlog::Backlog;
use crate::formats::plain_text::{clip_start, counted, listed};
use crate::kernel::agent::call::Call;
use crate::kernel::judge::check::needed_user_files;
use crate::kernel::judge::implement::{FailurePolicy, earlier_edits, implement};
use crate::kernel::workspace::agents::call_for;
use crate::kernel::workspace::sealing::has_work;
use crate::kernel::workspace::{Workspace, ready_made};
use crate::model::outcome::{Failure, FailureKind, Outcome, Reply};
use crate::model::remarks::BlockReason;
use crate::model::role::{Access, Role};

/// How an attempt at a task has ended. Unless it was cut short, the job has the executor's report.
pub(super) enum Attempt {
    Finished(Outcome),
    /// An earlier process died during the call.
    Interrupted,
    /// The run ends for this reason, and the executor has claimed nothing.
    CutShort(anyhow::Error),
    /// There is nothing to judge, and this stage follows.
    Void(Option<Stage>),
}

/// Calls the executor, or finds out how far the call of an earlier process got.
pub(super) async fn attempt(run: &Run, workspace: &mut Workspace, job: &mut Job) -> Result<Attempt> {
    match job.stage {
        Stage::Executing => resume(run, workspace, job).await,
        _ => execute(run, workspace, job).await,
    }
}

async fn execute(run: &Run, workspace: &mut Workspace, job: &mut Job) -> Result<Attempt> {
    let before = claim::remember_backlog(run, workspace).await?;
    let backlog = Backlog::parse(&before.text);
    let Some(task) = backlog.find(workspace.task()).map(|index| backlog.task(&backlog.entries[index])) else {
        return claim::withdraw(workspace).await.map(|()| Attempt::Void(None));
    };
    // Its author may have reworded the task since it was assigned.
    workspace.assignment.task = task.clone();
    if job.handover.is_empty() {
        job.handover = ready_made::take_up_draft(workspace).await?.unwrap_or_default();
    }
    workspace.keep_stage(&Job { stage: Stage::Executing, ..job.clone() })?;
    let file = workspace.git()?.file(run.backlog_path());
    let is_settled = || claim::read(&file).is_none_or(|now| Backlog::parse(&now.text).find(&task).is_none());
    let call = Call {
        role_prompt: Some(&run.role_prompts.0.executor),
        takes_instructions: true,
        is_settled: Some(&is_settled),
        ..call_for(workspace, Role::Executor, Access::Full, prompts::executor(&run.session, &task, &job.handover)?)
            .await?
    };
    let outcome = match implement(workspace, &call, FailurePolicy::CallerDecides).await {
        Err(error) if !is_settled() => {
            // Whatever happens to the entry from here on is the user's doing, not a claim.
            job.handover = after_interruption(workspace).await.unwrap_or_default();
            workspace.keep_stage(job)?;
            return Ok(Attempt::CutShort(error));
        }
        called => called?,
    };
    if let Ok(reply) = &outcome {
        job.executors_reply = clip_start(reply.text.trim(), 3000).into_owned();
    }
    job.report = claim::read_report(run, workspace, &before, backlog, CallEnd::Finished).await?;
    Ok(Attempt::Finished(outcome))
}

async fn resume(run: &Run, workspace: &mut Workspace, job: &mut Job) -> Result<Attempt> {
    let Some(before) = claim::read(&workspace.assignment.attachment(workspace.session().store())) else {
        return Ok(Attempt::Void(Some(Stage::Execute)));
    };
    job.report =
        claim::read_report(run, workspace, &before, Backlog::parse(&before.text), CallEnd::Interrupted).await?;
    // An entry that went while the loop was down, with nothing to show for it, was withdrawn.
    let is_withdrawn = job.report.claim == Claim::Done(None) && !claim::has_changes(workspace).await?;
    Ok(if is_withdrawn { Attempt::Void(Some(Stage::Execute)) } else { Attempt::Interrupted })
}

/// Why the work cannot go on, whatever the executor claims.
pub(super) fn reason_to_stop(workspace: &Workspace) -> Option<BlockReason> {
    let needed_files = || needed_user_files(workspace).map(|rejection| BlockReason::GivenUp(rejection.summary()));
    workspace.assignment.remarks.question_as_reason().or_else(needed_files)
}

/// Chooses what follows an attempt that did not finish the task. With no outcome, it was interrupted.
pub(super) async fn after_unfinished(
    run: &Run,
    workspace: &mut Workspace,
    job: &mut Job,
    outcome: Option<Outcome>,
) -> Step {
    if let Some(outcome) = outcome {
        return count_failed_attempt(run, workspace, job, outcome).await;
    }
    job.handover = after_interruption(workspace).await?;
    Ok(Some(Stage::Execute))
}

/// Returns what the next attempt is told about an interrupted one.
async fn after_interruption(workspace: &mut Workspace) -> Result<String> {
    if !has_work(workspace).await? {
        return Ok(String::new());
    }
    Ok(format!("An earlier attempt was interrupted. {}", leftovers(workspace).await?))
}

async fn leftovers(workspace: &mut Workspace) -> Result<String> {
    let Some(paths) = earlier_edits(workspace).await? else { return Ok("It left no changes.".into()) };
    Ok(format!("Its unfinished edits are still in the tree: {paths}. Check them and carry on from there."))
}

/// Counts a call that left the task open, and chooses between another attempt and giving up.
async fn count_failed_attempt(run: &Run, workspace: &mut Workspace, job: &mut Job, outcome: Outcome) -> Step {
    let most = run.session.settings.cadence.max_strikes;
    let has_changes = has_work(workspace).await?;
    let outcome = match outcome {
        Ok(Reply { denied_tools, .. }) if !denied_tools.is_empty() && !has_changes => Err(Failure::new(
            FailureKind::Denied,
            format!("it was denied {} and changed nothing", listed(denied_tools)),
        )),
        other => other,
    };
    let what = match (&job.report.claim, &outcome) {
        (Claim::Damage, _) => "the executor deleted or cut short the backlog".into(),
        (Claim::Done(_), Ok(_)) => "the executor ticked the task, changed nothing and gave no `NO CHANGE:`".into(),
        (_, Ok(_)) => "the executor left the task open".into(),
        (_, Err(failure)) => failure.message.clone(),
    };
    let is_progress = outcome.is_ok() && workspace.has_agent_commits() && job.part_commits < most;
    if is_progress {
        job.part_commits += 1;
    } else {
        job.strikes += 1;
    }
    let is_out_of_context = outcome.as_ref().is_err_and(|failure| failure.kind == FailureKind::Context);
    if job.strikes < most && !is_out_of_context {
        workspace.warn(format!("{what}; trying again"));
        let last_words =
            outcome.map_or(String::new(), |reply| format!("\nIt ended with: {}", clip_start(reply.text.trim(), 600)));
        job.handover =
            format!("An earlier attempt did not finish: {what}. {}{last_words}", leftovers(workspace).await?);
        return Ok(Some(Stage::Execute));
    }
    match outcome {
        Err(failure) if FailurePolicy::OutageOrDenial.ends_the_run(failure.kind) => {
            job.handover = after_interruption(workspace).await?;
            workspace.keep_stage(&Job { stage: Stage::Execute, strikes: 0, ..job.clone() })?;
            Err(failure.halt(Role::Executor).into())
        }
        Err(failure) if failure.kind == FailureKind::Unknown && !has_changes => {
            let task = workspace.task().clone();
            let replies = run.session.ledger().replies;
            workspace.keep_stage(&Job::new(job.entries.clone()))?;
            run.set_aside.add(SetAside { task, failure, replies });
            Ok(None)
        }
        _ => Ok(Some(Stage::giving_up(format!("{what} ({})", counted(job.strikes, "attempt"))))),
    }
}
