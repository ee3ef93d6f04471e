//! What follows a failed attempt: another engine, a wait for a limit, a back-off, or nothing.

use crate::config::Choice;
use crate::engines::{self};
use crate::kernel::agent::Call;
use crate::kernel::session::Session;
use crate::model::event::Event;
use crate::model::halt::Halt;
use crate::model::ledger::Outage;
use crate::model::outcome::{Failure, FailureKind};
use anyhow::Result;
use jiff::Timestamp;
use std::cell::Cell;
use std::time::Duration;

/// Waits for a usage limit that one call gets without spending a retry.
const FREE_WAITS: u32 = 10;
/// How long to wait on a limit that names no time.
const BLIND_WAIT: Duration = Duration::from_secs(1800);
/// How long another engine takes over after an outage that names no time.
const OUTAGE_REST: Duration = Duration::from_secs(300);
/// How long to wait when the stated reset is already past. It doubles with each wait.
const OVERDUE_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(32 * 86_400);

#[derive(Clone, Copy, Debug)]
pub enum Backoff {
    /// `agentRetries`, each waiting one `agentRetryDelaySeconds` longer.
    Linear,
    Exponential {
        retries: u32,
        first: Duration,
        cap: Duration,
    },
}

/// The attempts of one call so far.
pub(crate) struct Tries<'a> {
    session: &'a Session,
    call: &'a Call<'a>,
    /// The role's own engine, then those that take over.
    chain: Vec<Choice>,
    retries: u32,
    waits: u32,
    failovers: u32,
    has_overflowed: bool,
}

impl<'a> Tries<'a> {
    pub fn new(session: &'a Session, call: &'a Call<'a>) -> Self {
        let (chain, retries) = (session.settings.agents.chain(call.model_of), call.shared_retries.map_or(0, Cell::get));
        Self { session, call, chain, retries, waits: 0, failovers: 0, has_overflowed: false }
    }

    /// The first engine that is not out. When all are, it sleeps until the earliest reset.
    pub async fn available(&self) -> Result<Choice> {
        let session = self.session;
        loop {
            session.proceed().await?;
            session.check_budget()?;
            if let Some(choice) = self.first_free() {
                return Ok(choice.clone());
            }
            let earliest = self.outages().min_by_key(|(_, outage)| outage.until.unwrap_or(Timestamp::MAX));
            let Some((choice, outage)) = earliest else { continue };
            let Some(until) = outage.until else {
                return Err(permanent(choice, &Failure::new(outage.kind, outage.message)).into());
            };
            let reason = format!("{} of {}: {}", outage.kind.words(), choice.engine, outage.message);
            if until > session.host().after(LONGEST_WAIT) && session.time_left().is_none() {
                let halt =
                    Halt::needs_person(format!("{reason}; it lasts until {until:.0}, more than 32 days from now"));
                return Err(halt.hint("raise the limit, or name another engine in `failover`").into());
            }
            session.wait(&self.call.place, until, &reason, true).await?;
        }
    }

    /// Says whether another attempt should follow, after any back-off.
    pub async fn try_again(&mut self, choice: &Choice, failure: &Failure) -> Result<bool> {
        let is_out = self.mark_outage(choice, failure)?;
        if self.call.is_settled.is_some_and(|is_settled| is_settled()) {
            return Ok(false);
        }
        if is_out && let Some(next) = self.first_free() {
            let reason = failure.kind.words().to_owned();
            self.session.emit(&self.call.place, Event::Failover { from: choice.engine, to: next.engine, reason });
            self.failovers += 1;
            return Ok(true);
        }
        let must_wait = is_out && !self.outages().any(|(_, outage)| is_passing(&outage));
        match failure.kind {
            FailureKind::Denied | FailureKind::EngineCap => Ok(false),
            FailureKind::Context => Ok(!std::mem::replace(&mut self.has_overflowed, true)),
            // `available` does the waiting, or ends the run when no engine will come back.
            kind if must_wait && (!kind.is_outage() || self.may_wait()) => {
                self.waits += 1;
                Ok(true)
            }
            _ => self.back_off(failure).await,
        }
    }

    fn may_wait(&self) -> bool {
        self.session.settings.agents.waits_for_limits && self.waits < FREE_WAITS
    }

    fn outages(&self) -> impl Iterator<Item = (&Choice, Outage)> {
        self.chain
            .iter()
            .filter_map(|choice| Some((choice, self.session.ledger().outages.get(&choice.engine)?.clone())))
    }

    fn first_free(&self) -> Option<&Choice> {
        let (ledger, now) = (self.session.ledger(), self.session.host().now());
        let is_over = |outage: &Outage| outage.until.is_some_and(|until| until <= now);
        self.chain.iter().find(|choice| ledger.outages.get(&choice.engine).is_none_or(is_over))
    }

    /// Says whether the engine is now out, so that the next call goes elsewhere or waits.
    fn mark_outage(&self, choice: &Choice, failure: &Failure) -> Result<bool> {
        let (session, host, has_failover) = (self.session, self.session.host(), self.chain.len() > 1);
        let until = match failure.kind {
            FailureKind::Auth | FailureKind::Misconfigured if *choice == self.chain[0] => {
                return Err(permanent(choice, failure).into());
            }
            FailureKind::Auth | FailureKind::Misconfigured | FailureKind::Credit => None,
            FailureKind::UsageLimit if self.may_wait() || has_failover => {
                let reset = failure.resets_at.and_then(|at| at.checked_add(session.settings.agents.limit_margin).ok());
                let overdue = OVERDUE_WAIT * (1 << (self.waits + self.failovers).min(FREE_WAITS));
                let reset = reset.map(|at| if at > host.now() { at } else { host.after(overdue) });
                Some(reset.unwrap_or(host.after(BLIND_WAIT)))
            }
            kind if kind.is_outage() && has_failover => {
                Some(failure.resets_at.filter(|at| *at > host.now()).unwrap_or(host.after(OUTAGE_REST)))
            }
            FailureKind::EngineCap => return session.check_budget().map(|()| false).map_err(Into::into),
            _ => return Ok(false),
        };
        let outage = Outage { kind: failure.kind, message: failure.message.clone(), until };
        session.update(|checkpoint| drop(checkpoint.ledger.outages.insert(choice.engine, outage)))?;
        Ok(true)
    }

    /// Spends a retry. False when there is none left.
    async fn back_off(&mut self, failure: &Failure) -> Result<bool> {
        let (session, agents) = (self.session, &self.session.settings.agents);
        self.retries += 1;
        self.call.shared_retries.inspect(|shared| shared.set(self.retries));
        let (most, delay) = match self.call.backoff {
            Backoff::Linear => (agents.retries, agents.retry_delay.saturating_mul(self.retries)),
            Backoff::Exponential { retries, first, cap } => {
                (retries, first.saturating_mul(2u32.saturating_pow(self.retries - 1)).min(cap))
            }
        };
        // With every engine out, an outage of unknown length is tried again after the back-off.
        let is_retried = |outage: &Outage| {
            is_passing(outage) || (outage.kind == FailureKind::UsageLimit && !agents.waits_for_limits)
        };
        session.update(|checkpoint| checkpoint.ledger.outages.retain(|_, outage| !is_retried(outage)))?;
        if self.retries > most {
            return Ok(false);
        }
        let is_credible = |at: &Timestamp| *at < session.host().after(LONGEST_WAIT);
        let stated = failure.resets_at.filter(|at| failure.kind != FailureKind::UsageLimit && is_credible(at));
        let until = session.host().after(delay).max(stated.unwrap_or_default());
        let reason = format!("{}; retry {} of {most}", failure.kind.words(), self.retries);
        session.wait(&self.call.place, until, &reason, false).await.map(|()| true)
    }
}

/// An outage that may end at any moment, unlike a usage limit.
fn is_passing(outage: &Outage) -> bool {
    outage.kind.is_outage() && outage.kind != FailureKind::UsageLimit
}

fn permanent(choice: &Choice, failure: &Failure) -> Halt {
    let message = format!("{}: {}: {}", choice.engine, failure.kind.words(), failure.message);
    match failure.kind {
        FailureKind::Auth => Halt::needs_person(message).hint(engines::engine(choice.engine).login_advice()),
        FailureKind::Credit => Halt::needs_person(message).hint("add credit, or name another engine in `failover`"),
        _ if failure.message.contains("with root") => Halt::failed(message)
            .hint("run as another user, or set IS_SANDBOX=1 in a container that you can afford to lose"),
        _ => Halt::failed(message).hint("check the engine and its models with `agentic-loop doctor`"),
    }
}
