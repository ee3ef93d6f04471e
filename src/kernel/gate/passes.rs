//! Remembers which gates passed on which trees, and decides which must run again.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;

use super::Gate;
use super::execution::Verdict;
use crate::config::GateCommand;
use crate::formats::digest::hex_digest;
use crate::model::ids::TreeKey;
use crate::store::passes::Passes;
use crate::store::{Store, files};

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
    /// The passes that spare no run: a later failure has made them void, or the gate rewrote the tree.
    lapsed: HashSet<String>,
    /// The gates that only advise, and have given their advice in this process.
    advised: HashSet<String>,
}

impl PassCache {
    pub fn load(store: &Store) -> Self {
        Self { passes: Passes::load(store), lapsed: HashSet::new(), advised: HashSet::new() }
    }

    /// Whether each binding gate has passed on this tree at some time.
    pub fn have_ever_passed(&self, gates: &[Gate], circumstances: &Circumstances) -> bool {
        let mut keys = gates.iter().filter(|gate| !gate.is_advisory).map(|gate| key(gate, circumstances));
        keys.all(|key| self.passes.contains(&key, false) || self.lapsed.contains(&key))
    }

    /// Those of the gates that must be run.
    pub fn due(&self, gates: &[Gate], circumstances: &Circumstances, policy: CachePolicy) -> Vec<Gate> {
        due(gates, |gate| {
            let key = key(gate, circumstances);
            let has_advised = gate.is_advisory && self.advised.contains(&key);
            policy != CachePolicy::Never
                && (has_advised || self.passes.contains(&key, policy == CachePolicy::ThisProcess))
        })
    }

    /// `gates` are those that the verdict's runs belong to.
    pub fn record(&mut self, gates: &[Gate], circumstances: &Circumstances, verdict: &Verdict) {
        for (gate, run) in gates.iter().zip(&verdict.runs) {
            let key = key(gate, circumstances);
            if run.passed && verdict.rewritten.is_none() {
                self.passes.insert(key);
                continue;
            }
            if run.passed || self.passes.contains(&key, false) {
                self.passes.forget(&key);
                self.lapsed.insert(key.clone());
            }
            self.advised.extend((!run.passed).then_some(key));
        }
    }
}

pub(super) fn key(gate: &Gate, Circumstances { tree, surroundings }: &Circumstances) -> String {
    // A hook is not in the tree.
    let script = if let GateCommand::Hook(path) = &gate.command { files::fingerprint(path) } else { None };
    let facts = serde_json::json!([tree, gate.entry, gate.display(Path::new("")), script, surroundings]);
    hex_digest(facts.to_string().as_bytes())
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
