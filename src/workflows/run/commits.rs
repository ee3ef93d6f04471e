//! The messages of `run`'s commits, and the pruning of the backlog that they all share.

use super::context::Run;
use super::job::{Claim, Report};
use crate::formats::backlog_edit;
use crate::formats::plain_text::one_line;
use crate::kernel::landing::message::Message;
use crate::model::task::Task;

/// `text` follows the prefix. `summary` says what was done, for a project whose hooks want another form.
pub(super) fn message(run: &Run, text: &str, summary: &str) -> Message {
    Message::new(format!("{}: {text}", run.session.settings.commits.prefix), summary)
}

/// Returns the backlog without its finished tasks, if the settings ask for that.
pub(super) fn pruned(run: &Run, text: impl AsRef<str> + Into<String>) -> String {
    let settings = &run.session.settings;
    let text = if settings.backlog.prunes { backlog_edit::prune(text.as_ref()) } else { text.into() };
    if settings.lints_markdown { backlog_edit::tidy(&text) } else { text }
}

/// The titles of the tasks that the executor has finished, its own first.
pub(super) fn finished_titles(task: &Task, report: &Report) -> Vec<String> {
    let own = matches!(report.claim, Claim::Done(_)).then(|| task.title.clone());
    own.into_iter().chain(report.others_done.iter().cloned()).collect()
}

/// The subject names the first of the finished tasks, and the body names the rest.
pub(super) fn task_message(run: &Run, task: &Task, report: &Report) -> Message {
    let titles = finished_titles(task, report);
    let number = run.session.ledger().tasks_done + titles.len() as u64;
    let first = titles.first().map_or(String::new(), |title| one_line(title));
    let others: String = titles.iter().skip(1).map(|title| format!("Also done: {}\n", one_line(title))).collect();
    Message {
        task_id: task.id.clone().filter(|_| matches!(report.claim, Claim::Done(_))),
        entry_title: titles.into_iter().next(),
        ..message(run, &format!("task #{number}: {first}\n\n{others}"), &first)
    }
}
