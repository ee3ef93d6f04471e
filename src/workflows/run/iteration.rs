//! How an iteration begins, whether another follows it, and how the run closes.

use anyhow::Result;

use super::context::Run;
use super::dropped;
use super::state::{Mode, Stage, State};
use super::{cadence, chores, focus, schedule};
use crate::formats::backlog::Backlog;
use crate::formats::plain_text::counted;
use crate::kernel::checkout::remote;
use crate::kernel::session::{budget, waiting};
use crate::kernel::workspace::Workspace;
use crate::model::event::{Event, EventScope};
use crate::model::focus::FocusState;
use crate::model::halt::Halt;
use crate::model::task::Task;
use crate::store::assignment::Location;

pub(super) fn begin(run: &Run, state: &mut State) -> Stage {
    state.done_before_iteration = run.session.ledger().tasks_done;
    state.ticked_before_iteration = run.session.ledger().tasks_only_ticked;
    state.has_planned = false;
    state.has_asked = false;
    if state.mode != Mode::ExecutorOnly {
        state.iteration += 1;
        run.session.emit(&EventScope::default(), Event::IterationStarted { iteration: state.iteration });
    }
    match state.mode {
        Mode::PlannerOnly => Stage::Plan,
        // Unfinished work goes first: planning or a baseline would have to move it out of the way.
        _ if !run.pending_tasks().is_empty() => Stage::Drain,
        Mode::ExecutorOnly => Stage::Baseline,
        Mode::Loop => Stage::Plan,
    }
}

/// A planner can add a task for ever that the executor only ticks, so those count for nothing.
fn has_progressed(run: &Run, state: &State) -> bool {
    let ledger = run.session.ledger();
    let done = ledger.tasks_done.saturating_sub(state.done_before_iteration);
    done > ledger.tasks_only_ticked.saturating_sub(state.ticked_before_iteration)
}

fn is_at_the_cap(run: &Run, state: &State) -> bool {
    let cap = focus::iteration_cap(&run.session.settings, run.is_iteration_cap_stated, focus::state(run).is_some());
    cap > 0 && state.iteration >= cap
}

/// Closes the run once its focus is met, at the iteration cap, or when even planning leads to no progress. Otherwise
/// it pauses.
pub(super) async fn rest(run: &Run, state: &mut State) -> Result<Stage> {
    let has_progressed = has_progressed(run, state);
    state.idle_rounds = if has_progressed { 0 } else { state.idle_rounds + 1 };
    let open = run.open_tasks().await?;
    let is_others_turn = run.session.settings.shard.is_some() && open > 0;
    let is_last = state.mode == Mode::ExecutorOnly || is_at_the_cap(run, state);
    match focus::state(run) {
        Some(FocusState::Met) => return Ok(Stage::Close("the focus is met".into())),
        Some(FocusState::Unmet) => {
            if let Some(reason) = why_stalled(state) {
                state.has_stalled = true;
                return Ok(Stage::Close(reason));
            }
        }
        None if !has_progressed && (state.has_planned || is_others_turn) => {
            return Ok(Stage::Close(reason_to_close(run, state, open)));
        }
        None => {}
    }
    if is_last {
        return Ok(Stage::Close(reason_to_close(run, state, open)));
    }
    budget::check_tasks(&run.session, 0)?;
    budget::check(&run.session)?;
    state.is_planning_forced = !has_progressed || focus::state(run).is_some();
    let until = run.session.host().after(run.session.settings.cadence.delay);
    waiting::wait(&run.session, &EventScope::default(), until, "pause between iterations").await?;
    remote::catch_up(&run.pool.checkout).await?;
    Ok(Stage::Begin)
}

/// Why only a person can take a focus further, if that is so.
fn why_stalled(state: &State) -> Option<String> {
    match state.idle_rounds {
        1.. if state.has_asked => Some("the planner has a question".into()),
        rounds @ focus::MOST_IDLE_ROUNDS.. => Some(format!("{} landed nothing", counted(rounds, "round"))),
        _ => None,
    }
}

fn reason_to_close(run: &Run, state: &State, open_tasks: usize) -> String {
    let settings = &run.session.settings;
    let has_only_ticked = run.session.ledger().tasks_done > state.done_before_iteration && !has_progressed(run, state);
    if is_at_the_cap(run, state) && state.mode == Mode::Loop {
        format!("reached the cap of {}", counted(state.iteration, "iteration"))
    } else if open_tasks == 0 && has_only_ticked && state.mode == Mode::Loop {
        "the last tasks that were planned changed nothing but the backlog".into()
    } else if open_tasks == 0 {
        "no open task is left".into()
    } else if settings.shard.is_some() {
        "no task of this shard can start".into()
    } else {
        format!("{} cannot start, for what they depend on", counted(open_tasks, "open task"))
    }
}

pub(super) async fn close(run: &Run, state: &mut State, reason: String) -> Result<String> {
    run.pool.abandon(|assignment| assignment.task.is_chore() && assignment.location != Location::Here).await?;
    // Work that a cap cut short stays in the tree for the next run, which commits the pruning with it.
    if run.has_pruned.get() && run.pending_tasks().is_empty() {
        let commit = async |workspace: &mut Workspace| chores::commit(run, workspace, "prune finished tasks").await;
        run.pool.work(Task::chore("Prune"), run.is_verified(), commit).await?;
    }
    if !run.is_verified() && state.mode != Mode::PlannerOnly {
        cadence::closing_build(run, state).await?;
    }
    if state.mode != Mode::PlannerOnly {
        let not_started =
            schedule::not_started(run.backlog_path(), &Backlog::parse(&dropped::backlog_to_schedule(run).await?));
        run.session.update(|checkpoint| checkpoint.ledger.not_started = not_started)?;
    }
    ending(run, state, reason)
}

/// Fails if a build is red or a task was given up. Otherwise the run has ended well, for `reason`.
pub(super) fn ending(run: &Run, state: &State, reason: String) -> Result<String> {
    state.builds.check_none_is_red(&run.session)?;
    let given_up = run.session.ledger().tasks_given_up;
    if given_up > 0 {
        let halt = Halt::failed(format!("gave up on {}; {reason}", counted(given_up, "task")));
        let hint = match run.pool.checkout.bookkeeping.recorded(run.backlog_path()) {
            Some(_) => format!("`{}` gives the reasons", run.session.settings.command_line().command("status", &[])),
            None => format!("each is marked [b] in {} with the reason", run.backlog_path()),
        };
        return Err(halt.hint(hint).into());
    }
    Ok(reason)
}
