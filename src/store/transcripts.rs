//! The transcripts of a run: one file of JSON lines for each agent call, in the run's folder.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::files;
use super::runs::RunFolder;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TranscriptEntry {
    pub kind: Kind,
    /// The name of the tool that is called.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    RolePrompt,
    Prompt,
    Text,
    ToolCall,
    ToolResult,
    ToolError,
    Reply,
    Failure,
    /// A remark by the engine or the loop. A kind that a later release wrote is read as this too.
    #[serde(other)]
    Notice,
}

impl RunFolder {
    /// The files' names sort by age.
    pub fn transcripts(&self) -> PathBuf {
        self.path.join("transcripts")
    }
}

/// There are no entries once the file has been deleted. A line that a crash cut short is passed over.
pub fn read(path: &Path) -> Result<Vec<TranscriptEntry>> {
    let bytes = files::read_optional(path)?.unwrap_or_default();
    Ok(bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect())
}

/// Deletes the oldest transcripts until the rest take at most `most_bytes`, and returns what they take.
pub fn trim(folder: &Path, most_bytes: u64) -> u64 {
    let mut kept = 0;
    let mut is_full = false;
    for path in files::children(folder).iter().rev() {
        let size = path.metadata().map_or(0, |metadata| metadata.len());
        is_full |= kept + size > most_bytes;
        // One that cannot be deleted now is tried again later.
        if !is_full || files::remove(path).is_err() {
            kept += size;
        }
    }
    kept
}
