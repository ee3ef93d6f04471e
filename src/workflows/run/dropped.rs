//! Keeps the tasks that the user has dropped from being done again.

use anyhow::Result;

use super::Run;
use crate::formats::backlog::Backlog;
use crate::formats::backlog_edit::{self, Comparison};
use crate::formats::plain_text::{clip, one_line};
use crate::formats::reopening;
use crate::git::short;
use crate::model::task::{Task, TaskState};

/// Returns why the task must be blocked, if it is a dropped one that the user has not reopened.
fn objection(run: &Run, task: &Task) -> Option<String> {
    let dropped = run.dropped.iter().find(|dropped| dropped.forbids(&task.title))?;
    let why = if dropped.why.is_empty() { String::new() } else { format!(" ({})", clip(&dropped.why, 200)) };
    let reason =
        format!("you dropped this task in {}{why}; answer it to have it done after all", short(&dropped.commit));
    (!reopening::is_reopened(&task.text)).then_some(reason)
}

/// Blocks each open entry that lists a dropped task again. Its text may be the user's, so it is not removed.
pub(super) async fn block_in_backlog(run: &Run) -> Result<()> {
    if run.dropped.is_empty() {
        return Ok(());
    }
    let text = run.backlog_text().await?;
    for task in Backlog::parse(&text).in_state(TaskState::Open).map(|entry| entry.outline()) {
        let Some(reason) = objection(run, &task) else { continue };
        let block = |text: &str| backlog_edit::block(text, &task, &reason);
        run.pool.checkout.bookkeeping.edit(run.backlog_path(), block).await?;
        run.session.warn(format!("\"{}\" is not started: {reason}", one_line(&task.title)));
        run.has_pruned.set(true);
    }
    Ok(())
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
