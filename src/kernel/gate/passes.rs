//! Remembers which gates passed on which trees, and decides which must run again.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde_json::Value;

use super::Gate;
use crate::formats::digest::hex_digest;
use crate::model::ids::TreeKey;
use crate::store::Store;
use crate::store::passes::Passes;

/// Which remembered passes spare a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CachePolicy {
    Any,
    /// Earlier ones do not count, since the machine may have changed.
    ThisProcess,
    Never,
}

/// A tree, and all else that a verdict on it depends on. A pass among the user's ignored files says nothing about a
/// new checkout.
pub(super) struct Circumstances {
    pub tree: TreeKey,
    pub surroundings: Value,
}

/// How a gate has failed on one tree.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Failures {
    /// Whether it failed at least once while no other tree was being gated.
    pub has_failed_alone: bool,
}

pub(super) struct PassCache {
    passes: Passes,
    /// The gates that failed in this process, and have not passed since.
    failures: HashMap<String, Failures>,
    /// The passes that a later failure has made void.
    lapsed: HashSet<String>,
}

impl PassCache {
    pub fn load(store: &Store) -> Self {
        Self { passes: Passes::load(store), failures: HashMap::new(), lapsed: HashSet::new() }
    }

    fn has_passed(&self, gate: &Gate, circumstances: &Circumstances, policy: CachePolicy) -> bool {
        policy != CachePolicy::Never
            && self.passes.contains(&key(gate, circumstances), policy == CachePolicy::ThisProcess)
    }

    /// Whether each binding gate has passed on this tree at some time.
    pub fn have_ever_passed(&self, gates: &[Gate], circumstances: &Circumstances) -> bool {
        let mut keys = gates.iter().filter(|gate| !gate.is_advisory).map(|gate| key(gate, circumstances));
        keys.all(|key| self.passes.contains(&key, false) || self.lapsed.contains(&key))
    }

    /// The record of the first of these gates that has failed, and has not passed since. Advisory ones do not count.
    pub fn failures(&self, gates: &[Gate], circumstances: &Circumstances) -> Option<Failures> {
        let mut binding = gates.iter().filter(|gate| !gate.is_advisory);
        binding.find_map(|gate| self.failures.get(&key(gate, circumstances)).copied())
    }

    pub fn forget_failures(&mut self) {
        self.failures.clear();
    }

    /// Those of the gates that must be run.
    pub fn due(&self, gates: &[Gate], circumstances: &Circumstances, policy: CachePolicy) -> Vec<Gate> {
        due(gates, |gate| {
            let has_failed = self.failures.contains_key(&key(gate, circumstances));
            let has_advised = gate.is_advisory && policy != CachePolicy::Never && has_failed;
            has_advised || self.has_passed(gate, circumstances, policy)
        })
    }

    /// Returns how the gate had failed on this tree, if it had.
    pub fn record_pass(&mut self, gate: &Gate, circumstances: &Circumstances) -> Option<Failures> {
        let key = key(gate, circumstances);
        let failures = self.failures.remove(&key);
        self.passes.insert(key);
        failures
    }

    pub fn record_failure(&mut self, gate: &Gate, circumstances: &Circumstances, had_company: bool) {
        let key = key(gate, circumstances);
        if self.passes.contains(&key, false) {
            self.passes.forget(&key);
            self.lapsed.insert(key.clone());
        }
        self.failures.entry(key).or_default().has_failed_alone |= !had_company;
    }
}

pub(super) fn key(gate: &Gate, Circumstances { tree, surroundings }: &Circumstances) -> String {
    hex_digest(serde_json::json!([tree, gate.entry, gate.display(Path::new("")), surroundings]).to_string().as_bytes())
}

/// A gate reads what earlier ones left in the folder, which may since have held another tree. So a gate that must run
/// takes along the earlier ones of its matrix entry, and one that belongs to no entry takes along all earlier ones.
fn due(gates: &[Gate], is_settled: impl Fn(&Gate) -> bool) -> Vec<Gate> {
    let is_due = |position: usize| {
        let reads_its_output = |later: &Gate| later.entry.is_none() || later.entry == gates[position].entry;
        gates[position..].iter().any(|later| reads_its_output(later) && !is_settled(later))
    };
    (0..gates.len()).filter(|position| is_due(*position)).map(|position| gates[position].clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::{Gate, due};

    #[test]
    fn a_gate_that_must_run_takes_along_those_whose_output_it_reads() {
        let gate = |name: &str, entry: Option<&str>| Gate { entry: entry.map(Into::into), ..Gate::shell(name, "") };
        let gates = [
            gate("build-a", Some("a")),
            gate("test-a", Some("a")),
            gate("build-b", Some("b")),
            gate("test-b", Some("b")),
            gate("lint", None),
            gate("check", None),
        ];
        for (unsettled, expected) in [
            ("", ""),
            ("test-a", "build-a test-a"),
            ("test-b", "build-b test-b"),
            ("build-b", "build-b"),
            ("lint", "build-a test-a build-b test-b lint"),
            ("check", "build-a test-a build-b test-b lint check"),
        ] {
            let names: Vec<String> =
                due(&gates, |gate| gate.name != unsettled).into_iter().map(|gate| gate.name).collect();
            assert_eq!(names.join(" "), expected, "{unsettled}");
        }
    }
}
