//! A run's events, sorted into the pieces of work that they belong to.

use std::collections::{HashMap, HashSet};

use super::chapter::{Chapter, Fate};
use super::timeline::Timeline;
use crate::git::drops::Dropped;
use crate::model::event::{Ending, Event, Record};
use crate::model::workflow::Workflow;
use crate::views::waiting::WaitingTask;

/// What the journal tells of a run, across all the processes that worked on it.
#[derive(Default)]
pub struct Story {
    /// The tasks that wait on the run's own branch now.
    pub waiting: Vec<WaitingTask>,
    pub name: String,
    pub is_verified: bool,
    pub max_cost_usd: Option<f64>,
    pub log: Option<String>,
    /// This is `None` when the run's latest process has not said how it ended.
    pub ending: Option<Ending>,
    /// The latest iteration of `goal` or `watch`.
    pub iteration: Option<u64>,
    pub last_commit: Option<String>,
    pub chapters: Vec<Chapter>,
    pub timeline: Timeline,
    workflow: Option<Workflow>,
    /// The index of the latest chapter with each title.
    latest_of_task: HashMap<String, usize>,
    /// The index of the chapter for each title and step id.
    of_step: HashMap<(String, String), usize>,
    /// The index of the chapter that takes the events which belong to no task.
    between_tasks: Option<usize>,
}

impl Story {
    pub const BETWEEN_TASKS: &str = "Outside any task";

    pub fn note(&mut self, record: Record) {
        let chapter = match &record.event {
            Event::RunStarted { workflow, name, verify, has_no_gates, max_cost_usd, log, .. } => {
                self.workflow = Some(*workflow);
                self.name.clone_from(name);
                // In `walk` and `goal` a verifier judges the work, with or without gates.
                self.is_verified = *verify && !(*has_no_gates && *workflow == Workflow::Run);
                self.max_cost_usd = *max_cost_usd;
                self.log.clone_from(log);
                // A resumed run has not ended after all.
                self.ending = None;
                None
            }
            Event::RunFinished(ending) => {
                self.ending = Some(Ending::clone(ending));
                None
            }
            Event::IterationStarted { iteration } => {
                self.start_iteration(*iteration);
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

    /// Each iteration of `goal` and `watch` gets a chapter. An iteration of `run` is told by its tasks.
    fn start_iteration(&mut self, iteration: u64) {
        let counts_iterations = matches!(self.workflow, Some(Workflow::Goal | Workflow::Watch));
        if counts_iterations && self.iteration != Some(iteration) {
            self.iteration = Some(iteration);
            self.between_tasks = None;
        }
    }

    /// Attempts at one task share a chapter. A task with the same title as a finished one gets its own.
    fn chapter_of(&mut self, record: &Record) -> usize {
        let Some(title) = &record.place.task else { return self.chapter_between_tasks() };
        let step = (title.clone(), record.place.step.clone().unwrap_or_default());
        let same_step = self.of_step.get(&step).copied();
        let same_task =
            self.latest_of_task.get(title).copied().filter(|index| self.chapters[*index].fate != Fate::Done);
        let index = match same_step.or(same_task) {
            Some(index) => index,
            None => self.add_chapter(title.clone(), Fate::Unfinished),
        };
        self.of_step.insert(step, index);
        self.latest_of_task.insert(title.clone(), index);
        index
    }

    fn chapter_between_tasks(&mut self) -> usize {
        if let Some(index) = self.between_tasks {
            return index;
        }
        let title = match self.iteration {
            Some(number) => format!("Iteration {number}"),
            None => Self::BETWEEN_TASKS.into(),
        };
        let index = self.add_chapter(title, Fate::NoTask);
        self.between_tasks = Some(index);
        index
    }

    fn add_chapter(&mut self, title: String, fate: Fate) -> usize {
        self.chapters.push(Chapter::new(title, fate));
        self.chapters.len() - 1
    }

    pub fn mark_dropped(&mut self, drops: &[Dropped]) {
        for ((_, step), index) in &self.of_step {
            self.chapters[*index].is_dropped |= drops.iter().any(|dropped| dropped.step == *step);
        }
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
