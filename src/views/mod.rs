//! Turns events into console lines, a log file, JSON, notifications and the report. Decides nothing.

mod console;
mod json;
mod log_file;
mod outlet;
mod speech;
mod summary;
pub mod wording;

use std::path::Path;

use anyhow::Result;
use jiff::ZonedDateTime;

use self::console::Console;
use self::json::JsonLines;
use self::log_file::LogFile;
pub use self::speech::{report_error, say, warn};
use crate::config::Settings;
use crate::model::event::Record;
use crate::model::workflow::Workflow;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub json: bool,
    pub verbosity: Verbosity,
    pub workflow: Workflow,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verbosity {
    Quiet,
    #[default]
    Normal,
    Verbose,
}

/// Every live view of one run. Showing an event never blocks and never fails.
pub struct Views {
    console: Console,
    json: Option<JsonLines>,
    log: LogFile,
}

impl Views {
    pub fn open(settings: &Settings, options: Options, now: &ZonedDateTime) -> Result<Self> {
        Ok(Self {
            log: LogFile::open(&settings.logging, now)?,
            console: Console::open(settings, options)?,
            json: options.json.then(JsonLines::open).transpose()?,
        })
    }

    pub fn log_path(&self) -> Option<&Path> {
        Some(self.log.path())
    }

    pub fn show(&mut self, record: &Record) {
        self.log.show(record);
        self.console.show(record);
        if let Some(json) = &self.json {
            json.show(record);
        }
    }

    pub async fn close(self) {
        // Dropping a view waits for its writer.
        let _ = tokio::task::spawn_blocking(move || drop(self)).await;
    }
}
