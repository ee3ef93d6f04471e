//! Decides whether rejected work gets another repair, and keeps the record of what each attempt left wrong.

use serde::{Deserialize, Serialize};

use crate::formats::digest::hex_digest;
use crate::formats::pattern;
use crate::formats::plain_text::clip;

#[derive(Clone, Copy, Debug)]
pub struct RepairPolicy {
    pub most_repairs: usize,
    /// How many repairs in a row may leave the failure as it was. `None` lets all be tried.
    pub most_idle_repairs: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RepairDecision {
    Repair,
    /// The last repairs changed nothing that matters.
    Stagnant,
    UsedUp,
}

impl RepairPolicy {
    /// `idle_repairs` is how many of the `repairs` so far, counting back from the last, left the failure as it was.
    pub fn decide(self, repairs: usize, idle_repairs: u32) -> RepairDecision {
        if self.most_idle_repairs.is_some_and(|most| idle_repairs >= most) {
            RepairDecision::Stagnant
        } else if repairs >= self.most_repairs {
            RepairDecision::UsedUp
        } else {
            RepairDecision::Repair
        }
    }
}

/// A digest that is the same for each run of one failure.
pub fn fingerprint(failure: &str) -> String {
    // Durations, times of day, addresses and temporary paths differ between runs.
    let noise =
        pattern!(r"[0-9]+(?:\.[0-9]+)? ?(?:[mµn]?s|secs?|seconds)\b|[0-9]{2}:[0-9]{2}:[0-9.]+|0x[0-9a-f]+|/tmp/\S+");
    hex_digest(noise.replace_all(failure, "").as_bytes())
}

/// Counts the verdicts in a row in which no more criteria pass and the failure is the same.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stagnation {
    passing: usize,
    /// A digest of the last failure.
    failure: String,
    streak: u32,
}

impl Stagnation {
    /// Takes in a verdict, and returns the count.
    pub fn observe(&mut self, passing: usize, failures: &[String]) -> u32 {
        let failure = fingerprint(&failures.join("\n"));
        let is_same = passing <= self.passing && failure == self.failure;
        *self = Self { passing, failure, streak: if is_same { self.streak + 1 } else { 0 } };
        self.streak
    }
}

/// What was wrong after each attempt that failed, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Attempts(Vec<Vec<String>>);

impl Attempts {
    pub fn push(&mut self, failures: Vec<String>) {
        self.0.push(failures);
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Every attempt but the first was a repair.
    pub fn repairs(&self) -> usize {
        self.count().saturating_sub(1)
    }

    pub fn last(&self) -> &[String] {
        self.0.last().map_or(&[], Vec::as_slice)
    }

    /// One line for each attempt.
    pub fn history(&self) -> String {
        let mut lines = Vec::new();
        for (failures, number) in self.0.iter().zip(1..) {
            let headlines: Vec<&str> = failures.iter().filter_map(|failure| failure.lines().next()).collect();
            lines.push(format!("{number}. {}", clip(&headlines.join("; "), 400)));
        }
        lines.join("\n")
    }

    /// The whole story, for the person who takes over.
    pub fn account(&self) -> String {
        let failures: Vec<String> = self.last().iter().map(|it| clip(it, 1500).replace('\n', "\n  ")).collect();
        let failures = failures.join("\n- ");
        format!("What failed:\n- {failures}\nWhat was tried, and what each attempt left:\n{}", self.history())
    }
}

#[cfg(test)]
mod tests {
    use super::RepairDecision::{Repair, Stagnant, UsedUp};
    use super::{RepairPolicy, Stagnation};

    #[test]
    fn repairs_end_when_they_are_used_up_or_get_nowhere() {
        for (most_idle_repairs, repairs, idle_repairs, expected) in [
            (Some(2), 0, 0, Repair),
            (Some(2), 2, 1, Repair),
            (Some(2), 2, 2, Stagnant),
            (Some(2), 3, 0, UsedUp),
            (None, 2, 2, Repair),
        ] {
            let policy = RepairPolicy { most_repairs: 3, most_idle_repairs };
            assert_eq!(policy.decide(repairs, idle_repairs), expected, "{policy:?} {repairs} {idle_repairs}");
        }
    }

    #[test]
    fn a_failure_is_the_same_whatever_its_timings_unless_more_criteria_pass() {
        let mut stagnation = Stagnation::default();
        assert_eq!(stagnation.observe(1, &["failed in 0.3s".into()]), 0);
        assert_eq!(stagnation.observe(1, &["failed in 12 ms".into()]), 1);
        assert_eq!(stagnation.observe(2, &["failed in 0.3s".into()]), 0);
        assert_eq!(stagnation.observe(2, &["crashed".into()]), 0);
    }
}
