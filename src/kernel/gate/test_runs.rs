//! Runs the tests on a variant of the work, and looks up how they went on a tree before.

use anyhow::Result;

use super::execution::Verdict;
use super::passes::{CachePolicy, Circumstances};
use super::runner::{GateRunner, Placement, Request};
use super::slots::Candidate;
use super::{Gate, GateFailure};
use crate::kernel::workspace::{Home, Workspace, aside, reconcile, rollback, snapshot};
use crate::model::event::GateSubject;
use crate::model::ids::TreeId;
use crate::proof::test_results::TestResults;
use crate::store::test_runs::TestRun;

/// How the gates went on one tree.
#[derive(Clone)]
pub struct Tested {
    pub failure: Option<GateFailure>,
    pub results: Option<TestResults>,
}

/// The latest run of these gates' tests on the tree, as one. There is none if a gate is not known to have run.
pub async fn recorded(
    runner: &GateRunner,
    workspace: &Workspace,
    tree: &TreeId,
    gates: &[Gate],
) -> Result<Option<TestRun>> {
    let request = Request { gates, cache: CachePolicy::Any, subject: GateSubject::Task };
    Ok(recorded_in(runner, &runner.plan(workspace, tree, &request).await?.circumstances, gates))
}

fn recorded_in(runner: &GateRunner, circumstances: &Circumstances, gates: &[Gate]) -> Option<TestRun> {
    let mut runs = Vec::new();
    for gate in gates.iter().filter(|gate| gate.runs_tests) {
        let run = runner.knowledge.tests(runner.session(), gate, circumstances)?;
        let is_last = !run.passed;
        runs.push(run);
        if is_last {
            break;
        }
    }
    Some(TestRun { passed: runs.iter().all(|run| run.passed), results: sum(runs.into_iter().map(|run| run.results)) })
}

fn sum(parts: impl Iterator<Item = Option<TestResults>>) -> Option<TestResults> {
    parts.flatten().reduce(|mut all, part| {
        all.add(part);
        all
    })
}

/// Gates `tree`, which the workspace's repository has. The work stays as it is, but it may no longer be staged.
pub async fn run(
    runner: &GateRunner,
    workspace: &mut Workspace,
    tree: &TreeId,
    request: &Request<'_>,
) -> Result<Tested> {
    let plan = runner.plan(workspace, tree, request).await?;
    if plan.due.is_empty()
        && let Some(run) = recorded_in(runner, &plan.circumstances, request.gates)
    {
        return Ok(Tested { failure: None, results: run.results });
    }
    let request = Request { cache: CachePolicy::Never, ..*request };
    let verdict = match runner.placement() {
        Placement::GateCheckout => in_gate_checkout(runner, workspace, tree, &request).await?,
        Placement::Workspace => in_workspace(runner, workspace, tree, &request).await?,
    };
    Ok(Tested { failure: verdict.failure, results: sum(verdict.runs.into_iter().map(|run| run.tests)) })
}

async fn in_gate_checkout(
    runner: &GateRunner,
    workspace: &mut Workspace,
    tree: &TreeId,
    request: &Request<'_>,
) -> Result<Verdict> {
    let work = snapshot::snapshot(workspace).await?;
    let parent = workspace.assignment.base.clone();
    if let Home::Private(private) = &workspace.home
        && *tree != parent.tree()
    {
        private.repository.send_tree_home(tree, &parent, "variant").await?;
    }
    let plan = runner.plan(workspace, tree, request).await?;
    let candidate = Candidate { parent, tree: tree.clone(), scope: workspace.scope(), subject: request.subject };
    let verdict = runner.run_on_variant(&candidate, &plan).await?;
    reconcile::after_absence(workspace, &work).await?;
    Ok(verdict)
}

/// The gates need the workspace's ignored files, so the work makes way for the variant.
async fn in_workspace(
    runner: &GateRunner,
    workspace: &mut Workspace,
    tree: &TreeId,
    request: &Request<'_>,
) -> Result<Verdict> {
    let gate_the_variant = async |workspace: &mut Workspace| {
        let mut differences = workspace.git.differences(&workspace.assignment.base.tree(), tree).await?;
        differences.retain(|difference| !workspace.checkout.bookkeeping.holds(&difference.path));
        workspace.git.apply(&differences).await?;
        workspace.forget_changes();
        let staged = snapshot::stage_work(workspace).await?;
        let verdict = runner.judge(workspace, &staged, request).await;
        // The variant is made of trees that git has.
        workspace.assignment.parked = Some(staged);
        rollback::restore(workspace).await?;
        verdict
    };
    aside::without_the_work(workspace, "Run the tests on a variant of the work", gate_the_variant).await
}
