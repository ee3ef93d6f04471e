//! Keeps the tasks that the user has dropped from being done again.

use anyhow::Result;

use super::context::Run;
use crate::formats::backlog::Backlog;
use crate::formats::backlog_edit::Comparison;
use crate::formats::plain_text::{clip, one_line};
use crate::formats::{backlog_edit, reopening};
use crate::git::short;
use crate::model::task::{Task, TaskState};

/// Blocks a task that is about to start if it is a dropped one, and says whether it has.
///
/// The entry's text may be the user's, so it is not removed.
pub(super) async fn block(run: &Run, task: &Task) -> Result<bool> {
    let dropped = run.dropped.iter().find(|dropped| dropped.forbids(&task.title));
    let Some(dropped) = dropped.filter(|_| !reopening::is_reopened(&task.text)) else { return Ok(false) };
    let place = dropped.commit.as_ref().map_or(String::new(), |commit| format!(" in {}", short(commit)));
    let told_with = |why: &str| format!("you dropped this task{place}{why}; answer it to have it done after all");
    // The reason for the drop may be an outsider's words, so it stays out of the backlog, which agents read.
    let reason = told_with("");
    run.pool.checkout.bookkeeping.edit(run.backlog_path(), |text| backlog_edit::block(text, task, &reason)).await?;
    let why = if dropped.why.is_empty() { String::new() } else { format!(" ({})", clip(&dropped.why, 200)) };
    run.session.warn(format!("\"{}\" is not started: {}", one_line(&task.title), told_with(&why)));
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

/// The backlog with a blocked entry for each dropped task that it does not list, so that what depends on one waits.
pub(super) async fn backlog_to_schedule(run: &Run) -> Result<String> {
    let mut text = run.backlog_text().await?;
    if run.still_out.borrow().is_empty() {
        return Ok(text);
    }
    let backlog = Backlog::parse(&text);
    let unfinished = || backlog.entries.iter().filter(|entry| entry.state != TaskState::Done);
    // One that is listed again is done after all, or blocked in its own entry.
    run.still_out.borrow_mut().retain(|task| unfinished().all(|entry| one_line(entry.title) != task.title));
    let end = backlog.entries.last().map_or(text.len(), |entry| entry.span.end);
    let entry = |task: &Task| format!("\n- [b] {}\n  Id: {}\n", task.title, task.id.as_deref().unwrap_or(&task.title));
    text.insert_str(end, &run.still_out.borrow().iter().map(entry).collect::<String>());
    Ok(text)
}
