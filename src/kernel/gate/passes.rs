//! Remembers which gates passed on which trees, and decides which must run again.

use std::collections::HashSet;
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

pub(super) struct PassCache {
    passes: Passes,
    /// The gates that failed in this process, and have not passed since.
    failures: HashSet<String>,
}

impl PassCache {
    pub fn load(store: &Store) -> Self {
        Self { passes: Passes::load(store), failures: HashSet::new() }
    }

    pub fn has_passed(&self, gate: &Gate, circumstances: &Circumstances, policy: CachePolicy) -> bool {
        policy != CachePolicy::Never
            && self.passes.contains(&key(gate, circumstances), policy == CachePolicy::ThisProcess)
    }

    pub fn has_failed(&self, gate: &Gate, circumstances: &Circumstances) -> bool {
        self.failures.contains(&key(gate, circumstances))
    }

    /// Those of the gates that must be run.
    pub fn due(&self, gates: &[Gate], circumstances: &Circumstances, policy: CachePolicy) -> Vec<Gate> {
        due(gates, |gate| {
            let has_advised = gate.is_advisory && policy != CachePolicy::Never && self.has_failed(gate, circumstances);
            has_advised || self.has_passed(gate, circumstances, policy)
        })
    }

    /// Returns true if the gate has shown itself flaky: it passed where it had failed.
    pub fn record(&mut self, gate: &Gate, circumstances: &Circumstances, passed: bool) -> bool {
        let key = key(gate, circumstances);
        if passed {
            let had_failed = self.failures.remove(&key);
            self.passes.insert(key);
            return had_failed;
        }
        self.passes.forget(&key);
        self.failures.insert(key);
        false
    }
}

fn key(gate: &Gate, Circumstances { tree, surroundings }: &Circumstances) -> String {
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
