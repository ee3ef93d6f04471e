//! Adds imported tasks to a backlog, and finds them there again.

use super::item::Item;
use crate::formats::backlog::Backlog;
use crate::formats::markdown::{self, line_ending};
use crate::formats::{pattern, task_fields};
use crate::model::task::TaskState;

/// Returns the backlog with the items at its end. That must be outside any fence: see `markdown::unclosed_line`.
pub fn append(backlog: &str, items: &[Item]) -> String {
    let ending = line_ending(backlog);
    let is_after_entry = Backlog::parse(backlog).entries.last().is_some_and(|entry| entry.span.end == backlog.len());
    let mut text = backlog.to_owned();
    if !text.is_empty() && !text.ends_with(['\n', '\r']) {
        text += ending;
    }
    if !is_after_entry && markdown::lines(&text).last().is_some_and(|line| !line.is_blank()) {
        text += ending;
    }
    text + &entries(items, ending)
}

/// Returns the backlog with the items above all other tasks.
pub fn prepend(backlog: &str, items: &[Item]) -> String {
    let Some(first) = Backlog::parse(backlog).entries.first().map(|entry| entry.span.start) else {
        return append(backlog, items);
    };
    // An entry that is indented less would take the indented ones after it for its own parts.
    let indent = &backlog[first..][..backlog[first..].bytes().take_while(|byte| *byte == b' ').count()];
    let added: String =
        entries(items, "\n").lines().map(|line| format!("{indent}{line}{}", line_ending(backlog))).collect();
    markdown::splice(backlog, vec![(first..first, added)])
}

pub(super) fn entries(items: &[Item], ending: &str) -> String {
    items.iter().map(Item::entry).collect::<String>().replace('\n', ending)
}

/// The `Source:` of an entry, given the entry's whole text.
pub fn source_of(entry: &str) -> Option<&str> {
    task_fields::values(entry, "source")?.first().copied()
}

/// Whether the backlog has an open task that came from an issue or from the feedback on a pull request.
pub fn has_open_github_task(backlog_text: &str) -> bool {
    Backlog::parse(backlog_text).in_state(TaskState::Open).filter_map(|entry| source_of(entry.body)).any(is_on_github)
}

/// Whether a `Source:` names an issue or a pull request.
pub fn is_on_github(source: &str) -> bool {
    pattern!(r"^GitHub issue |^<?https?://\S+/(?:issues|pull)/[0-9]+").is_match(source)
}
