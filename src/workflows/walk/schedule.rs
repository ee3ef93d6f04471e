//! Which task starts next, and whether it may start beside those in hand.

use anyhow::Result;

use super::context::Walk;
use super::job::Job;
use super::preflight;
use crate::formats::plan::PlanTask;
use crate::kernel::session::budget;
use crate::model::halt::Halt;
use crate::model::task::Task;

/// Tasks start in the plan's order. One that cannot start beside those in hand waits for them.
pub(super) fn next(walk: &Walk, busy: &[Task]) -> Result<Option<Task>> {
    let route = walk.route.borrow();
    let is_busy = |id: &str| busy.iter().any(|task| task.id.as_deref() == Some(id));
    let Some(task) = route.ahead().find(|task| !is_busy(&task.id)) else { return Ok(None) };
    let outline = task.outline();
    let begun = begun(walk, task)?;
    let may_start = check_limits(walk, busy.len()).and_then(|()| preflight::check(walk, &route, task, begun.as_ref()));
    // A reason to stop is reported only once the tasks in hand have finished.
    if !busy.is_empty() && (may_start.is_err() || preflight::has_instructions(walk)? || !is_apart(&outline, busy)) {
        return Ok(None);
    }
    may_start?;
    preflight::show_instructions(walk)?;
    Ok(Some(outline))
}

/// Fails if the evaluator has ended the walk, or if one more task would exceed the budget.
fn check_limits(walk: &Walk, tasks_in_hand: usize) -> Result<(), Halt> {
    if let Some(stop) = walk.stop.borrow().clone() {
        return Err(stop);
    }
    budget::check_tasks(&walk.session, tasks_in_hand)
}

/// A task with no scope may touch anything, so it runs alone.
fn is_apart(task: &Task, busy: &[Task]) -> bool {
    busy.iter().all(|other| !other.scope.is_empty() && !task.scope.is_empty() && !other.overlaps(task))
}

/// Returns how far an earlier process got with this task.
fn begun(walk: &Walk, task: &PlanTask) -> Result<Option<Job>> {
    let unfinished = Job::unfinished(&walk.pool.pending(), &walk.session.repository.store)?;
    Ok(unfinished.into_iter().find(|job| job.task.id == task.id))
}
