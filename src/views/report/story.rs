//! A run's events, sorted into the pieces of work that they belong to.

use std::collections::{HashMap, HashSet};

use super::timeline::Timeline;
use crate::model::event::{Ending, Event, Record};
use crate::model::outcome::Usage;
use crate::model::workflow::Workflow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Unfinished,
    Done,
    Blocked,
    GivenUp,
    /// Planning, an iteration, checks between tasks.
    NoTask,
}

pub struct Chapter {
    pub title: String,
    pub fate: Fate,
    pub records: Vec<Record>,
    /// Commits that no event announced.
    other_commits: Vec<String>,
}

impl Chapter {
    fn new(title: String, fate: Fate) -> Self {
        Self { title, fate, records: Vec::new(), other_commits: Vec::new() }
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

    /// The time that agents and gates worked on it, and what the agents used.
    pub fn effort(&self) -> (f64, Usage) {
        let (mut total, mut usage) = (0.0, Usage::default());
        for event in self.events() {
            if let Event::AgentFinished { seconds, .. } | Event::GateFinished { seconds, .. } = event {
                total += seconds;
            }
            if let Event::AgentFinished { tokens, cost_usd, .. } = event {
                usage += Usage { tokens: *tokens, cost_usd: *cost_usd };
            }
        }
        (total, usage)
    }

    pub fn last_failing_output(&self) -> Option<&str> {
        self.events().rev().find_map(|event| match event {
            Event::GateFinished { advisory: false, output, .. } => Some(output.as_deref()),
            _ => None,
        })?
    }
}

#[derive(Default)]
pub struct Story {
    pub name: String,
    pub is_verified: bool,
    pub max_cost_usd: Option<f64>,
    pub log: Option<String>,
    /// `None` when the run's latest process has not said how it ended.
    pub ending: Option<Ending>,
    /// The latest iteration of `goal` or `watch`.
    pub iteration: Option<u64>,
    pub last_commit: Option<String>,
    pub chapters: Vec<Chapter>,
    pub timeline: Timeline,
    workflow: Option<Workflow>,
    latest_of_task: HashMap<String, usize>,
    of_step: HashMap<(String, String), usize>,
    between_tasks: Option<usize>,
}

impl Story {
    pub const BETWEEN_TASKS: &str = "Outside any task";

    pub fn note(&mut self, record: Record) {
        let chapter = match &record.event {
            Event::RunStarted { workflow, name, verify, max_cost_usd, log, .. } => {
                (self.name, self.log, self.ending) = (name.clone(), log.clone(), None);
                (self.workflow, self.is_verified, self.max_cost_usd) = (Some(*workflow), *verify, *max_cost_usd);
                None
            }
            Event::RunFinished(ending) => {
                self.ending = Some(ending.clone());
                None
            }
            Event::IterationStarted { iteration } => {
                // An iteration of `run` is told by its tasks.
                if matches!(self.workflow, Some(Workflow::Goal | Workflow::Watch)) && self.iteration != Some(*iteration)
                {
                    (self.iteration, self.between_tasks) = (Some(*iteration), None);
                }
                None
            }
            Event::Unknown | Event::Output { .. } | Event::WaitEnded => None,
            _ => Some(self.chapter_of(&record)),
        };
        self.timeline.note(&record, chapter);
        let Some(chapter) = chapter.and_then(|index| self.chapters.get_mut(index)) else { return };
        match &record.event {
            Event::Committed { commit, .. } => self.last_commit = Some(commit.clone()),
            _ if chapter.fate == Fate::NoTask => {}
            Event::TaskStarted { .. } => chapter.fate = Fate::Unfinished,
            Event::TaskDone { .. } => chapter.fate = Fate::Done,
            Event::TaskBlocked { given_up: true, .. } => chapter.fate = Fate::GivenUp,
            Event::TaskBlocked { .. } => chapter.fate = Fate::Blocked,
            _ => {}
        }
        chapter.records.push(record);
    }

    /// Attempts at one task share a chapter; a namesake of a finished task gets its own.
    fn chapter_of(&mut self, record: &Record) -> usize {
        let Some(title) = &record.place.task else {
            return *self.between_tasks.get_or_insert_with(|| {
                let title = self.iteration.map_or(Self::BETWEEN_TASKS.into(), |number| format!("Iteration {number}"));
                self.chapters.push(Chapter::new(title, Fate::NoTask));
                self.chapters.len() - 1
            });
        };
        let step = (title.clone(), record.place.step.clone().unwrap_or_default());
        let same_step = self.of_step.get(&step).copied();
        let same_task =
            self.latest_of_task.get(title).copied().filter(|index| self.chapters[*index].fate != Fate::Done);
        let index = same_step.or(same_task).unwrap_or_else(|| {
            self.chapters.push(Chapter::new(title.clone(), Fate::Unfinished));
            self.chapters.len() - 1
        });
        self.of_step.insert(step, index);
        self.latest_of_task.insert(title.clone(), index);
        index
    }

    /// An agent that commits for itself, or a person, adds commits that the journal does not have.
    pub fn add_other_commits(&mut self, mut commits: Vec<String>) {
        let announced: HashSet<String> = self.chapters.iter().flat_map(Chapter::commits).collect();
        commits.retain(|commit| !announced.contains(commit));
        if !commits.is_empty() {
            let chapter = Chapter::new("Other commits during the run".into(), Fate::NoTask);
            self.chapters.push(Chapter { other_commits: commits, ..chapter });
        }
    }

    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.chapters.iter().flat_map(Chapter::events)
    }
}
