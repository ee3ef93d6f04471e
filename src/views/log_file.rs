//! The log of a run: its name, the form of its lines, its size, and how many are kept.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use jiff::ZonedDateTime;

use super::outlet::{Outlet, Sink};
use super::summary;
use super::wording::{self, Tone};
use crate::config::Logging;
use crate::formats::pattern;
use crate::model::event::{Event, Record};
use crate::model::halt::Halt;
use crate::store::files;

/// Where the older half of a log goes when it outgrows its cap.
pub fn earlier_log(log: &Path) -> PathBuf {
    log.with_extension("earlier.log")
}

pub struct LogFile {
    path: PathBuf,
    outlet: Outlet,
    has_crew: bool,
}

impl LogFile {
    pub fn open(logging: &Logging, now: &ZonedDateTime) -> Result<Self> {
        let path = claim_name(&logging.directory, now).map_err(|error| {
            Halt::bad_input(format!("cannot write a log in {}: {error}", logging.directory.display()))
                .hint("set `logging.logDir` to a folder that you can write to")
        })?;
        forget_old_logs(logging, &path);
        let writer = Writer { path: path.clone(), half: logging.max_bytes / 2, file: None };
        Ok(Self { path, outlet: Outlet::open(writer)?, has_crew: false })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn show_output(&self, printable: &str) {
        self.outlet.send_output(|lines| lines.extend([printable, "\n"]));
    }

    pub fn show(&mut self, record: &Record) {
        self.has_crew |= wording::shows_a_crew(record);
        let Some(sentence) = wording::sentence(record) else { return };
        let level = match (&record.event, sentence.tone) {
            (Event::RunFinished(_), Tone::Bad) => "FATAL",
            (_, Tone::Bad) => "ERROR",
            (_, Tone::Warning) => "WARN",
            _ => "INFO",
        };
        let text = match &record.event {
            Event::RunFinished(ending) => summary::lines(ending, None).join("\n"),
            // The output of a failed gate is in the log already.
            Event::GateFinished { .. } => sentence.text,
            _ => [vec![sentence.text], sentence.details].concat().join("\n  "),
        };
        let worker = wording::worker_tag(&record.place, self.has_crew);
        let opening = format!("[{}] [{level}] {worker}", wording::clock(record.time));
        self.outlet.send(&text.lines().map(|line| format!("{opening}{line}\n")).collect::<String>());
    }
}

/// Creates the file, so that runs which start in the same second get different names.
fn claim_name(directory: &Path, now: &ZonedDateTime) -> io::Result<PathBuf> {
    let stem = format!("agentic-loop_{}", now.strftime("%Y-%m-%d_%H-%M-%S"));
    let mut path = directory.join(format!("{stem}.log"));
    for number in 2.. {
        match files::create(&path, |path| File::create_new(path)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && path.symlink_metadata().is_ok() => {
                path.set_file_name(format!("{stem}_{number:02}.log"));
            }
            created => return created.map(|_| path),
        }
    }
    Ok(path)
}

fn forget_old_logs(logging: &Logging, current: &Path) {
    let mut logs = files::children(&logging.directory);
    if logs.len() <= logging.keep_runs {
        return;
    }
    let our_name = pattern!(r"^agentic-loop_[0-9]{4}(-[0-9]{2}){2}_[0-9]{2}(-[0-9]{2}){2}(_[0-9]+)?\.log$");
    let is_ours = |name: &str| our_name.is_match(name);
    logs.retain(|path| path != current && path.file_name().and_then(|name| name.to_str()).is_some_and(is_ours));
    for old in logs.iter().rev().skip(logging.keep_runs.saturating_sub(1)) {
        let _ = fs::remove_file(old);
        let _ = fs::remove_file(earlier_log(old));
    }
}

struct Writer {
    path: PathBuf,
    /// The most that either of the two files holds.
    half: u64,
    /// Open only during a burst: an agent's `git clean` may delete the log at any time.
    file: Option<(File, u64)>,
}

impl Writer {
    fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        let lines = &lines[lines.len().saturating_sub(usize::try_from(self.half).unwrap_or(usize::MAX))..];
        let (mut file, mut size) = self.file.take().map_or_else(|| self.reopen(), Ok)?;
        if size + lines.len() as u64 > self.half {
            drop(file);
            let earlier = earlier_log(&self.path);
            // Renaming over a file would make some file systems flush it first.
            let _ = fs::remove_file(&earlier);
            fs::rename(&self.path, earlier).or_else(|_| fs::write(&self.path, ""))?;
            (file, size) = self.reopen()?;
        }
        file.write_all(lines)?;
        self.file = Some((file, size + lines.len() as u64));
        Ok(())
    }

    fn reopen(&self) -> io::Result<(File, u64)> {
        let file = files::open_for_append(&self.path)?;
        let size = file.metadata()?.len();
        Ok((file, size))
    }
}

impl Sink for Writer {
    fn write(&mut self, lines: &[u8]) {
        let _ = self.append(lines);
    }

    fn rest(&mut self) -> Option<Duration> {
        self.file = None;
        None
    }
}
