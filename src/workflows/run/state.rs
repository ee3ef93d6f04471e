//! Where a run stands, as it is stored between steps.

use serde::{Deserialize, Serialize};

use super::builds::Builds;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Loop,
    PlannerOnly,
    ExecutorOnly,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Stage {
    #[default]
    Begin,
    Plan,
    /// Under verification, the gates must be green before any task starts.
    Baseline,
    Drain,
    /// Without verification, the builds and the quality gate run here when they are due.
    Check,
    Rest,
    /// The loop ends, for this reason.
    Close(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct State {
    pub stage: Stage,
    pub mode: Mode,
    /// Iterations are counted from 1. With `--executor-only` the count stays at 0.
    pub iteration: u64,
    pub is_planning_forced: bool,
    pub has_planned: bool,
    pub done_before_iteration: u64,
    pub ticked_before_iteration: u64,
    /// How many iterations in a row have landed nothing.
    pub idle_rounds: u32,
    /// Whether the planner has asked a question in this iteration.
    pub has_asked: bool,
    /// Whether the run closes for want of progress, and not at a cap.
    pub has_stalled: bool,
    pub has_baseline: bool,
    pub builds: Builds,
}

/// Whether `count` is a positive multiple of a cadence that is on.
pub(super) fn falls_on(count: u64, every: u64) -> bool {
    count > 0 && count.is_multiple_of(every)
}
