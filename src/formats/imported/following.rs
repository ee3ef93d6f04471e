//! Brings the entries of earlier imports up to date with their source.
//!
//! An entry goes when its issue is closed, is blocked for as long as the issue waits, and gains new dependencies. Its
//! title and its text stay, since people and agents may have built on them.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::in_backlog::{is_on_github, source_of};
use super::item::{Item, State, UNTIL_IMPORTED};
use super::selection::{Cycle, refuse_cycle};
use crate::formats::backlog::{Backlog, BacklogEntry};
use crate::formats::markdown::{self, Edit, line_ending, splice};
use crate::formats::plain_text::one_line;
use crate::formats::{pattern, reopening, task_fields};
use crate::model::task::TaskState;

/// How far a task has come. The later ones here count for more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// The loop or a person has blocked it or opened it again, which an edit to its entry would undo.
    Decided,
    /// There is work for it that has not landed.
    Begun,
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// `had_notes` tells that the entry had more in it than an import writes.
    Withdrawn {
        had_notes: bool,
    },
    /// It would be withdrawn, had it not begun.
    Kept,
    Blocked,
    Opened,
    Reordered,
}

impl Change {
    /// Whether the entry was edited, and is still there.
    pub fn is_update(self) -> bool {
        matches!(self, Self::Blocked | Self::Opened | Self::Reordered)
    }
}

/// What has become of each task, by its id in the backlog.
pub type Changes = BTreeMap<String, Change>;

/// The ids in it are in lower case.
pub struct Follower<'a> {
    items: HashMap<String, &'a Item>,
    standings: HashMap<String, Standing>,
}

impl<'a> Follower<'a> {
    /// Each item has its id in the backlog.
    pub fn new(items: &'a [Item]) -> Self {
        Self { items: items.iter().map(|item| (item.id.to_lowercase(), item)).collect(), standings: HashMap::new() }
    }

    pub fn note(&mut self, id: &str, standing: Standing) {
        let known = self.standings.entry(id.to_lowercase()).or_insert(standing);
        *known = standing.max(*known);
    }

    /// Notes what the entries tell of their tasks. What one backlog tells holds for all that list the task.
    pub fn note_backlog(&mut self, text: &str) {
        for entry in &Backlog::parse(text).entries {
            if let Some((id, standing)) = entry.outline().id.zip(standing_of(entry)) {
                self.note(&id, standing);
            }
        }
    }

    fn find(&self, id: &str, source: &str) -> Option<(&'a Item, Option<Standing>)> {
        let id = id.to_lowercase();
        // A file of issues may lack their addresses. An id that two repositories share was settled by `select`.
        let is_its_source = |item: &&Item| {
            item.source.eq_ignore_ascii_case(source) || (is_on_github(source) && is_on_github(&item.source))
        };
        Some((self.items.get(&id).copied().filter(is_its_source)?, self.standings.get(&id).copied()))
    }

    /// Whether the task with this id and source has to leave every backlog.
    pub fn withdraws(&self, id: &str, source: &str) -> bool {
        self.find(id, source).is_some_and(|(item, standing)| !item.state.is_task() && standing < Some(Standing::Begun))
    }

    /// Returns the backlog as it should be, and adds to `changes` what that takes.
    pub fn follow(&self, text: &str, changes: &mut Changes) -> String {
        let mut edits: Vec<Edit> = Vec::new();
        for entry in Backlog::parse(text).entries.iter().filter(|entry| entry.state != TaskState::Done) {
            let Some((id, source)) = entry.outline().id.zip(source_of(entry.body)) else { continue };
            let Some((item, standing)) = self.find(&id, source) else { continue };
            let change = match standing {
                _ if self.withdraws(&id, source) => {
                    edits.push((entry.span.clone(), String::new()));
                    Some(Change::Withdrawn { had_notes: has_notes(entry) })
                }
                Some(Standing::Begun) => (!item.state.is_task()).then_some(Change::Kept),
                Some(Standing::Decided | Standing::Done) => None,
                None => {
                    let reordering = add_dependencies(entry, item, line_ending(text));
                    let blocking = block_or_open(entry, item, line_ending(text));
                    let change = blocking.as_ref().map(|(_, change)| *change);
                    let change = change.or(reordering.as_ref().map(|_| Change::Reordered));
                    edits.extend(reordering.into_iter().chain(blocking.into_iter().flat_map(|(edits, _)| edits)));
                    change
                }
            };
            if let Some(change) = change {
                changes.entry(item.id.clone()).or_insert(change);
            }
        }
        splice(text, edits)
    }
}

/// A dependency that the source has turned round is still in the entry, and a run would refuse the backlog.
pub fn refuse_cycle_in(text: &str) -> Result<(), Cycle> {
    let mut tasks = Vec::new();
    for task in Backlog::parse(text).in_state(TaskState::Open).map(BacklogEntry::outline) {
        let ids: Vec<String> = task.depends_on.iter().flat_map(|ids| ids.split(',')).map(one_line).collect();
        tasks.extend(task.id.map(|id| (id, ids)));
    }
    refuse_cycle(tasks.iter().map(|(id, ids)| (id, ids)).collect())
}

/// Where the import's own note is in an entry, with the blank line above it. It has to be the last of its kind.
fn own_note(entry: &BacklogEntry<'_>) -> Option<std::ops::Range<usize>> {
    let start = pattern!(r"[\r\n]\s*Blocked: ").find_iter(entry.body).last()?.start();
    let last_word = UNTIL_IMPORTED.rsplit(' ').next()?;
    let end = start + entry.body[start..].find(last_word)? + last_word.len();
    one_line(&entry.body[start..end]).ends_with(UNTIL_IMPORTED).then_some(start..end)
}

fn standing_of(entry: &BacklogEntry<'_>) -> Option<Standing> {
    let has_work = reopening::parked_work(entry.body).is_some()
        || pattern!(r"[\r\n][ \t]+(?:Draft|Redo): ").is_match(entry.body)
        || markdown::lines(entry.body).filter_map(|line| line.checkbox()).any(|it| it.state == TaskState::Done);
    match entry.state {
        TaskState::Done => Some(Standing::Done),
        TaskState::OtherMark => Some(Standing::Begun),
        _ if has_work => Some(Standing::Begun),
        TaskState::Blocked if own_note(entry).is_some() => None,
        TaskState::Open if own_note(entry).is_none() && !reopening::is_reopened(entry.body) => None,
        TaskState::Blocked | TaskState::Open => Some(Standing::Decided),
    }
}

fn has_notes(entry: &BacklogEntry<'_>) -> bool {
    let body = splice(entry.body, Vec::from_iter(own_note(entry).map(|note| (note, String::new()))));
    let is_imported = pattern!(r"^(?:>|ID: |Source: |Depends on: |Scope: |$)");
    markdown::lines(&body).skip(1).any(|line| !is_imported.is_match(line.content()))
}

/// None is ever taken out, since a person may have added it.
fn add_dependencies(entry: &BacklogEntry<'_>, item: &Item, ending: &str) -> Option<Edit> {
    let stated = entry.outline().depends_on;
    let stated: HashSet<String> =
        stated.iter().flat_map(|ids| ids.split(',')).map(|id| id.trim().to_lowercase()).collect();
    let missing = item.depends_on.iter().filter(|id| !stated.contains(&id.to_lowercase()));
    let missing = Some(missing.map(String::as_str).collect::<Vec<_>>().join(", ")).filter(|ids| !ids.is_empty())?;
    let field = |label: &str| task_fields::find_field(&mut markdown::lines(entry.body).skip(1), label);
    let (start, end, added) = match field("depends on") {
        Some((line, value)) if task_fields::is_none(value) => {
            (line.start, line.text_end(), format!("{}Depends on: {missing}", entry.indent()))
        }
        Some((line, _)) => (line.text_end(), line.text_end(), format!(", {missing}")),
        None => {
            let end = field("source")?.0.text_end();
            (end, end, format!("{ending}{}Depends on: {missing}", entry.indent()))
        }
    };
    Some((entry.span.start + start..entry.span.start + end, added))
}

fn block_or_open(entry: &BacklogEntry<'_>, item: &Item, ending: &str) -> Option<(Vec<Edit>, Change)> {
    let old = own_note(entry).unwrap_or(entry.body.len()..entry.body.len());
    let indent = entry.indent();
    let (mark, note, change) = match item.state {
        State::Waits(_) => {
            let lines = item.blocker_note(indent.len()).into_iter().map(|line| format!("{ending}{indent}{line}"));
            ("b", format!("{ending}{}", lines.collect::<String>()), Change::Blocked)
        }
        State::Open if !item.is_partial => (" ", String::new(), Change::Opened),
        _ => return None,
    };
    let place = entry.span.start + old.start..entry.span.start + old.end;
    let is_new = one_line(&entry.body[old]) != one_line(&note);
    is_new.then(|| (vec![(entry.mark.clone(), mark.to_owned()), (place, note)], change))
}
