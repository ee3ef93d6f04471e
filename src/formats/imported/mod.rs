//! Tasks that come from elsewhere: issues, plans, and the feedback on a pull request.
//!
//! Each source is read into `Item`s, and `Item::entry` is the one place that writes them into a backlog. It quotes all
//! foreign text, so that none of it can become a task or a field.

mod beads;
pub mod feedback;
pub mod issues;
pub mod known;
mod plans;
pub mod selection;
#[cfg(test)]
mod tests;
pub mod visible;

use std::collections::HashSet;

use serde_json::Value;

use super::backlog::Backlog;
use super::markdown::{self, line_ending};
use super::plain_text::{clip, one_line, printable};
use super::plan::Mistake;
use super::{markdown_note, pattern, task_fields};
use crate::model::task::TaskState;

const LONGEST_TITLE: usize = 256;
/// GitHub allows an issue this many characters.
const LONGEST_TEXT: usize = 65_536;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Item {
    pub id: String,
    pub identity: Identity,
    pub title: String,
    /// Where it came from: an address, or else a few words.
    pub source: String,
    pub text: String,
    /// The ids of the items that must come first.
    pub depends_on: Vec<String>,
    pub scope: Vec<String>,
    pub state: State,
}

/// What tells that an item is one that was imported before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Identity {
    /// A tracker never gives an id twice, and the title may change.
    #[default]
    Id,
    /// Every plan has a `T001`.
    IdAndTitle,
    /// The id is only the item's place in its file.
    Title,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum State {
    #[default]
    Open,
    /// It holds the reason, in the loop's own words, since that is not quoted.
    Blocked(&'static str),
    Closed,
}

/// What a source holds.
#[derive(Debug, Default)]
pub struct Reading {
    pub items: Vec<Item>,
    pub warnings: Vec<String>,
}

/// Reads a file of any kind that can be imported. `name` is what people call it.
pub fn read(text: &str, name: &str) -> Result<Reading, Mistake> {
    match json_records(text) {
        Some(Ok(records)) if records.is_empty() => Ok(Reading::default()),
        Some(Ok(records)) if records.iter().any(issues::is_issue) => issues::read(records),
        Some(Ok(records)) if beads::are_beads(&records) => beads::read(records),
        Some(Err(mistake)) => Err(mistake),
        _ => plans::read(text, name),
    }
}

/// One object of a JSON array, or of JSON Lines.
struct Record {
    /// The line on which it starts, or the array that holds it does.
    line: usize,
    is_in_array: bool,
    value: Value,
}

/// Returns `None` for text that does not start with plain JSON, since a plan may be Markdown or have comments.
fn json_records(text: &str) -> Option<Result<Vec<Record>, Mistake>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    // Read as a plan, which may be looser JSON, issues would lose their text and their source.
    let looks_like_issues =
        pattern!(r#"^(?:\s*//.*)*\s*[\[{][^`]*?"(?:number|issue_type|depends_on_id)"\s*:"#).is_match(text);
    let mut records = Vec::new();
    let mut line = 1;
    let mut counted_to = 0;
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        line += text[counted_to..start].matches('\n').count();
        counted_to = start;
        match values.next() {
            None => return Some(Ok(records)),
            Some(Ok(Value::Array(array))) => {
                records.extend(array.into_iter().map(|value| Record { line, is_in_array: true, value }));
            }
            Some(Ok(value @ Value::Object(_))) => records.push(Record { line, is_in_array: false, value }),
            Some(Err(error))
                if looks_like_issues || records.iter().any(|record| record.value.get("title").is_some()) =>
            {
                let problem = format!("this is not JSON: {error}");
                return Some(Err(Mistake {
                    line: error.line(),
                    problem,
                    fix: "mend the line, or export the file again",
                }));
            }
            Some(_) => return None,
        }
    }
}

impl Record {
    /// `place` is counted from 0.
    fn decode<T: serde::de::DeserializeOwned>(self, place: usize, fix: &'static str) -> Result<T, Mistake> {
        serde_path_to_error::deserialize(self.value).map_err(|error| Mistake {
            line: self.line,
            problem: format!("issue {} of the file: {}", place + 1, clip(&one_line(&error.to_string()), 200)),
            fix,
        })
    }
}

impl Item {
    /// The title as the backlog shows it.
    pub fn plain_title(&self) -> String {
        let title = one_line(&visible::text(&self.title));
        // The space keeps a remark such as "(requires Python 3)" from being read as a dependency.
        let title = pattern!(r"([(\[])((?i-u:depends|blocked by|requires))").replace_all(&title, "$1 $2");
        if title.is_empty() { one_line(&self.id) } else { clip(&title, LONGEST_TITLE).into_owned() }
    }

    /// The backlog's entry, with a line ending after each line.
    pub fn entry(&self) -> String {
        let mark = if let State::Blocked(_) = self.state { 'b' } else { ' ' };
        let mut lines = vec![format!("ID: {}", one_line(&self.id)), format!("Source: {}", one_line(&self.source))];
        if !self.depends_on.is_empty() {
            lines.push(format!("Depends on: {}", one_line(&self.depends_on.join(", "))));
        }
        if !self.scope.is_empty() {
            lines.push(format!("Scope: `{}`", one_line(&self.scope.join("`, `"))));
        }
        let text = printable(&self.text);
        for line in clip(text.trim_end().trim_start_matches('\n'), LONGEST_TEXT).lines() {
            lines.push(format!("> {line}").trim_end().to_owned());
        }
        if let State::Blocked(reason) = &self.state {
            lines.push(String::new());
            lines.extend(markdown_note::lines(&format!("Blocked: {reason}"), 2));
        }
        let indented = |line: &String| if line.is_empty() { "\n".to_owned() } else { format!("  {line}\n") };
        format!("- [{mark}] {}\n{}", self.plain_title(), lines.iter().map(indented).collect::<String>())
    }
}

/// Makes an id fit for a field, a list of dependencies and a trailer.
fn plain_id(id: &str) -> String {
    let id = pattern!(r"[^\p{L}\p{N}._ -]").replace_all(&one_line(id), "-").into_owned();
    clip(&id, 80).into_owned()
}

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

/// The same, but with the items above all other tasks.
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

fn entries(items: &[Item], ending: &str) -> String {
    items.iter().map(Item::entry).collect::<String>().replace('\n', ending)
}

/// Removes each open imported entry whose id an earlier entry has.
pub fn without_repeats(backlog: &str) -> String {
    let mut ids = HashSet::new();
    let mut removals = Vec::new();
    for entry in Backlog::parse(backlog).entries.iter().filter(|entry| source_of(entry.body).is_some()) {
        let is_repeat = entry.outline().id.is_some_and(|id| !ids.insert(id));
        if is_repeat && entry.state == TaskState::Open {
            removals.push((entry.span.clone(), String::new()));
        }
    }
    markdown::splice(backlog, removals)
}

/// The `Source:` of an entry, given the entry's whole text.
pub fn source_of(entry: &str) -> Option<&str> {
    task_fields::values(entry, "source")?.first().copied()
}

/// Whether the backlog has an open task that came from an issue or from the feedback on a pull request.
pub fn has_open_github_task(backlog_text: &str) -> bool {
    let is_on_github =
        |source: &str| pattern!(r"^GitHub issue |^<?https?://\S+/(?:issues|pull)/[0-9]+").is_match(source);
    Backlog::parse(backlog_text).in_state(TaskState::Open).filter_map(|entry| source_of(entry.body)).any(is_on_github)
}
