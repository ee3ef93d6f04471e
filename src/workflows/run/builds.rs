//! What a run without verification remembers of its builds.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::formats::plain_text::listed;
use crate::git::short;
use crate::kernel::gate::GateFailure;
use crate::kernel::session::Session;
use crate::model::halt::Halt;
use crate::model::ids::CommitId;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Builds {
    /// How many tasks were done at the last build.
    pub built_at: u64,
    pub quality_at: u64,
    pub cursor: usize,
    /// The matrix entries whose last build failed, by name.
    pub red: BTreeMap<String, Red>,
    /// How many build steps in a row have left an entry red, whichever it was.
    pub failed_steps: u32,
    pub last_green: Option<CommitId>,
    pub is_quality_red: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Red {
    pub what: String,
    pub in_a_row: u32,
    pub commit: CommitId,
}

/// Several tasks can finish in one call, so a multiple may be passed without being met.
fn has_passed_multiple(then: u64, now: u64, every: u64) -> bool {
    every > 0 && now / every > then / every
}

impl Builds {
    pub fn is_build_due(&self, session: &Session) -> bool {
        has_passed_multiple(self.built_at, session.ledger().tasks_done, session.settings.cadence.build_every)
    }

    pub fn is_quality_due(&self, session: &Session) -> bool {
        has_passed_multiple(self.quality_at, session.ledger().tasks_done, session.settings.cadence.quality_every)
    }

    pub fn is_due(&self, session: &Session) -> bool {
        !session.settings.checks.is_empty() && (self.is_build_due(session) || self.is_quality_due(session))
    }

    pub fn record_green(&mut self, entry: &str, commit: CommitId) {
        self.red.remove(entry);
        if self.red.is_empty() {
            self.last_green = Some(commit);
        }
    }

    pub fn record_red(&mut self, entry: String, failure: &GateFailure, commit: CommitId) {
        let red = self.red.entry(entry).or_default();
        *red = Red { what: failure.name(), in_a_row: red.in_a_row + 1, commit };
    }

    pub fn check_none_is_red(&self, session: &Session) -> Result<(), Halt> {
        if self.red.is_empty() {
            return Ok(());
        }
        let red = listed(self.red.values().map(|red| &red.what));
        Err(self.ending(session, format!("the run ends red: {red} fails")))
    }

    pub fn ending(&self, session: &Session, message: String) -> Halt {
        let hint = match (&self.last_green, &session.ledger().base) {
            (Some(commit), _) => format!("the last green commit is {}", short(commit)),
            (None, Some(base)) => format!("no commit of this run was green; it began at {}", short(base)),
            (None, None) => "no commit of this run was green".into(),
        };
        Halt::failed(message).hint(hint)
    }
}
