//! A run's append-only journal: its events, and between them checkpoints to resume from.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{files, values};
use crate::model::event::Record;
use crate::model::ledger::Ledger;
use crate::model::workflow::{RunState, Workflow};

/// A checkpoint opens with this. All other lines are events.
const CHECKPOINT_OPENING: &[u8] = b"{\"format\":";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    pub workflow: Workflow,
    pub state: RunState,
    pub started: Timestamp,
    pub time: Timestamp,
    /// The workflow's own stage.
    pub stage: serde_json::Value,
    pub ledger: Ledger,
}

impl Checkpoint {
    /// The first checkpoint of a run.
    pub fn new(workflow: Workflow, started: Timestamp) -> Self {
        let stage = serde_json::Value::Null;
        Self { workflow, state: RunState::Running, started, time: started, stage, ledger: Ledger::default() }
    }
}

pub struct Journal {
    path: PathBuf,
    file: File,
    is_synced: bool,
}

impl Journal {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> io::Result<File> {
            let mut file = files::open_private(path)?;
            let mut last = [b'\n'];
            if file.seek(SeekFrom::End(-1)).is_ok() {
                file.read_exact(&mut last)?;
            }
            // A line that a crash cut short is ended here, so that it spoils nothing but itself.
            if last != [b'\n'] {
                file.write_all(b"\n")?;
            }
            Ok(file)
        };
        let file = open().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { path: path.to_owned(), file, is_synced: true })
    }

    pub fn record(&mut self, record: &Record) -> Result<()> {
        self.append(&(serde_json::to_string(record)? + "\n"))
    }

    pub fn checkpoint(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        if !self.path.exists() {
            *self = Self::open(&self.path)?;
        }
        self.append(&values::to_line(checkpoint)?)
    }

    fn append(&mut self, line: &str) -> Result<()> {
        self.is_synced = false;
        self.file.write_all(line.as_bytes()).with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Returns a handle to flush, if something was written since the last call.
    pub fn unsynced(&mut self) -> Option<File> {
        if self.is_synced {
            return None;
        }
        self.is_synced = true;
        self.file.try_clone().ok()
    }
}

/// Reads from the end, so the cost does not grow with the run.
pub fn last_checkpoint(path: &Path) -> Result<Option<Checkpoint>> {
    let Ok(mut file) = File::open(path) else { return Ok(None) };
    let length = file.metadata()?.len();
    let mut window = 16 * 1024;
    loop {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(length.saturating_sub(window)))?;
        (&file).take(window).read_to_end(&mut bytes).with_context(|| format!("cannot read {}", path.display()))?;
        for line in bytes.rsplit(|byte| *byte == b'\n') {
            if line.starts_with(CHECKPOINT_OPENING)
                && let Some(checkpoint) = values::from_line(line, path)?
            {
                return Ok(Some(checkpoint));
            }
        }
        if window >= length {
            return Ok(None);
        }
        window *= 8;
    }
}

/// Reads the events in the whole lines from byte `offset` on. Returns where the next read should start.
pub fn read_records(path: &Path, mut offset: u64, mut on_record: impl FnMut(Record)) -> Result<u64> {
    let mut file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    file.seek(SeekFrom::Start(offset))?;
    let mut reader = BufReader::new(file);
    let mut line = Vec::new();
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        offset += line.len() as u64;
        if line.starts_with(b"{") && !line.starts_with(CHECKPOINT_OPENING) {
            match serde_json::from_slice(&line) {
                Ok(record) => on_record(record),
                Err(error) if error.is_data() => return Err(values::undecodable(path, &error).into()),
                // A crash cut this line short.
                Err(_) => {}
            }
        }
        line.clear();
    }
    Ok(offset)
}
