//! The work toward one commit, as it is stored between steps.

use serde::{Deserialize, Serialize};

use crate::formats::goal_plan::GoalPlan;
use crate::kernel::judge::repair::{Attempts, Stagnation};
use crate::model::ids::TreeKey;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Stage {
    #[default]
    Discover,
    Plan,
    /// The goal is too large for one commit. This holds the planner's proposal, if it has been asked.
    Split(Option<GoalPlan>),
    Execute,
    Verify,
    Review(Verified),
    Repair,
    Ship(Verified),
}

/// The work toward one commit: the whole goal, or one of its `## Stage` sections.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Job {
    pub stage: Stage,
    /// How many of the goal's stages came before this one.
    pub section: usize,
    pub discovery: String,
    pub plan: GoalPlan,
    pub failed: Attempts,
    pub stagnation: Stagnation,
}

/// How a job ended.
pub(super) enum End {
    Shipped,
    Replaced,
    /// The run ends, for this reason.
    Closed(String),
}

/// These criteria passed on the tree with this key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Verified {
    pub key: TreeKey,
    pub criteria: Vec<String>,
    pub evidence: Vec<String>,
}
