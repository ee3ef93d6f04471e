//! The caps on money, tokens, time and tasks.

use std::time::Duration;

use crate::formats::duration;
use crate::formats::plain_text::counted;
use crate::kernel::session::Session;
use crate::model::halt::Halt;

/// An end by the wall clock. Unlike the budget's duration, it counts pauses and downtime.
pub struct Deadline {
    pub at: jiff::Timestamp,
    /// Such as "the time cap of 6h".
    pub name: String,
}

impl Session {
    /// Fails if the deadline is not after `instant`.
    pub(crate) fn check_deadline(&self, instant: jiff::Timestamp) -> Result<(), Halt> {
        match &*self.deadline.borrow() {
            Some(Deadline { at, name }) if *at <= self.host().now() => Err(Halt::cap(format!("reached {name}"))),
            Some(Deadline { at, name }) if *at <= instant => {
                Err(Halt::cap(format!("waiting until {instant:.0} would pass {name}")))
            }
            _ => Ok(()),
        }
    }

    /// Asked before every agent call.
    pub fn check_budget(&self) -> Result<(), Halt> {
        let (budget, usage) = (self.settings.budget, self.ledger().usage);
        let reached = match (budget.cost_usd, budget.tokens, budget.duration) {
            (Some(cap), _, _) if self.money_left() == Some(0.0) => format!("the cost cap of ${cap}"),
            (_, Some(cap), _) if usage.tokens >= cap => format!("the cap of {}", counted(cap, "token")),
            (_, _, Some(cap)) if self.active_time() >= cap => format!("the time cap of {}", duration::words(cap)),
            _ => return self.check_deadline(self.host().now()),
        };
        Err(Halt::cap(format!("reached {reached}")))
    }

    /// Asked before a task is handed out. Those in flight count, so that the cap is never passed.
    pub fn check_task_cap(&self, in_flight: usize) -> Result<(), Halt> {
        match self.settings.budget.tasks {
            Some(cap) if self.ledger().tasks_done + in_flight as u64 >= cap => {
                Err(Halt::cap(format!("reached the cap of {}", counted(cap, "task"))))
            }
            _ => Ok(()),
        }
    }

    pub fn money_left(&self) -> Option<f64> {
        Some((self.settings.budget.cost_usd? - self.ledger().usage.cost_usd.unwrap_or(0.0)).max(0.0))
    }

    pub fn time_left(&self) -> Option<Duration> {
        Some(self.settings.budget.duration?.saturating_sub(self.active_time()))
    }
}
