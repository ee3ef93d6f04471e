//! One piece of work in a run, and what became of it.

use crate::formats::plain_text::without_size;
use crate::model::event::{Event, GateSubject, Record};
use crate::model::outcome::Usage;
use crate::model::proof::Proof;

/// What became of a chapter's task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Unfinished,
    Done,
    Blocked,
    GivenUp,
    /// It was blocked or given up, and the user has reopened it since.
    Answered,
    /// The chapter is about something else, such as planning, an iteration or the checks between tasks.
    NoTask,
}

/// The events of one task, or of work that belongs to no task.
pub struct Chapter {
    pub title: String,
    pub fate: Fate,
    /// Whether the user has taken the task out since.
    pub is_dropped: bool,
    pub records: Vec<Record>,
    /// Commits that no event announced.
    pub(super) other_commits: Vec<String>,
}

impl Chapter {
    /// The title as people read it.
    pub fn heading(&self) -> String {
        without_size(&self.title)
    }

    pub(super) fn new(title: String, fate: Fate) -> Self {
        Self { title, fate, is_dropped: false, records: Vec::new(), other_commits: Vec::new() }
    }

    pub fn events(&self) -> impl DoubleEndedIterator<Item = &Event> {
        self.records.iter().map(|record| &record.event)
    }

    pub fn commits(&self) -> impl Iterator<Item = String> {
        let announced = self.events().filter_map(|event| match event {
            Event::Committed { commit, .. } => Some(commit.clone()),
            _ => None,
        });
        announced.chain(self.other_commits.iter().cloned())
    }

    /// Returns the proof of each commit that was graded.
    pub fn proofs(&self) -> impl Iterator<Item = &Proof> {
        self.events().filter_map(|event| match event {
            Event::Committed { proof, .. } => proof.as_ref(),
            _ => None,
        })
    }

    /// The time that agents and gates worked on this chapter.
    pub fn seconds_worked(&self) -> f64 {
        let mut total = 0.0;
        for event in self.events() {
            if let Event::AgentFinished { seconds, .. } | Event::GateFinished { seconds, .. } = event {
                total += seconds;
            }
        }
        total
    }

    pub fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        for event in self.events() {
            if let Event::AgentFinished { tokens, cost_usd, .. } = event {
                usage += Usage { tokens: *tokens, cost_usd: *cost_usd };
            }
        }
        usage
    }

    /// Returns the output of the last gate that judged the task's own work, if that gate failed.
    pub fn last_failing_output(&self) -> Option<&str> {
        for event in self.events().rev() {
            if let Event::GateFinished { advisory: false, subject: GateSubject::Task, output, .. } = event {
                return output.as_deref();
            }
        }
        None
    }
}
