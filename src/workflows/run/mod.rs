//! `run`: a planner fills the backlog, an executor drains it, gates judge the work and git records it.

mod baseline;
mod blocking;
mod cadence;
mod claim;
mod drain;
mod executing;
mod planning;
pub mod prompts;
mod repair;
pub mod schedule;
mod task;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::cadence::Builds;
use self::prompts::RolePrompts;
use crate::formats::backlog::Backlog;
use crate::formats::plain_text::counted;
use crate::kernel::checkout::remote;
use crate::kernel::gate::{Gate, closing};
use crate::kernel::landing::{Landing, LandingOutcome};
use crate::kernel::pool::takeover::Isolation;
use crate::kernel::pool::{PoolOptions, WorkerPool};
use crate::kernel::session::driver::{Next, drive};
use crate::kernel::session::{Session, budget, waiting};
use crate::kernel::workspace::Workspace;
use crate::model::event::{Event, EventScope};
use crate::model::halt::Halt;
use crate::model::task::{Task, TaskState};
use crate::store::assignment::Location;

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
    /// Under verification: see that the gates are green before any task.
    Baseline,
    Drain,
    /// Without verification: the builds and the quality gate that are due.
    Check,
    Rest,
    /// With the reason why the loop ends.
    Close(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct State {
    stage: Stage,
    mode: Mode,
    /// From 1; 0 with `--executor-only`.
    iteration: u64,
    is_planning_forced: bool,
    has_planned: bool,
    done_before_iteration: u64,
    has_baseline: bool,
    builds: Builds,
}

struct Run {
    session: Rc<Session>,
    pool: WorkerPool,
    role_prompts: RolePrompts,
    /// Under verification, how many tasks have had their turn in the build matrix.
    turn: Cell<u64>,
    set_aside: RefCell<Vec<drain::SetAside>>,
    has_pruned: Cell<bool>,
}

/// Returns why the run ended well.
pub async fn run(session: Rc<Session>, mode: Mode) -> Result<String> {
    let settings = &session.settings;
    let is_verified = settings.verify.enabled && mode != Mode::PlannerOnly;
    let role_prompts = RolePrompts::new(settings);
    let pool_options = PoolOptions {
        isolation: if is_verified { Isolation::AsNeeded } else { Isolation::InPlace },
        jobs: if is_verified { settings.parallel.jobs } else { 1 },
        bookkeeping: vec![settings.backlog.path.clone()],
        generated: role_prompts.write_opencode_agents(&session).await?,
    };
    let pool = WorkerPool::open(session.clone(), pool_options).await?;
    let turn = Cell::new(session.ledger().tasks_done + session.ledger().tasks_given_up);
    let run = Run {
        session: session.clone(),
        pool,
        role_prompts,
        turn,
        set_aside: RefCell::default(),
        has_pruned: Cell::new(false),
    };
    run.recover_backlog()?;

    let mut state: State = session.stage()?.unwrap_or_default();
    if state.mode != mode
        || matches!(state.stage, Stage::Close(_)) && mode != Mode::PlannerOnly && !run.pending_tasks().is_empty()
    {
        state = State { mode, builds: state.builds, ..State::default() };
    }
    let driven = drive(&mut &*session, state, async |_, mut state| {
        state.stage = match run.step(&mut state).await {
            Ok(Next::Go(stage)) => stage,
            Ok(Next::Done(reason)) => return Ok(Next::Done(reason)),
            Err(cap) if Halt::is_cap(&cap) && !matches!(state.stage, Stage::Close(_)) => Stage::Close(cap.to_string()),
            Err(error) => return Err(error),
        };
        Ok(Next::Go(state))
    })
    .await;
    closing::after(&run.pool.runner, driven, async |failure| run.fix_after_closing_check(failure).await).await
}

impl Run {
    async fn step(&self, state: &mut State) -> Result<Next<Stage, String>> {
        Ok(Next::Go(match state.stage.clone() {
            Stage::Begin => self.begin(state),
            Stage::Plan => self.plan(state).await?,
            Stage::Baseline => self.baseline(state).await?,
            Stage::Drain => self.drain(state).await?,
            Stage::Check => self.check(state).await?,
            Stage::Rest => self.rest(state).await?,
            Stage::Close(reason) => return self.close(state, reason).await.map(Next::Done),
        }))
    }

    fn begin(&self, state: &mut State) -> Stage {
        (state.done_before_iteration, state.has_planned) = (self.session.ledger().tasks_done, false);
        if state.mode != Mode::ExecutorOnly {
            state.iteration += 1;
            self.session.emit(&EventScope::default(), Event::IterationStarted { iteration: state.iteration });
        }
        match state.mode {
            Mode::PlannerOnly => Stage::Plan,
            // Unfinished work goes first: planning or a baseline would have to move it out of the way.
            _ if !self.pending_tasks().is_empty() => Stage::Drain,
            Mode::ExecutorOnly => Stage::Baseline,
            Mode::Loop => Stage::Plan,
        }
    }

    /// The starvation guard, the iteration cap, and the pause between iterations.
    async fn rest(&self, state: &mut State) -> Result<Stage> {
        let cadence = &self.session.settings.cadence;
        let has_progressed = self.session.ledger().tasks_done > state.done_before_iteration;
        let open = self.open_tasks().await?;
        let is_others_turn = self.session.settings.shard.is_some() && open > 0;
        let ending = match open {
            _ if state.iteration == cadence.max_iterations && state.mode == Mode::Loop => {
                format!("reached the cap of {}", counted(state.iteration, "iteration"))
            }
            0 => "no open task is left".into(),
            _ if is_others_turn => "no task of this shard can start".into(),
            _ => format!("{} cannot start, for what they depend on", counted(open, "open task")),
        };
        let is_last = state.mode == Mode::ExecutorOnly || (1..=state.iteration).contains(&cadence.max_iterations);
        if is_last || (!has_progressed && (state.has_planned || is_others_turn)) {
            return Ok(Stage::Close(ending));
        }
        budget::check_tasks(&self.session, 0)?;
        budget::check(&self.session)?;
        state.is_planning_forced = !has_progressed;
        waiting::wait(
            &self.session,
            &EventScope::default(),
            self.session.host().after(cadence.delay),
            "pause between iterations",
        )
        .await?;
        remote::catch_up(&self.pool.checkout).await?;
        Ok(Stage::Begin)
    }

    async fn close(&self, state: &mut State, reason: String) -> Result<String> {
        self.pool.abandon(|it| it.task.is_chore() && it.location != Location::Here).await?;
        // Work that a cap cut short stays in the tree for the next run, which commits the pruning with it.
        if self.has_pruned.get() && self.pending_tasks().is_empty() {
            self.pool
                .work(Task::chore("Prune"), self.is_verified(), async |workspace| {
                    self.commit_chore(workspace, "prune finished tasks").await
                })
                .await?;
        }
        if !self.is_verified() && state.mode != Mode::PlannerOnly {
            self.closing_build(state).await?;
        }
        let given_up = self.session.ledger().tasks_given_up;
        if given_up > 0 {
            let halt = Halt::failed(format!("gave up on {}; {reason}", counted(given_up, "task")));
            return Err(halt.hint(format!("each is marked [b] in {} with the reason", self.backlog_path())).into());
        }
        Ok(reason)
    }

    fn is_verified(&self) -> bool {
        self.session.settings.verify.enabled
    }

    fn backlog_path(&self) -> &str {
        &self.session.settings.backlog.path
    }

    async fn backlog_text(&self) -> Result<String> {
        Ok(self.pool.checkout.bookkeeping.read(self.backlog_path()).await?.unwrap_or_default().text)
    }

    async fn open_tasks(&self) -> Result<usize> {
        Ok(Backlog::parse(&self.backlog_text().await?).count(TaskState::Open))
    }

    /// Backlog tasks that an earlier process left unfinished.
    fn pending_tasks(&self) -> Vec<Task> {
        self.pool.pending().into_iter().map(|assignment| assignment.task).filter(|task| !task.is_chore()).collect()
    }

    fn subject(&self, text: &str) -> String {
        format!("{}: {text}", self.session.settings.commits.prefix)
    }

    /// The gates that a commit must pass when it is these matrix entries' turn. Without verification there are none.
    fn gates_for(&self, entries: &[usize]) -> Vec<Gate> {
        if self.is_verified() { Gate::of_project(&self.session, entries) } else { Vec::new() }
    }

    /// Makes a commit that completes no task. Under verification, whatever a hook adds to it is gated.
    async fn commit_chore(&self, workspace: &mut Workspace, what: &str) -> Result<()> {
        let gates = self.gates_for(&self.entries_in_turn(false));
        match self.pool.lander.land(workspace, &Landing::new(&gates, &|| self.subject(what))).await? {
            LandingOutcome::Landed => Ok(()),
            LandingOutcome::Rejected(rejection) => Err(rejection.halt().into()),
        }
    }
}

/// Whether `count` is a positive multiple of a cadence that is on.
fn falls_on(count: u64, every: u64) -> bool {
    count > 0 && count.is_multiple_of(every)
}
