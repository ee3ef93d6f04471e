//! The extra gate runs of one landing. None is made twice, however often the work is merged onto a newer tip.

use std::collections::HashMap;

use anyhow::Result;

use super::change::Change;
use super::harness::Harness;
use crate::kernel::gate::execution::sum;
use crate::kernel::gate::judging::{Gates, Request};
use crate::kernel::gate::passes::CachePolicy;
use crate::kernel::gate::runner::Candidate;
use crate::kernel::gate::{Gate, GateFailure};
use crate::kernel::night::blame::Risk;
use crate::model::event::GateSubject;
use crate::model::ids::{CommitId, Entry, TreeId};
use crate::proof::test_results::TestResults;
use crate::store::test_runs::TestRun;

/// How the gates went on one tree.
#[derive(Clone)]
pub(super) struct Tested {
    pub failure: Option<GateFailure>,
    pub results: Option<TestResults>,
}

/// The run of the earlier tests on the work's code.
#[derive(Clone)]
pub(super) struct EarlierRun {
    pub tested: Tested,
    /// Its counts can be compared only with those of this parent.
    pub parent: TreeId,
    entries: Vec<Entry>,
}

#[derive(Default)]
pub(super) struct Variants {
    /// The commit that HEAD is on while a variant is gated.
    pub head: CommitId,
    earlier: Option<EarlierRun>,
    /// What was undone for the run without loosenings, and how that went.
    strict: Option<(Vec<Entry>, Option<GateFailure>)>,
    fresh: HashMap<TreeId, TestRun>,
}

impl Variants {
    /// Gates the work's code with the parent's tests, unless the work leaves those alone.
    pub async fn earlier_tests(
        &mut self,
        gates: &mut Gates<'_>,
        change: &Change,
        harness: &Harness,
    ) -> Result<Option<EarlierRun>> {
        let chosen =
            if change.tests.changes_runner { harness.run_by(&change.restored_files()) } else { harness.tests.clone() };
        if change.tests.earlier_tests.is_empty() || chosen.is_empty() {
            return Ok(None);
        }
        let git = gates.runner.checkout.git();
        let entries = change.entries(git, &change.tests.earlier_tests).await?;
        if self.earlier.as_ref().is_none_or(|earlier| earlier.entries != entries) {
            let tree = git.tree_with_entries(&change.tree, &entries).await?;
            // Where nothing else speaks against the work, a flaky test must not.
            let risk = if change.tests.findings.is_empty() { Risk::Grade } else { Risk::Little };
            let tested = self.test(gates, tree, Request::new(&chosen, GateSubject::EarlierTests, risk)).await?;
            self.earlier = Some(EarlierRun { tested, parent: change.parent.clone(), entries });
        }
        Ok(self.earlier.clone())
    }

    /// Gates the work with the linters' settings as they were and without its new suppressions, if it has any.
    pub async fn failure_without_loosenings(
        &mut self,
        gates: &mut Gates<'_>,
        change: &Change,
        harness: &Harness,
    ) -> Result<Option<GateFailure>> {
        // A build or a test script may run a linter too.
        let chosen = harness.run_by(&[]);
        if change.tests.loosenings.undone.is_empty() || chosen.is_empty() {
            return Ok(None);
        }
        let git = gates.runner.checkout.git();
        let entries = change.entries(git, &change.tests.loosenings.undone).await?;
        if self.strict.as_ref().is_none_or(|(known, _)| *known != entries) {
            let tree = git.tree_with_entries(&change.tree, &entries).await?;
            let tested = self.test(gates, tree, Request::new(&chosen, GateSubject::EarlierTests, Risk::Grade)).await?;
            self.strict = Some((entries, tested.failure));
        }
        Ok(self.strict.as_ref().and_then(|(_, failure)| failure.clone()))
    }

    /// How the tests went on this tree, which is gated only if that is not known.
    pub async fn recorded(
        &mut self,
        gates: &mut Gates<'_>,
        tree: &TreeId,
        tests: &[Gate],
        subject: GateSubject,
    ) -> Result<TestRun> {
        match gates.runner.recorded_tests(tests, tree).await? {
            Some(run) => Ok(run),
            None => self.fresh(gates, tree, tests, subject).await,
        }
    }

    /// How the tests go on this tree now, whatever is remembered from before this landing.
    pub async fn fresh(
        &mut self,
        gates: &mut Gates<'_>,
        tree: &TreeId,
        tests: &[Gate],
        subject: GateSubject,
    ) -> Result<TestRun> {
        if let Some(run) = self.fresh.get(tree) {
            return Ok(run.clone());
        }
        let request = Request { cache: CachePolicy::Never, ..Request::new(tests, subject, Risk::Little) };
        let tested = self.test(gates, tree.clone(), request).await?;
        let run = TestRun { passed: tested.failure.is_none(), results: tested.results };
        self.fresh.insert(tree.clone(), run.clone());
        Ok(run)
    }

    pub async fn test(&self, gates: &mut Gates<'_>, tree: TreeId, request: Request<'_>) -> Result<Tested> {
        let recorded = gates.runner.recorded_tests(request.gates, &tree).await?;
        // A remembered pass is of no use without its results.
        let cache = if recorded.is_some() { request.cache } else { CachePolicy::Never };
        let verdict = gates
            .judge(&Candidate { parent: self.head.clone(), tree: tree.into() }, Request { cache, ..request })
            .await?;
        let results = match recorded {
            Some(run) if verdict.runs.is_empty() && verdict.failure.is_none() => run.results,
            _ => sum(verdict.runs.into_iter().map(|run| run.tests)),
        };
        Ok(Tested { failure: verdict.failure, results })
    }
}
