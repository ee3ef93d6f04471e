//! A bounded queue and a thread in front of a writer, so that a slow reader never holds up the run.

use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::formats::plain_text::counted;

/// With this much unwritten, live output is left out.
const OUTPUT_BACKLOG: usize = 4 << 20;
/// With this much unwritten nobody is reading, and everything is left out.
const MOST_BACKLOG: usize = 16 << 20;
/// Lets a flood gather into large writes.
const GATHERING: Duration = Duration::from_millis(1);
/// How long closing waits for a writer that makes no progress.
const STALL: Duration = Duration::from_secs(3);
const PIECE: usize = 32 << 10;

pub trait Sink: Send + 'static {
    /// Takes whole lines. A sink has nobody to report a failure to.
    fn write(&mut self, lines: &[u8]);

    /// Called when the queue has been written. Returns when to call it again if nothing arrives.
    fn rest(&mut self) -> Option<Duration> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Sink for Stream {
    fn write(&mut self, bytes: &[u8]) {
        let _ = match self {
            Self::Stdout => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            Self::Stderr => io::stderr().write_all(bytes),
        };
    }
}

#[derive(Default)]
struct Queue {
    text: String,
    skipped_lines: u64,
    pieces_written: u64,
    is_closing: bool,
    is_finished: bool,
}

impl Queue {
    fn admit_gap(&mut self) {
        if self.skipped_lines > 0 {
            let lines = counted(std::mem::take(&mut self.skipped_lines), "line");
            self.text += &format!("[{lines} of output came too fast and were left out]\n");
        }
    }
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while(&self, most: Duration, condition: impl FnMut(&mut Queue) -> bool) -> MutexGuard<'_, Queue> {
        self.changed.wait_timeout_while(self.lock(), most, condition).unwrap_or_else(PoisonError::into_inner).0
    }

    fn drain_into(&self, mut sink: impl Sink) {
        let mut batch = String::new();
        loop {
            let patience = sink.rest().unwrap_or(Duration::from_secs(3600));
            let mut queue = self.wait_while(patience, |queue| queue.text.is_empty() && !queue.is_closing);
            std::mem::swap(&mut queue.text, &mut batch);
            let is_last = queue.is_closing;
            drop(queue);
            let mut left = batch.as_bytes();
            while !left.is_empty() {
                let line_end = left.get(PIECE..).and_then(|beyond| memchr::memchr(b'\n', beyond));
                let (piece, later) = left.split_at(line_end.map_or(left.len(), |end| PIECE + end + 1));
                sink.write(piece);
                self.lock().pieces_written += 1;
                left = later;
            }
            if is_last {
                break;
            }
            batch.clear();
            std::thread::sleep(GATHERING);
        }
        drop(sink);
        self.lock().is_finished = true;
        self.changed.notify_all();
    }
}

pub struct Outlet(Arc<Shared>);

impl Outlet {
    pub fn open(sink: impl Sink) -> io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let theirs = Arc::clone(&shared);
        std::thread::Builder::new().spawn(move || theirs.drain_into(sink))?;
        Ok(Self(shared))
    }

    pub fn send(&self, lines: &str) {
        self.offer(MOST_BACKLOG, |text| text.push_str(lines));
    }

    /// For live output, which gives way first. `append` adds whole lines.
    pub fn send_output(&self, append: impl FnOnce(&mut String)) {
        if !self.offer(OUTPUT_BACKLOG, append) {
            self.0.lock().skipped_lines += 1;
        }
    }

    fn offer(&self, most: usize, append: impl FnOnce(&mut String)) -> bool {
        let mut queue = self.0.lock();
        let backlog = queue.text.len();
        if backlog >= most {
            return false;
        }
        queue.admit_gap();
        append(&mut queue.text);
        drop(queue);
        if backlog == 0 {
            self.0.changed.notify_all();
        }
        true
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        let mut queue = self.0.lock();
        queue.admit_gap();
        queue.is_closing = true;
        let mut written = queue.pieces_written;
        drop(queue);
        self.0.changed.notify_all();
        loop {
            let queue = self.0.wait_while(STALL, |queue| !queue.is_finished);
            if queue.is_finished || queue.pieces_written == written {
                return;
            }
            written = queue.pieces_written;
        }
    }
}
