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
        let name = format!("{:020}-{}.json", now.as_microsecond(), crate::host::random_tag());
        values::save(&self.state.join("inbox").join(name), &text)
    }

    /// Returns the instructions that wait, oldest first.
    pub fn instructions(&self) -> Result<Vec<Instruction>> {
        let mut instructions = Vec::new();
        for path in files::children(&self.state.join("inbox")) {
            // A file with another extension is still being written.
            if path.extension().is_some_and(|extension| extension == "json")
                && let Some(text) = values::load(&path)?
            {
                instructions.push(Instruction { text, path });
            }
        }
        Ok(instructions)
    }
}
