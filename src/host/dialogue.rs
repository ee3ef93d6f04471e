//! The input of a child that is written to while it runs.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;
use tokio::sync::Notify;

use super::progress::Progress;

/// A child that leaves this much unread has stopped listening, so what follows is dropped.
const MOST_UNSENT_BYTES: usize = 64 << 20;

#[derive(Debug, Default)]
pub struct Dialogue {
    state: Mutex<State>,
    has_input: Notify,
    has_progress: Notify,
}

#[derive(Debug, Default)]
struct State {
    unsent: Vec<u8>,
    is_closed: bool,
    stop_request: Option<String>,
    was_asked_to_stop: bool,
    progress: Progress,
}

impl Dialogue {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn send(&self, line: &str) {
        let mut state = self.state();
        if !state.is_closed && state.unsent.len() < MOST_UNSENT_BYTES {
            state.unsent.extend_from_slice(line.as_bytes());
            state.unsent.push(b'\n');
            self.has_input.notify_one();
        }
    }

    /// Closes the child's input, after all that was sent.
    pub fn close(&self) {
        let mut state = self.state();
        state.is_closed = true;
        state.stop_request = None;
        self.has_input.notify_one();
    }

    /// Sets the line that asks the child to stop. It is sent before any signal is.
    pub fn set_stop_request(&self, line: Option<String>) {
        self.state().stop_request = line;
    }

    pub fn was_asked_to_stop(&self) -> bool {
        self.state().was_asked_to_stop
    }

    /// Tells the supervisor how the child is doing, at a moment when it has printed nothing.
    pub fn report(&self, progress: Progress) {
        self.state().progress = progress;
        self.has_progress.notify_one();
    }

    /// Sends the stop request, and says whether there was one.
    pub(super) fn ask_to_stop(&self) -> bool {
        let Some(line) = self.state().stop_request.take() else { return false };
        self.state().was_asked_to_stop = true;
        self.send(&line);
        true
    }

    /// Returns what was sent since the last call, and whether more may follow.
    pub fn take_unsent(&self) -> (Vec<u8>, bool) {
        let mut state = self.state();
        (std::mem::take(&mut state.unsent), !state.is_closed)
    }

    /// Writes what is sent, until the dialogue is closed or the child has closed its end.
    pub(super) async fn write_to(&self, stdin: &mut ChildStdin) {
        loop {
            let (bytes, is_open) = self.take_unsent();
            if stdin.write_all(&bytes).await.is_err() || stdin.flush().await.is_err() || !is_open {
                return;
            }
            self.has_input.notified().await;
        }
    }
}

/// Waits for the next `report`. Without a dialogue it never returns.
pub(super) async fn reported_progress(dialogue: Option<&Dialogue>) -> Progress {
    let Some(dialogue) = dialogue else { return std::future::pending().await };
    dialogue.has_progress.notified().await;
    dialogue.state().progress
}
