//! The work log, which has a line for each finished task.

use std::collections::HashSet;

use anyhow::Result;

use crate::formats::markdown::{self, line_ending};
use crate::formats::plain_text::listed;
use crate::formats::plan::{Plan, Style};
use crate::formats::{markdown_note, pattern};
use crate::kernel::session::repository::Repository;
use crate::store::files;

pub const PATH: &str = "docs/work-log.md";

/// Returns the log with a task's line. A landing that is repeated after a crash finds it there already.
///
/// The line is wrapped, and a new log gets a heading, only where a linter of Markdown would ask for that.
pub(super) fn with_line(log: &str, line: &str, is_linted: bool) -> String {
    let ending = line_ending(log);
    let whole = markdown_note::line(line);
    let wrapped = markdown_note::lines(line, 2).join(&format!("{ending}  "));
    if log.contains(&wrapped) || log.contains(&whole) {
        return log.to_owned();
    }
    let gap = match log {
        "" if is_linted => "# Work log\n\n",
        _ if log.is_empty() || log.ends_with(['\n', '\r']) => "",
        _ => ending,
    };
    let entry = if is_linted { wrapped } else { whole };
    format!("{log}{gap}{entry}{ending}")
}

/// Words a warning for each way in which the log and git disagree about the plan's tasks.
pub(super) fn disagreements(repository: &Repository, plan: &Plan, committed: &HashSet<String>) -> Result<Vec<String>> {
    let Some(log) = files::read_document(&repository.git.file(PATH), files::TASK_FILE_LIMIT)? else {
        return Ok(Vec::new());
    };
    let entry = pattern!(r"^(?:- )?[0-9]{4}-[0-9]{2}-[0-9]{2}T\S+ ([^:]+):");
    let ids_in_log =
        markdown::lines(&log.text).filter_map(|line| Some(entry.captures(line.text)?[1].replace('\\', "")));
    let logged: HashSet<String> = ids_in_log.collect();
    let only_in = |one: &HashSet<String>, other: &HashSet<String>| {
        let ids = plan.entries.iter().map(|entry| &entry.task.id);
        listed(ids.filter(|id| one.contains(*id) && !other.contains(*id)))
    };
    let mut warnings = Vec::new();
    let uncommitted = only_in(&logged, committed);
    if !uncommitted.is_empty() {
        warnings
            .push(format!("{PATH} lists {uncommitted} as done, but git has no such commit; the log does not count"));
    }
    // The ids of other styles, such as `1`, are too plain to tell a task's commit from any other.
    let unlogged = only_in(committed, &logged);
    if plan.style == Style::Template && !unlogged.is_empty() {
        warnings.push(format!("git has a commit for {unlogged}, but {PATH} has no line; the commit counts"));
    }
    Ok(warnings)
}
