//! Writes on a thread of its own, so that a slow reader never holds up the run.
//!
//! Text waits in a bounded queue. When the queue fills up, the live output of agents and gates is left out first,
//! and a line says how much. Dropping the writer waits for the queue to be written, unless the reader has stalled.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::formats::plain_text::counted;

/// With this much unwritten, live output is left out.
const OUTPUT_BACKLOG: usize = 4 << 20;
/// With this much unwritten nobody is reading, and everything is left out.
const MOST_BACKLOG: usize = 16 << 20;
/// The thread pauses this long after each batch, so that a flood gathers into large writes.
const GATHERING: Duration = Duration::from_millis(1);
/// How long closing waits for a writer that makes no progress.
const STALL: Duration = Duration::from_secs(3);
/// Text is queued and written in pieces of about this size. So its memory is free again as soon as it is written, and
/// closing can tell a slow reader from a stalled one.
const PIECE: usize = 32 << 10;
/// The line that fills a piece seldom needs more room than this.
const PIECE_OVERHANG: usize = 1 << 10;
const LONGEST_IDLE: Duration = Duration::from_secs(3600);

/// Where a `BackgroundWriter` puts its text.
pub trait Sink: Send + 'static {
    /// Takes whole lines. A sink has nobody to report a failure to.
    fn write(&mut self, lines: &[u8]);

    /// The writer calls this when it has written the queue. Returns when to call it again if nothing arrives.
    fn on_idle(&mut self) -> Option<Duration> {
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
    pieces: VecDeque<String>,
    /// The length of all the pieces.
    backlog: usize,
    skipped_lines: u64,
    pieces_written: u64,
    is_closing: bool,
    is_finished: bool,
}

impl Queue {
    fn push(&mut self, append: impl FnOnce(&mut String)) {
        let open_piece = self.pieces.pop_back_if(|piece| piece.len() < PIECE);
        let mut piece = open_piece.unwrap_or_else(|| String::with_capacity(PIECE + PIECE_OVERHANG));
        let before = piece.len();
        append(&mut piece);
        self.backlog += piece.len() - before;
        self.pieces.push_back(piece);
    }

    fn pop(&mut self) -> String {
        let piece = self.pieces.pop_front().unwrap_or_default();
        self.backlog -= piece.len();
        piece
    }

    fn report_skipped_lines(&mut self) {
        if self.skipped_lines > 0 {
            let lines = counted(self.skipped_lines, "line");
            self.push(|text| *text += &format!("[{lines} of output came too fast and were left out]\n"));
            self.skipped_lines = 0;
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

    fn wait_while(&self, timeout: Duration, condition: impl FnMut(&mut Queue) -> bool) -> MutexGuard<'_, Queue> {
        let waited = self.changed.wait_timeout_while(self.lock(), timeout, condition);
        let (queue, _) = waited.unwrap_or_else(PoisonError::into_inner);
        queue
    }

    /// This is the body of the writer's thread.
    fn drain_into(&self, mut sink: impl Sink) {
        loop {
            let timeout = sink.on_idle().unwrap_or(LONGEST_IDLE);
            let queue = self.wait_while(timeout, |queue| queue.backlog == 0 && !queue.is_closing);
            // A batch is only what waits now, so that `on_idle` has its turn in a flood too.
            let (batch, is_last) = (queue.pieces.len(), queue.is_closing);
            drop(queue);
            for _ in 0..batch {
                let piece = self.lock().pop();
                self.write_in_pieces(piece.as_bytes(), &mut sink);
            }
            if is_last {
                break;
            }
            std::thread::sleep(GATHERING);
        }
        // A sink may write as it is dropped, so that comes before closing is told to go on.
        drop(sink);
        self.lock().is_finished = true;
        self.changed.notify_all();
    }

    /// One long message can make a piece of any size, which is cut up here.
    fn write_in_pieces(&self, mut lines: &[u8], sink: &mut impl Sink) {
        while !lines.is_empty() {
            let (piece, rest) = lines.split_at(first_piece_length(lines));
            sink.write(piece);
            self.lock().pieces_written += 1;
            lines = rest;
        }
    }
}

/// A piece ends at the first line break after `PIECE` bytes.
fn first_piece_length(lines: &[u8]) -> usize {
    let beyond = lines.get(PIECE..).unwrap_or_default();
    match memchr::memchr(b'\n', beyond) {
        Some(line_break) => PIECE + line_break + 1,
        None => lines.len(),
    }
}

pub struct BackgroundWriter(Arc<Shared>);

impl BackgroundWriter {
    pub fn open(sink: impl Sink) -> io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let for_thread = Arc::clone(&shared);
        std::thread::Builder::new().spawn(move || for_thread.drain_into(sink))?;
        Ok(Self(shared))
    }

    pub fn send(&self, lines: &str) {
        self.offer(MOST_BACKLOG, |text| text.push_str(lines));
    }

    /// Sends live output, which is the first to be left out. `append` must add whole lines.
    pub fn send_output(&self, append: impl FnOnce(&mut String)) {
        if !self.offer(OUTPUT_BACKLOG, append) {
            self.0.lock().skipped_lines += 1;
        }
    }

    /// Returns false, without calling `append`, when the queue holds `max_backlog` bytes already.
    fn offer(&self, max_backlog: usize, append: impl FnOnce(&mut String)) -> bool {
        let mut queue = self.0.lock();
        let backlog = queue.backlog;
        if backlog >= max_backlog {
            return false;
        }
        queue.report_skipped_lines();
        queue.push(append);
        drop(queue);
        // The thread waits only on an empty queue.
        if backlog == 0 {
            self.0.changed.notify_all();
        }
        true
    }
}

impl Drop for BackgroundWriter {
    fn drop(&mut self) {
        let mut queue = self.0.lock();
        queue.report_skipped_lines();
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

#[cfg(test)]
mod tests {
    use super::{Arc, BackgroundWriter, Mutex, OUTPUT_BACKLOG, PIECE, Sink};

    /// It stalls for as long as the test holds its lock.
    impl Sink for Arc<Mutex<Vec<u8>>> {
        fn write(&mut self, lines: &[u8]) {
            assert!(lines.ends_with(b"\n"));
            self.lock().unwrap().extend(lines);
        }
    }

    #[test]
    fn a_stalled_reader_gets_a_full_queue_in_order_and_the_count_of_the_rest() {
        const LINE: usize = 128;
        const LINES: usize = 2 * OUTPUT_BACKLOG / LINE;
        let line = |number: usize| format!("{number:0width$}\n", width = LINE - 1);
        let written = Arc::new(Mutex::new(Vec::new()));
        let writer = BackgroundWriter::open(Arc::clone(&written)).unwrap();
        let stall = written.lock().unwrap();
        writer.send("start\n");
        while writer.0.lock().backlog > 0 {
            std::thread::yield_now();
        }
        (0..LINES).for_each(|number| writer.send_output(|text| *text += &line(number)));
        writer.send("end\n");
        let memory: usize = writer.0.lock().pieces.iter().map(String::capacity).sum();
        drop(stall);
        drop(writer);

        assert!(memory < OUTPUT_BACKLOG + 8 * PIECE, "{memory}");
        let kept: String = (0..LINES / 2).map(line).collect();
        let written = String::from_utf8(written.lock().unwrap().clone()).unwrap();
        let rest = written.strip_prefix(&format!("start\n{kept}")).unwrap();
        assert_eq!(rest, format!("[{} lines of output came too fast and were left out]\nend\n", LINES / 2));
    }
}
