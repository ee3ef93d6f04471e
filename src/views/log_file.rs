//! The log of a run: its name, the form of its lines, its size, and how many are kept.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use jiff::ZonedDateTime;

use super::background_writer::{BackgroundWriter, Sink};
use super::wording::{self, Tone};
use super::{sentences, summary};
use crate::config::Logging;
use crate::formats::pattern;
use crate::host::os;
use crate::model::event::{Event, Record};
use crate::model::halt::Halt;
use crate::store::files;

/// Where the older half of a log goes when it outgrows its cap.
pub fn earlier_log(log: &Path) -> PathBuf {
    log.with_extension("earlier.log")
}

pub struct LogFile {
    path: PathBuf,
    writer: BackgroundWriter,
    has_several_workers: bool,
}

impl LogFile {
    pub fn open(logging: &Logging, now: &ZonedDateTime) -> Result<Self> {
        let path = claim_name(&logging.directory, now).map_err(|error| {
            Halt::bad_input(format!("cannot write a log in {}: {error}", logging.directory.display()))
                .hint("set `logging.logDir` to a folder that you can write to")
        })?;
        forget_old_logs(logging, &path);
        let file = CappedFile { path: path.clone(), max_bytes: logging.max_bytes / 2, open: None };
        Ok(Self { path, writer: BackgroundWriter::open(file)?, has_several_workers: false })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn show_output(&self, printable: &str) {
        self.writer.send_output(|lines| lines.extend([printable, "\n"]));
    }

    pub fn show(&mut self, record: &Record) {
        self.has_several_workers |= wording::shows_several_workers(record);
        let Some(sentence) = sentences::sentence(record) else { return };
        let level = level_name(&record.event, sentence.tone);
        let text = match &record.event {
            Event::RunFinished(ending) => {
                format!("{}\nExit code: {}", summary::lines(ending, None).join("\n"), ending.exit_code)
            }
            // The output of a failed gate is in the log already.
            Event::GateFinished { exit_code: Some(code), .. } => format!("{}, with exit code {code}", sentence.text),
            Event::GateFinished { .. } => sentence.text,
            _ => sentence.with_details(),
        };
        let worker = wording::worker_tag(&record.place, self.has_several_workers);
        let opening = format!("[{}] [{level}] {worker}", wording::clock(record.time));
        let lines: String = text.lines().map(|line| format!("{opening}{line}\n")).collect();
        self.writer.send(&lines);
    }
}

fn level_name(event: &Event, tone: Tone) -> &'static str {
    match tone {
        Tone::Bad if matches!(event, Event::RunFinished(_)) => "FATAL",
        Tone::Bad => "ERROR",
        Tone::Warning => "WARN",
        _ => "INFO",
    }
}

/// Creates the file, so that runs which start in the same second get different names.
fn claim_name(directory: &Path, now: &ZonedDateTime) -> io::Result<PathBuf> {
    let stem = format!("agentic-loop_{}", now.strftime("%Y-%m-%d_%H-%M-%S"));
    let mut path = directory.join(format!("{stem}.log"));
    let mut number = 1;
    loop {
        match files::create(&path, |path| os::private_file().write(true).create_new(true).open(path)) {
            Ok(_) => return Ok(path),
            // The same error comes when a file is in the way of the folder, and then another name would not help.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && path.symlink_metadata().is_ok() => {
                number += 1;
                path.set_file_name(format!("{stem}_{number:02}.log"));
            }
            Err(error) => return Err(error),
        }
    }
}

/// Deletes the oldest logs, until `logging.keep_runs` are left with the current one.
fn forget_old_logs(logging: &Logging, current: &Path) {
    let mut logs = files::children(&logging.directory);
    if logs.len() <= logging.keep_runs {
        return;
    }
    logs.retain(|path| path != current && is_our_log(path));
    for old in logs.iter().rev().skip(logging.keep_runs.saturating_sub(1)) {
        let _ = fs::remove_file(old);
        let _ = fs::remove_file(earlier_log(old));
    }
}

/// The log folder may be the user's own, so only a file with a name that `claim_name` gives may be deleted.
fn is_our_log(path: &Path) -> bool {
    let our_name = pattern!(r"^agentic-loop_[0-9]{4}(-[0-9]{2}){2}_[0-9]{2}(-[0-9]{2}){2}(_[0-9]+)?\.log$");
    path.file_name().and_then(|name| name.to_str()).is_some_and(|name| our_name.is_match(name))
}

/// A log that moves to `earlier_log` when it is full, and then starts again.
struct CappedFile {
    path: PathBuf,
    /// The most that either of the two files holds.
    max_bytes: u64,
    /// The file stays open only during a burst of lines, because an agent's `git clean` may delete it at any time.
    open: Option<OpenFile>,
}

struct OpenFile {
    file: File,
    size: u64,
}

impl CappedFile {
    fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        let excess = lines.len().saturating_sub(usize::try_from(self.max_bytes).unwrap_or(usize::MAX));
        let lines = &lines[excess..];
        let mut open = match self.open.take() {
            Some(open) => open,
            None => self.reopen()?,
        };
        if open.size + lines.len() as u64 > self.max_bytes {
            drop(open);
            self.rotate()?;
            open = self.reopen()?;
        }
        open.file.write_all(lines)?;
        open.size += lines.len() as u64;
        self.open = Some(open);
        Ok(())
    }

    fn rotate(&self) -> io::Result<()> {
        let earlier = earlier_log(&self.path);
        // Renaming over a file would make some file systems flush it first.
        let _ = fs::remove_file(&earlier);
        // If the log cannot be moved, emptying it still keeps it below the cap.
        fs::rename(&self.path, earlier).or_else(|_| fs::write(&self.path, ""))
    }

    fn reopen(&self) -> io::Result<OpenFile> {
        let file = files::open_private(&self.path)?;
        let size = file.metadata()?.len();
        Ok(OpenFile { file, size })
    }
}

impl Sink for CappedFile {
    fn write(&mut self, lines: &[u8]) {
        let _ = self.append(lines);
    }

    fn on_idle(&mut self) -> Option<Duration> {
        self.open = None;
        None
    }
}
