//! Handing the backlog's tasks to the pool until none can start.

use std::time::Duration;

use anyhow::Result;

use super::task::Job;
use super::{Run, Stage, State, falls_on, schedule};
use crate::formats::backlog::Backlog;
use crate::formats::backlog_edit;
use crate::kernel::checkout::remote;
use crate::kernel::pool::drain::drain;
use crate::kernel::session::waiting;
use crate::kernel::workspace::Workspace;
use crate::model::event::{Event, EventScope};
use crate::model::outcome::Failure;
use crate::model::role::Role;
use crate::model::task::{Task, TaskState};

/// A task on which the agent only crashed. Whether the task or the agent is at fault shows with the next one.
pub(super) struct SetAside {
    pub task: Task,
    pub failure: Failure,
    /// How many calls had succeeded by then.
    pub replies: u64,
}

impl Run {
    pub(super) async fn drain(&self, state: &mut State) -> Result<Stage> {
        if self.session.settings.backlog.prunes && self.pending_tasks().is_empty() && !self.has_pruned.get() {
            self.has_pruned.set(self.pool.checkout.bookkeeping.edit(self.backlog_path(), backlog_edit::prune).await?);
        }
        let is_sweep = falls_on(state.iteration, self.session.settings.cadence.sweep_every);
        let (open, mut is_check_due) = (std::cell::Cell::new(0), false);
        let next = async |busy: &[Task]| {
            if let Some(task) =
                self.pending_tasks().into_iter().find(|task| busy.iter().all(|other| other.title != task.title))
            {
                open.set(self.open_tasks().await?.max(1));
                return Ok(Some(task));
            }
            is_check_due = !self.is_verified() && state.builds.is_due(&self.session);
            if is_check_due {
                return Ok(None);
            }
            let text = self.backlog_text().await?;
            let backlog = Backlog::parse(&text);
            open.set(backlog.count(TaskState::Open));
            Ok(schedule::next(&backlog, self.session.settings.shard, busy, &self.skipped()))
        };
        let work = async |workspace: &mut Workspace| {
            workspace.emit(Event::TaskStarted { open: open.get() });
            let job = workspace.stage()?.unwrap_or_else(|| Job::new(self.take_turn(is_sweep)));
            self.work(workspace, job).await
        };
        drain(&self.pool, self.is_verified(), next, work).await?;
        if is_check_due {
            return Ok(Stage::Check);
        }
        self.settle_set_aside().await?;
        Ok(if self.break_cycle().await? || self.await_other_shards().await? { Stage::Drain } else { Stage::Rest })
    }

    /// The matrix entries that judge the next task.
    pub(super) fn entries_in_turn(&self, is_sweep: bool) -> Vec<usize> {
        self.session.settings.checks.in_turn(self.turn.get() as usize, is_sweep)
    }

    fn take_turn(&self, is_sweep: bool) -> Vec<usize> {
        let entries = self.entries_in_turn(is_sweep);
        self.turn.set(self.turn.get() + u64::from(!is_sweep));
        entries
    }

    fn skipped(&self) -> Vec<String> {
        self.set_aside.borrow().iter().map(|it| it.task.title.clone()).collect()
    }

    /// Ends the run when two tasks in a row got nothing but crashes.
    pub(super) fn set_aside(&self, new: SetAside) -> Result<()> {
        if self.set_aside.borrow().iter().any(|earlier| earlier.replies == new.replies) {
            return Err(new.failure.halt(Role::Executor).into());
        }
        self.set_aside.borrow_mut().push(new);
        Ok(())
    }

    async fn settle_set_aside(&self) -> Result<()> {
        for SetAside { task, failure, .. } in self.set_aside.take() {
            if self.session.ledger().replies == 0 {
                return Err(failure.halt(Role::Executor).into());
            }
            self.give_up(task, failure.message).await?;
        }
        Ok(())
    }

    async fn give_up(&self, task: Task, reason: String) -> Result<()> {
        self.pool
            .work(task, self.is_verified(), async |workspace| self.work(workspace, Job::given_up(reason)).await)
            .await
    }

    /// A cycle that appeared during the run is blocked, so that the rest can go on and the next run can start.
    async fn break_cycle(&self) -> Result<bool> {
        let Some(members) = schedule::cycle(&Backlog::parse(&self.backlog_text().await?)) else { return Ok(false) };
        let reason = format!("it is part of {}", schedule::describe_cycle(&members));
        for (task, _) in members {
            self.give_up(task, reason.clone()).await?;
        }
        Ok(true)
    }

    /// Says whether the remote moved, so that there may be more to do.
    async fn await_other_shards(&self) -> Result<bool> {
        let (session, began) = (&self.session, self.session.host().now());
        let Some(shard) = session.settings.shard else { return Ok(false) };
        let patience = session.settings.agents.idle_timeout.unwrap_or(Duration::MAX);
        while !remote::catch_up(&self.pool.checkout).await? {
            let waited = session.host().since(began);
            if waited >= patience
                || !schedule::awaits_other_shards(&Backlog::parse(&self.backlog_text().await?), shard, &self.skipped())
            {
                return Ok(false);
            }
            let until = session.host().after(waited.clamp(Duration::from_secs(1), Duration::from_secs(60)));
            waiting::wait(session, &EventScope::default(), until, "a task depends on another shard").await?;
        }
        Ok(true)
    }
}
