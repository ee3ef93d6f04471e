//! The folder of each run, and what can be told about a run from outside.

use std::path::PathBuf;

use anyhow::Result;
use jiff::ZonedDateTime;

use super::journal::{self, Checkpoint};
use super::lock::Lock;
use super::{Store, files};
use crate::model::workflow::{RunState, Workflow};

#[derive(Clone, Debug)]
pub struct RunFolder {
    pub id: String,
    pub path: PathBuf,
}

impl RunFolder {
    pub fn journal(&self) -> PathBuf {
        self.path.join("journal.jsonl")
    }

    /// This file is locked for as long as the run's process lives.
    pub fn alive_lock(&self) -> PathBuf {
        self.path.join("alive")
    }

    /// This folder holds the run's own role prompts and engine plug-ins.
    pub fn scratch(&self) -> PathBuf {
        self.path.join("scratch")
    }
}

#[derive(Clone, Debug)]
pub struct RunSummary {
    pub folder: RunFolder,
    pub checkpoint: Checkpoint,
    pub is_alive: bool,
}

impl RunSummary {
    pub fn state(&self) -> RunState {
        match self.checkpoint.state {
            state if state.is_over() => state,
            // A `watch` is a stored loop, which stays paused until `resume`.
            _ if self.checkpoint.workflow == Workflow::Watch && self.folder.is_paused() => RunState::Paused,
            _ if !self.is_alive => RunState::Interrupted,
            _ if self.folder.is_paused() => RunState::Paused,
            RunState::Paused | RunState::Interrupted => RunState::Running,
            state => state,
        }
    }

    /// Ends an interrupted run for good.
    pub fn retire(&self) -> Result<()> {
        let checkpoint = Checkpoint { state: RunState::Finished, ..self.checkpoint.clone() };
        journal::Journal::open(&self.folder.journal())?.checkpoint(&checkpoint)
    }

    pub fn is_resumable(&self) -> bool {
        !self.is_alive && !self.checkpoint.state.is_over()
    }
}

impl Store {
    pub fn run(&self, id: &str) -> RunFolder {
        RunFolder { id: id.to_owned(), path: self.state.join("runs").join(id) }
    }

    pub fn new_run(&self, now: &ZonedDateTime) -> RunFolder {
        self.run(&format!("{}-{}", now.strftime("%Y%m%d-%H%M%S"), &crate::host::random_tag()[..4]))
    }

    /// Returns the runs, newest first.
    pub fn runs(&self) -> Result<Vec<RunSummary>> {
        let mut runs = Vec::new();
        for path in files::children(&self.state.join("runs")) {
            let folder = self.run(&path.file_name().unwrap_or_default().to_string_lossy());
            // The lock is checked first, so that a run which ends in between reads as over, not as interrupted.
            let is_alive = Lock::is_held(&folder.alive_lock());
            if let Some(checkpoint) = journal::last_checkpoint(&folder.journal())? {
                runs.push(RunSummary { folder, checkpoint, is_alive });
            }
        }
        runs.sort_by_key(|run| std::cmp::Reverse(run.checkpoint.started));
        Ok(runs)
    }

    /// Deletes the oldest runs that are over, beyond the newest `keep`.
    pub fn forget_old_runs(&self, runs: &[RunSummary], keep: usize) -> Result<()> {
        for run in runs.iter().skip(keep) {
            if run.checkpoint.state.is_over() && !run.is_alive {
                files::remove(&run.folder.path)?;
                self.update_totals(|totals| totals.add(&run.checkpoint.ledger))?;
            }
        }
        Ok(())
    }
}
