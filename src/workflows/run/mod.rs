//! `run`: a planner fills the backlog, an executor drains it, gates judge the work and git records it.

mod alike;
mod answers;
mod baseline;
mod blocking;
mod cadence;
mod chores;
mod claim;
mod commit_gate;
mod commits;
mod drain;
mod dropped;
mod executing;
mod intake;
mod iteration;
mod matrix;
pub mod outside_tasks;
mod planning;
pub mod prompts;
mod repair;
pub mod schedule;
mod set_aside;
mod task;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::alike::FailureStreak;
use self::cadence::Builds;
use self::matrix::Rotation;
use self::prompts::RolePrompts;
use self::set_aside::SetAsideTasks;
use crate::formats::backlog::Backlog;
use crate::git::drops::{self, Dropped};
use crate::kernel::gate::closing;
use crate::kernel::pool::{PoolOptions, WorkerPool};
use crate::kernel::session::Session;
use crate::kernel::session::driver::{Next, drive};
use crate::model::halt::Halt;
use crate::model::task::{Task, TaskState};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Loop,
    PlannerOnly,
    ExecutorOnly,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Stage {
    #[default]
    Begin,
    Plan,
    /// Under verification, the gates must be green before any task starts.
    Baseline,
    Drain,
    /// Without verification, the builds and the quality gate run here when they are due.
    Check,
    Rest,
    /// The loop ends, for this reason.
    Close(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct State {
    stage: Stage,
    mode: Mode,
    /// Iterations are counted from 1. With `--executor-only` the count stays at 0.
    iteration: u64,
    is_planning_forced: bool,
    has_planned: bool,
    done_before_iteration: u64,
    ticked_before_iteration: u64,
    has_baseline: bool,
    builds: Builds,
}

/// What every step of one run shares. Unlike `State`, none of it is stored.
struct Run {
    session: Rc<Session>,
    pool: WorkerPool,
    role_prompts: RolePrompts,
    rotation: Rotation,
    set_aside: SetAsideTasks,
    streak: RefCell<FailureStreak>,
    /// Finished tasks were pruned from the backlog, or dropped ones blocked, and no commit holds that yet.
    has_pruned: Cell<bool>,
    /// The tasks that the user has dropped, newest first.
    dropped: Vec<Dropped>,
}

/// Returns why the run ended well.
pub async fn run(session: Rc<Session>, mode: Mode) -> Result<String> {
    let settings = &session.settings;
    let is_verified = settings.verify.enabled && mode != Mode::PlannerOnly;
    let role_prompts = RolePrompts::new(settings);
    let pool_options = PoolOptions {
        site: settings.verify.site,
        jobs: if is_verified { settings.parallel.jobs } else { 1 },
        bookkeeping: vec![settings.backlog.path.clone()],
        generated: role_prompts.write_role_files(&session)?,
    };
    let pool = WorkerPool::open(session.clone(), pool_options).await?;
    let dropped = drops::in_force(pool.checkout.git(), &pool.checkout.branch.tip().await?).await?;
    let run = Run {
        dropped,
        session: session.clone(),
        pool,
        role_prompts,
        rotation: Rotation::new(&session),
        set_aside: SetAsideTasks::default(),
        streak: RefCell::default(),
        // A question about a pull request's feedback must reach the branch even if no task lands.
        has_pruned: Cell::new(settings.commits.opens_pull_request && session.ledger().tasks_blocked > 0),
    };
    claim::recover_backlog(&run)?;
    intake::take_in(&run.pool.checkout, run.backlog_path()).await?;
    outside_tasks::check(settings, &run.backlog_text().await?)?;

    answers::take_in(&run).await?;
    let state = starting_state(&run, mode)?;
    let driven = drive(&mut &*session, state, async |_, mut state| {
        state.stage = match step(&run, &mut state).await {
            Ok(Next::Go(stage)) => stage,
            Ok(Next::Done(reason)) => return Ok(Next::Done(reason)),
            Err(cap) if Halt::is_cap(&cap) && !matches!(state.stage, Stage::Close(_)) => Stage::Close(cap.to_string()),
            Err(error) => return Err(error),
        };
        Ok(Next::Go(state))
    })
    .await;
    let driven = match driven {
        // The time cap has stopped even the closing steps.
        Err(cap) if Halt::is_cap(&cap) => {
            iteration::ending(&run, &session.stage()?.unwrap_or_default(), cap.to_string())
        }
        other => other,
    };
    closing::after(&run.pool.runner, driven, async |failure| baseline::fix_after_closing_check(&run, failure).await)
        .await
}

impl Run {
    fn is_verified(&self) -> bool {
        self.session.settings.verify.enabled
    }

    /// This comes before any agent is paid.
    async fn rehearse(&self) -> Result<()> {
        if self.is_verified() {
            self.pool.rehearse(&self.rotation.current(&self.session)).await?;
        }
        Ok(())
    }

    fn backlog_path(&self) -> &str {
        &self.session.settings.backlog.path
    }

    async fn backlog_text(&self) -> Result<String> {
        intake::take_in(&self.pool.checkout, self.backlog_path()).await?;
        Ok(self.pool.checkout.bookkeeping.read(self.backlog_path()).await?.unwrap_or_default().text)
    }

    async fn open_tasks(&self) -> Result<usize> {
        Ok(Backlog::parse(&self.backlog_text().await?).count(TaskState::Open))
    }

    /// Returns the backlog tasks that an earlier process left unfinished.
    fn pending_tasks(&self) -> Vec<Task> {
        self.pool.pending().into_iter().map(|assignment| assignment.task).filter(|task| !task.is_chore()).collect()
    }
}

/// Takes up the stored state, unless the mode has changed or a run that was closing still has unfinished tasks.
fn starting_state(run: &Run, mode: Mode) -> Result<State> {
    let stored: State = run.session.stage()?.unwrap_or_default();
    let was_closing = matches!(stored.stage, Stage::Close(_));
    if stored.mode != mode || (was_closing && mode != Mode::PlannerOnly && !run.pending_tasks().is_empty()) {
        return Ok(State { mode, builds: stored.builds, ..State::default() });
    }
    Ok(stored)
}

async fn step(run: &Run, state: &mut State) -> Result<Next<Stage, String>> {
    let next = match state.stage.clone() {
        Stage::Begin => iteration::begin(run, state),
        Stage::Plan => planning::plan(run, state).await?,
        Stage::Baseline => baseline::ensure_green(run, state).await?,
        Stage::Drain => drain::work_through_backlog(run, state).await?,
        Stage::Check => cadence::run_due_checks(run, state).await?,
        Stage::Rest => iteration::rest(run, state).await?,
        Stage::Close(reason) => return iteration::close(run, state, reason).await.map(Next::Done),
    };
    Ok(Next::Go(next))
}

/// Whether `count` is a positive multiple of a cadence that is on.
fn falls_on(count: u64, every: u64) -> bool {
    count > 0 && count.is_multiple_of(every)
}
