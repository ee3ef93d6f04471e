//! What all nights have come to, including those whose journals have been deleted for their age.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::runs::RunSummary;
use super::{Store, values};
use crate::model::ledger::Ledger;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Totals {
    pub cost_usd: Option<f64>,
    pub calls_without_cost: u64,
    pub tasks_done: u64,
    /// How many of those changed nothing but the bookkeeping.
    pub tasks_unchanged: u64,
    pub tasks_dropped: u64,
}

impl Totals {
    pub(super) fn add(&mut self, ledger: &Ledger) {
        if let Some(cost) = ledger.usage.cost_usd {
            *self.cost_usd.get_or_insert(0.0) += cost;
        }
        self.calls_without_cost += ledger.calls_without_cost;
        self.tasks_done += ledger.tasks_done;
        self.tasks_unchanged += ledger.tasks_only_ticked;
    }

    pub fn tasks_landed(&self) -> u64 {
        self.tasks_done.saturating_sub(self.tasks_unchanged)
    }

    /// All spend counts, since dropped and blocked work is part of what the kept work cost.
    pub fn cost_per_task_kept(&self) -> Option<f64> {
        let kept = self.tasks_landed().saturating_sub(self.tasks_dropped);
        self.cost_usd.filter(|_| kept > 0).map(|cost| cost / kept as f64)
    }
}

impl Store {
    /// `runs` are all those that still have a journal.
    pub fn totals(&self, runs: &[RunSummary]) -> Result<Totals> {
        let mut totals: Totals = values::load(&self.state.join("totals.json"))?.unwrap_or_default();
        for run in runs {
            totals.add(&run.checkpoint.ledger);
        }
        Ok(totals)
    }

    /// Changes the part of the totals that no journal holds.
    pub fn update_totals(&self, change: impl FnOnce(&mut Totals)) -> Result<()> {
        let mut totals = self.totals(&[])?;
        change(&mut totals);
        values::save(&self.state.join("totals.json"), &totals)
    }
}
