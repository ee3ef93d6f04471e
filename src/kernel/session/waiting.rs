//! Waits and pauses, which `status` shows and `stop` ends.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::kernel::session::Session;
use crate::kernel::workspace::assignment::Assignment;
use crate::model::event::{Event, EventScope};
use crate::model::halt::Halt;
use crate::model::workflow::RunState;

const PAUSE_POLL: Duration = Duration::from_millis(400);

impl Session {
    /// Sleeps until a wall-clock instant, unless that is past the deadline. `limit` marks a provider's limit.
    pub async fn wait(&self, place: &EventScope, until: Timestamp, reason: &str, limit: bool) -> Result<()> {
        if until <= self.host().now() {
            return Ok(());
        }
        if self.time_left().is_some_and(|left| self.host().after(left) < until) {
            return Err(Halt::cap(format!("waiting until {until:.0} would pass the time cap ({reason})")).into());
        }
        self.check_deadline(until).map_err(|halt| Halt::cap(format!("{halt} ({reason})")))?;
        // Workers that wait for the same reset make one wait.
        let is_shared = || self.memory.borrow().waits.contains(&until);
        let reason = reason.to_owned();
        let event =
            if is_shared() { Event::WaitJoined { until, reason } } else { Event::Waiting { until, reason, limit } };
        self.emit(place, event);
        self.change_waits(|waits| waits.push(until))?;
        let slept = self.host().sleep_until(until).await;
        self.change_waits(|waits| _ = waits.extract_if(.., |it| *it == until).next())?;
        if !is_shared() {
            self.emit(place, Event::WaitEnded);
        }
        Ok(slept?)
    }

    fn change_waits(&self, change: impl FnOnce(&mut Vec<Timestamp>)) -> Result<()> {
        change(&mut self.memory.borrow_mut().waits);
        self.show_state(self.state() == RunState::Paused)
    }

    fn show_state(&self, is_paused: bool) -> Result<()> {
        self.memory.borrow_mut().has_idled = true;
        let until = self.memory.borrow().waits.iter().min().copied();
        let state = if until.is_some() { RunState::Waiting } else { RunState::Running };
        self.update(|checkpoint| {
            checkpoint.state = if is_paused { RunState::Paused } else { state };
            checkpoint.ledger.waiting_until = until;
        })
    }

    /// Returns when new work may start: at once, after a pause, or with the reason to stop.
    pub async fn proceed(&self) -> Result<()> {
        self.obey_stop();
        self.host().interrupt.check()?;
        while self.run.is_paused() {
            self.check_deadline(self.host().now())?;
            if self.state() != RunState::Paused {
                self.show_state(true)?;
                self.emit(&EventScope::default(), Event::Paused);
                if let Some(caution) = Assignment::caution(&self.repository.store, self.workflow)? {
                    self.warn(caution);
                }
            }
            self.host().interrupt.guard(tokio::time::sleep(PAUSE_POLL)).await?;
        }
        if self.state() == RunState::Paused {
            self.show_state(false)?;
            self.emit(&EventScope::default(), Event::Resumed);
        }
        Ok(())
    }
}
