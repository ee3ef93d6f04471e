//! The decisions that were made in this clone. They are the user's work, so they stay with the working tree.

use anyhow::Result;

use super::{Store, values};
use crate::record::{Decision, Decisions};

const FILE: &str = "decisions.json";

impl Store {
    pub fn decisions(&self) -> Result<Decisions> {
        Ok(values::load(&self.tree.join(FILE))?.unwrap_or_default())
    }

    pub fn keep_decisions(&self, new: &[Decision]) -> Result<()> {
        let mut decisions = self.decisions()?;
        decisions.take(new);
        values::save(&self.tree.join(FILE), &decisions)
    }
}
