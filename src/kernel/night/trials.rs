//! The log of this process's gate runs, and what it shows about the gates themselves.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use crate::model::ids::TreeKey;

/// A flaky gate passes alone after failing in company too, about twice as often as it fails alone. So each such
/// failure explains this many collisions away.
const COLLISIONS_FOR_A_FLAKE: u32 = 4;
const MOST_FLAKES_COUNTED: u32 = 2;

/// A gate's name, and the entry of the build matrix that it belongs to.
pub type GateName = (String, Option<String>);

/// One run of some gates on one tree, up to the first that fails.
#[derive(Clone, Debug, Default)]
pub struct Trial {
    pub tree: TreeKey,
    pub passed: Vec<GateName>,
    pub failed: Option<GateName>,
    /// Whether no other tree was gated meanwhile.
    pub is_alone: bool,
    /// Whether the place held nothing from earlier runs, or cannot be made anew.
    pub is_fresh: bool,
    /// When the gates themselves ran, without the checkout and the set-up before them.
    pub span: Range<Duration>,
}

#[derive(Default)]
pub struct Log {
    /// The trials of each tree since the last outage, oldest first.
    by_tree: HashMap<TreeKey, Vec<Trial>>,
    // The rest sums up the trials as they come in, so that no question has to read them all.
    /// How many times each gate has passed.
    passes: HashMap<GateName, u32>,
    /// How many times each gate has failed on a tree on which it then passed.
    flakes: HashMap<GateName, u32>,
    /// How many trees failed only beside others, and then passed alone.
    collisions: u32,
    /// How many trees failed alone, and then passed.
    lone_flakes: u32,
    last_green_run: Range<Duration>,
    /// How many green runs shared most of their time with the one before.
    overlaps: u32,
}

impl Log {
    /// Returns the gates that this trial shows to be flaky.
    pub fn push(&mut self, trial: Trial) -> Vec<GateName> {
        let mut flaky = Vec::new();
        for gate in trial.passed.iter().filter(|gate| self.is_believed(&trial, gate)) {
            let failures: Vec<&Trial> = self.failures(&trial.tree, gate).collect();
            if !failures.is_empty() {
                flaky.push((gate.clone(), failures.len() as u32, failures.iter().any(|failure| failure.is_alone)));
            }
        }
        for (gate, count, has_failed_alone) in &flaky {
            *self.flakes.entry(gate.clone()).or_default() += count;
            self.lone_flakes += u32::from(*has_failed_alone);
            self.collisions += u32::from(!has_failed_alone && trial.is_alone);
        }
        for gate in &trial.passed {
            *self.passes.entry(gate.clone()).or_default() += 1;
        }
        if trial.failed.is_none() {
            let (run, last) = (&trial.span, std::mem::replace(&mut self.last_green_run, trial.span.clone()));
            let shared = run.end.min(last.end).saturating_sub(run.start.max(last.start));
            self.overlaps += u32::from(shared > (run.end - run.start) / 2 && shared > (last.end - last.start) / 2);
        }
        let trials = self.by_tree.entry(trial.tree.clone()).or_default();
        trials.retain(|earlier| flaky.iter().all(|(gate, ..)| earlier.failed.as_ref() != Some(gate)));
        trials.push(trial);
        flaky.into_iter().map(|(gate, ..)| gate).collect()
    }

    /// What a failed run has left behind may be all that lets the next one pass, and a fresh clone would lack it.
    fn is_believed(&self, pass: &Trial, gate: &GateName) -> bool {
        pass.is_fresh || self.is_flaky(gate)
    }

    /// Failures from before an outage ended say nothing about any tree, and must not make a gate look flaky.
    pub fn forget_failures(&mut self) {
        self.by_tree.clear();
    }

    /// The failures of this gate on this tree that no pass has explained away.
    pub fn failures<'a>(&'a self, tree: &TreeKey, gate: &'a GateName) -> impl Iterator<Item = &'a Trial> + use<'a> {
        self.by_tree.get(tree).into_iter().flatten().filter(move |trial| trial.failed.as_ref() == Some(gate))
    }

    pub fn has_failed(&self, tree: &TreeKey) -> bool {
        self.by_tree.get(tree).into_iter().flatten().any(|trial| trial.failed.is_some())
    }

    pub fn is_flaky(&self, gate: &GateName) -> bool {
        self.flakes.contains_key(gate)
    }

    /// How often the gate fails on good work, by an estimate that is wary of a short record.
    pub fn chance_of_a_flake(&self, gate: &GateName) -> f64 {
        let count = |counts: &HashMap<GateName, u32>| f64::from(counts.get(gate).copied().unwrap_or(0));
        let flakes = count(&self.flakes);
        (flakes + 1.0) / (flakes + count(&self.passes) + 3.0)
    }

    pub fn has_passed(&self, gate: &GateName) -> bool {
        self.passes.contains_key(gate)
    }

    /// Whether the gates have been seen to pass side by side.
    pub fn can_coexist(&self) -> bool {
        // On a busy machine, two runs can overlap by chance while they only start up or end.
        self.overlaps >= 2
    }

    /// How many trees should be gated at once. The first collision may be chance, and each further one halves it.
    pub fn most_at_once(&self, slots: usize) -> usize {
        let by_chance = 1 + COLLISIONS_FOR_A_FLAKE * self.lone_flakes.min(MOST_FLAKES_COUNTED);
        slots.unbounded_shr(self.collisions.saturating_sub(by_chance)).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::{Duration, Log, TreeKey, Trial};

    /// Each tree fails and then passes, alone or not.
    fn most_at_once_after(recoveries: &[(bool, bool)]) -> usize {
        let mut log = Log::default();
        let gate = || ("test".to_owned(), None);
        for (number, (failed_alone, passed_alone)) in recoveries.iter().enumerate() {
            let trial = Trial { tree: TreeKey::new(number.to_string()), is_fresh: true, ..Trial::default() };
            log.push(Trial { failed: Some(gate()), is_alone: *failed_alone, ..trial.clone() });
            assert_eq!(log.push(Trial { passed: vec![gate()], is_alone: *passed_alone, ..trial }), [gate()]);
        }
        log.most_at_once(8)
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
        for (start, end, expected) in [(10, 20, false), (8, 18, false), (9, 10, false), (2, 12, true)] {
            let mut log = Log::default();
            for (start, end) in [(0, 10), (0, 10), (start, end)] {
                log.push(Trial { span: Duration::from_secs(start)..Duration::from_secs(end), ..Trial::default() });
            }
            assert_eq!(log.can_coexist(), expected, "{start}..{end}");
        }
    }
}
