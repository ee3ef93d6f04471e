//! `run`: a planner fills the backlog, an executor drains it, gates judge the work and git records it.

mod alike;
mod answers;
mod baseline;
mod blocking;
mod builds;
mod cadence;
mod chores;
mod claim;
mod commit_gate;
mod commits;
mod context;
mod drain;
mod dropped;
mod executing;
mod fixer;
mod focus;
mod iteration;
mod job;
mod landed;
mod planner_question;
mod planning;
pub mod prompts;
mod repair;
mod rotation;
pub mod schedule;
mod set_aside;
mod state;
mod unverified;
mod verified;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::Result;

use self::context::Run;
pub use self::focus::iteration_cap;
use self::prompts::RolePrompts;
use self::rotation::Rotation;
use self::set_aside::SetAsideTasks;
pub use self::state::Mode;
use self::state::{Stage, State};
use crate::formats::backlog::Backlog;
use crate::git::drops;
use crate::kernel::gate::closing;
use crate::kernel::pool::{PoolOptions, WorkerPool};
use crate::kernel::session::Session;
use crate::kernel::session::driver::{Next, drive};
use crate::model::halt::Halt;
use crate::workflows::{decisions, own_branch};

/// Returns why the run ended well.
pub async fn run(session: Rc<Session>, mode: Mode, is_iteration_cap_stated: bool) -> Result<String> {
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
    focus::settle(&pool.checkout, mode).await?;
    own_branch::begin(&pool).await?;
    focus::settle(&pool.checkout, mode).await?;
    decisions::prepare(&pool.checkout).await?;
    let (git, tip) = (pool.checkout.git(), pool.checkout.branch.tip().await?);
    let dropped = drops::in_force(git, &tip).await?;
    let still_out = RefCell::new(drops::still_out(git, &tip, &dropped).await?);
    let run = Run {
        dropped,
        still_out,
        session: session.clone(),
        pool,
        is_iteration_cap_stated,
        role_prompts,
        rotation: Rotation::new(&session),
        set_aside: SetAsideTasks::default(),
        streak: RefCell::default(),
        has_pruned: Cell::new(false),
    };
    claim::recover_backlog(&run)?;
    run.check_outside_tasks(&run.backlog_text().await?)?;

    answers::take_in(&run).await?;
    let state = starting_state(&run, mode).await?;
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
    let state: State = session.stage()?.unwrap_or_default();
    let driven = match driven {
        // The time cap has stopped even the closing steps.
        Err(cap) if Halt::is_cap(&cap) => iteration::ending(&run, &state, cap.to_string()),
        other => other,
    };
    let driven = driven.and_then(|reason| focus::ending(&run, reason, state.has_stalled));
    let driven = own_branch::end(&run.pool, driven).await;
    closing::after(&run.pool.runner, driven, async |failure| baseline::fix_after_closing_check(&run, failure).await)
        .await
}

/// Takes up the stored state, unless the mode has changed. A run that was about to end first does what can be done now.
async fn starting_state(run: &Run, mode: Mode) -> Result<State> {
    let stored: State = run.session.stage()?.unwrap_or_default();
    let was_closing = matches!(stored.stage, Stage::Close(_));
    if stored.mode != mode || (was_closing && mode != Mode::PlannerOnly && !run.pending_tasks().is_empty()) {
        return Ok(State { mode, builds: stored.builds, ..State::default() });
    }
    if (was_closing || stored.stage == Stage::Rest) && mode != Mode::PlannerOnly {
        let text = dropped::backlog_to_schedule(run).await?;
        if schedule::next(&Backlog::parse(&text), run.session.settings.shard, &[], &[]).is_some() {
            return Ok(State { stage: Stage::Baseline, has_baseline: false, has_stalled: false, ..stored });
        }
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
