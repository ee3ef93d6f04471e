//! A plan and its parts, whichever style it was written in.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::status::Progress;
use crate::formats::document::readable;
use crate::formats::markdown::{Checkbox, Edit, Line};
use crate::formats::pattern;
use crate::model::task::{Task, TaskState};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Style {
    /// Tasks are `TASK-NNN` headings with labelled fields. The file is never edited, because git says what is done.
    Template,
    /// Tasks are headings, and boxes or a status line say what is done.
    Headings,
    /// Tasks are the items of one check list.
    CheckList,
    /// Tasks are objects in JSON, as in a `prd.json` or task-master's `tasks.json`.
    Prd,
}

#[derive(Debug)]
pub struct Plan {
    pub style: Style,
    /// The entries are in the order in which they are walked. There is at least one.
    pub entries: Vec<PlanEntry>,
    pub(super) doubts: Vec<Doubt>,
}

/// A line that may not have been read as its author meant it.
#[derive(Debug)]
pub(super) struct Doubt {
    pub(super) line: usize,
    pub(super) text: String,
}

#[derive(Debug)]
pub struct PlanEntry {
    pub task: PlanTask,
    pub line: usize,
    pub(super) span: Range<usize>,
    /// This is the state that the file shows. In the template it is open unless a person has written otherwise.
    pub state: TaskState,
    /// What its status says, which tells why a task is passed over.
    pub progress: Option<Progress>,
    /// task-master takes the ready task whose urgency is lowest. It is `None` for a task that is not in that form.
    pub urgency: Option<u8>,
    /// The edits that mark it done.
    pub ticks: Vec<Edit>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PlanTask {
    pub id: String,
    pub title: String,
    /// The whole entry, as its author wrote it.
    pub text: String,
    pub phase: Option<Phase>,
    /// One file of task-master's holds several plans, each under its tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    pub goal: String,
    pub scope: Vec<String>,
    /// The ids of the tasks that must come first. A name that the plan does not hold is kept as it was written.
    pub depends_on: Vec<String>,
    pub human_gate: Option<String>,
    pub criteria: Vec<String>,
    /// The Verification items that the loop can run.
    pub commands: Vec<String>,
    /// The commands that are a whole item, and so must pass. With words beside it, a command may be meant to fail.
    pub binding_commands: Vec<String>,
    pub is_ai: bool,
    pub has_eval_criteria: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Phase {
    pub number: String,
    pub name: String,
}

#[derive(Debug, PartialEq)]
pub struct Mistake {
    pub line: usize,
    pub problem: String,
    pub fix: &'static str,
}

impl PlanTask {
    /// Boxes replace any criteria that a field states. A task with neither is judged by its title.
    pub(super) fn take_criteria_from(&mut self, boxes: &[Checkbox<'_>]) {
        if !boxes.is_empty() {
            self.criteria = boxes.iter().map(|checkbox| readable(checkbox.label).into_owned()).collect();
        } else if self.criteria.is_empty() {
            self.criteria.push(self.title.clone());
        }
    }

    pub fn is_called(&self, typed: &str) -> bool {
        self.id.eq_ignore_ascii_case(typed.trim()) || self.id.strip_prefix("Task ") == Some(typed.trim())
    }

    pub fn outline(&self) -> Task {
        Task {
            title: self.title.clone(),
            id: Some(self.id.clone()),
            text: self.text.clone(),
            depends_on: self.depends_on.clone(),
            scope: self.scope.clone(),
            namesakes: 1,
        }
    }
}

impl Phase {
    pub(super) fn of_heading(line: &Line<'_>) -> Option<Self> {
        let phase =
            pattern!(r"^[^\p{L}\p{N}]*(?i:phase)\s+([0-9]+[0-9A-Za-z]*(?:\.[0-9]+)*)[\s*_:.)—–-]*(.*?)[\s*#]*$");
        let (_, words) = line.heading()?;
        let text = readable(words);
        let found = phase.captures(&text)?;
        Some(Self { number: found[1].into(), name: found[2].into() })
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dash = if self.name.is_empty() { "" } else { " — " };
        write!(formatter, "Phase {}{dash}{}", self.number, self.name)
    }
}
