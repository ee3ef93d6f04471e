//! The workflows, and the states that a run of one can be in.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Workflow {
    Run,
    Walk,
    Goal,
    Watch,
    /// It only takes a task out again, and is no night of work.
    Drop,
    /// It only puts a branch's work on the user's.
    Merge,
    /// It only rehearses the gates, and is no night either.
    Doctor,
}

impl Workflow {
    /// Whether its runs are kept, to be reported and resumed.
    pub fn is_night(self) -> bool {
        !matches!(self, Self::Drop | Self::Merge | Self::Doctor)
    }

    /// `run` and `walk` were asked to work up to a cap; `goal` and `watch` were asked to finish.
    pub fn cap_is_success(self) -> bool {
        matches!(self, Self::Run | Self::Walk)
    }
}

impl fmt::Display for Workflow {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Run => "run",
            Self::Walk => "walk",
            Self::Goal => "goal",
            Self::Watch => "watch",
            Self::Drop => "drop",
            Self::Merge => "merge",
            Self::Doctor => "doctor",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunState {
    Running,
    Waiting,
    Paused,
    Finished,
    Failed,
    Interrupted,
}

impl RunState {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Finished | Self::Failed)
    }
}

impl fmt::Display for RunState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Paused => "paused",
            Self::Finished => "finished",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
        })
    }
}
