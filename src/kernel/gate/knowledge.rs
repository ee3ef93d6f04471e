//! Takes in each verdict, and keeps what it shows about the tree and about the gates.

use std::cell::RefCell;

use super::Gate;
use super::execution::Verdict;
use super::passes::{Circumstances, PassCache};
use super::reliability::Reliability;
use super::slots::Slots;
use crate::formats::plain_text::counted;
use crate::kernel::session::Session;
use crate::model::event::{Event, EventScope};
use crate::store::Store;
use crate::store::test_runs::{TestRun, TestRuns};

pub(super) struct Knowledge {
    pub passes: RefCell<PassCache>,
    pub reliability: RefCell<Reliability>,
    test_runs: TestRuns,
}

impl Knowledge {
    pub fn load(store: &Store) -> Self {
        Self {
            passes: RefCell::new(PassCache::load(store)),
            reliability: RefCell::default(),
            test_runs: TestRuns::open(store),
        }
    }

    pub fn record_tests(&self, session: &Session, circumstances: &Circumstances, gates: &[Gate], verdict: &Verdict) {
        for (gate, run) in gates.iter().zip(&verdict.runs) {
            if gate.runs_tests && session.settings.verify.grades_commits() {
                let tests = TestRun { passed: run.passed, results: run.tests.clone() };
                self.test_runs.insert(&tests_key(session, gate, circumstances), &tests);
            }
        }
    }

    /// The latest run of this gate on this tree.
    pub fn tests(&self, session: &Session, gate: &Gate, circumstances: &Circumstances) -> Option<TestRun> {
        self.test_runs.get(&tests_key(session, gate, circumstances))
    }

    /// `gates` are those that the verdict's runs belong to. Returns the ones that have shown themselves flaky.
    pub fn record<'a>(&self, circumstances: &Circumstances, gates: &'a [Gate], verdict: &Verdict) -> Vec<&'a Gate> {
        let mut passes = self.passes.borrow_mut();
        let mut reliability = self.reliability.borrow_mut();
        let mut flaky = Vec::new();
        for (gate, run) in gates.iter().zip(&verdict.runs) {
            if !run.passed {
                passes.record_failure(gate, circumstances, verdict.had_company);
                continue;
            }
            let name = (gate.name.clone(), gate.entry.clone());
            reliability.note_pass(name.clone());
            if let Some(failures) = passes.record_pass(gate, circumstances) {
                reliability.note_recovery(name, failures.has_failed_alone, !verdict.had_company);
                flaky.push(gate);
            }
        }
        if let (None, Some(span)) = (&verdict.failure, &verdict.span) {
            reliability.note_green_run(span.clone());
        }
        flaky
    }

    /// Names a flaky gate, and gates fewer trees at once if it has passed only alone too often.
    pub fn act_on_flaky(&self, session: &Session, scope: &EventScope, slots: &Slots, gate: &Gate) {
        session.emit(scope, Event::GateFlaky { gate: gate.name.clone(), entry: gate.entry.clone() });
        let most = self.reliability.borrow().most_at_once(slots.count);
        if most < slots.most_at_once.replace(most) {
            session.warn(format!(
                "the {} gate fails beside other gates and passes alone, so the loop now gates {} at a time. If they \
                 share a port or a database, choose it by `AGENTIC_SLOT`; or set `gates.slots`",
                gate.name,
                counted(most, "tree")
            ));
        }
    }
}

/// A report names tests otherwise than the output does, so the two are kept apart.
fn tests_key(session: &Session, gate: &Gate, circumstances: &Circumstances) -> String {
    let source = if session.settings.verify.report.is_some() { "report" } else { "output" };
    format!("{}.{source}", super::passes::key(gate, circumstances))
}
