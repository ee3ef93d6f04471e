//! Finds the one task that a person means by a commit, an id or a part of a title.

use anyhow::Result;

use super::record::{State, TaskRecord};
use crate::formats::plain_text::{clip, one_line};
use crate::formats::task_graph::normalise;
use crate::git::{Git, short};
use crate::model::halt::Halt;

/// Fewer hexadecimal digits may well be a word of a title, so git is asked about those only at last.
const SHORTEST_COMMIT: usize = 7;
const MOST_CHOICES: usize = 20;

/// Returns the task's position. Among tasks of the same name, those in the earliest group of `preferred` count.
pub async fn find(git: &Git, records: &[TaskRecord], name: &str, preferred: &[&[State]]) -> Result<usize> {
    let name = name.trim();
    let mut found = matching(records, name);
    if found.is_empty()
        && !name.starts_with('-')
        && let Some(commit) = git.resolve(&format!("{name}^{{commit}}")).await?
    {
        found = matching(records, &commit);
    }
    if found.iter().all(|index| has_same_name(&records[*index], &records[found[0]])) {
        let is_in = |states: &[State], index: &usize| states.contains(&records[*index].state);
        if let Some(states) = preferred.iter().find(|states| found.iter().any(|index| is_in(states, index))) {
            found.retain(|index| is_in(states, index));
        }
    }
    let name = one_line(name);
    let halt = match found[..] {
        [only] => return Ok(only),
        [] if records.is_empty() => Halt::bad_input(format!("no task fits \"{name}\": none is known here"))
            .hint("if the night ran on a branch in another clone, name it with --branch"),
        [] => {
            // What has been worked on is the likeliest to be meant, so it comes last, where the list ends.
            let (open, others): (Vec<_>, Vec<_>) = records.iter().partition(|record| record.state == State::Open);
            Halt::bad_input(format!("no task fits \"{name}\"; the tasks are:{}", choices(&[open, others].concat())))
                .hint("give a commit, an id or a part of a title")
        }
        _ => {
            let records: Vec<&TaskRecord> = found.iter().map(|index| &records[*index]).collect();
            Halt::bad_input(format!("several tasks fit \"{name}\":{}", choices(&records)))
                .hint("give its commit, its id or more of its title")
        }
    };
    Err(halt.into())
}

fn has_same_name(one: &TaskRecord, other: &TaskRecord) -> bool {
    normalise(&one.task.title) == normalise(&other.task.title)
        || (one.task.id.is_some() && one.task.id == other.task.id)
}

/// The tasks that the most exact reading of `name` fits.
fn matching(records: &[TaskRecord], name: &str) -> Vec<usize> {
    let plain = normalise(name);
    let lower_case = name.to_lowercase();
    let is_its_commit = |record: &TaskRecord| {
        let mut commits = record
            .commit
            .iter()
            .chain(&record.agent_commits)
            .chain(&record.former_commits)
            .chain(record.dropped.iter().flat_map(|dropped| &dropped.commit));
        name.len() >= SHORTEST_COMMIT && commits.any(|commit| commit.starts_with(&lower_case))
    };
    let readings: [&dyn Fn(&TaskRecord) -> bool; 5] = [
        &is_its_commit,
        &|record| record.task.id.as_deref().is_some_and(|id| normalise(id) == plain),
        &|record| record.task.title == name,
        &|record| normalise(&record.task.title) == plain,
        &|record| !plain.is_empty() && normalise(&one_line(&record.task.title)).contains(&plain),
    ];
    let fitting =
        readings.iter().map(|fits| (0..records.len()).filter(|index| fits(&records[*index])).collect::<Vec<_>>());
    fitting.into_iter().find(|found| !found.is_empty()).unwrap_or_default()
}

fn choices(records: &[&TaskRecord]) -> String {
    let left_out = records.len().saturating_sub(MOST_CHOICES);
    let mut lines: String = records[left_out..].iter().map(|record| format!("\n  {}", row(record))).collect();
    if left_out > 0 {
        lines += &format!("\n  and {left_out} more");
    }
    lines
}

/// Describes a task on one line, with every name that finds it.
pub fn row(record: &TaskRecord) -> String {
    let commit = record.commit.as_ref().or(record.former_commits.last()).map_or("", |commit| short(commit));
    let title = one_line(&record.task.title);
    let id = record
        .task
        .id
        .as_ref()
        .filter(|id| !title.contains(*id))
        .map_or(String::new(), |id| format!("{} ", one_line(id)));
    format!("{commit:<9}  {:<10}  {id}{}", record.state.name(), clip(&title, 120))
}
