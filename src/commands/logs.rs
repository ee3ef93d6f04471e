//! `agentic-loop logs`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::options::Common;
use super::which::Which;
use crate::formats::plain_text::printable;
use crate::model::event::{Event, Record};
use crate::store::journal::read_records;
use crate::store::lock::Lock;
use crate::views::{defused, earlier_log, json_line, sentences};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);

/// Print a run's log [default: the newest]; with --json, its events
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Keep printing until the run ends
    #[arg(short, long)]
    follow: bool,
}

pub async fn run(common: &Common, args: &Args) -> Result<u8> {
    let folder = args.which.newest(common, &common.repository().await?.store)?.folder;
    let mut printer = Printer { out: io::stdout().lock(), is_json: common.json, log: None };
    let mut journal_offset = 0;
    loop {
        // This is asked before reading, so that the last lines of a run that ends meanwhile are not missed.
        let is_last = !args.follow || !Lock::is_held(&folder.alive_lock());
        let mut has_reader = true;
        journal_offset = read_records(&folder.journal(), journal_offset, |record| {
            has_reader &= printer.print_record(&record).is_ok();
        })?;
        has_reader &= printer.print_new_log_lines().is_ok();
        // A reader that has had enough, such as `head`, is no error.
        if is_last || !has_reader || printer.out.flush().is_err() {
            return Ok(0);
        }
        tokio::time::sleep(FOLLOW_INTERVAL).await;
    }
}

/// Each process of a run has a log file of its own, which the journal names. Where that file is gone, and for
/// `--json`, the journal's events are printed in its place.
struct Printer {
    out: io::StdoutLock<'static>,
    is_json: bool,
    log: Option<LogPosition>,
}

/// A log file, and how much of it has been printed.
struct LogPosition {
    path: PathBuf,
    offset: u64,
}

impl Printer {
    fn print_record(&mut self, record: &Record) -> io::Result<()> {
        if !self.is_json
            && let Event::RunStarted { log, .. } = &record.event
        {
            self.switch_log(log.as_deref().map(Path::new));
        }
        if self.log.is_some() {
            return Ok(());
        }
        let text = if self.is_json { json_line(record) } else { sentences::line(record) };
        for line in text.unwrap_or_default().lines() {
            writeln!(self.out, "{}", defused(line))?;
        }
        Ok(())
    }

    /// Prints the rest of the previous process's log, and starts on the next. One that cannot be read is skipped.
    fn switch_log(&mut self, next: Option<&Path>) {
        let _ = self.print_new_log_lines();
        self.log = None;
        if let Some(path) = next
            && path.is_file()
        {
            let _ = copy_lines(&earlier_log(path), 0, &mut self.out);
            self.log = Some(LogPosition { path: path.to_owned(), offset: 0 });
        }
    }

    fn print_new_log_lines(&mut self) -> io::Result<()> {
        if let Some(log) = &mut self.log {
            log.offset = copy_lines(&log.path, log.offset, &mut self.out)?;
        }
        Ok(())
    }
}

/// Copies the whole lines from `offset` on, and returns where the next read should start.
fn copy_lines(path: &Path, mut offset: u64, out: &mut impl Write) -> io::Result<u64> {
    let Ok(mut file) = File::open(path) else { return Ok(0) };
    if file.metadata()?.len() < offset {
        // The log has reached its cap and started again, so what was not yet read is now in the earlier file.
        copy_lines(&earlier_log(path), offset, out)?;
        offset = 0;
    }
    file.seek(SeekFrom::Start(offset))?;
    let mut reader = BufReader::new(file);
    let mut line = Vec::new();
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        out.write_all(defused(&printable(&String::from_utf8_lossy(&line))).as_bytes())?;
        offset += line.len() as u64;
        line.clear();
    }
    Ok(offset)
}
