//! What this process has learned about the gates themselves: which are flaky, and whether they can run side by side.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Instant;

/// A flaky gate passes alone after failing in company too, about twice as often as it fails alone. So each such
/// failure explains this many collisions away.
const COLLISIONS_FOR_A_FLAKE: u32 = 4;
const MOST_FLAKES_COUNTED: u32 = 2;

/// A gate's name, and the entry of the build matrix that it belongs to.
pub(super) type GateName = (String, Option<String>);

#[derive(Default)]
pub(super) struct Reliability {
    /// The gates that have failed and then passed on one tree.
    flaky: HashSet<GateName>,
    /// How many trees failed only beside others, and then passed alone.
    collisions: u32,
    /// How many trees failed alone, and then passed.
    lone_flakes: u32,
    /// The gates that have passed on any tree.
    passed: HashSet<GateName>,
    last_green_run: Option<Range<Instant>>,
    /// How many green runs shared most of their time with the one before.
    overlaps: u32,
}

impl Reliability {
    pub fn note_pass(&mut self, gate: GateName) {
        self.passed.insert(gate);
    }

    /// Green runs that shared most of their time show that the gates do not get in each other's way.
    pub fn note_green_run(&mut self, run: Range<Instant>) {
        if let Some(last) = self.last_green_run.replace(run.clone()) {
            let shared = run.end.min(last.end).saturating_duration_since(run.start.max(last.start));
            self.overlaps += u32::from(shared > (run.end - run.start) / 2 && shared > (last.end - last.start) / 2);
        }
    }

    /// Takes in a gate that passed on a tree on which it had failed.
    pub fn note_recovery(&mut self, gate: GateName, has_failed_alone: bool, has_passed_alone: bool) {
        self.flaky.insert(gate);
        self.lone_flakes += u32::from(has_failed_alone);
        self.collisions += u32::from(!has_failed_alone && has_passed_alone);
    }

    pub fn is_flaky(&self, gate: &GateName) -> bool {
        self.flaky.contains(gate)
    }

    pub fn is_any_flaky(&self) -> bool {
        !self.flaky.is_empty()
    }

    pub fn can_coexist(&self) -> bool {
        // On a busy machine, two runs can overlap by chance while they only start up or end.
        self.overlaps >= 2
    }

    pub fn has_any_passed(&self) -> bool {
        !self.passed.is_empty()
    }

    pub fn has_passed(&self, gate: &GateName) -> bool {
        self.passed.contains(gate)
    }

    /// How many trees should be gated at once. The first collision may be chance, and each further one halves it.
    pub fn most_at_once(&self, slots: usize) -> usize {
        let by_chance = 1 + COLLISIONS_FOR_A_FLAKE * self.lone_flakes.min(MOST_FLAKES_COUNTED);
        slots.unbounded_shr(self.collisions.saturating_sub(by_chance)).max(1)
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::Reliability;

    fn most_at_once_after(recoveries: &[(bool, bool)]) -> usize {
        let mut reliability = Reliability::default();
        for (has_failed_alone, has_passed_alone) in recoveries {
            reliability.note_recovery(("test".into(), None), *has_failed_alone, *has_passed_alone);
        }
        reliability.most_at_once(8)
    }

    #[test]
    fn gates_that_pass_only_alone_halve_the_slots_down_to_one() {
        let limits = [1, 2, 3, 4, 99].map(|collisions| most_at_once_after(&vec![(false, true); collisions]));
        assert_eq!(limits, [8, 4, 2, 1, 1]);
    }

    #[test]
    fn a_gate_that_is_only_flaky_keeps_its_slots() {
        assert_eq!(most_at_once_after(&[(false, false); 20]), 8);
        assert_eq!(most_at_once_after(&[(false, true), (false, true), (true, true), (false, true)]), 8);
    }

    #[test]
    fn only_green_runs_that_mostly_overlap_show_that_gates_can_coexist() {
        let zero = Instant::now();
        let at = |second| zero + Duration::from_secs(second);
        for (start, end, expected) in [(10, 20, false), (8, 18, false), (9, 10, false), (2, 12, true)] {
            let mut reliability = Reliability::default();
            reliability.note_green_run(at(0)..at(10));
            reliability.note_green_run(at(0)..at(10));
            reliability.note_green_run(at(start)..at(end));
            assert_eq!(reliability.can_coexist(), expected, "{start}..{end}");
        }
    }
}
