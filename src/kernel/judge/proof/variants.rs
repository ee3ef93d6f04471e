//! The extra gate runs of one landing. None is made twice, however often the work is merged onto a newer tip.

use std::collections::HashMap;

use anyhow::Result;

use super::change::Change;
use super::harness::Harness;
use crate::kernel::checkout::private::setup;
use crate::kernel::gate::Gate;
use crate::kernel::gate::passes::CachePolicy;
use crate::kernel::gate::runner::{GateRunner, Request};
use crate::kernel::gate::test_runs::{self, Tested};
use crate::kernel::workspace::Workspace;
use crate::model::event::GateSubject;
use crate::model::ids::{Entry, TreeId};
use crate::store::test_runs::TestRun;

/// The run of the earlier tests on the work's code.
#[derive(Clone)]
pub(super) struct EarlierRun {
    pub tested: Tested,
    /// Its counts can be compared only with those of this parent.
    pub parent: TreeId,
    entries: Vec<Entry>,
}

pub(super) struct Variants<'a> {
    runner: &'a GateRunner,
    earlier: Option<EarlierRun>,
    new_tests_bite: Option<bool>,
    fresh: HashMap<TreeId, TestRun>,
    /// Whether the gates have been asked since this was last reset, so that the files may have moved.
    pub has_gated: bool,
}

impl<'a> Variants<'a> {
    pub fn new(runner: &'a GateRunner) -> Self {
        Self { runner, earlier: None, new_tests_bite: None, fresh: HashMap::new(), has_gated: false }
    }

    /// Gates the work's code with the parent's tests, unless the work leaves those alone.
    pub async fn earlier_tests(
        &mut self,
        workspace: &mut Workspace,
        change: &Change,
        harness: &Harness,
    ) -> Result<Option<EarlierRun>> {
        let gates =
            if change.tests.changes_runner { harness.run_by(&change.restored_files()) } else { harness.tests.clone() };
        if change.tests.earlier_tests.is_empty() || gates.is_empty() {
            return Ok(None);
        }
        let entries = change.entries(&workspace.git, &change.tests.earlier_tests).await?;
        if self.earlier.as_ref().is_none_or(|earlier| earlier.entries != entries) {
            let tree = workspace.git.tree_with_entries(&change.tree, &entries).await?;
            let mut tested = self.gate(workspace, &tree, &gates, GateSubject::EarlierTests).await?;
            if tested.failure.is_some() && change.tests.findings.is_empty() {
                // Nothing else speaks against the work, so a flaky test must not.
                tested = self.gate(workspace, &tree, &gates, GateSubject::EarlierTests).await?;
            }
            self.earlier = Some(EarlierRun { tested, parent: change.parent.clone(), entries });
        }
        Ok(self.earlier.clone())
    }

    /// Whether a test that the work adds fails on the parent's code.
    pub async fn new_tests_bite(&mut self, workspace: &mut Workspace, change: &Change, gates: &[Gate]) -> Result<bool> {
        if change.tests.new_tests.is_empty() || gates.is_empty() {
            return Ok(false);
        }
        if let Some(known) = self.new_tests_bite {
            return Ok(known);
        }
        let entries = change.entries(&workspace.git, &change.tests.new_tests).await?;
        let tree = workspace.git.tree_with_entries(&change.parent, &entries).await?;
        let tested = self.gate(workspace, &tree, gates, GateSubject::NewTests).await?;
        let mut bites = tested.failure.as_ref().is_some_and(|failure| failure.gate != setup::NAME);
        if bites {
            let parent = self.recorded(workspace, &change.parent, gates, GateSubject::Parent).await?;
            // On a red parent the gates fail anyway, so only a further failure counts.
            let has_more_failures =
                tested.results.zip(parent.results).is_some_and(|(new, old)| new.failed > old.failed);
            bites = parent.passed || has_more_failures;
        }
        Ok(*self.new_tests_bite.insert(bites))
    }

    /// How the tests went on this tree, which is gated only if that is not known.
    pub async fn recorded(
        &mut self,
        workspace: &mut Workspace,
        tree: &TreeId,
        gates: &[Gate],
        subject: GateSubject,
    ) -> Result<TestRun> {
        match test_runs::recorded(self.runner, workspace, tree, gates).await? {
            Some(run) => Ok(run),
            None => self.fresh(workspace, tree, gates, subject).await,
        }
    }

    /// How the tests go on this tree now, whatever is remembered from before this landing.
    pub async fn fresh(
        &mut self,
        workspace: &mut Workspace,
        tree: &TreeId,
        gates: &[Gate],
        subject: GateSubject,
    ) -> Result<TestRun> {
        if let Some(run) = self.fresh.get(tree) {
            return Ok(run.clone());
        }
        self.has_gated = true;
        let request = Request { gates, cache: CachePolicy::Never, subject };
        let tested = test_runs::run(self.runner, workspace, tree, &request).await?;
        let run = TestRun { passed: tested.failure.is_none(), results: tested.results };
        self.fresh.insert(tree.clone(), run.clone());
        Ok(run)
    }

    async fn gate(
        &mut self,
        workspace: &mut Workspace,
        tree: &TreeId,
        gates: &[Gate],
        subject: GateSubject,
    ) -> Result<Tested> {
        self.has_gated = true;
        test_runs::run(self.runner, workspace, tree, &Request { gates, cache: CachePolicy::Any, subject }).await
    }
}
