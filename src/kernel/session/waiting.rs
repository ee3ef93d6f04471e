//! Waits and pauses, which `status` shows and `stop` ends.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::{Session, budget};
use crate::host::SIGINT;
use crate::model::event::{Event, EventScope};
use crate::model::halt::Halt;
use crate::model::workflow::RunState;
use crate::store::assignment::Assignment;

const PAUSE_POLL: Duration = Duration::from_millis(400);

/// Sleeps until a wall-clock instant, as a back-off or a planned pause. It fails if that is past the time cap.
pub async fn wait(session: &Session, scope: &EventScope, until: Timestamp, reason: &str) -> Result<()> {
    sleep(session, scope, until, reason, false).await
}

/// Sleeps until a provider's limit is reset, of which the user may want to be notified.
pub async fn wait_for_limit(session: &Session, scope: &EventScope, until: Timestamp, reason: &str) -> Result<()> {
    sleep(session, scope, until, reason, true).await
}

async fn sleep(session: &Session, scope: &EventScope, until: Timestamp, reason: &str, limit: bool) -> Result<()> {
    let host = session.host();
    if until <= host.now() {
        return Ok(());
    }
    if budget::time_left(session).is_some_and(|left| host.after(left) < until) {
        return Err(Halt::cap(format!("waiting until {until:.0} would pass the time cap ({reason})")).into());
    }
    budget::check_deadline(session, until).map_err(|halt| Halt::cap(format!("{halt} ({reason})")))?;
    let announce_and_sleep = async {
        // Workers that wait for the same reset make one wait.
        let is_shared = || session.waits.borrow().contains(&until);
        let reason = reason.to_owned();
        let event =
            if is_shared() { Event::WaitJoined { until, reason } } else { Event::Waiting { until, reason, limit } };
        session.emit(scope, event);
        session.waits.borrow_mut().push(until);
        record_state(session, session.state() == RunState::Paused)?;
        let slept = host.sleep_until(until).await;
        session.waits.borrow_mut().extract_if(.., |end| *end == until).next();
        record_state(session, session.state() == RunState::Paused)?;
        if !is_shared() {
            session.emit(scope, Event::WaitEnded);
        }
        Ok(slept?)
    };
    idling(session, announce_and_sleep).await
}

async fn idling(session: &Session, waiting: impl Future<Output = Result<()>>) -> Result<()> {
    let Some(onlooker) = session.onlooker.get() else { return waiting.await };
    onlooker.before_waiting().await?;
    let waited = waiting.await;
    waited.and(onlooker.after_waiting().await)
}

fn record_state(session: &Session, is_paused: bool) -> Result<()> {
    let until = session.waits.borrow().iter().min().copied();
    let state = if until.is_some() { RunState::Waiting } else { RunState::Running };
    session.update(|checkpoint| {
        checkpoint.state = if is_paused { RunState::Paused } else { state };
        checkpoint.ledger.waiting_until = until;
    })
}

pub(super) fn obey_stop(session: &Session) {
    if session.run.is_asked_to_stop() {
        session.host().interrupt.raise(SIGINT, "stopped on request");
    }
}

/// Returns when new work may start: at once, after a pause, or with the reason to stop.
pub async fn proceed(session: &Session) -> Result<()> {
    obey_stop(session);
    session.host().interrupt.check()?;
    if session.run.is_paused() { idling(session, sit_out_pause(session)).await } else { Ok(()) }
}

async fn sit_out_pause(session: &Session) -> Result<()> {
    while session.run.is_paused() {
        budget::check_deadline(session, session.host().now())?;
        if session.state() != RunState::Paused {
            record_state(session, true)?;
            session.emit(&EventScope::default(), Event::Paused);
            if let Some(caution) = Assignment::caution(session.store(), session.workflow)? {
                session.warn(caution);
            }
        }
        session.host().interrupt.guard(tokio::time::sleep(PAUSE_POLL)).await?;
    }
    if session.state() == RunState::Paused {
        // `stop` ends a pause too, and must not be taken for `resume`.
        obey_stop(session);
        session.host().interrupt.check()?;
        record_state(session, false)?;
        session.emit(&EventScope::default(), Event::Resumed);
    }
    Ok(())
}
