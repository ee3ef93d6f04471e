//! What a record says of one task.

use serde::{Deserialize, Serialize};

use crate::formats::backlog::{Backlog, entry_key};
use crate::formats::{imported, reopening};
use crate::model::ids::CommitId;
use crate::model::task::{Task, TaskState};

/// When two clones have changed a note equally often, the later state here wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NoteState {
    /// The task is planned, blocked or answered, as its entry shows.
    #[default]
    Waiting,
    /// The planner has replaced it, or taken it out.
    Withdrawn,
    Done,
    Dropped,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Note {
    /// The `entry_key` of the title as people wrote it.
    pub key: String,
    /// It tells notes with one key apart.
    pub number: u32,
    /// It counts the changes to the note, so that two clones can agree on the later one.
    pub version: u64,
    pub state: NoteState,
    pub title: String,
    pub id: Option<String>,
    /// Where the task was imported from.
    pub source: Option<String>,
    /// The entry as agents see it, without an indent.
    pub entry: String,
    /// There is none for a task that no person has listed.
    pub listing: Option<Listing>,
    /// Whether the entry goes above those that people have listed.
    pub is_first: bool,
    /// The digests of the other entries with this title when the task was finished. They are other tasks.
    pub namesakes: Vec<String>,
    /// The `Agentic-Step` of the work.
    pub step: Option<String>,
    /// A commit that holds the work. A task that needed no change has none.
    pub commit: Option<CommitId>,
    /// Why it was dropped.
    pub why: String,
    /// Whether it was dropped to be done again.
    pub is_redone: bool,
    pub is_merged: bool,
    /// Whether the entry has left the backlog, so that one with the same title is a new task.
    pub has_left: bool,
    /// Whether another clone wrote any of its text.
    pub is_foreign: bool,
}

/// The entry that a person listed, as it was when the note was last changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Listing {
    pub digest: String,
    /// The clone and the branch whose file had it, unless it was committed. Only they can tell that it is gone.
    pub lister: Option<String>,
    /// How often it had been answered or ordered again.
    pub reopenings: usize,
    /// The lines that the loop has added to it.
    pub additions: Vec<String>,
}

/// How far a task has come that a later run will meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Planned,
    Blocked,
    Answered,
}

/// A task that only the record tells of as it is now.
#[derive(Clone, Debug)]
pub struct Pending {
    pub task: Task,
    pub stage: Stage,
    /// Whether a person's backlog has an entry for it.
    pub is_listed: bool,
    pub is_foreign: bool,
}

impl Note {
    pub fn on(task: &Task) -> Self {
        Self {
            key: entry_key(&task.title),
            title: task.title.clone(),
            id: task.id.clone(),
            source: imported::source_of(&task.text).map(str::to_owned),
            ..Self::default()
        }
    }

    pub(super) fn identity(&self) -> (String, u32) {
        (self.key.clone(), self.number)
    }

    /// Whether nothing more can happen to the task.
    pub fn is_closed(&self) -> bool {
        self.has_left && (self.is_merged || self.commit.is_none())
    }

    /// Whether the branch is all that holds the task's work.
    pub fn awaits_merge(&self) -> bool {
        self.state == NoteState::Done && self.commit.is_some() && !self.is_merged
    }

    /// Nothing holds the work any more, so the task is as people listed it, with their answers.
    pub fn reopen(&mut self) {
        self.has_left |= !reopening::is_reopened(&self.entry);
        (self.state, self.step, self.commit) = (NoteState::Waiting, None, None);
    }

    /// The task as far as the note has its text.
    pub fn task(&self) -> Task {
        match Backlog::parse(&self.entry).entries.first() {
            Some(entry) => entry.outline(),
            None => Task { title: self.title.clone(), id: self.id.clone(), ..Task::default() },
        }
    }

    pub(super) fn shed_text(&mut self) {
        self.entry.clear();
        self.namesakes.clear();
        self.listing = None;
    }

    pub(super) fn is_later_than(&self, other: &Self) -> bool {
        let order = |note: &Self| (note.version, note.state, note.is_merged, note.has_left, note.entry.len());
        (order(self), &self.entry) > (order(other), &other.entry)
    }

    pub(super) fn has_text_of(&self, other: &Self) -> bool {
        let additions = |note: &Self| note.listing.as_ref().map(|listing| listing.additions.clone());
        self.entry == other.entry && additions(self) == additions(other)
    }

    /// Whether its text is one entry at most, and so can neither add a task nor hide one.
    pub(super) fn is_well_formed(&self) -> bool {
        let is_one_entry = matches!(&Backlog::parse(&self.entry).entries[..], [only] if only.body == self.entry);
        let is_in_the_entry = |line: &String| self.entry.lines().skip(1).any(|own| own == line);
        (is_one_entry || self.entry.is_empty()) && self.listing.iter().flat_map(|it| &it.additions).all(is_in_the_entry)
    }
}

impl Pending {
    /// Whether the backlog does not show it, as it does a task that the planner has only reworded.
    pub fn is_news(&self) -> bool {
        !self.is_listed || self.stage != Stage::Planned
    }
}

impl Stage {
    pub(super) fn of(state: TaskState, entry: &str) -> Option<Self> {
        match state {
            TaskState::Blocked => Some(Self::Blocked),
            TaskState::Open if reopening::is_reopened(entry) => Some(Self::Answered),
            TaskState::Open => Some(Self::Planned),
            TaskState::Done | TaskState::OtherMark => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Planned => "planned",
            Self::Blocked => "blocked",
            Self::Answered => "answered",
        }
    }
}
