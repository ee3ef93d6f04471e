//! Does a new test pass with the change, and itself fail without it?
//!
//! The new tests run on the parent's code. A failure there may show only that a name is new, so they also run on the
//! work's code with its changed functions emptied. A failure of an earlier test counts in neither run.
//!
//! Each run first takes only the new tests. All tests are run only if that leaves the question open.

use std::collections::BTreeSet;

use anyhow::Result;

use super::change::Change;
use super::variants::{Tested, Variants};
use crate::ecosystems::any_of;
use crate::ecosystems::description::Selection;
use crate::ecosystems::results::{base_name, stands_for_many};
use crate::formats::pattern;
use crate::formats::plain_text::listed;
use crate::kernel::checkout::private::setup;
use crate::kernel::gate::Gate;
use crate::kernel::gate::judging::{Gates, Request};
use crate::kernel::night::blame::Risk;
use crate::model::event::GateSubject;
use crate::model::ids::TreeId;
use crate::proof::test_changes::{Content, Function, emptied};
use crate::proof::test_results::{TestResult, TestResults};

const ONLY_A_NAME: &str =
    "whether a new test checks what the code does: it may fail without the change only because a name is new";

#[derive(Clone, Default)]
pub(super) struct Bite {
    pub is_proven: bool,
    pub unchecked: Vec<String>,
    /// The new test files that no gate runs.
    pub unrun: Vec<String>,
}

impl Bite {
    /// For work whose functions cannot be emptied, the failure on the parent has to do.
    fn by_the_parent_alone() -> Self {
        Self { is_proven: true, unchecked: vec![ONLY_A_NAME.into()], ..Self::default() }
    }
}

/// What the new tests make of emptied functions.
#[derive(Clone, Copy, PartialEq)]
enum Reaction {
    Noticed,
    Unnoticed,
    /// The code did not build or load, the run ended early, or the runner does not say which tests failed.
    Unknown,
}

pub(super) struct NewTests<'a, 'g> {
    pub variants: &'a mut Variants,
    pub gates: &'a mut Gates<'g>,
    pub change: &'a Change,
    pub tests: &'a [Gate],
    /// The results of the work as it is.
    pub own: Option<&'a TestResults>,
}

impl NewTests<'_, '_> {
    pub async fn bite(mut self) -> Result<Bite> {
        let change = self.change;
        if change.tests.new_tests.is_empty() || self.tests.is_empty() {
            return Ok(Bite::default());
        }
        let tree = self.tree(&change.parent, &change.tests.new_tests).await?;
        if tree == change.tree {
            return Ok(Bite::default());
        }
        let parent = self.variants.recorded(self.gates, &change.parent, self.tests, GateSubject::Parent).await?;
        let before = parent.results.as_ref();
        let mut narrowed = self.narrowed(before).filter(|_| parent.passed);
        let shows_a_failure = |this: &Self, tested: &Tested| {
            let failed = this.failures(tested, before);
            let does_not_load = failed.is_empty() && tested.results.as_ref().is_some_and(|results| results.failed > 0);
            does_not_load || does_not_compile(tested) || failed.iter().any(|name| this.is_new(name, before))
        };
        let on_parent = self.run_until(&tree, narrowed.as_deref(), shows_a_failure).await?;
        if on_parent.failure.as_ref().is_none_or(|failure| failure.gate == setup::NAME) {
            return Ok(Bite::default());
        }
        // On a red parent the gates fail anyway, so only a further failure counts.
        let has_more_failures =
            on_parent.results.as_ref().zip(before).is_some_and(|(new, old)| new.failed > old.failed);
        let adds_only_skips =
            self.own.zip(before).is_some_and(|(own, old)| own.skipped > old.skipped && own.passed <= old.passed);
        if !(parent.passed || has_more_failures) || adds_only_skips {
            return Ok(Bite::default());
        }

        let failed = self.failures(&on_parent, before);
        let mut witnesses: Vec<&str> = failed.iter().copied().filter(|name| self.is_new(name, before)).collect();
        if witnesses.is_empty() && !failed.is_empty() && !has_failed_to_load(&on_parent) {
            // An earlier test may read a new fixture or row. If it is only flaky, it does not fail again.
            let again = self.run(&tree, self.tests).await?;
            narrowed = None;
            let failed_again = self.failures(&again, before);
            witnesses.extend(failed.iter().filter(|name| failed_again.contains(name)));
            if witnesses.is_empty() {
                return Ok(Bite::default());
            }
        }
        self.with_emptied_functions(&witnesses, before, narrowed.as_deref()).await
    }

    /// The gates made to run only the new tests, if any can be.
    fn narrowed(&self, before: Option<&TestResults>) -> Option<Vec<Gate>> {
        let tests = &self.change.tests;
        let new = self.own?.names(TestResult::Passed).filter(|name| !name.contains(' ') && self.is_new(name, before));
        let names = Vec::from_iter(new.map(base_name).collect::<BTreeSet<&str>>());
        let selection =
            Selection { files: tests.added.files.iter().map(String::as_str).collect(), names, scripts: &tests.scripts };
        let narrow = |gate: &Gate| if gate.runs_tests { gate.narrowed(&selection) } else { Some(gate.clone()) };
        self.tests.iter().map(narrow).collect()
    }

    /// `witnesses` are the new tests that have failed on the parent, if that run got as far as naming any.
    async fn with_emptied_functions(
        &mut self,
        witnesses: &[&str],
        before: Option<&TestResults>,
        narrowed: Option<&[Gate]>,
    ) -> Result<Bite> {
        let change = self.change;
        let functions = change.functions();
        if functions.altered.is_empty() {
            let is_only_a_name = witnesses.is_empty() && functions.is_language_known && self.own.is_some();
            return Ok(match witnesses {
                _ if functions.has_moves || is_only_a_name => Bite::default(),
                [] => Bite::by_the_parent_alone(),
                _ => Bite { is_proven: true, ..Bite::default() },
            });
        }
        let all: Vec<&Function<'_>> = functions.altered.iter().filter(|it| it.can_be_emptied()).collect();
        // Those that the tests do not name go first. One run then either proves the work, or shows them all untested.
        let unnamed: Vec<&Function<'_>> =
            all.iter().copied().filter(|it| !change.tests.added.mention(&it.name)).collect();
        let mut groups = vec![unnamed.as_slice(), all.as_slice()];
        groups.retain(|group| !group.is_empty());
        groups.dedup_by_key(|group| group.len());

        let (mut reaction, mut unnoticed) = (Reaction::Unknown, [].as_slice());
        for group in groups {
            let tree = self.tree(&change.tree, &emptied(group)).await?;
            let is_clear = |this: &Self, tested: &Tested| match tested.failure {
                None => tested.results.as_ref().is_some_and(|results| results.passed > 0),
                Some(_) => does_not_compile(tested) || this.reaction(tested, witnesses, before) == Reaction::Noticed,
            };
            let tested = self.run_until(&tree, narrowed, is_clear).await?;
            reaction = self.reaction(&tested, witnesses, before);
            match reaction {
                Reaction::Noticed => break,
                Reaction::Unnoticed => unnoticed = group,
                Reaction::Unknown => {}
            }
        }
        let mut bite = match reaction {
            Reaction::Noticed => Bite { is_proven: true, ..Bite::default() },
            Reaction::Unnoticed if all.len() == functions.altered.len() => Bite::default(),
            _ => Bite::by_the_parent_alone(),
        };
        if !unnoticed.is_empty() {
            let names = listed(unnoticed.iter().map(|function| &function.name));
            bite.unchecked.push(format!("these changed functions, which no new test notices: {names}"));
        }
        Ok(bite)
    }

    fn reaction(&self, tested: &Tested, witnesses: &[&str], before: Option<&TestResults>) -> Reaction {
        if tested.failure.is_none() {
            return Reaction::Unnoticed;
        }
        let failed = self.failures(tested, before);
        if failed.iter().any(|name| witnesses.contains(name) || self.is_new(name, before)) {
            return Reaction::Noticed;
        }
        let has_run_all = tested.results.as_ref().zip(self.own).is_some_and(|(run, own)| run.ran() >= own.ran());
        if has_run_all && !failed.is_empty() && !has_failed_to_load(tested) {
            Reaction::Unnoticed
        } else {
            Reaction::Unknown
        }
    }

    /// The tests that fail in this run, but for those that fail on the bare parent or do not pass with the work.
    fn failures<'t>(&self, tested: &'t Tested, before: Option<&TestResults>) -> Vec<&'t str> {
        let has = |results: Option<&TestResults>, result, name: &str| {
            results.is_some_and(|results| results.names(result).any(|other| other == name))
        };
        let counts = |name: &&str| {
            let is_skipped = has(self.own, TestResult::Skipped, name) && !has(self.own, TestResult::Passed, name);
            !stands_for_many(name) && !has(before, TestResult::Failed, name) && !is_skipped
        };
        tested.results.iter().flat_map(|results| results.names(TestResult::Failed)).filter(counts).collect()
    }

    fn is_new(&self, name: &str, before: Option<&TestResults>) -> bool {
        self.change.tests.added.mention(base_name(name)) || before.is_some_and(|results| results.lacks(name))
    }

    async fn tree(&self, onto: &TreeId, contents: &[(String, Content)]) -> Result<TreeId> {
        let git = self.gates.runner.checkout.git();
        git.tree_with_entries(onto, &self.change.entries(git, contents).await?).await
    }

    /// Runs the narrowed gates, and then the whole ones unless the result is clear.
    async fn run_until(
        &mut self,
        tree: &TreeId,
        narrowed: Option<&[Gate]>,
        is_clear: impl Fn(&Self, &Tested) -> bool,
    ) -> Result<Tested> {
        if let Some(narrowed) = narrowed {
            let tested = self.run(tree, narrowed).await?;
            if is_clear(self, &tested) {
                return Ok(tested);
            }
        }
        self.run(tree, self.tests).await
    }

    async fn run(&mut self, tree: &TreeId, tests: &[Gate]) -> Result<Tested> {
        self.variants.test(self.gates, tree.clone(), Request::new(tests, GateSubject::NewTests, Risk::Little)).await
    }
}

/// A run of all tests would only fail in the same way.
fn does_not_compile(tested: &Tested) -> bool {
    let error = pattern!(&any_of(|it| it.tests.compile_errors));
    tested.results.is_none() && tested.failure.as_ref().is_some_and(|failure| error.is_match(&failure.transcript()))
}

fn has_failed_to_load(tested: &Tested) -> bool {
    tested.results.iter().flat_map(|results| results.names(TestResult::Failed)).any(stands_for_many)
}
