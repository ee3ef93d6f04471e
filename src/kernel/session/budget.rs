//! The caps on money, tokens, time and tasks.

use std::time::Duration;

use jiff::Timestamp;

use super::{Deadline, Session};
use crate::formats::duration;
use crate::formats::plain_text::counted;
use crate::host::USUAL_IDLE_TIMEOUT;
use crate::model::halt::Halt;

/// Fails once any cap but that on tasks is reached. It is asked before every agent call.
pub fn check(session: &Session) -> Result<(), Halt> {
    let budget = session.settings.budget;
    if let Some(cap) = budget.cost_usd.filter(|_| money_left(session) == Some(0.0)) {
        return Err(Halt::cap(format!("reached the cost cap of ${cap}")));
    }
    if let Some(cap) = budget.tokens.filter(|cap| session.ledger().usage.tokens >= *cap) {
        return Err(Halt::cap(format!("reached the cap of {}", counted(cap, "token"))));
    }
    check_time(session)
}

/// Fails once the time is up. It bounds what costs no money, such as gating again and again.
pub fn check_time(session: &Session) -> Result<(), Halt> {
    if let Some(cap) = session.settings.budget.duration.filter(|cap| session.active_time() >= *cap) {
        let (reached, asleep) = (format!("reached the time cap of {}", duration::words(cap)), session.time_asleep());
        if asleep < cap / 4 {
            return Err(Halt::cap(reached));
        }
        let asleep = duration::seconds_in_words(asleep.as_secs_f64());
        return Err(Halt::cap(format!("{reached}, since the machine was asleep or suspended for {asleep}"))
            .hint("keep it awake and its lid open, and run the same command to carry on"));
    }
    check_deadline(session, session.host().now())
}

/// Fails once work in flight has had one idle timeout past the time cap.
pub(super) fn check_overtime(session: &Session) -> Result<(), Halt> {
    let grace = session.settings.agents.idle_timeout.unwrap_or(USUAL_IDLE_TIMEOUT);
    let past_cap = session.settings.budget.duration.map(|cap| session.active_time().saturating_sub(cap));
    let past_deadline = session.deadline.borrow().as_ref().map(|deadline| session.host().since(deadline.at));
    if past_cap.max(past_deadline).is_none_or(|overtime| overtime < grace) {
        return Ok(());
    }
    let grace = duration::words(grace);
    check_time(session).map_err(|cap| Halt::cap(format!("{cap}, and stopped the work in flight {grace} later")))
}

/// Fails if the deadline is not after `instant`.
pub(super) fn check_deadline(session: &Session, instant: Timestamp) -> Result<(), Halt> {
    match &*session.deadline.borrow() {
        Some(Deadline { at, name }) if *at <= session.host().now() => Err(Halt::cap(format!("reached {name}"))),
        Some(Deadline { at, name }) if *at <= instant => {
            Err(Halt::cap(format!("waiting until {instant:.0} would pass {name}")))
        }
        _ => Ok(()),
    }
}

/// It is asked before a task is handed out. Those in flight count, so that the cap is never passed.
pub fn check_tasks(session: &Session, in_flight: usize) -> Result<(), Halt> {
    match session.settings.budget.tasks {
        Some(cap) if session.ledger().tasks_done + in_flight as u64 >= cap => {
            Err(Halt::cap(format!("reached the cap of {}", counted(cap, "task"))))
        }
        _ => Ok(()),
    }
}

pub fn money_left(session: &Session) -> Option<f64> {
    let spent = session.ledger().usage.cost_usd.unwrap_or(0.0);
    Some((session.settings.budget.cost_usd? - spent).max(0.0))
}

pub fn time_left(session: &Session) -> Option<Duration> {
    Some(session.settings.budget.duration?.saturating_sub(session.active_time()))
}
