//! What a branch of the loop's own holds, over all the runs that have worked on it.

use super::ids::CommitId;
use super::task::Task;

#[derive(Debug, Default)]
pub struct BranchWork {
    /// They are oldest first.
    pub commits: Vec<WorkCommit>,
    pub blocked: Vec<BlockedTask>,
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
    Blocked(&'a BlockedTask),
}
