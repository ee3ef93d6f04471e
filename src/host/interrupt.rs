//! A request to stop, from a signal, from another terminal or from the time cap.

use std::cell::OnceCell;

use tokio::sync::Notify;

use super::os::{self, SIGINT};
use crate::model::halt::{Halt, HaltKind};

#[derive(Default)]
pub struct Interrupt {
    cause: OnceCell<Halt>,
    raised: Notify,
}

impl Interrupt {
    /// Asks the run to stop, as this signal does.
    pub fn raise(&self, signal: u8, words: &str) {
        self.stop_with(Halt::new(HaltKind::Interrupted(signal), words));
    }

    /// Asks the run to stop. The first request decides the message and the exit code.
    pub fn stop_with(&self, halt: Halt) {
        self.cause.get_or_init(|| halt.hint("run the same command to carry on"));
        self.raised.notify_waiters();
    }

    /// Fails if the run has been asked to stop.
    pub fn check(&self) -> Result<(), Halt> {
        self.cause.get().cloned().map_or(Ok(()), Err)
    }

    /// Returns once the run has been asked to stop.
    pub async fn wait(&self) -> Halt {
        loop {
            let raised = self.raised.notified();
            match self.check() {
                Err(halt) => return halt,
                Ok(()) => raised.await,
            }
        }
    }

    /// Runs `work` unless or until we are interrupted.
    pub async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        tokio::select! {
            biased;
            halt = self.wait() => Err(halt),
            result = work => Ok(result),
        }
    }

    /// The first signal asks for a clean stop. A second Ctrl-C exits at once and leaves the rest to the reaper.
    pub async fn listen(&self, mut signals: os::Signals) {
        loop {
            let signal = signals.next().await;
            if signal == SIGINT && self.check().is_err() {
                std::process::exit(HaltKind::Interrupted(signal).exit_code().into());
            }
            let words = if signal == SIGINT { "Ctrl-C" } else { "terminated by a signal" };
            self.raise(signal, words);
        }
    }
}
