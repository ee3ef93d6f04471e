//! Requests from another terminal, as files that the run looks for.

use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;

use super::runs::RunFolder;
use super::{Store, files, values};

impl RunFolder {
    pub fn is_paused(&self) -> bool {
        self.path.join("pause").exists()
    }

    pub fn set_paused(&self, paused: bool) -> Result<()> {
        self.set_flag("pause", paused)
    }

    pub fn is_asked_to_stop(&self) -> bool {
        self.path.join("stop").exists()
    }

    pub fn set_asked_to_stop(&self, asked: bool) -> Result<()> {
        self.set_flag("stop", asked)
    }

    fn set_flag(&self, name: &str, on: bool) -> Result<()> {
        if on { files::replace(&self.path.join(name), b"") } else { files::remove(&self.path.join(name)) }
    }
}

/// An instruction from `tell`. It stays on disk until an agent has answered a prompt that held it.
#[derive(Clone, Debug)]
pub struct Instruction {
    pub text: String,
    pub path: PathBuf,
}

impl Store {
    pub fn tell(&self, text: &str, now: Timestamp) -> Result<()> {
        values::save_in(&self.state.join("inbox"), &text, now)
    }

    /// Returns the instructions that wait, oldest first.
    pub fn instructions(&self) -> Result<Vec<Instruction>> {
        let stored = values::load_each(&self.state.join("inbox"), "json")?;
        Ok(stored.into_iter().map(|(path, text)| Instruction { text, path }).collect())
    }
}
