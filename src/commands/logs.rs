//! `agentic-loop logs`.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::options::Common;
use super::which::Which;
use crate::formats::plain_text::printable;
use crate::model::event::Event;
use crate::store::journal::read_records;
use crate::store::lock::Lock;
use crate::views::{defused, earlier_log, json_line, wording};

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
    let folder = args.which.newest(&common.repository().await?.store)?.folder;
    let mut out = std::io::stdout().lock();
    let mut offset = 0;
    // Each process of a run has a log file of its own. Where that is gone, the journal stands in.
    let mut log: Option<(PathBuf, u64)> = None;
    loop {
        let is_last = !args.follow || !Lock::is_held(&folder.alive_lock());
        let mut written = Ok(());
        offset = read_records(&folder.journal(), offset, |record| {
            if let (Event::RunStarted { log: path, .. }, false) = (&record.event, common.json) {
                log.take().into_iter().for_each(|(path, at)| drop(copy_lines(&path, at, &mut out)));
                log = path.as_ref().map(|path| (PathBuf::from(path), 0)).filter(|(path, _)| path.is_file());
                log.iter().for_each(|(path, _)| drop(copy_lines(&earlier_log(path), 0, &mut out)));
            }
            let line = if common.json { json_line(&record) } else { wording::line(&record) };
            if let (Some(line), None) = (line, &log) {
                written = line.lines().try_for_each(|line| writeln!(out, "{}", defused(line)));
            }
        })?;
        if let Some((path, at)) = &mut log {
            written = copy_lines(path, *at, &mut out).map(|end| *at = end);
        }
        // A reader that has had enough, such as `head`, is no error.
        if is_last || written.and_then(|()| out.flush()).is_err() {
            return Ok(0);
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// Returns where the next read should start. A file that has shrunk was cut to its cap: the rest of the
/// older half comes first.
fn copy_lines(path: &Path, mut offset: u64, out: &mut impl Write) -> std::io::Result<u64> {
    let Ok(mut file) = File::open(path) else { return Ok(0) };
    if file.metadata()?.len() < offset {
        copy_lines(&earlier_log(path), std::mem::take(&mut offset), out)?;
    }
    file.seek(SeekFrom::Start(offset))?;
    let (mut reader, mut line) = (BufReader::new(file), Vec::new());
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        out.write_all(defused(&printable(&String::from_utf8_lossy(&line))).as_bytes())?;
        offset += line.len() as u64;
        line.clear();
    }
    Ok(offset)
}
