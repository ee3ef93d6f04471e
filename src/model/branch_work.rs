//! What a branch of the loop's own holds, over all the runs that have worked on it.

use serde::{Deserialize, Serialize};

use super::ids::CommitId;
use super::task::Task;

#[derive(Debug, Default)]
pub struct BranchWork {
    /// They are oldest first.
    pub commits: Vec<WorkCommit>,
    /// The tasks that needed no change, and so have no commit.
    pub unchanged: Vec<Task>,
    pub blocked: Vec<BlockedTask>,
    /// The tasks that wait for a run, each with the word for how far it has come.
    pub waiting: Vec<(Task, &'static str)>,
    /// The numbers of the issues that are done and not dropped.
    pub closes: Vec<u64>,
}

/// A commit that completes a task or changes more than the bookkeeping.
#[derive(Debug)]
pub struct WorkCommit {
    pub id: CommitId,
    pub subject: String,
    pub task_id: Option<String>,
    pub grade: Option<String>,
    pub assumed: Vec<String>,
    /// If it has been taken out again, this is the reason, which may be empty.
    pub dropped: Option<String>,
}

#[derive(Debug)]
pub struct BlockedTask {
    pub task: Task,
    /// A question, or else what stopped the work.
    pub reason: String,
    pub is_question: bool,
}

impl BranchWork {
    pub fn kept(&self) -> impl DoubleEndedIterator<Item = &WorkCommit> {
        self.commits.iter().filter(|commit| commit.dropped.is_none())
    }
}

/// What became of one task.
pub enum Outcome<'a> {
    Done(&'a WorkCommit),
    Unchanged,
    Blocked(&'a BlockedTask),
}

/// How a branch stands to its base.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Standing {
    pub name: String,
    /// How many of the base's commits the branch lacks.
    pub behind: usize,
    /// The files in which a merge of the two would conflict.
    pub conflicts: Vec<String>,
    /// Whether the branch has commits that the base lacks.
    #[serde(skip)]
    pub has_work: bool,
}
