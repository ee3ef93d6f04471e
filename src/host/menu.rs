//! Lets a person at the terminal choose from a list or type a line, outside any run.

use std::io;

use anyhow::Result;
use dialoguer::console::Term;
use dialoguer::{Input, Select};

use super::os::{self, SIGINT};
use super::threads::off_thread;
use crate::formats::plain_text::one_line;
use crate::model::halt::{Halt, HaltKind};

/// It listens for signals, so that the cursor is shown again however a question ends.
pub struct Menu {
    signals: os::Signals,
}

impl Menu {
    pub fn open() -> Result<Self> {
        Ok(Self { signals: os::Signals::new()? })
    }

    /// Returns the position of the chosen item, or `None` after Escape or `q`.
    pub async fn choose(&mut self, question: &str, items: Vec<String>) -> Result<Option<usize>> {
        let question = one_line(question);
        self.ask(move || Select::new().with_prompt(question).items(&items).default(0).interact_opt()).await
    }

    pub async fn read_line(&mut self, question: &str) -> Result<String> {
        let question = one_line(question);
        self.ask(move || Input::<String>::new().with_prompt(question).allow_empty(true).interact_text()).await
    }

    async fn ask<T: Send + 'static>(
        &mut self,
        ask: impl FnOnce() -> dialoguer::Result<T> + Send + 'static,
    ) -> Result<T> {
        let signal = tokio::select! {
            biased;
            signal = self.signals.next() => signal,
            answer = off_thread(ask) => match answer {
                Ok(answer) => return Ok(answer),
                Err(dialoguer::Error::IO(error)) if error.kind() == io::ErrorKind::Interrupted => SIGINT,
                Err(error) => return Err(error.into()),
            },
        };
        let terminal = Term::stderr();
        let _ = terminal.show_cursor().and_then(|()| terminal.write_line(""));
        Err(Halt::new(HaltKind::Interrupted(signal), "interrupted").hint("run the same command to carry on").into())
    }
}
