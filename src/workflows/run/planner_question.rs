//! A planner's question becomes a blocked entry, so that it is shown and answered like any other.

use anyhow::Result;

use super::blocking;
use super::context::Run;
use crate::formats::backlog::Backlog;
use crate::formats::markdown::line_ending;
use crate::formats::plain_text::wrapped;
use crate::formats::{backlog_edit, markdown_note, task_command};
use crate::model::event::{Event, EventScope};
use crate::model::remarks::BlockReason;
use crate::model::task::{Task, TaskState};

const TITLE: &str = "The planner asks: ";
/// So much of the question is in the title, which then fits a line of 80 columns.
const LONGEST_START: usize = 56;
/// With `--executor-only`, it is an executor that reads this.
const ORDER: &str = "Once this is answered, replace it with the tasks that the answer calls for.";

/// Lists the question, unless it is listed already. `step` is that of the planning.
pub(super) async fn ask(run: &Run, question: &str, step: &str) -> Result<()> {
    let start = wrapped(question, LONGEST_START).into_iter().next().unwrap_or_default();
    let title = format!("{TITLE}{}", markdown_note::line(&start));
    let reason = blocking::fit_for_backlog(run, &BlockReason::Question(question.to_owned()));
    let list = |text: &str| with_question(text, &title, &reason).unwrap_or_else(|| text.to_owned());
    if !run.pool.checkout.bookkeeping.edit(run.backlog_path(), list).await? {
        run.session.warn(format!("the planner asks: {question}"));
        return Ok(());
    }
    let name = task_command::name_of(&Task::chore(&title));
    run.session.update(|checkpoint| checkpoint.ledger.count_blocked(name, false))?;
    let scope = EventScope { task: Some(title), step: Some(format!("{step}.question")), worker: None };
    run.session.emit(&scope, Event::TaskBlocked { reason, given_up: false, recover: None });
    Ok(())
}

fn with_question(text: &str, title: &str, reason: &str) -> Option<String> {
    if Backlog::parse(text).in_state(TaskState::Blocked).any(|entry| entry.title == title) {
        return None;
    }
    let ending = line_ending(text);
    let gap = if text.is_empty() || text.ends_with(['\n', '\r']) { "" } else { ending };
    let text = format!("{text}{gap}- [ ] {title}{ending}  {ORDER}{ending}");
    let backlog = Backlog::parse(&text);
    let entry = backlog.entries.last().filter(|entry| entry.title == title)?;
    Some(backlog_edit::block(&text, &backlog.task(entry), reason))
}

/// Whether the backlog has an answer that the planner has yet to hear.
pub(super) fn is_answered(backlog: &Backlog<'_>) -> bool {
    backlog.in_state(TaskState::Open).any(|entry| entry.title.starts_with(TITLE))
}
