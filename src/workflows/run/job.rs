//! The work on one task, as it is stored between steps. A run with or without verification can take it up.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::kernel::judge::rejection::{Rejection, RepairReason};
use crate::kernel::session::driver::Next;
use crate::kernel::workspace::parked::Parked;
use crate::model::remarks::BlockReason;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Stage {
    #[default]
    Execute,
    /// The executor is at work. A process that starts here was interrupted.
    Executing,
    /// The agent's marks in the backlog are undone, and then the inner stage follows.
    UndoMarks(Box<Stage>),
    Review,
    Land,
    Repair(Fault),
    /// The work is parked for this reason. There is none when the agent itself marked the task blocked.
    Park(Option<BlockReason>),
    Block {
        reason: Option<BlockReason>,
        parked: Option<Parked>,
    },
}

impl Stage {
    pub fn giving_up(reason: String) -> Self {
        Self::Park(Some(BlockReason::GivenUp(reason)))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Job {
    pub stage: Stage,
    /// The matrix entries that judge the task.
    pub entries: Vec<usize>,
    pub report: Report,
    /// What the next attempt should know about the last.
    pub handover: String,
    /// How many attempts have failed.
    pub strikes: u32,
    /// How many calls committed something and left the task open.
    pub part_commits: u32,
    pub conflicts: u32,
    pub repairs: u32,
    /// The last failure and the tree that had it.
    pub last_failure: Option<String>,
    /// The end of the executor's last reply.
    pub executors_reply: String,
    /// What the last review objected to.
    pub findings: String,
    /// The end of the fixer's last reply, which may say what a person must do.
    pub fixers_reply: String,
    /// Whether the last repair left the files as they were.
    pub was_fixer_idle: bool,
}

impl Job {
    pub fn new(entries: Vec<usize>) -> Self {
        Self { entries, ..Self::default() }
    }

    pub fn given_up(reason: String) -> Self {
        Self { stage: Stage::Block { reason: Some(BlockReason::GivenUp(reason)), parked: None }, ..Self::default() }
    }

    pub fn go_on(self, stage: Option<Stage>) -> Next<Self, ()> {
        stage.map_or(Next::Done(()), |stage| Next::Go(Self { stage, ..self }))
    }
}

/// The stage that follows a step. There is none once the task has ended.
pub(super) type Step = Result<Option<Stage>>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Claim {
    #[default]
    Nothing,
    /// The task is done. This holds the entry as the agent left it, unless the agent deleted it.
    Done(Option<String>),
    Blocked(String),
    /// The agent gave its entry a mark such as `[~]`, which must be undone for the task to be found again.
    OtherMark,
    /// The backlog was deleted or cut short, and has been put back.
    Damage,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    pub claim: Claim,
    /// Without verification, other tasks that the agent finished or blocked count too.
    pub others_done: Vec<String>,
    pub others_blocked: u64,
}

/// What the fixer is told is wrong.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Fault {
    pub summary: String,
    pub output: String,
    #[serde(default)]
    pub reason: RepairReason,
}

impl Fault {
    pub fn of(rejection: &Rejection) -> Self {
        Self { summary: rejection.summary(), output: rejection.details(), reason: rejection.reason() }
    }
}
