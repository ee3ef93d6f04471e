//! Marks a task `[b]`, with the reason and the way back to its work.

use std::time::Duration;

use anyhow::Result;

use super::commits;
use super::context::Run;
use super::job::{Claim, Job, Stage, Step};
use crate::formats::backlog::Backlog;
use crate::formats::plain_text::{clip, one_line};
use crate::formats::{backlog_edit, document, task_command};
use crate::kernel::checkout::remote::OnRefusal;
use crate::kernel::judge::rejection::{self, Rejection};
use crate::kernel::landing::message::Message;
use crate::kernel::landing::{Landing, LandingOutcome};
use crate::kernel::workspace::parked::Parked;
use crate::kernel::workspace::{Workspace, lifecycle, rollback, shelf};
use crate::model::event::Event;
use crate::model::remarks::BlockReason;
use crate::model::task::{Task, TaskState};

/// Puts the work on a ref. The stage that follows records where, so that a crash cannot lose the way to it.
pub(super) async fn park(workspace: &mut Workspace, reason: Option<BlockReason>) -> Step {
    let why = reason.as_ref().map_or("blocked".into(), BlockReason::to_string);
    Ok(Some(Stage::Block { reason, parked: rollback::park(workspace, &why).await? }))
}

/// Commits the `[b]`. There is a `reason` unless the agent itself marked the task blocked.
///
/// This is safe to repeat, because the work is parked already.
pub(super) async fn block(
    run: &Run,
    workspace: &mut Workspace,
    job: &Job,
    reason: Option<BlockReason>,
    parked: Option<Parked>,
) -> Step {
    lifecycle::start_over(workspace).await?;
    let task = workspace.task().clone();
    let recover = parked.map(|parked| parked.recover());
    let agents_entry = if let Claim::Blocked(entry) = &job.report.claim { entry.as_str() } else { "" };
    let given_up = matches!(reason, Some(BlockReason::GivenUp(_)));
    let reason = reason.map(|reason| fit_for_backlog(run, &reason));
    let edit = |_: &str, text: &str| {
        let marked = match &reason {
            Some(reason) => mark_given_up(text, &task, reason, recover.as_deref()),
            None => backlog_edit::settle(text, &task, Some(agents_entry)),
        };
        commits::pruned(run, marked)
    };
    let message = || message_for(run, &task);
    let gates = run.current_gates();
    let landed = run.pool.lander.land(workspace, &Landing { rewrite: &edit, ..Landing::new(&gates, &message) }).await?;
    if let LandingOutcome::Rejected(Rejection::Refused(output)) = &landed
        && workspace.is_private()
    {
        // The hook refuses the backlog alone, so no task is to blame.
        workspace.keep_stage(&Job::new(job.entries.clone()))?;
        return Err(rejection::refuses_every_commit("a git hook", output).into());
    }
    if count_blocked(workspace, given_up)? {
        let reason = reason.clone().unwrap_or_else(|| agents_reason(&task.text, agents_entry));
        workspace.emit(Event::TaskBlocked { reason, given_up, recover: recover.clone() });
    }
    if let LandingOutcome::Rejected(rejection) = landed {
        run.pool.checkout.bookkeeping.edit(run.backlog_path(), |text| edit("", text)).await?;
        return Err(rejection.halt().into());
    }
    Ok(None)
}

/// Tries to land the `[b]` of a task whose push was refused. If that is refused too, the remote is at fault.
///
/// Returns the stage that finishes the blocking, or `None` with the work as it was.
pub(super) async fn block_if_remote_takes_that(
    run: &Run,
    workspace: &mut Workspace,
    output: &str,
) -> Result<Option<Stage>> {
    let task = workspace.task().clone();
    // GitHub gives some reasons only beside the name of the ref.
    let beside_the_ref = output.lines().filter_map(|line| Some(&line[line.find("refusing to allow")?..]));
    let remarks: Vec<&str> = output.lines().filter_map(|line| line.strip_prefix("remote:")).collect();
    let remarks =
        if remarks.is_empty() { beside_the_ref.map(|it| it.trim_end_matches(')')).collect() } else { remarks };
    let why = if remarks.is_empty() { output.lines().next().unwrap_or_default().to_owned() } else { remarks.join(" ") };
    let reason = BlockReason::GivenUp(format!("the remote refuses it: {why}"));
    let note = fit_for_backlog(run, &reason);
    let parked = rollback::park(workspace, "the remote refuses it").await?;
    let recover = parked.as_ref().map(Parked::recover);
    let edit = |_: &str, text: &str| commits::pruned(run, mark_given_up(text, &task, &note, recover.as_deref()));
    let message = || message_for(run, &task);
    let gates = run.current_gates();
    let on_refused_push = OnRefusal::ReportAfter(Duration::ZERO);
    let landing = Landing { rewrite: &edit, on_refused_push, ..Landing::new(&gates, &message) };
    let land = async |workspace: &mut Workspace| run.pool.lander.land(workspace, &landing).await;
    Ok(match shelf::without_the_work(workspace, "Block a task", land).await? {
        LandingOutcome::Landed => Some(Stage::Block { reason: Some(reason), parked }),
        LandingOutcome::Rejected(_) => None,
    })
}

pub(super) fn fit_for_backlog(run: &Run, reason: &BlockReason) -> String {
    let longest = if reason.is_question() { 1500 } else { 400 };
    clip(&run.session.secrets.mask(&one_line(&reason.to_string())), longest).into_owned()
}

fn message_for(run: &Run, task: &Task) -> Message {
    let title = one_line(&task.title);
    commits::message(run, &format!("blocked: {title}"), &format!("mark as blocked: {title}"))
}

/// Counts the task in the ledger. Returns false if an earlier process has counted it already.
fn count_blocked(workspace: &mut Workspace, is_given_up: bool) -> Result<bool> {
    let name = workspace.session().secrets.mask(&task_command::name_of(workspace.task())).into_owned();
    workspace.count_once(|ledger| ledger.count_blocked(name, is_given_up))
}

/// Returns the backlog with the task marked `[b]`, and a note of the reason and of the command that recovers the work.
fn mark_given_up(text: &str, task: &Task, reason: &str, recover: Option<&str>) -> String {
    let recovery = recover.map_or(String::new(), |recover| format!(" Recover the work with `{recover}`."));
    let full_stop = if reason.ends_with(['.', '?']) { "" } else { "." };
    let note = format!("{reason}{full_stop}{recovery}");
    let backlog = Backlog::parse(text);
    let is_listed = backlog.find(task).is_some()
        || backlog.in_state(TaskState::Blocked).any(|entry| document::readable(entry.title) == task.title);
    if is_listed {
        return backlog_edit::block(text, task, &note);
    }
    // The entry went while the work was in flight, and the way to the parked work must not go with it.
    let with_entry = backlog_edit::Comparison::new("", &task.text).replay(text, false);
    backlog_edit::block(&with_entry, task, &note)
}

/// Returns what the agent added to the entry when it marked it blocked.
fn agents_reason(before: &str, after: &str) -> String {
    let after = document::readable_lines(after);
    let is_new = |line: &&str| {
        before.lines().all(|old| old != *line && old.replacen("[ ]", "[b]", 1).to_lowercase() != line.to_lowercase())
    };
    let added = one_line(&after.lines().filter(is_new).collect::<Vec<_>>().join(" "));
    if added.is_empty() { "the agent gave no reason".into() } else { clip(&added, 400).into_owned() }
}
