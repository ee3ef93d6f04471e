//! The wall clock, and the one seam that tests replace.

use std::cell::Cell;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

/// This variable holds an RFC 3339 instant. The clock starts there and leaps over every wait.
const TEST_CLOCK: &str = "AGENTIC_LOOP_TEST_CLOCK";
/// Timers stand still while a laptop sleeps, so the wall clock is read again this often.
const SLICE: Duration = Duration::from_secs(15);

pub struct Clock {
    /// How far a test's clock is ahead of the real one.
    test_offset: Option<Cell<SignedDuration>>,
}

impl Clock {
    pub fn from_environment() -> Self {
        let start: Option<Timestamp> = std::env::var(TEST_CLOCK).ok().and_then(|text| text.parse().ok());
        Self { test_offset: start.map(|start| Cell::new(start.duration_since(Timestamp::now()))) }
    }

    pub fn now(&self) -> Timestamp {
        let offset = self.test_offset.as_ref().map(Cell::get).unwrap_or_default();
        Timestamp::now().checked_add(offset).unwrap_or(Timestamp::MAX)
    }

    pub async fn sleep_until(&self, until: Timestamp) {
        while let Ok(left) = Duration::try_from(until.duration_since(self.now()))
            && !left.is_zero()
        {
            match &self.test_offset {
                Some(offset) => offset.set(until.duration_since(Timestamp::now())),
                None => tokio::time::sleep(left.min(SLICE)).await,
            }
        }
    }
}
