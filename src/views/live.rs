//! Shows each event of a run in every view at once.

use std::borrow::Cow;
use std::path::Path;

use anyhow::Result;
use jiff::{Timestamp, ZonedDateTime};

use super::console::{Console, Options};
use super::json::JsonLines;
use super::log_file::LogFile;
use super::notify::Notifier;
use crate::config::Settings;
use crate::formats::plain_text::printable;
use crate::model::event::{Event, EventScope, Record};
use crate::model::ledger::Ledger;

/// Every live view of one run. Showing an event never blocks and never fails.
pub struct Views {
    console: Console,
    json: Option<JsonLines>,
    log: LogFile,
    notifier: Notifier,
}

impl Views {
    pub fn open(settings: &Settings, options: Options, now: &ZonedDateTime) -> Result<Self> {
        Ok(Self {
            log: LogFile::open(&settings.logging, now)?,
            console: Console::open(settings, options)?,
            json: if options.json { Some(JsonLines::open()?) } else { None },
            notifier: Notifier::new(settings),
        })
    }

    pub fn log_path(&self) -> &Path {
        self.log.path()
    }

    /// Tells the footer what a resumed run has done and spent already.
    pub fn recall(&self, ledger: &Ledger) {
        self.console.update_board(|board| board.recall(ledger));
    }

    pub fn show(&mut self, record: &Record) {
        if let Event::Output { text, .. } = &record.event {
            let text = if is_printable_ascii(text) { Cow::Borrowed(text.as_str()) } else { printable(text) };
            self.log.show_output(&text);
            self.console.show_output(record, &text);
            return;
        }
        show_failures(self.notifier.failures(), &mut self.console, &mut self.log);
        self.notifier.show(record);
        if let Some(json) = &self.json {
            json.show(record);
        }
        self.log.show(record);
        self.console.show(record);
    }

    /// Waits for notifications and for slow readers, but not for ever.
    pub async fn close(self) {
        let Self { mut console, json, mut log, notifier } = self;
        let closing = tokio::task::spawn_blocking(move || {
            show_failures(notifier.close(), &mut console, &mut log);
            // Dropping a view waits until its text has been written.
            drop(log);
            drop(json);
            drop(console);
        });
        let _ = closing.await;
    }
}

/// A flood of output is mostly plain ASCII. Unlike `all`, this fold has no branch for each byte, so it is faster.
fn is_printable_ascii(text: &str) -> bool {
    text.bytes().fold(true, |so_far, byte| so_far & (b' '..=b'~').contains(&byte))
}

/// A notification that failed is no event of the run, so it stays out of `--json`.
fn show_failures(failures: Vec<String>, console: &mut Console, log: &mut LogFile) {
    for text in failures {
        let event = Event::Warning { text };
        let record = Record { time: Timestamp::now(), run: String::new(), event, place: EventScope::default() };
        log.show(&record);
        console.show(&record);
    }
}
