//! Growing pauses while something outside the loop is away: the model, the network, the remote or a test database.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::{Session, waiting};
use crate::model::event::EventScope;

const USUAL_LIMIT: Duration = Duration::from_secs(3600);
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// More time than this between two pauses went to something else, such as work, a usage limit or a sleeping laptop.
const LONGEST_TRY: Duration = Duration::from_secs(180);

/// The waiting for one outage.
pub struct Patience {
    limit: Duration,
    /// Whether the run ends when this is spent.
    is_final: bool,
    waited: Duration,
    /// When the last pause was to end.
    resumed: Option<Timestamp>,
    next_pause: Duration,
}

impl Patience {
    fn new(limit: Duration, is_final: bool) -> Self {
        Self { limit, is_final, waited: Duration::ZERO, resumed: None, next_pause: FIRST_PAUSE }
    }

    /// As much as the settings give. Under a time cap, it is the cap that ends the waiting.
    pub fn of(session: &Session) -> Self {
        let has_cap = session.settings.budget.duration.is_some() || session.deadline.borrow().is_some();
        let default = if has_cap { Duration::MAX } else { USUAL_LIMIT };
        Self::new(session.settings.outage_patience.unwrap_or(default), true)
    }

    /// No more than `most`, for a caller that has something else to try afterwards.
    pub fn at_most(session: &Session, most: Duration) -> Self {
        Self::new(Self::of(session).limit.min(most), false)
    }

    pub fn is_turned_off(&self) -> bool {
        self.limit.is_zero()
    }

    /// How long to pause before the next try. It is `None` once the patience is spent.
    fn take_pause(&mut self, now: Timestamp) -> Option<Duration> {
        let last_try: Duration = now.duration_since(self.resumed.unwrap_or(now)).try_into().unwrap_or_default();
        self.waited += last_try.min(LONGEST_TRY);
        let pause = self.next_pause.min(self.limit.saturating_sub(self.waited));
        self.waited += pause;
        self.resumed = now.checked_add(pause).ok();
        self.next_pause = (self.next_pause * 2).min(LONGEST_PAUSE);
        Some(pause).filter(|pause| !pause.is_zero())
    }

    /// Pauses, and says whether another try should follow. It fails if the pause would pass the time cap.
    pub async fn pause(&mut self, session: &Session, scope: &EventScope, reason: &str) -> Result<bool> {
        // The run is ending already, and each other worker must not begin an hour of its own.
        if session.is_out_of_patience.get() {
            return Ok(false);
        }
        let Some(pause) = self.take_pause(session.host().now()) else {
            session.is_out_of_patience.set(self.is_final);
            return Ok(false);
        };
        waiting::wait(session, scope, session.host().after(pause), reason).await?;
        waiting::proceed(session).await?;
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::{Duration, Patience, Timestamp};

    /// Each try takes `try_seconds`.
    fn pauses(limit: u64, try_seconds: u64) -> Vec<u64> {
        let mut patience = Patience::new(Duration::from_secs(limit), true);
        let mut now = Timestamp::UNIX_EPOCH;
        let mut pauses = Vec::new();
        while let Some(pause) = patience.take_pause(now) {
            pauses.push(pause.as_secs());
            now += pause + Duration::from_secs(try_seconds);
        }
        pauses
    }

    #[test]
    fn pauses_double_up_to_five_minutes_and_end_at_the_limit() {
        assert_eq!(pauses(1000, 0), [5, 10, 20, 40, 80, 160, 300, 300, 85]);
    }

    #[test]
    fn slow_tries_count_against_the_limit() {
        assert_eq!(pauses(200, 90), [5, 10, 5]);
    }

    #[test]
    fn hours_between_two_tries_do_not_use_it_up() {
        assert_eq!(pauses(600, 10_000), [5, 10, 20, 25]);
    }

    #[test]
    fn a_limit_of_zero_makes_no_pause() {
        assert!(pauses(0, 0).is_empty());
    }
}
