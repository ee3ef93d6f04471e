//! Which task is next: file order, within dependencies, scopes and the shard.

use crate::config::Shard;
use crate::formats::backlog::{Backlog, BacklogEntry};
use crate::formats::digest::shard_of;
use crate::formats::document::readable;
use crate::formats::plain_text::{clip, listed};
use crate::formats::task_graph::{Names, find_cycle};
use crate::model::halt::Halt;
use crate::model::task::{Task, TaskState};

const MOST_NAMED: usize = 20;

/// The unfinished entries, and which of them each one waits for. A name that matches none has been done and pruned.
struct Graph<'a> {
    entries: Vec<&'a BacklogEntry<'a>>,
    needs: Vec<Vec<usize>>,
}

impl<'a> Graph<'a> {
    fn of(backlog: &'a Backlog<'a>) -> Self {
        let entries: Vec<&BacklogEntry<'_>> =
            backlog.entries.iter().filter(|entry| entry.state != TaskState::Done).collect();
        let tasks: Vec<Task> = entries.iter().map(|entry| entry.outline()).collect();
        let mut names = Names::default();
        for (index, task) in tasks.iter().enumerate() {
            names.add(index, &task.title, task.id.as_deref());
        }
        let needs = |(task, entry): (&Task, &&BacklogEntry<'_>)| match entry.state {
            TaskState::Open => task.depends_on.iter().flat_map(|value| names.resolve(value).0).collect(),
            _ => Vec::new(),
        };
        Self { needs: tasks.iter().zip(&entries).map(needs).collect(), entries }
    }

    fn position(&self, entry: &BacklogEntry<'_>) -> Option<usize> {
        self.entries.binary_search_by_key(&entry.line, |own| own.line).ok()
    }

    /// Whether something that the entry waits for, directly or not, is blocked or has an unknown mark.
    fn is_hopeless(&self, start: usize) -> bool {
        let mut seen = vec![false; self.entries.len()];
        let mut todo = vec![start];
        while let Some(index) = todo.pop() {
            if self.entries[index].state != TaskState::Open {
                return true;
            }
            for &need in &self.needs[index] {
                if !seen[need] {
                    seen[need] = true;
                    todo.push(need);
                }
            }
        }
        false
    }
}

fn is_ours(entry: &BacklogEntry<'_>, shard: Option<Shard>) -> bool {
    shard.is_none_or(|shard| shard_of(&readable(entry.title), shard.count) == shard.number)
}

/// The first open task that waits for nothing, is not `skipped`, and keeps clear of those that are `busy`.
pub fn next(backlog: &Backlog<'_>, shard: Option<Shard>, busy: &[Task], skipped: &[String]) -> Option<Task> {
    let mut graph = None;
    let is_taken = |title: &str| busy.iter().any(|task| task.title == title) || skipped.iter().any(|it| it == title);
    for entry in backlog.in_state(TaskState::Open) {
        if !is_ours(entry, shard) || is_taken(&readable(entry.title)) {
            continue;
        }
        let task = entry.outline();
        if !task.depends_on.is_empty() {
            // Most backlogs have no dependencies, so the graph is built only when a task needs it.
            let graph = graph.get_or_insert_with(|| Graph::of(backlog));
            if graph.position(entry).is_some_and(|index| !graph.needs[index].is_empty()) {
                continue;
            }
        }
        if !busy.iter().any(|other| other.overlaps(&task)) {
            return Some(backlog.task(entry));
        }
    }
    None
}

/// The tasks of one dependency cycle, each with its line.
pub(super) fn cycle(backlog: &Backlog<'_>) -> Option<Vec<(Task, usize)>> {
    let graph = Graph::of(backlog);
    let members = find_cycle(&graph.needs)?.into_iter().map(|index| graph.entries[index]);
    Some(members.map(|entry| (backlog.task(entry), entry.line)).collect())
}

pub fn refuse_cycle(path: &str, backlog: &Backlog<'_>) -> Result<(), Halt> {
    let Some(members) = cycle(backlog) else { return Ok(()) };
    Err(Halt::bad_input(format!("{path} has {}", describe_cycle(&members)))
        .hint("remove one of those `Depends on:` names"))
}

pub(super) fn describe_cycle(members: &[(Task, usize)]) -> String {
    let names = members.iter().chain(members.first()).map(|(task, line)| format!("\"{}\" (line {line})", task.title));
    format!("a dependency cycle: {}", names.collect::<Vec<_>>().join(" -> "))
}

/// Whether a task of this shard will be free to start once other shards have done their part.
pub fn awaits_other_shards(backlog: &Backlog<'_>, shard: Shard, skipped: &[String]) -> bool {
    let graph = Graph::of(backlog);
    let is_waiting = |(index, entry): (usize, &&BacklogEntry<'_>)| {
        is_ours(entry, Some(shard))
            && !skipped.iter().any(|title| *title == readable(entry.title))
            && !graph.needs[index].is_empty()
            && !graph.is_hopeless(index)
    };
    graph.entries.iter().enumerate().any(is_waiting)
}

/// Says of each entry that the run could not start why that is, unless it is marked `[b]` itself.
pub(super) fn not_started(path: &str, backlog: &Backlog<'_>) -> Vec<String> {
    let graph = Graph::of(backlog);
    let title = |entry: &BacklogEntry<'_>| format!("\"{}\"", clip(&readable(entry.title), 80));
    let mut sentences = Vec::new();
    for (index, entry) in graph.entries.iter().enumerate() {
        let why = match entry.state {
            TaskState::OtherMark => format!("has the unknown mark [{}]", readable(&backlog.text[entry.mark.clone()])),
            TaskState::Open if sentences.len() < MOST_NAMED && graph.is_hopeless(index) => {
                format!("waits for {}", listed(graph.needs[index].iter().map(|need| title(graph.entries[*need]))))
            }
            _ => continue,
        };
        sentences.push(format!("{} ({path}, line {}) {why}", title(entry), entry.line));
    }
    sentences.truncate(MOST_NAMED);
    sentences
}
