//! Decides what follows a failed attempt: another engine, a wait for a limit, a back-off, or nothing.
//!
//! It reads no clock and no file. The caller passes the time and the run's outages, and carries the decision out.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::config::Choice;
use crate::model::engine::EngineKind;
use crate::model::ledger::Outage;
use crate::model::outcome::{Failure, FailureKind};

/// How many waits for a usage limit one call gets without spending a retry.
const FREE_WAITS: u32 = 10;
/// How long to wait on a limit that names no time.
const BLIND_WAIT: Duration = Duration::from_secs(1800);
/// How long another engine takes over after an outage that names no time.
const OUTAGE_REST: Duration = Duration::from_secs(300);
/// How long to wait when the stated reset is already past. It doubles with each wait.
const OVERDUE_WAIT: Duration = Duration::from_secs(2);
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(32 * 86_400);

type Outages = BTreeMap<EngineKind, Outage>;

#[derive(Clone, Copy, Debug)]
pub enum Backoff {
    /// There are `agentRetries`, and each waits one `agentRetryDelaySeconds` longer than the last.
    Linear,
    /// The wait doubles from `first` up to `cap`.
    Exponential { retries: u32, first: Duration, cap: Duration },
}

/// The settings that bear on one call.
pub(super) struct Limits {
    pub backoff: Backoff,
    pub retries: u32,
    pub retry_delay: Duration,
    pub waits_for_limits: bool,
    pub limit_margin: Duration,
}

pub(super) enum Availability {
    Free(Choice),
    AllOut { first_back: Choice, outage: Outage },
}

#[derive(Debug, PartialEq)]
pub(super) enum AfterFailure {
    /// The role's own engine cannot work until a person acts.
    EndTheRun,
    GiveUp,
    /// Ask for the availability again, which may mean a wait for a limit.
    TryAgain,
    FailOver(EngineKind),
    /// The retries are spent on an outage that may end at any moment.
    WaitOut,
    /// One of `most` retries is spent.
    BackOff {
        until: Timestamp,
        most: u32,
    },
}

/// The attempts of one call so far.
pub(super) struct RetryState {
    limits: Limits,
    /// The role's own engine, and then those that take over. It is never empty.
    chain: Vec<Choice>,
    /// The engines that the user's budget keeps out of use. Unlike an outage, no retry lifts that.
    pub holds: Outages,
    retries: u32,
    waits: u32,
    failovers: u32,
    has_overflowed: bool,
}

impl RetryState {
    pub fn new(limits: Limits, chain: Vec<Choice>, retries: u32) -> Self {
        Self { limits, chain, holds: Outages::new(), retries, waits: 0, failovers: 0, has_overflowed: false }
    }

    pub fn retries(&self) -> u32 {
        self.retries
    }

    pub fn availability(&self, outages: &Outages, now: Timestamp) -> Availability {
        let mut first_back: Option<(&Choice, &Outage)> = None;
        for choice in &self.chain {
            let obstacles = [outages, &self.holds].into_iter().filter_map(|all| all.get(&choice.engine));
            let Some(outage) = obstacles.max_by_key(|outage| outage.end()).filter(|outage| outage.end() > now) else {
                return Availability::Free(choice.clone());
            };
            if first_back.is_none_or(|(_, earliest)| outage.end() < earliest.end()) {
                first_back = Some((choice, outage));
            }
        }
        match first_back {
            Some((choice, outage)) => Availability::AllOut { first_back: choice.clone(), outage: outage.clone() },
            None => Availability::Free(self.chain[0].clone()),
        }
    }

    /// `is_settled` says that the failed attempt has done its job all the same.
    pub fn after_failure(
        &mut self,
        choice: &Choice,
        failure: &Failure,
        is_settled: bool,
        outages: &mut Outages,
        now: Timestamp,
    ) -> AfterFailure {
        if matches!(failure.kind, FailureKind::Auth | FailureKind::Misconfigured) && *choice == self.chain[0] {
            return AfterFailure::EndTheRun;
        }
        let outage = self.outage_for(failure, now);
        let is_out = outage.is_some();
        outages.extend(outage.map(|outage| (choice.engine, outage)));
        if is_settled {
            return AfterFailure::GiveUp;
        }
        if is_out && let Availability::Free(next) = self.availability(outages, now) {
            self.failovers += 1;
            return AfterFailure::FailOver(next.engine);
        }
        let mut chain_outages = self.chain.iter().filter_map(|choice| outages.get(&choice.engine));
        let may_end_soon = chain_outages.any(|outage| outage.kind.is_transient());
        match failure.kind {
            FailureKind::Denied | FailureKind::EngineCap => AfterFailure::GiveUp,
            FailureKind::Context if self.has_overflowed => AfterFailure::GiveUp,
            FailureKind::Context => {
                self.has_overflowed = true;
                AfterFailure::TryAgain
            }
            kind if is_out && !may_end_soon && (!kind.is_outage() || self.may_wait()) => {
                self.waits += 1;
                AfterFailure::TryAgain
            }
            _ => self.back_off(failure, outages, now),
        }
    }

    fn may_wait(&self) -> bool {
        self.limits.waits_for_limits && self.waits < FREE_WAITS
    }

    /// The outage to record if this failure takes its engine out, so that the next call goes elsewhere or waits.
    fn outage_for(&self, failure: &Failure, now: Timestamp) -> Option<Outage> {
        let has_failover = self.chain.len() > 1;
        let until = match failure.kind {
            FailureKind::Auth | FailureKind::Misconfigured | FailureKind::Credit => None,
            FailureKind::UsageLimit if self.may_wait() || has_failover => Some(self.end_of_limit(failure, now)),
            kind if kind.is_outage() && has_failover => {
                Some(failure.resets_at.filter(|at| *at > now).unwrap_or(after(now, OUTAGE_REST)))
            }
            _ => return None,
        };
        Some(Outage { kind: failure.kind, message: failure.message.clone(), until })
    }

    fn end_of_limit(&self, failure: &Failure, now: Timestamp) -> Timestamp {
        match failure.resets_at.and_then(|at| at.checked_add(self.limits.limit_margin).ok()) {
            Some(reset) if reset > now => reset,
            Some(_) => after(now, OVERDUE_WAIT * (1 << (self.waits + self.failovers).min(FREE_WAITS))),
            None => after(now, BLIND_WAIT),
        }
    }

    fn back_off(&mut self, failure: &Failure, outages: &mut Outages, now: Timestamp) -> AfterFailure {
        self.retries += 1;
        let (most, delay) = match self.limits.backoff {
            Backoff::Linear => (self.limits.retries, self.limits.retry_delay.saturating_mul(self.retries)),
            Backoff::Exponential { retries, first, cap } => {
                (retries, first.saturating_mul(2u32.saturating_pow(self.retries - 1)).min(cap))
            }
        };
        // With every engine out, an outage of unknown length is tried again after the back-off.
        outages.retain(|_, outage| {
            let is_unawaited_limit = outage.kind == FailureKind::UsageLimit && !self.limits.waits_for_limits;
            !outage.kind.is_transient() && !is_unawaited_limit
        });
        if self.retries > most {
            return if failure.kind.is_transient() { AfterFailure::WaitOut } else { AfterFailure::GiveUp };
        }
        let is_credible = |at: &Timestamp| failure.kind != FailureKind::UsageLimit && *at < after(now, LONGEST_WAIT);
        let stated = failure.resets_at.filter(is_credible).unwrap_or_default();
        AfterFailure::BackOff { until: after(now, delay).max(stated), most }
    }
}

fn after(now: Timestamp, duration: Duration) -> Timestamp {
    now.checked_add(duration).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use super::AfterFailure::{BackOff, EndTheRun, FailOver, GiveUp, TryAgain, WaitOut};
    use super::*;
    use crate::model::engine::EngineKind::{Claude, Codex};

    struct Call {
        state: RetryState,
        outages: Outages,
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn choice(engine: EngineKind) -> Choice {
        Choice { engine, model: None, effort: None }
    }

    fn call(engines: &[EngineKind], backoff: Backoff) -> Call {
        let limits = Limits {
            backoff,
            retries: 2,
            retry_delay: Duration::from_secs(20),
            waits_for_limits: true,
            limit_margin: Duration::from_secs(120),
        };
        Call {
            state: RetryState::new(limits, engines.iter().copied().map(choice).collect(), 0),
            outages: Outages::new(),
        }
    }

    impl Call {
        /// Every failure comes at second 1000.
        fn fails(&mut self, engine: EngineKind, kind: FailureKind, resets_at: Option<i64>) -> AfterFailure {
            let failure = Failure { resets_at: resets_at.map(at), ..Failure::new(kind, "no") };
            self.state.after_failure(&choice(engine), &failure, false, &mut self.outages, at(1000))
        }
    }

    #[test]
    fn a_linear_back_off_grows_until_the_retries_are_spent() {
        let mut call = call(&[Claude], Backoff::Linear);
        assert_eq!(call.fails(Claude, FailureKind::Unknown, None), BackOff { until: at(1020), most: 2 });
        assert_eq!(call.fails(Claude, FailureKind::Overloaded, None), BackOff { until: at(1040), most: 2 });
        assert_eq!(call.fails(Claude, FailureKind::Unknown, None), GiveUp);
    }

    #[test]
    fn an_outage_that_outlasts_the_retries_is_waited_out() {
        for kind in [FailureKind::RateLimit, FailureKind::Overloaded, FailureKind::Unreachable] {
            let mut call = call(&[Claude], Backoff::Linear);
            let decisions = [(); 4].map(|()| call.fails(Claude, kind, None));
            assert_eq!(decisions[2..], [WaitOut, WaitOut], "{kind:?}");
        }
    }

    #[test]
    fn an_exponential_back_off_doubles_up_to_its_cap_and_heeds_a_later_reset() {
        let backoff = Backoff::Exponential { retries: 9, first: Duration::from_secs(10), cap: Duration::from_secs(30) };
        let mut call = call(&[Claude], backoff);
        for until in [1010, 1020, 1030, 1030] {
            assert_eq!(call.fails(Claude, FailureKind::RateLimit, None), BackOff { until: at(until), most: 9 });
        }
        assert_eq!(call.fails(Claude, FailureKind::RateLimit, Some(1500)), BackOff { until: at(1500), most: 9 });
    }

    #[test]
    fn a_usage_limit_is_waited_for_ten_times_without_spending_a_retry() {
        let mut call = call(&[Claude], Backoff::Linear);
        for _ in 0..10 {
            assert_eq!(call.fails(Claude, FailureKind::UsageLimit, Some(5000)), TryAgain);
        }
        assert_eq!(call.outages[&Claude].until, Some(at(5120)));
        assert_eq!(call.fails(Claude, FailureKind::UsageLimit, Some(5000)), BackOff { until: at(1020), most: 2 });
    }

    #[test]
    fn a_reset_that_is_overdue_doubles_its_wait_across_failovers() {
        let mut call = call(&[Claude, Codex], Backoff::Linear);
        for until in [1002, 1004, 1008] {
            assert_eq!(call.fails(Claude, FailureKind::UsageLimit, Some(1)), FailOver(Codex));
            assert_eq!(call.outages[&Claude].until, Some(at(until)));
        }
    }

    #[test]
    fn with_every_engine_at_a_limit_the_earliest_reset_is_awaited() {
        let mut call = call(&[Claude, Codex], Backoff::Linear);
        assert_eq!(call.fails(Claude, FailureKind::UsageLimit, Some(9000)), FailOver(Codex));
        assert_eq!(call.fails(Codex, FailureKind::UsageLimit, Some(4000)), TryAgain);
        let availability = call.state.availability(&call.outages, at(1000));
        assert!(matches!(availability, Availability::AllOut { first_back, .. } if first_back.engine == Codex));
        assert!(
            matches!(call.state.availability(&call.outages, at(9120)), Availability::Free(it) if it.engine == Claude)
        );
    }

    #[test]
    fn an_outage_of_every_engine_backs_off_and_then_tries_them_again() {
        let mut call = call(&[Claude, Codex], Backoff::Linear);
        assert_eq!(call.fails(Claude, FailureKind::Unreachable, None), FailOver(Codex));
        assert_eq!(call.fails(Codex, FailureKind::Unreachable, None), BackOff { until: at(1020), most: 2 });
        assert!(call.outages.is_empty());
    }

    #[test]
    fn an_engine_that_is_held_does_not_take_over() {
        let mut call = call(&[Claude, Codex], Backoff::Linear);
        let hold = Outage { kind: FailureKind::UsageLimit, message: "reserved".into(), until: Some(at(9000)) };
        call.state.holds.insert(Codex, hold);
        assert_eq!(call.fails(Claude, FailureKind::Overloaded, None), BackOff { until: at(1020), most: 2 });
        assert_eq!(call.fails(Claude, FailureKind::UsageLimit, Some(20_000)), TryAgain);
        let availability = call.state.availability(&call.outages, at(1000));
        assert!(matches!(availability, Availability::AllOut { first_back, .. } if first_back.engine == Codex));
    }

    #[test]
    fn only_the_roles_own_engine_ends_the_run_by_a_missing_login() {
        let mut call = call(&[Claude, Codex], Backoff::Linear);
        assert_eq!(call.fails(Codex, FailureKind::Auth, None), FailOver(Claude));
        assert_eq!(call.fails(Claude, FailureKind::Auth, None), EndTheRun);
    }

    #[test]
    fn an_overflow_gets_one_fresh_attempt_and_a_denial_none() {
        let mut call = call(&[Claude], Backoff::Linear);
        assert_eq!(call.fails(Claude, FailureKind::Context, None), TryAgain);
        assert_eq!(call.fails(Claude, FailureKind::Context, None), GiveUp);
        assert_eq!(call.fails(Claude, FailureKind::Denied, None), GiveUp);
    }
}
