//! One task, from the executor's first call to its commit or its `[b]`.

use std::time::Duration;

use anyhow::Result;

use super::claim::{self, Undo, withdraw};
use super::context::Run;
use super::job::{Claim, Job, Stage, Step};
use super::repair::{self, first_check};
use super::{blocking, commit_gate, commits, executing, fixer, matrix};
use crate::formats::backlog::Backlog;
use crate::formats::backlog_edit;
use crate::formats::plain_text::{clip, one_line};
use crate::kernel::checkout::remote::OnRefusal;
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::landing::message::Message;
use crate::kernel::landing::{Landing, LandingOutcome, Redo};
use crate::kernel::session::driver::{Next, drive};
use crate::kernel::workspace::sealing::has_work;
use crate::kernel::workspace::{Workspace, rollback};

/// From the second conflict on, a task is resolved with the queue to itself, so only other machines can cause more.
const MOST_CONFLICTS: u32 = 8;
/// A remote that refuses a push for longer than this is asked whether it takes other commits.
const BRIEF_REFUSAL: Duration = Duration::from_secs(60);

pub(super) async fn work(run: &Run, workspace: &mut Workspace, job: Job) -> Result<()> {
    if workspace.is_adopted() && !workspace.has_landed() {
        if claim::was_closed_by_the_user(run, workspace) {
            return withdraw(workspace).await;
        }
        // From here on it may be the agent or the loop that closes the entry.
        workspace.assignment.forget_as_left(workspace.session().store())?;
    }
    // Until an agent has run again, differences in the backlog may be the user's.
    let mut was_interrupted = workspace.is_adopted();
    drive(workspace, job, async |workspace, mut job| {
        let next = match job.stage.clone() {
            Stage::Execute => {
                was_interrupted = false;
                executing::execute(run, workspace, &mut job).await?
            }
            Stage::Executing => executing::resume(run, workspace, &mut job).await?,
            Stage::UndoMarks(next) => {
                let undo = if was_interrupted || !run.is_verified() { Undo::OwnEntry } else { Undo::AllEntries };
                claim::undo_marks(run, workspace, undo).await?;
                Next::Go(*next)
            }
            Stage::Review => repair::review(run, workspace, &mut job).await.map(Next::Go)?,
            Stage::Land => land(run, workspace, &mut job).await?,
            Stage::Repair(fault) => repair::repair(run, workspace, &mut job, &fault).await.map(Next::Go)?,
            Stage::Park(reason) => {
                let parked = rollback::park(workspace, reason.as_deref().unwrap_or("blocked")).await?;
                Next::Go(Stage::Block { reason, parked })
            }
            Stage::Block { reason, parked } => {
                blocking::block(run, workspace, &job, reason, parked).await.map(Next::Done)?
            }
        };
        Ok(match next {
            Next::Go(stage) => Next::Go(Job { stage, ..job }),
            Next::Done(()) => Next::Done(()),
        })
    })
    .await
}

async fn land(run: &Run, workspace: &mut Workspace, job: &mut Job) -> Step {
    let task = workspace.task().clone();
    // Under verification the entry stays open until the commit, so one that is not was the user's doing.
    let may_be_ticked = !run.is_verified() || workspace.assignment.has_begun_to_commit();
    if !may_be_ticked && Backlog::parse(&run.backlog_text().await?).find(&task).is_none() {
        return withdraw(workspace).await.map(Next::Done);
    }
    // With no repair left, a red verdict gives the task up.
    workspace.assignment.is_blamed |= job.repairs >= fixer::most_repairs(run);
    commit_gate::pass(run, workspace, &job.executors_reply).await?;
    let mut titles: Vec<&String> = Vec::new();
    if matches!(job.report.claim, Claim::Done(_)) {
        titles.push(&task.title);
    }
    titles.extend(&job.report.others_done);
    let task_id = task.id.clone().filter(|_| matches!(job.report.claim, Claim::Done(_)));
    let entry_title = titles.first().map(ToString::to_string);
    let message =
        || Message { task_id: task_id.clone(), entry_title: entry_title.clone(), ..commit_message(run, &titles) };
    let edit = |_: &str, text: &str| match &job.report.claim {
        Claim::Done(entry) if run.is_verified() => {
            commits::pruned(run, backlog_edit::settle(text, &task, entry.as_deref()))
        }
        _ => commits::pruned(run, text),
    };
    let gates = matrix::gates_for(run, &job.entries);
    let mut landing = Landing {
        rewrite: &edit,
        tasks: titles.len() as u64,
        on_refused_push: OnRefusal::ReportAfter(BRIEF_REFUSAL),
        ..Landing::new(&gates, &message)
    };
    let has_changes =
        workspace.has_landed() || workspace.has_agent_commits() || job.part_commits > 0 || has_work(workspace).await?;
    // Under verification the lander counts these.
    let only_ticked = if has_changes || run.is_verified() { 0 } else { landing.tasks };
    let mut outcome = run.pool.lander.land(workspace, &landing).await?;
    if let LandingOutcome::Rejected(Rejection::Unpushed(output)) = &outcome {
        if let Some(blocked) = blocking::block_if_remote_takes_that(run, workspace, output).await? {
            return Ok(Next::Go(blocked));
        }
        // The remote refuses every push, so this task is not to blame.
        landing.on_refused_push = OnRefusal::WaitOut;
        outcome = run.pool.lander.land(workspace, &landing).await?;
    }
    match outcome {
        LandingOutcome::Landed => {
            run.has_pruned.set(false);
            run.streak.borrow_mut().note_landed(&workspace.assignment.step);
            run.session.update(|checkpoint| {
                checkpoint.ledger.tasks_blocked += job.report.others_blocked;
                checkpoint.ledger.tasks_only_ticked += only_ticked;
            })?;
            Ok(Next::Done(()))
        }
        LandingOutcome::Rejected(Rejection::Conflict(account)) if job.conflicts < MOST_CONFLICTS => {
            after_conflict(run, workspace, job, &account).await.map(Next::Go)
        }
        LandingOutcome::Rejected(rejection) => {
            repair::after_rejection(run, workspace, job, rejection).await.map(Next::Go)
        }
    }
}

/// The subject names the first of the finished tasks, and the body names the rest.
fn commit_message(run: &Run, titles: &[&String]) -> Message {
    let number = run.session.ledger().tasks_done + titles.len() as u64;
    let first = titles.first().map_or(String::new(), |title| one_line(title));
    let others: String = titles.iter().skip(1).map(|title| format!("Also done: {}\n", one_line(title))).collect();
    commits::message(run, &format!("task #{number}: {first}\n\n{others}"), &first)
}

async fn after_conflict(run: &Run, workspace: &mut Workspace, job: &mut Job, account: &str) -> Result<Stage> {
    let redo = if job.conflicts > 0 { Redo::Alone } else { Redo::BesideOthers };
    if run.pool.lander.resolve(workspace, redo, Some(&run.role_prompts.0.executor)).await? {
        job.conflicts += 1;
        return Ok(first_check(run));
    }
    if let Some(question) = workspace.assignment.remarks.question_as_reason() {
        return Ok(Stage::Park(Some(question)));
    }
    workspace.warn("the conflict is not resolved; doing the task again on the new tip");
    let restart = |whereabouts: &str| Job {
        handover: format!(
            "An earlier attempt conflicted with work that landed first, and was taken out of the tree. {whereabouts} \
             Do the task again on the code as it is now.\n{}",
            clip(account, 1500)
        ),
        conflicts: job.conflicts + 1,
        ..Job::new(job.entries.clone())
    };
    *job = run.pool.lander.begin_again(workspace, restart).await?;
    Ok(Stage::Execute)
}
