//! The work on one task, as it is stored between steps.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::decision::Verdicts;
use super::record::Record;
use crate::formats::plan::PlanTask;
use crate::kernel::judge::repair::Attempts;
use crate::model::workflow::Workflow;
use crate::store::Store;
use crate::store::assignment::Assignment;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Stage {
    #[default]
    Implement,
    Judge,
    /// A person has been shown the `HUMAN` criteria among these verdicts.
    Shown(Box<Verdicts>),
    /// The attempt failed. Another follows unless the walk ends here.
    Retry,
    Land(Record),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Job {
    pub task: PlanTask,
    pub stage: Stage,
    /// The last implementer's own account.
    pub summary: String,
    pub failed: Attempts,
}

impl Job {
    /// The jobs that earlier processes of `walk` left unfinished.
    pub fn unfinished(assignments: &[Assignment], store: &Store) -> Result<Vec<Self>> {
        let of_walk = assignments.iter().filter(|assignment| assignment.workflow == Workflow::Walk);
        of_walk.filter_map(|assignment| assignment.stage(store).transpose()).collect()
    }

    /// The plan and git may call such a task done before the loop has finished with it.
    pub fn is_landing(&self) -> bool {
        matches!(self.stage, Stage::Land(_))
    }
}
