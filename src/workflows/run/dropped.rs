//! Keeps the tasks that the user has dropped from being done again.

use anyhow::Result;

use super::context::Run;
use crate::formats::backlog_edit::Comparison;
use crate::formats::plain_text::{clip, one_line};
use crate::formats::{backlog_edit, reopening};
use crate::git::short;
use crate::model::task::Task;

/// Blocks a task that is about to start if it is a dropped one, and says whether it has.
///
/// The entry's text may be the user's, so it is not removed.
pub(super) async fn block(run: &Run, task: &Task) -> Result<bool> {
    let dropped = run.dropped.iter().find(|dropped| dropped.forbids(&task.title));
    let Some(dropped) = dropped.filter(|_| !reopening::is_reopened(&task.text)) else { return Ok(false) };
    let why = if dropped.why.is_empty() { String::new() } else { format!(" ({})", clip(&dropped.why, 200)) };
    let commit = short(&dropped.commit);
    let reason = format!("you dropped this task in {commit}{why}; answer it to have it done after all");
    run.pool.checkout.bookkeeping.edit(run.backlog_path(), |text| backlog_edit::block(text, task, &reason)).await?;
    run.session.warn(format!("\"{}\" is not started: {reason}", one_line(&task.title)));
    run.has_pruned.set(true);
    Ok(true)
}

/// Removes the dropped tasks that the planner has added all the same, and returns how many those are.
pub(super) async fn remove_planned(run: &Run, planned: &Comparison<'_>) -> Result<usize> {
    let mut count = 0;
    for task in planned.added().map(|entry| entry.outline()) {
        if run.dropped.iter().any(|dropped| dropped.forbids(&task.title)) {
            let remove = |text: &str| backlog_edit::settle(text, &task, None);
            run.pool.checkout.bookkeeping.edit(run.backlog_path(), remove).await?;
            run.session.info(format!("left out of the plan, as you dropped it: {}", one_line(&task.title)));
            count += 1;
        }
    }
    Ok(count)
}
