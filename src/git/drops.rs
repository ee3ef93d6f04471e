//! The tasks that the user has taken out again, as the history records them.
//!
//! The revert has the trailer `Agentic-Dropped: STEP ENTRY`, which ends in `redo` if the task is to be done again.
//! STEP is the `Agentic-Step` of the commit that is taken out, and ENTRY is the key of the task's title. The title and
//! the reason are too long for a trailer that message linters accept, so they are paragraphs of the body.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::commits::TASK_TRAILER;
use super::handle::{Git, short};
use super::history::{self, LoopCommit};
use super::records;
use crate::formats::backlog::entry_key;
use crate::formats::plain_text::{clip, one_line};
use crate::formats::task_graph::normalise;
use crate::model::ids::CommitId;
use crate::model::task::Task;
use crate::record::{Decision, Note, NoteState};

pub const DROPPED_TRAILER: &str = "Agentic-Dropped";
const TITLE_LABEL: &str = "Dropped: ";
const WHY_LABEL: &str = "Why: ";
const REDO: &str = "redo";

/// The reasons that a planner is told share this many bytes.
const MOST_TOLD: usize = 4000;

#[derive(Clone, Debug)]
pub struct Dropped {
    /// The revert. Only a record tells of a task that was withdrawn, or whose commit a person took out.
    pub commit: Option<CommitId>,
    pub step: String,
    pub entry: String,
    pub title: String,
    pub why: String,
    pub is_redone: bool,
    /// Whether its words came with the record of another clone, or from GitHub.
    pub is_foreign: bool,
}

impl Dropped {
    pub fn noted_in(note: &Note) -> Option<Self> {
        (note.state == NoteState::Dropped).then(|| Self {
            commit: None,
            step: note.step.clone().unwrap_or_default(),
            entry: note.key.clone(),
            title: one_line(&note.title),
            why: note.why.clone(),
            is_redone: note.is_redone,
            is_foreign: note.is_foreign,
        })
    }

    pub fn decision(&self) -> Decision {
        Decision::drop(&self.title, &self.why)
    }

    /// The words that name the revert, if there is one.
    pub fn by(&self) -> String {
        self.commit.as_ref().map_or(String::new(), |commit| format!(" by {}", short(commit)))
    }

    /// Whether a task with this title would bring the dropped one back.
    pub fn forbids(&self, title: &str) -> bool {
        let is_alike = !self.title.is_empty() && normalise(&self.title) == normalise(title);
        !self.is_redone && (is_alike || self.entry == entry_key(title))
    }
}

pub fn trailer_value(step: &str, title: &str, is_redone: bool) -> String {
    let value = format!("{step} {}", entry_key(title));
    if is_redone { format!("{value} {REDO}") } else { value }
}

pub fn paragraphs(title: &str, why: &str) -> String {
    let title = format!("{TITLE_LABEL}{}", one_line(title));
    if why.is_empty() { title } else { format!("{title}\n\n{WHY_LABEL}{}", one_line(why)) }
}

/// The drops that these commits make, in their order.
pub fn among(commits: &[LoopCommit]) -> Vec<Dropped> {
    commits.iter().flat_map(made_by).collect()
}

/// A squashed commit can hold several, each with its paragraphs above its trailer.
fn made_by(commit: &LoopCommit) -> Vec<Dropped> {
    let mut drops = Vec::new();
    let mut title = String::new();
    let mut why = String::new();
    for paragraph in commit.paragraphs() {
        if let Some(text) = paragraph.strip_prefix(TITLE_LABEL) {
            title = one_line(text);
            why.clear();
        } else if let Some(text) = paragraph.strip_prefix(WHY_LABEL) {
            why = one_line(text);
        } else if let Some(value) = history::trailers_in(&paragraph, DROPPED_TRAILER).next() {
            let mut words = value.split_whitespace();
            drops.push(Dropped {
                commit: Some(commit.id.clone()),
                step: words.next().unwrap_or_default().to_owned(),
                entry: words.next().unwrap_or_default().to_owned(),
                is_redone: words.next() == Some(REDO),
                title: std::mem::take(&mut title),
                why: std::mem::take(&mut why),
                is_foreign: false,
            });
        }
    }
    drops
}

/// All drops up to `tip`, newest first. Every local branch and its record count too, since each night may have its own.
pub async fn all(git: &Git, tip: &str) -> Result<Vec<Dropped>> {
    let mut drops =
        among(&history::with_trailer(git, DROPPED_TRAILER, &["--ignore-missing", tip, "--branches"]).await?);
    let steps: HashSet<String> = drops.iter().map(|dropped| dropped.step.clone()).collect();
    for stored in records::all(git).await? {
        let is_new = |note: &&Note| note.step.as_ref().is_none_or(|step| !steps.contains(step));
        drops.splice(..0, stored.record.notes.iter().rev().filter(is_new).filter_map(Dropped::noted_in));
    }
    Ok(drops)
}

/// The tasks of these drops that have not been done since. Whatever depends on one of them waits.
pub async fn still_out(git: &Git, tip: &str, drops: &[Dropped]) -> Result<Vec<Task>> {
    if drops.is_empty() {
        return Ok(Vec::new());
    }
    // Each task that has landed, as its step, its key and its id.
    let mut landed = Vec::new();
    for message in history::loop_commits(git, &["--ignore-missing", tip]).await?.iter().flat_map(LoopCommit::messages) {
        let id = message.trailers(TASK_TRAILER).last().map(str::to_owned);
        landed.extend(message.step().zip(message.entry()).map(|(step, key)| (step.to_owned(), key, id)));
    }
    for note in records::all(git).await?.into_iter().flat_map(|stored| stored.record.notes) {
        landed.extend(note.step.map(|step| (step, note.key, note.id)));
    }
    let dropped_steps: HashSet<&String> = drops.iter().map(|dropped| &dropped.step).collect();
    let kept = landed.iter().filter(|(step, ..)| !dropped_steps.contains(step));
    let done: HashSet<&String> = kept.map(|(_, key, _)| key).collect();
    // The first of a step's entries wins, which is its commit's.
    let ids: HashMap<&String, &Option<String>> = landed.iter().rev().map(|(step, _, id)| (step, id)).collect();
    let task_of = |dropped: &Dropped| {
        let id = ids.get(&dropped.step).and_then(|id| (*id).clone());
        Task { title: dropped.title.clone(), id, ..Task::default() }
    };
    Ok(drops.iter().filter(|dropped| !done.contains(&dropped.entry)).map(task_of).collect())
}

/// The drops of `all` whose tasks are not to come back.
pub async fn in_force(git: &Git, tip: &CommitId) -> Result<Vec<Dropped>> {
    Ok(all(git, tip).await?.into_iter().filter(|dropped| !dropped.is_redone).collect())
}

/// A line for each of the newest drops, as many as fit into a prompt.
pub fn reasons(drops: &[Dropped]) -> Vec<String> {
    let mut lines = Vec::new();
    let mut bytes = 0;
    for dropped in drops.iter().filter(|dropped| !dropped.title.is_empty()) {
        let why = if dropped.why.is_empty() { "no reason is known" } else { &dropped.why };
        let line = format!("\"{}\": {}", clip(&dropped.title, 120), clip(why, 300));
        bytes += line.len();
        if bytes > MOST_TOLD {
            lines.push(format!("and {} earlier ones", drops.len() - lines.len()));
            break;
        }
        lines.push(line);
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(step: &str, title: &str, why: &str, is_redone: bool) -> String {
        let trailer = trailer_value(step, title, is_redone);
        format!("Revert\n\n{}\n\n{DROPPED_TRAILER}: {trailer}\nAgentic-Step: x\n", paragraphs(title, why))
    }

    fn read(message: String) -> Vec<Dropped> {
        among(&[LoopCommit { id: CommitId::default(), parents: Vec::new(), message }])
    }

    #[test]
    fn a_squashed_commit_keeps_each_drop_apart() {
        let both = message("a.1", "(S) Add `colour`", "too loud", false) + "\n" + &message("a.2", "Sort", "", true);
        let drops = read(both.lines().map(|line| format!("    {line}\n")).collect());
        let facts: Vec<_> = drops.iter().map(|it| (&*it.step, &*it.why, it.is_redone)).collect();
        assert_eq!(facts, [("a.1", "too loud", false), ("a.2", "", true)]);
        assert!(drops[0].forbids("add colour."));
        assert!(!drops[0].forbids("Add colour names"));
        assert!(!drops[1].forbids("Sort"));
    }

    #[test]
    fn the_reasons_take_bounded_space() {
        let drops = vec![read(message("a.1", "Title", &"long ".repeat(500), false)).remove(0); 1000];
        let lines = reasons(&drops);
        assert!(lines.concat().len() < MOST_TOLD + 50);
        assert_eq!(lines.last().unwrap(), &format!("and {} earlier ones", 1001 - lines.len()));
    }
}
