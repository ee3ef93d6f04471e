//! What the user has answered and decided. That is their work, so it stays with the working tree and not the journals.

use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Store, files, values};
use crate::model::task::Task;
use crate::model::workflow::Workflow;
use crate::record::{Decision, Decisions};

const DECISIONS: &str = "decisions.json";

/// It is kept until a run has put it into its backlog or has landed the task.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UserAnswer {
    pub workflow: Workflow,
    /// For `run`, its text is the blocked entry.
    pub task: Task,
    pub question: String,
    pub text: String,
    /// The ref of the parked work.
    pub draft: Option<String>,
    /// The run that blocked the task.
    pub run: Option<String>,
    pub was_given_up: bool,
    /// Whether a branch's record has the answer already, and only the run's counts are left to correct.
    #[serde(default)]
    pub is_recorded: bool,
    #[serde(skip)]
    path: PathBuf,
}

impl UserAnswer {
    pub fn new(workflow: Workflow, task: Task, question: String, text: String) -> Self {
        Self {
            workflow,
            task,
            question,
            text,
            draft: None,
            run: None,
            was_given_up: false,
            is_recorded: false,
            path: PathBuf::new(),
        }
    }

    pub fn forget(&self) -> Result<()> {
        files::remove(&self.path)
    }
}

impl Store {
    pub fn keep_answer(&self, answer: &UserAnswer, now: Timestamp) -> Result<()> {
        values::save_in(&self.tree.join("answers"), answer, now)
    }

    /// Returns the answers for one workflow, oldest first.
    pub fn answers(&self, workflow: Workflow) -> Result<Vec<UserAnswer>> {
        let stored = values::load_each(&self.tree.join("answers"), "json")?;
        let answers = stored.into_iter().map(|(path, answer)| UserAnswer { path, ..answer });
        Ok(answers.filter(|answer| answer.workflow == workflow).collect())
    }

    /// The answers about a task of `walk` or `goal`. Those for `run` are in the task's own text.
    pub fn answers_about(&self, workflow: Workflow, task: &Task) -> Result<Vec<UserAnswer>> {
        if workflow == Workflow::Run {
            return Ok(Vec::new());
        }
        let mut answers = self.answers(workflow)?;
        answers.retain(|answer| answer.task.title == task.title && answer.task.id == task.id);
        Ok(answers)
    }

    /// The decisions that were made in this clone.
    pub fn decisions(&self) -> Result<Decisions> {
        Ok(values::load(&self.tree.join(DECISIONS))?.unwrap_or_default())
    }

    pub fn keep_decisions(&self, new: &[Decision]) -> Result<()> {
        let mut decisions = self.decisions()?;
        decisions.take(new);
        values::save(&self.tree.join(DECISIONS), &decisions)
    }
}
