//! What is known of one task.

use std::path::PathBuf;

use serde::Serialize;

use crate::formats::reopening;
use crate::git::drops::Dropped;
use crate::model::engine::EngineKind;
use crate::model::ids::CommitId;
use crate::model::outcome::Usage;
use crate::model::proof::{Grade, Proof};
use crate::model::role::Role;
use crate::model::task::Task;
use crate::model::workflow::Workflow;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Open,
    /// It was begun, and is at work or was interrupted.
    Unfinished,
    Blocked,
    /// The answer waits for a run to take it up.
    Answered,
    Done,
    Dropped,
    /// It never landed, and is no longer listed.
    Withdrawn,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Unfinished => "unfinished",
            Self::Blocked => "blocked",
            Self::Answered => "answered",
            Self::Done => "done",
            Self::Dropped => "dropped",
            Self::Withdrawn => "withdrawn",
        }
    }

    pub(super) fn has_landed(self) -> bool {
        matches!(self, Self::Done | Self::Dropped)
    }
}

/// One task, with all attempts at it up to the one that landed.
#[derive(Clone, Debug)]
pub struct TaskRecord {
    pub task: Task,
    pub state: State,
    pub workflow: Workflow,
    /// The branch that it lives on, unless that is the one which is checked out.
    pub branch: Option<String>,
    /// The runs that worked on it, oldest first.
    pub runs: Vec<String>,
    /// The bookkeeping files of the last of those.
    pub bookkeeping: Option<Vec<String>>,
    /// The step of the last attempt.
    pub step: Option<String>,
    /// The loop's commit, as the history has it now.
    pub commit: Option<CommitId>,
    /// The commits that agents made themselves before that one, oldest first.
    pub agent_commits: Vec<CommitId>,
    /// Other commits that stand for it: those that marked it blocked, and its own before a rebase.
    pub(super) former_commits: Vec<CommitId>,
    /// Whether the branch has a commit with its step, if only a squashed one.
    pub is_in_history: bool,
    pub proof: Option<Proof>,
    pub assumed: Vec<String>,
    /// What the gates and the judges found in the last attempt.
    pub(super) evidence: Vec<String>,
    /// What reviewers noted when they approved that attempt.
    pub(super) reviewer_notes: Vec<String>,
    pub usage: Usage,
    pub calls: Vec<CallRecord>,
    pub blocker: Option<Blocker>,
    pub dropped: Option<Dropped>,
    /// There is one if a branch's record has planned, blocked or answered it.
    pub pending: Option<PendingOn>,
}

#[derive(Clone, Debug)]
pub struct PendingOn {
    pub branch: String,
    /// Whether a person's backlog has an entry for it.
    pub is_listed: bool,
    /// Whether a remote has the record.
    pub is_pushed: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Blocker {
    pub reason: String,
    pub is_given_up: bool,
    /// The ref of the parked work.
    pub draft: Option<String>,
}

#[derive(Clone, Debug)]
pub struct CallRecord {
    pub(super) role: Role,
    pub(super) engine: EngineKind,
    pub(super) model: Option<String>,
    pub(super) session: Option<String>,
    pub(super) seconds: f64,
    pub(super) cost_usd: Option<f64>,
    /// It did work, and its engine reported no cost.
    pub(super) is_unpriced: bool,
    /// The end of the reply, or the error.
    pub(super) message: String,
    pub(super) transcript: Option<PathBuf>,
}

impl TaskRecord {
    pub(super) fn new(task: Task, state: State, workflow: Workflow) -> Self {
        Self {
            task,
            state,
            workflow,
            branch: None,
            runs: Vec::new(),
            bookkeeping: None,
            step: None,
            commit: None,
            agent_commits: Vec::new(),
            former_commits: Vec::new(),
            is_in_history: false,
            proof: None,
            assumed: Vec::new(),
            evidence: Vec::new(),
            reviewer_notes: Vec::new(),
            usage: Usage::default(),
            calls: Vec::new(),
            blocker: None,
            dropped: None,
            pending: None,
        }
    }

    /// Takes in the loop's note on its blocked entry. A reason that a journal has given stays.
    pub(super) fn read_blocker(&mut self, entry: &str) {
        let reason = reopening::split_at_blocker(entry).1.unwrap_or_default();
        let blocker = self.blocker.get_or_insert(Blocker { reason, ..Blocker::default() });
        blocker.draft = reopening::parked_work(entry).or(blocker.draft.take());
    }

    /// All commits of its work, oldest first.
    pub fn commits(&self) -> Vec<CommitId> {
        self.agent_commits.iter().chain(&self.commit).cloned().collect()
    }

    /// The branch that has it in its plan, if no person lists it and no agent is at work on it.
    pub fn planned_on(&self) -> Option<&str> {
        let pending = self.pending.as_ref().filter(|it| !it.is_listed && self.state != State::Unfinished)?;
        Some(&pending.branch)
    }

    pub fn is_planned(&self) -> bool {
        self.state == State::Open && self.planned_on().is_some()
    }

    pub fn grade(&self) -> Option<Grade> {
        self.proof.as_ref().map(|proof| proof.grade)
    }
}
