//! A request to stop, from a signal or from another terminal.

use std::cell::Cell;

use tokio::sync::Notify;

use super::os;
use crate::model::halt::{Halt, HaltKind};

pub const SIGINT: u8 = 2;

#[derive(Clone, Copy)]
struct Cause {
    signal: u8,
    words: &'static str,
}

#[derive(Default)]
pub struct Interrupt {
    cause: Cell<Option<Cause>>,
    raised: Notify,
}

impl Interrupt {
    /// Asks the run to stop. The first request decides the message and the exit code.
    pub fn raise(&self, signal: u8, words: &'static str) {
        if self.cause.get().is_none() {
            self.cause.set(Some(Cause { signal, words }));
        }
        self.raised.notify_waiters();
    }

    /// Fails if the run has been asked to stop.
    pub fn check(&self) -> Result<(), Halt> {
        let Some(Cause { signal, words }) = self.cause.get() else { return Ok(()) };
        Err(Halt::new(HaltKind::Interrupted(signal), words).hint("run the same command to carry on"))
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
