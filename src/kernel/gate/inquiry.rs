//! Gates a task's work, and does not believe a failure until it has tried the cheap explanations.
//!
//! 1. The work is gated again after a new set-up, and alone if other gates ran beside it. `blame::after_run` decides.
//! 2. If it stays red, its parent is gated in the same checkout.
//! 3. If that is red too, the parent gets a brand-new checkout. Where that helps, so does the work.
//!
//! One slot is held throughout, so that no other tree changes the place between two verdicts.

use std::future::pending;
use std::pin::pin;

use anyhow::{Context, Result};

use super::blame::{self, ParentRecord, Rerun, RunFacts};
use super::execution::Verdict;
use super::passes::CachePolicy;
use super::runner::{GateRunner, Placement, Plan, Request};
use super::slots::Lease;
use super::{GateFailure, ParentVerdict};
use crate::kernel::workspace::{Workspace, reconcile};
use crate::model::event::GateSubject;
use crate::model::ids::TreeId;

/// Like `GateRunner::judge`, but a failure that comes back has repeated, and says what is known of the parent.
pub async fn judge(
    runner: &GateRunner,
    workspace: &mut Workspace,
    tree: &TreeId,
    request: &Request<'_>,
) -> Result<Verdict> {
    if request.gates.is_empty() {
        return Ok(Verdict::default());
    }
    let plan = runner.plan(workspace, tree, request).await?;
    if plan.due.is_empty() {
        return Ok(Verdict::default());
    }
    let lease = runner.slots.lease(&plan.circumstances.tree).await?;
    let mut inquiry = Inquiry { runner, workspace, plan };
    let (mut verdict, lease) = inquiry.run_until_believed(lease).await?;
    if let Some(failure) = verdict.failure.clone() {
        verdict = inquiry.compare_with_parent(lease, verdict, failure).await?;
        if runner.placement() == Placement::GateCheckout {
            reconcile::after_absence(inquiry.workspace, tree).await?;
        }
    }
    // A pass does not clear this: the same work may fail again on a newer tip, and would then get no second repair.
    if verdict.failure.as_ref().is_some_and(|failure| failure.parent != ParentVerdict::Red) {
        inquiry.workspace.assignment.is_blamed = true;
    }
    Ok(verdict)
}

struct Inquiry<'a> {
    runner: &'a GateRunner,
    workspace: &'a mut Workspace,
    plan: Plan,
}

impl<'a> Inquiry<'a> {
    async fn run_work(&mut self, lease: &mut Lease<'_>) -> Result<Verdict> {
        let verdict = self.runner.run(lease, self.workspace, &self.plan, pin!(pending())).await?;
        verdict.context("the gates were called off")
    }

    async fn run_until_believed(&mut self, mut lease: Lease<'a>) -> Result<(Verdict, Lease<'a>)> {
        let runner = self.runner;
        let earlier = runner.knowledge.passes.borrow().failures(&self.plan.due, &self.plan.circumstances);
        let mut facts = RunFacts {
            failures: earlier.is_some().into(),
            was_blamed: self.workspace.assignment.is_blamed,
            can_renew: runner.placement() == Placement::GateCheckout,
            is_flaky: earlier.is_some() && runner.has_flaky_gate(),
            ..RunFacts::default()
        };
        loop {
            if facts.failures == 1 {
                lease.slot.forget_setup();
            }
            facts.is_in_new_checkout = lease.slot.is_new();
            let verdict = self.run_work(&mut lease).await?;
            self.take_in(&verdict, &mut facts);
            let rerun = blame::after_run(facts);
            tracing::debug!(tree = %self.plan.tree, ?facts, ?rerun, "blame");
            if rerun.is_none() || verdict.failure.is_some() {
                runner.accept(self.workspace, &self.plan, &verdict).await?;
            }
            match rerun {
                None if facts.has_passed_before && !facts.has_passed => {
                    // What this run has left would let the same work pass next time.
                    lease.slot.start_afresh();
                    return Ok((verdict, lease));
                }
                None => return Ok((verdict, lease)),
                Some(_) if self.has_gate_changed_the_work().await? => return Ok((verdict, lease)),
                Some(Rerun::Again) => {}
                Some(Rerun::Alone) => lease = lease.alone().await?,
                Some(Rerun::Afresh) => {
                    lease.slot.start_afresh();
                    facts.renewals += 1;
                }
            }
        }
    }

    fn take_in(&self, verdict: &Verdict, facts: &mut RunFacts) {
        let reliability = self.runner.knowledge.reliability.borrow();
        facts.note_run(verdict.failure.is_none(), verdict.had_company);
        facts.can_coexist = reliability.can_coexist();
        if let Some(failure) = &verdict.failure {
            facts.is_flaky = reliability.is_flaky(&(failure.gate.clone(), failure.entry.clone()));
        }
    }

    /// A gate that runs in the workspace can rewrite it, and another run would then be on another tree.
    async fn has_gate_changed_the_work(&mut self) -> Result<bool> {
        if self.runner.placement() == Placement::GateCheckout {
            return Ok(false);
        }
        let base = self.workspace.assignment.base.clone();
        let changes = reconcile::reconcile(self.workspace).await?;
        Ok(changes.head != base || changes.work.iter().any(|change| change.is_unstaged))
    }

    /// `red` is the verdict on the work, and `failure` is its failure. Returns the verdict that stands.
    async fn compare_with_parent(
        &mut self,
        mut lease: Lease<'a>,
        red: Verdict,
        failure: GateFailure,
    ) -> Result<Verdict> {
        let runner = self.runner;
        let base = self.workspace.assignment.base.clone();
        let gates = failure.gates_needed(&self.plan.due);
        let request = Request { gates: &gates, cache: CachePolicy::Never, subject: GateSubject::Parent };
        let parent = runner.plan(self.workspace, &base.tree(), &request).await?;
        if let Some(known) = self.known_of_parent(&parent) {
            return Ok(with_parent(red, known));
        }
        let scope = self.workspace.scope();
        let mut verdict = runner.run_on_commit(&mut lease, &base, &parent, &scope).await?;
        if verdict.failure.is_none() {
            return Ok(with_parent(red, ParentVerdict::Green));
        }
        lease = lease.alone().await?;
        lease.slot.start_afresh();
        for _ in 0..blame::failures_wanted(runner.has_flaky_gate()) - 1 {
            verdict = runner.run_on_commit(&mut lease, &base, &parent, &scope).await?;
            if verdict.failure.is_none() {
                break;
            }
        }
        runner.remember(&scope, &parent, &verdict);
        if verdict.failure.is_some() {
            return Ok(with_parent(red, ParentVerdict::Red));
        }
        let verdict = self.run_work(&mut lease).await?;
        if verdict.failure.is_some() {
            // It may be this very work that breaks the checkout.
            lease.slot.start_afresh();
        }
        runner.accept(self.workspace, &self.plan, &verdict).await?;
        Ok(with_parent(verdict, ParentVerdict::Green))
    }

    /// What can be said of the parent without gating it. It is `None` if only a run would tell.
    fn known_of_parent(&self, parent: &Plan) -> Option<ParentVerdict> {
        let passes = self.runner.knowledge.passes.borrow();
        blame::of_parent(ParentRecord {
            has_ever_passed: passes.have_ever_passed(&parent.due, &parent.circumstances),
            has_failed_since: passes.failures(&parent.due, &parent.circumstances).is_some(),
            can_run_beside_the_work: self.runner.placement() == Placement::GateCheckout,
        })
    }
}

fn with_parent(mut verdict: Verdict, parent: ParentVerdict) -> Verdict {
    if let Some(failure) = &mut verdict.failure {
        failure.parent = parent;
    }
    verdict
}
