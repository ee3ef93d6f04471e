//! One task without verification, in the user's tree: the executor's marks and commits stand, and the rest is committed.

use anyhow::Result;

use super::claim::{self, Undo};
use super::context::Run;
use super::executing::{self, Attempt};
use super::job::{Claim, Fault, Job, Stage, Step};
use super::{blocking, commit_gate, commits, fixer};
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::landing::{Landing, LandingOutcome};
use crate::kernel::session::driver::drive;
use crate::kernel::workspace::Workspace;

pub(super) async fn work(run: &Run, workspace: &mut Workspace, job: Job) -> Result<()> {
    drive(workspace, job, async |workspace, mut job| {
        let next = match job.stage.clone() {
            Stage::Execute | Stage::Executing => execute(run, workspace, &mut job).await?,
            Stage::UndoMarks(next) => claim::undo_marks(run, workspace, Undo::OwnEntry).await.map(|()| Some(*next))?,
            // A verified run may have left the task waiting for its review.
            Stage::Land | Stage::Review => land(run, workspace, &mut job).await?,
            Stage::Repair(fault) => Some(repair(run, workspace, &mut job, &fault).await?),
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
        Attempt::CutShort(error) => return Err(error),
        Attempt::Void(next) => return Ok(next),
    };
    if let Some(reason) = executing::reason_to_stop(workspace) {
        return Ok(Some(Stage::UndoMarks(Stage::Park(Some(reason)).into())));
    }
    let next = match job.report.claim {
        Claim::Done(_) => Some(Stage::Land),
        Claim::Blocked(_) => Some(Stage::Park(None)),
        _ if !job.report.others_done.is_empty() => Some(Stage::Land),
        _ => executing::after_unfinished(run, workspace, job, outcome).await?,
    };
    Ok(if job.report.claim == Claim::OtherMark { next.map(|next| Stage::UndoMarks(next.into())) } else { next })
}

async fn land(run: &Run, workspace: &mut Workspace, job: &mut Job) -> Step {
    commit_gate::pass(run, workspace, &job.executors_reply).await?;
    let task = workspace.task().clone();
    let tasks = commits::finished_titles(&task, &job.report).len() as u64;
    let message = || commits::task_message(run, &task, &job.report);
    let prune = |_: &str, text: &str| commits::pruned(run, text);
    let has_changes = workspace.has_landed() || job.part_commits > 0 || claim::has_changes(workspace).await?;
    let landing = Landing { rewrite: &prune, tasks, ..Landing::new(&[], &message) };
    if let LandingOutcome::Rejected(rejection) = run.pool.lander.land(workspace, &landing).await? {
        return after_rejection(run, workspace, job, &rejection).await.map(Some);
    }
    run.has_pruned.set(false);
    run.session.update(|checkpoint| {
        checkpoint.ledger.tasks_blocked += job.report.others_blocked;
        checkpoint.ledger.tasks_only_ticked += if has_changes { 0 } else { tasks };
    })?;
    Ok(None)
}

async fn after_rejection(run: &Run, workspace: &mut Workspace, job: &mut Job, rejection: &Rejection) -> Result<Stage> {
    if let Rejection::UserFiles(_) = rejection {
        return Ok(Stage::giving_up(rejection.summary()));
    }
    match fixer::repair_or_park(run, workspace, job, Fault::of(rejection)).await? {
        // It adds a secret, which is this task's fault alone, so the others go on.
        parking @ Stage::Park(_) if matches!(rejection, Rejection::Unproven { .. }) => {
            claim::untick(run, &job.report).await?;
            Ok(parking)
        }
        Stage::Park(_) => {
            // The next run gets a repair of its own.
            job.repairs = 0;
            job.last_failure = None;
            workspace.keep_stage(job)?;
            Err(rejection.halt().into())
        }
        repair => Ok(repair),
    }
}

async fn repair(run: &Run, workspace: &mut Workspace, job: &mut Job, fault: &Fault) -> Result<Stage> {
    let fix = fixer::fix_unverified(run, workspace, fault, &job.executors_reply).await?;
    (job.fixers_reply, job.was_fixer_idle) = (fix.reply, fix.is_idle);
    Ok(workspace.assignment.remarks.question_as_reason().map_or(Stage::Land, |question| Stage::Park(Some(question))))
}
