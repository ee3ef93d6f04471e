//! One task under verification: the executor's tick is only a claim, and the entry stays open until the work has landed.

use std::time::Duration;

use anyhow::Result;

use super::claim::{self, Undo};
use super::context::Run;
use super::executing::{self, Attempt};
use super::job::{Claim, Job, Report, Stage, Step};
use super::repair::{self, first_check};
use super::{blocking, commits, fixer};
use crate::formats::backlog::Backlog;
use crate::formats::backlog_edit;
use crate::formats::plain_text::clip;
use crate::kernel::checkout::remote::OnRefusal;
use crate::kernel::gate::Gate;
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::landing::{Landing, LandingOutcome, Redo, Resolution};
use crate::kernel::session::driver::drive;
use crate::kernel::workspace::Workspace;
use crate::model::remarks::BlockReason;

/// From the second conflict on, a task is resolved with the queue to itself, so only other machines can cause more.
const MOST_CONFLICTS: u32 = 8;
/// A remote that refuses a push for longer than this is asked whether it takes other commits.
const BRIEF_REFUSAL: Duration = Duration::from_secs(60);

pub(super) async fn work(run: &Run, workspace: &mut Workspace, job: Job) -> Result<()> {
    run.streak.borrow_mut().note_begun(&workspace.assignment.step);
    // Until an agent has run again, differences in the backlog may be the user's.
    let mut undo = if workspace.is_adopted() { Undo::OwnEntry } else { Undo::AllEntries };
    drive(workspace, job, async |workspace, mut job| {
        if let Stage::Execute = job.stage {
            undo = Undo::AllEntries;
        }
        let next = match job.stage.clone() {
            Stage::Execute | Stage::Executing => execute(run, workspace, &mut job).await?,
            Stage::UndoMarks(next) => claim::undo_marks(run, workspace, undo).await.map(|()| Some(*next))?,
            Stage::Review => Some(repair::review(run, workspace, &mut job).await?),
            Stage::Land => land(run, workspace, &mut job).await?,
            Stage::Repair(fault) => Some(repair::repair(run, workspace, &mut job, &fault).await?),
            Stage::Park(reason) => blocking::park(workspace, reason).await?,
            Stage::Block { reason, parked } => blocking::block(run, workspace, &job, reason, parked).await?,
        };
        Ok(job.go_on(next))
    })
    .await
}

async fn execute(run: &Run, workspace: &mut Workspace, job: &mut Job) -> Step {
    let outcome = match executing::attempt(run, workspace, job).await? {
        Attempt::Finished(outcome) => Some(outcome),
        Attempt::Interrupted => None,
        Attempt::CutShort(error) => return claim::undo_marks(run, workspace, Undo::AllEntries).await.and(Err(error)),
        Attempt::Void(next) => return Ok(next),
    };
    // What the executor says of other tasks counts for nothing.
    job.report = Report { claim: job.report.claim.clone(), ..Report::default() };
    let is_backed = claim::has_changes(workspace).await? || workspace.assignment.remarks.no_change.is_some();
    let next = match (executing::reason_to_stop(workspace), &job.report.claim) {
        (Some(reason), _) => Some(Stage::Park(Some(reason))),
        (None, Claim::Done(_)) if is_backed => Some(first_check(run)),
        (None, Claim::Blocked(_)) => Some(Stage::Park(None)),
        (None, _) => executing::after_unfinished(run, workspace, job, outcome).await?,
    };
    Ok(next.map(|next| Stage::UndoMarks(next.into())))
}

async fn land(run: &Run, workspace: &mut Workspace, job: &mut Job) -> Step {
    let task = workspace.task().clone();
    // An entry that is closed before the commit was closed by the user.
    if !workspace.assignment.has_begun_to_commit() && Backlog::parse(&run.backlog_text().await?).find(&task).is_none() {
        return claim::withdraw(workspace).await.map(|()| None);
    }
    // With no repair left, a red verdict gives the task up.
    workspace.assignment.is_blamed |= job.repairs >= fixer::most_repairs(run);
    let message = || commits::task_message(run, &task, &job.report);
    let tick = |_: &str, text: &str| match &job.report.claim {
        Claim::Done(entry) => commits::pruned(run, backlog_edit::settle(text, &task, entry.as_deref())),
        _ => commits::pruned(run, text),
    };
    let gates = Gate::of_project(&run.session, &job.entries);
    let mut landing = Landing {
        rewrite: &tick,
        tasks: commits::finished_titles(&task, &job.report).len() as u64,
        on_refused_push: OnRefusal::ReportAfter(BRIEF_REFUSAL),
        ..Landing::new(&gates, &message)
    };
    let mut outcome = run.pool.lander.land(workspace, &landing).await?;
    if let LandingOutcome::Rejected(Rejection::Unpushed(output)) = &outcome {
        if let Some(blocked) = blocking::block_if_remote_takes_that(run, workspace, output).await? {
            return Ok(Some(blocked));
        }
        // The remote refuses every push, so this task is not to blame.
        landing.on_refused_push = OnRefusal::WaitOut;
        outcome = run.pool.lander.land(workspace, &landing).await?;
    }
    match outcome {
        LandingOutcome::Landed => {
            run.has_pruned.set(false);
            run.streak.borrow_mut().note_landed(&workspace.assignment.step);
            Ok(None)
        }
        LandingOutcome::Rejected(Rejection::Conflict(account)) if job.conflicts < MOST_CONFLICTS => {
            after_conflict(run, workspace, job, &account).await.map(Some)
        }
        LandingOutcome::Rejected(rejection) => repair::after_rejection(run, workspace, job, rejection).await.map(Some),
    }
}

async fn after_conflict(run: &Run, workspace: &mut Workspace, job: &mut Job, account: &str) -> Result<Stage> {
    let redo = if job.conflicts > 0 { Redo::Alone } else { Redo::BesideOthers };
    let restart = |job: &mut Job, whereabouts: &str| {
        let handover = format!(
            "An earlier attempt conflicted with work that landed first, and was taken out of the tree. {whereabouts} \
             Do the task again on the code as it is now.\n{}",
            clip(account, 1500)
        );
        *job = Job { handover, conflicts: job.conflicts, ..Job::new(job.entries.clone()) };
    };
    job.conflicts += 1;
    Ok(match run.pool.lander.resolve(workspace, redo, Some(&run.role_prompts.0.executor), job, restart).await? {
        Resolution::Merged => first_check(run),
        Resolution::Asked(question) => Stage::Park(Some(BlockReason::Question(question))),
        Resolution::BegunAgain => {
            workspace.warn("the conflict is not resolved; doing the task again on the new tip");
            Stage::Execute
        }
    })
}
