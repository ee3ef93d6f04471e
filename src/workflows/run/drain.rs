//! Handing the backlog's tasks to the pool until none can start.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;

use super::context::Run;
use super::job::Job;
use super::set_aside::SetAside;
use super::state::{Stage, State, falls_on};
use super::{answers, claim, commits, dropped, schedule, unverified, verified};
use crate::formats::backlog::Backlog;
use crate::kernel::checkout::remote;
use crate::kernel::session::waiting;
use crate::kernel::workspace::Workspace;
use crate::model::event::EventScope;
use crate::model::role::Role;
use crate::model::task::{Task, TaskState};
use crate::workflows::own_branch;

pub(super) async fn work_through_backlog(run: &Run, state: &mut State) -> Result<Stage> {
    if run.session.settings.backlog.prunes && run.pending_tasks().is_empty() && !run.has_pruned.get() {
        let prune = |text: &str| commits::pruned(run, text);
        run.has_pruned.set(run.pool.checkout.bookkeeping.edit(run.backlog_path(), prune).await?);
    }
    if !run.pending_tasks().is_empty() {
        run.rehearse().await?;
    }
    let is_sweep = falls_on(state.iteration, run.session.settings.cadence.sweep_every);
    // `next` counts the open tasks, and `work` reports that count when the task starts.
    let open = Cell::new(0);
    let mut is_check_due = false;
    let next = async |busy: &[Task]| {
        if let Some(task) = unfinished_task(run, busy) {
            open.set(run.open_tasks().await?.max(1));
            return Ok(Some(task));
        }
        if let Some(halt) = run.set_aside.agents_fault(run.session.ledger().replies) {
            // An agent that is still at work may yet reply, and show that it was the tasks.
            return if busy.is_empty() { Err(halt.into()) } else { Ok(None) };
        }
        is_check_due = !run.is_verified() && state.builds.is_due(&run.session);
        if is_check_due {
            return Ok(None);
        }
        if busy.is_empty() || run.pool.is_private() {
            answers::take_in(run).await?;
        }
        loop {
            let text = dropped::backlog_to_schedule(run).await?;
            let foreign = own_branch::check_foreign_text(&run.pool.checkout).await?;
            if let Err(halt) = run.check_outside_tasks(&text).and(foreign) {
                return if busy.is_empty() { Err(halt.into()) } else { Ok(None) };
            }
            let backlog = Backlog::parse(&text);
            open.set(backlog.count(TaskState::Open));
            match schedule::next(&backlog, run.session.settings.shard, busy, &run.set_aside.titles()) {
                Some(task) if dropped::block(run, &task).await? => {}
                next => return Ok(next),
            }
        }
    };
    let work = async |workspace: &mut Workspace| {
        workspace.announce_start(open.get());
        let job = workspace.stage()?.unwrap_or_else(|| Job::new(run.rotation.take_turn(&run.session, is_sweep)));
        work_on(run, workspace, job).await
    };
    run.pool.drain(run.is_verified(), next, work).await?;
    if is_check_due {
        return Ok(Stage::Check);
    }
    settle_set_aside(run).await?;
    let may_be_more = break_cycle(run).await? || await_other_shards(run).await?;
    Ok(if may_be_more { Stage::Drain } else { Stage::Rest })
}

/// Takes one task from the executor's first call to its commit or its `[b]`.
async fn work_on(run: &Run, workspace: &mut Workspace, job: Job) -> Result<()> {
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

/// Returns a task that an earlier process began and no worker has taken up yet.
fn unfinished_task(run: &Run, busy: &[Task]) -> Option<Task> {
    run.pending_tasks().into_iter().find(|task| busy.iter().all(|other| other.title != task.title))
}

/// Gives up on the tasks that were set aside. If no call has ever succeeded, the agent is at fault and the run ends.
async fn settle_set_aside(run: &Run) -> Result<()> {
    for SetAside { task, failure, .. } in run.set_aside.take_all() {
        if run.session.ledger().replies == 0 {
            return Err(failure.halt(Role::Executor).into());
        }
        give_up(run, task, failure.message).await?;
    }
    Ok(())
}

async fn give_up(run: &Run, task: Task, reason: String) -> Result<()> {
    let block = async |workspace: &mut Workspace| work_on(run, workspace, Job::given_up(reason)).await;
    run.pool.work(task, run.is_verified(), block).await
}

/// A cycle that appeared during the run is blocked, so that the rest can go on and the next run can start.
async fn break_cycle(run: &Run) -> Result<bool> {
    let Some(members) = schedule::cycle(&Backlog::parse(&run.backlog_text().await?)) else { return Ok(false) };
    let reason = format!("it is part of {}", schedule::describe_cycle(&members));
    for (task, _) in members {
        give_up(run, task, reason.clone()).await?;
    }
    Ok(true)
}

/// Says whether the remote moved, so that there may be more to do.
async fn await_other_shards(run: &Run) -> Result<bool> {
    let session = &run.session;
    let began = session.host().now();
    let Some(shard) = session.settings.shard else { return Ok(false) };
    let patience = session.settings.agents.idle_timeout.unwrap_or(Duration::MAX);
    while !remote::catch_up(&run.pool.checkout).await? {
        let waited = session.host().since(began);
        if waited >= patience {
            return Ok(false);
        }
        let text = run.backlog_text().await?;
        if !schedule::awaits_other_shards(&Backlog::parse(&text), shard, &run.set_aside.titles()) {
            return Ok(false);
        }
        let until = session.host().after(waited.clamp(Duration::from_secs(1), Duration::from_secs(60)));
        waiting::wait(session, &EventScope::default(), until, "a task depends on another shard").await?;
    }
    Ok(true)
}
