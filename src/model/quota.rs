//! How much of a subscription is used, as far as its engine has told.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::engine::EngineKind;

/// A provider may state the same reset a little differently from one reply to the next.
const DRIFT_OF_A_RESET: SignedDuration = SignedDuration::from_mins(10);

/// An allowance that is renewed at intervals, such as every five hours.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// Its length, such as `5h`, and what it is for unless that is everything.
    pub name: String,
    pub used_percent: f64,
    pub resets_at: Timestamp,
}

impl Window {
    pub fn is_spent(&self) -> bool {
        self.used_percent >= 100.0
    }
}

/// Further requests are billed on top of the subscription.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Overage {
    Until(Timestamp),
    /// No window is spent, so no reset ends it: the subscription does not cover the model or the account.
    Always,
}

/// What an engine says of the subscription after one request to the model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub windows: Vec<Window>,
    pub overage: Option<Overage>,
}

/// What a run knows of one engine's subscription.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Quota {
    /// A digest of the login and the models. With others, these figures do not hold.
    pub account: String,
    /// When the engine last told something new.
    pub changed: Timestamp,
    pub windows: Vec<Window>,
    pub overage: Option<Overage>,
    /// By how many percent each window has grown during the run, added up across its resets.
    pub taken: BTreeMap<String, f64>,
    /// The windows that this process has heard of. What they grew by before that is not the run's doing.
    #[serde(skip)]
    followed: BTreeSet<String>,
    #[serde(skip)]
    has_fresh_reading: bool,
}

/// A window as `status`, the summary and the report show it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WindowUse {
    pub engine: EngineKind,
    pub window: String,
    /// This and the reset are unknown if the window has been reset since the engine last told of it.
    pub used_percent: Option<f64>,
    pub resets_at: Option<Timestamp>,
    pub taken_percent: f64,
}

impl Quota {
    pub fn of(account: String) -> Self {
        Self { account, ..Self::default() }
    }

    /// Starts from what an earlier process knew, as far as that still holds.
    pub fn carry_over(&mut self, earlier: &Self, now: Timestamp) {
        let matters = |window: &&Window| window.resets_at > now || self.taken.contains_key(&window.name);
        self.windows = earlier.windows.iter().filter(matters).cloned().collect();
        // The user may have changed the plan since.
        self.overage = earlier.overage.filter(|overage| *overage != Overage::Always);
        self.changed = earlier.changed;
    }

    pub fn has_fresh_windows(&self) -> bool {
        !self.followed.is_empty()
    }

    pub fn note(&mut self, reading: Reading, now: Timestamp) {
        let before = (self.windows.clone(), self.overage);
        if !std::mem::replace(&mut self.has_fresh_reading, true) {
            self.overage = None;
        }
        // The readings of parallel calls come in any order, so a lower one takes nothing back.
        self.overage = self.overage.max(reading.overage);
        for window in reading.windows.into_iter().filter(|window| window.resets_at > now) {
            self.note_window(window);
        }
        if (&self.windows, self.overage) != (&before.0, before.1) {
            self.changed = now;
        }
    }

    fn note_window(&mut self, window: Window) {
        let is_first = self.followed.insert(window.name.clone());
        let taken = self.taken.entry(window.name.clone()).or_default();
        let Some(known) = self.windows.iter_mut().find(|known| known.name == window.name) else {
            return self.windows.push(window);
        };
        let later_by = window.resets_at.duration_since(known.resets_at);
        if is_first || later_by < -DRIFT_OF_A_RESET {
            *known = window;
        } else if later_by > DRIFT_OF_A_RESET {
            *taken += window.used_percent;
            *known = window;
        } else if window.used_percent > known.used_percent {
            *taken += window.used_percent - known.used_percent;
            known.used_percent = window.used_percent;
        }
    }

    /// Of the windows that have no more than `reserve_percent` left, the one that resets last.
    pub fn in_reserve(&self, reserve_percent: u8) -> Option<&Window> {
        let is_reached = |window: &&Window| window.used_percent >= 100.0 - f64::from(reserve_percent);
        self.windows.iter().filter(is_reached).max_by_key(|window| window.resets_at)
    }

    pub fn uses(&self, engine: EngineKind, now: Timestamp) -> impl Iterator<Item = WindowUse> {
        self.windows.iter().map(move |window| WindowUse {
            engine,
            window: window.name.clone(),
            used_percent: (window.resets_at > now).then_some(window.used_percent),
            resets_at: (window.resets_at > now).then_some(window.resets_at),
            taken_percent: self.taken.get(&window.name).map_or(0.0, |taken| (taken * 100.0).round() / 100.0),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(hour: i64) -> Timestamp {
        Timestamp::from_second(hour * 3600).unwrap()
    }

    fn reading(used_percent: f64, reset_hour: i64) -> Reading {
        Reading { windows: vec![Window { name: "5h".into(), used_percent, resets_at: at(reset_hour) }], overage: None }
    }

    fn used_and_taken(quota: &Quota, hour: i64) -> (Option<f64>, f64) {
        let window = quota.uses(EngineKind::Claude, at(hour)).next().unwrap();
        (window.used_percent, window.taken_percent)
    }

    fn stored(quota: &Quota) -> Quota {
        serde_json::from_value(serde_json::to_value(quota).unwrap()).unwrap()
    }

    #[test]
    fn what_a_run_takes_is_added_up_across_resets_whatever_the_order_of_readings() {
        let mut quota = Quota::default();
        for used in [30.0, 70.0, 50.0, 70.0] {
            quota.note(reading(used, 5), at(1));
        }
        assert_eq!(used_and_taken(&quota, 1), (Some(70.0), 40.0));
        assert_eq!(used_and_taken(&quota, 5), (None, 40.0));
        quota.note(reading(15.0, 10), at(6));
        quota.note(reading(99.0, 5), at(6));
        assert_eq!(used_and_taken(&quota, 6), (Some(15.0), 55.0));
    }

    #[test]
    fn what_is_used_while_the_run_is_down_is_not_the_runs() {
        let mut quota = Quota::default();
        quota.note(reading(10.0, 5), at(1));
        quota.note(reading(20.0, 5), at(1));
        let mut quota = stored(&quota);
        quota.note(reading(60.0, 5), at(3));
        quota.note(reading(65.0, 5), at(3));
        assert_eq!(used_and_taken(&quota, 3), (Some(65.0), 15.0));
    }

    #[test]
    fn a_fresh_reading_overrules_an_earlier_process_and_not_a_parallel_call() {
        let mut quota = Quota::default();
        quota.note(Reading { overage: Some(Overage::Until(at(5))), ..reading(100.0, 5) }, at(1));
        quota.note(reading(99.0, 5), at(1));
        assert_eq!(quota.overage, Some(Overage::Until(at(5))));
        let mut quota = stored(&quota);
        quota.note(reading(25.0, 5), at(2));
        assert_eq!((quota.overage, used_and_taken(&quota, 2).0), (None, Some(25.0)));
    }

    #[test]
    fn the_reserve_begins_at_its_edge_and_lasts_until_the_last_reset() {
        let window = |name: &str, used_percent, hour| Window { name: name.into(), used_percent, resets_at: at(hour) };
        let quota = Quota { windows: vec![window("5h", 90.0, 5), window("7d", 80.0, 99)], ..Quota::default() };
        let names = [9, 19, 20].map(|reserve| quota.in_reserve(reserve).map(|window| window.name.as_str()));
        assert_eq!(names, [None, Some("5h"), Some("7d")]);
    }
}
