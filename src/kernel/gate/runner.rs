//! Gates a tree: in a gate checkout or in the workspace, and not again where it has passed.

use std::cell::Cell;
use std::collections::HashMap;
use std::future::pending;
use std::pin::{Pin, pin};
use std::rc::Rc;

use anyhow::{Context, Result};
use serde_json::json;

use super::Gate;
use super::execution::{GateFolder, Verdict};
use super::knowledge::Knowledge;
use super::mending::Mending;
use super::passes::{CachePolicy, Circumstances};
use super::slots::{Candidate, Lease, Slot, Slots};
use crate::config::GatePlacement;
use crate::kernel::checkout::UserCheckout;
use crate::kernel::session::Session;
use crate::kernel::session::command::CommandRun;
use crate::kernel::workspace::{Workspace, private, reconcile, rollback, snapshot};
use crate::model::event::{EventScope, GateSubject};
use crate::model::ids::{CommitId, TreeId, TreeKey};

pub struct Request<'a> {
    pub gates: &'a [Gate],
    pub cache: CachePolicy,
    pub subject: GateSubject,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    GateCheckout,
    Workspace,
}

/// The gates that must run on a tree, which are those that have not passed on it.
pub(super) struct Plan {
    pub tree: TreeId,
    pub circumstances: Circumstances,
    pub due: Vec<Gate>,
    subject: GateSubject,
    /// Whether no gate is spared, so that a checkout is left with all that they build.
    is_whole: bool,
}

pub struct GateRunner {
    pub(super) checkout: Rc<UserCheckout>,
    placement: Cell<Placement>,
    pub(super) knowledge: Knowledge,
    pub(super) slots: Slots,
    pub(super) mending: Mending,
}

impl GateRunner {
    pub fn new(checkout: Rc<UserCheckout>) -> Self {
        let session = &checkout.session;
        let placement = match session.settings.verify.checkout {
            GatePlacement::InWorkspace => Placement::Workspace,
            GatePlacement::Clean | GatePlacement::CleanIfPossible => Placement::GateCheckout,
        };
        Self {
            placement: Cell::new(placement),
            knowledge: Knowledge::load(session.store()),
            slots: Slots::new(session.settings.parallel.slots),
            mending: Mending::default(),
            checkout,
        }
    }

    pub fn session(&self) -> &Session {
        &self.checkout.session
    }

    pub fn placement(&self) -> Placement {
        self.placement.get()
    }

    pub fn place(&self, placement: Placement) {
        self.placement.set(placement);
    }

    /// Whether gates that fail only in a gate checkout may move to this workspace, which is then the user's tree.
    pub fn may_gate_in_place(&self, workspace: &Workspace) -> bool {
        self.session().settings.verify.checkout == GatePlacement::CleanIfPossible
            && self.placement() == Placement::GateCheckout
            && !workspace.is_private()
    }

    /// Whether a gate has failed and then passed on one tree, so that a single failure says little.
    pub fn has_flaky_gate(&self) -> bool {
        self.knowledge.reliability.borrow().is_any_flaky()
    }

    /// Gates `tree` once, which the workspace's files and index must hold.
    ///
    /// Wherever the gates run, what they rewrite on the way to a pass ends up in the workspace.
    pub async fn judge(&self, workspace: &mut Workspace, tree: &TreeId, request: &Request<'_>) -> Result<Verdict> {
        self.judge_unless(workspace, tree, request, pending()).await?.context("the gates were called off")
    }

    /// The same, but it ends the gates and returns `None` once `called_off` is ready.
    pub async fn judge_unless(
        &self,
        workspace: &mut Workspace,
        tree: &TreeId,
        request: &Request<'_>,
        called_off: impl Future<Output = ()>,
    ) -> Result<Option<Verdict>> {
        if request.gates.is_empty() {
            return Ok(Some(Verdict::default()));
        }
        let plan = self.plan(workspace, tree, request).await?;
        if plan.due.is_empty() {
            return Ok(Some(Verdict::default()));
        }
        let mut called_off = pin!(called_off);
        let lease = unless(called_off.as_mut(), self.slots.lease(&plan.circumstances.tree)).await;
        let Some(mut lease) = lease.transpose()? else { return Ok(None) };
        let Some(verdict) = self.run(&mut lease, workspace, &plan, called_off).await? else { return Ok(None) };
        drop(lease);
        self.accept(workspace, &plan, &verdict).await?;
        Ok(Some(verdict))
    }

    /// Gates a commit in a gate checkout, and touches no workspace.
    pub async fn judge_commit(&self, commit: &CommitId, request: &Request<'_>) -> Result<Verdict> {
        let plan = self.plan_for_commit(commit, request).await?;
        if plan.due.is_empty() {
            return Ok(Verdict::default());
        }
        let scope = EventScope::default();
        let mut lease = self.slots.lease(&plan.circumstances.tree).await?;
        let verdict = self.run_on_commit(&mut lease, commit, &plan, &scope).await?;
        self.remember(&scope, &plan, &verdict);
        Ok(verdict)
    }

    /// Runs commands that check a task's own criteria, where `gates` have just run on `tree`. What they change is dropped.
    pub async fn run_commands(
        &self,
        workspace: &mut Workspace,
        tree: &TreeId,
        gates: &[Gate],
        commands: &[Gate],
    ) -> Result<Vec<CommandRun>> {
        if commands.is_empty() {
            return Ok(Vec::new());
        }
        let request = Request { gates: commands, cache: CachePolicy::Never, subject: GateSubject::Task };
        let plan = self.plan(workspace, tree, &request).await?;
        let mut lease = self.slots.lease(&plan.circumstances.tree).await?;
        let runs = match self.placement() {
            Placement::GateCheckout => {
                let candidate = candidate_of(workspace, tree, GateSubject::Task).await?;
                let runs = self.commands_in_gate_checkout(&mut lease.slot, &candidate, &plan, gates).await?;
                reconcile::after_absence(workspace, tree).await?;
                runs
            }
            Placement::Workspace => commands_in_workspace(workspace, tree, commands, lease.slot.number).await?,
        };
        let verdict = Verdict { runs, ..Verdict::default() };
        self.remember(&workspace.scope(), &plan, &verdict);
        Ok(verdict.runs)
    }

    pub(super) async fn plan(&self, workspace: &Workspace, tree: &TreeId, request: &Request<'_>) -> Result<Plan> {
        let key = snapshot::key_of(workspace, tree).await?;
        let parallel = &self.session().settings.parallel;
        let circumstances = match self.placement() {
            Placement::GateCheckout => self.in_checkout(key),
            Placement::Workspace => {
                let prepared = workspace.is_private().then_some((&parallel.setup, &parallel.copy));
                let surroundings = json!([prepared, self.confinement()]);
                Circumstances { tree: key, surroundings }
            }
        };
        Ok(self.plan_in(circumstances, tree.clone(), request))
    }

    pub(super) async fn plan_for_commit(&self, commit: &CommitId, request: &Request<'_>) -> Result<Plan> {
        let key = self.checkout.keys.of(self.checkout.git(), &commit.tree()).await?;
        Ok(self.plan_in(self.in_checkout(key), commit.tree(), request))
    }

    fn plan_in(&self, circumstances: Circumstances, tree: TreeId, request: &Request<'_>) -> Plan {
        let due = self.knowledge.passes.borrow().due(request.gates, &circumstances, request.cache);
        tracing::debug!(%tree, key = %circumstances.tree, due = due.len(), placement = ?self.placement(), "gating");
        Plan { tree, circumstances, is_whole: due.len() == request.gates.len(), due, subject: request.subject }
    }

    fn in_checkout(&self, tree: TreeKey) -> Circumstances {
        let parallel = &self.session().settings.parallel;
        Circumstances {
            tree,
            surroundings: json!(["gate checkout", parallel.setup, parallel.copy, self.confinement()]),
        }
    }

    /// A pass with one set of rights says nothing about another.
    fn confinement(&self) -> Option<String> {
        let sandbox = &self.session().settings.sandbox;
        sandbox.is_on.then(|| format!("{sandbox:?}"))
    }

    /// Runs the gates that are due on the workspace's tree. The verdict counts only once it is passed to `accept`.
    pub(super) async fn run(
        &self,
        lease: &mut Lease<'_>,
        workspace: &mut Workspace,
        plan: &Plan,
        called_off: Pin<&mut impl Future<Output = ()>>,
    ) -> Result<Option<Verdict>> {
        if self.placement() == Placement::Workspace {
            return self.noting_company(in_workspace(workspace, plan, lease.slot.number, called_off)).await;
        }
        let candidate = candidate_of(workspace, &plan.tree, plan.subject).await?;
        let verdict = self.noting_company(self.in_gate_checkout(&mut lease.slot, &candidate, plan, called_off)).await?;
        let Some(verdict) = verdict else { return Ok(None) };
        let rewrites = lease.slot.rewrites(&candidate, verdict.failure.is_none());
        let (rewrites, absence) = tokio::join!(rewrites, reconcile::after_absence(workspace, &plan.tree));
        absence?;
        Ok(Some(Verdict { rewrites: rewrites?, ..verdict }))
    }

    pub(super) async fn run_on_commit(
        &self,
        lease: &mut Lease<'_>,
        commit: &CommitId,
        plan: &Plan,
        scope: &EventScope,
    ) -> Result<Verdict> {
        let candidate =
            Candidate { parent: commit.clone(), tree: commit.tree(), scope: scope.clone(), subject: plan.subject };
        self.run_on_candidate(lease, &candidate, plan).await
    }

    /// Runs the gates that are due on a tree that is nobody's work. What they rewrite is dropped.
    pub(super) async fn run_on_variant(&self, candidate: &Candidate, plan: &Plan) -> Result<Verdict> {
        let mut lease = self.slots.lease(&plan.circumstances.tree).await?;
        let verdict = self.run_on_candidate(&mut lease, candidate, plan).await?;
        self.remember(&candidate.scope, plan, &verdict);
        Ok(verdict)
    }

    async fn run_on_candidate(&self, lease: &mut Lease<'_>, candidate: &Candidate, plan: &Plan) -> Result<Verdict> {
        let verdict =
            self.noting_company(self.in_gate_checkout(&mut lease.slot, candidate, plan, pin!(pending()))).await?;
        // These may be only some of the project's gates.
        lease.slot.built_from = None;
        verdict.context("the gates were called off")
    }

    async fn noting_company(&self, gating: impl Future<Output = Result<Option<Verdict>>>) -> Result<Option<Verdict>> {
        let (verdict, had_company) = self.slots.noting_company(gating).await;
        Ok(verdict?.map(|verdict| Verdict { had_company, ..verdict }))
    }

    /// Remembers a verdict on the workspace's tree, and takes what the gates rewrote on the way to a pass.
    pub(super) async fn accept(&self, workspace: &mut Workspace, plan: &Plan, verdict: &Verdict) -> Result<()> {
        self.remember(&workspace.scope(), plan, verdict);
        if self.placement() == Placement::GateCheckout {
            take_rewrites(workspace, &plan.tree, verdict).await?;
        }
        Ok(())
    }

    pub(super) fn remember(&self, scope: &EventScope, plan: &Plan, verdict: &Verdict) {
        self.knowledge.record_tests(self.session(), &plan.circumstances, &plan.due, verdict);
        for gate in self.knowledge.record(&plan.circumstances, &plan.due, verdict) {
            self.knowledge.act_on_flaky(self.session(), scope, &self.slots, gate);
        }
    }

    async fn in_gate_checkout(
        &self,
        slot: &mut Slot,
        candidate: &Candidate,
        plan: &Plan,
        called_off: Pin<&mut impl Future<Output = ()>>,
    ) -> Result<Option<Verdict>> {
        let key = &plan.circumstances.tree;
        slot.built_from = None;
        let checkout = slot.load(&self.checkout, candidate).await?;
        if let Some(failure) = checkout.prepare(candidate).await? {
            return Ok(Some(Verdict { failure: Some(failure), ..Verdict::default() }));
        }
        let folder = checkout.folder(candidate);
        let verdict = unless(called_off, folder.run_gates(self.session(), &plan.due)).await;
        let Some(verdict) = verdict.transpose()? else { return Ok(None) };
        slot.built_from = plan.is_whole.then(|| key.clone());
        Ok(Some(verdict))
    }

    async fn commands_in_gate_checkout(
        &self,
        slot: &mut Slot,
        candidate: &Candidate,
        commands: &Plan,
        gates: &[Gate],
    ) -> Result<Vec<CommandRun>> {
        let is_built = slot.built_from.take().as_ref() == Some(&commands.circumstances.tree);
        let checkout = slot.load(&self.checkout, candidate).await?;
        // The caller has the verdict of the set-up and the gates already. They run for what they leave behind.
        checkout.prepare(candidate).await?;
        let folder = checkout.folder(candidate);
        if !is_built {
            folder.run_gates(self.session(), gates).await?;
        }
        folder.run_each(self.session(), &commands.due).await
    }
}

async fn unless<T>(called_off: Pin<&mut impl Future<Output = ()>>, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = called_off => None,
        result = work => Some(result),
    }
}

async fn candidate_of(workspace: &mut Workspace, tree: &TreeId, subject: GateSubject) -> Result<Candidate> {
    private::send_home(workspace, tree).await?;
    if !workspace.is_private() {
        // `after_absence` tells the user's changes from the work by this reading.
        reconcile::reconcile(workspace).await?;
    }
    Ok(Candidate { parent: workspace.assignment.base.clone(), tree: tree.clone(), scope: workspace.scope(), subject })
}

/// Brings into the workspace what the gates rewrote in a gate checkout, where nobody else has changed it meanwhile.
async fn take_rewrites(workspace: &mut Workspace, tree: &TreeId, verdict: &Verdict) -> Result<()> {
    if verdict.failure.is_some() || verdict.rewrites.is_empty() {
        return Ok(());
    }
    let mut rewrites = verdict.rewrites.clone();
    let paths: Vec<String> = rewrites.iter().map(|rewrite| rewrite.path.clone()).collect();
    let on_disk = workspace.git.versions_on_disk(tree, &paths).await?;
    let on_disk: HashMap<_, _> = on_disk.into_iter().collect();
    rewrites.retain(|rewrite| {
        let is_untouched = on_disk.get(&rewrite.path) == Some(&rewrite.from);
        is_untouched && !workspace.checkout.bookkeeping.holds(&rewrite.path)
    });
    workspace.forget_changes();
    workspace.git.apply(&rewrites).await
}

async fn in_workspace(
    workspace: &mut Workspace,
    plan: &Plan,
    slot: usize,
    called_off: Pin<&mut impl Future<Output = ()>>,
) -> Result<Option<Verdict>> {
    let folder = GateFolder::of_workspace(workspace, plan.subject, slot).await?.leaving_no_bytecode();
    let verdict = unless(called_off, folder.run_gates(workspace.session(), &plan.due)).await.transpose()?;
    let base = workspace.assignment.base.clone();
    if workspace.git.head().await? != base {
        // Reconciling takes a gate's commits back, and lets the user's stand.
        reconcile::reconcile(workspace).await?;
        if workspace.assignment.base == base {
            rollback::revert_to(workspace, &plan.tree, "committed by a gate").await?;
            snapshot::stage_work(workspace).await?;
        }
    }
    Ok(verdict)
}

/// Runs commands among the workspace's ignored files, and undoes what they do to `tree`.
pub async fn commands_in_workspace(
    workspace: &mut Workspace,
    tree: &TreeId,
    commands: &[Gate],
    slot: usize,
) -> Result<Vec<CommandRun>> {
    let folder = GateFolder::of_workspace(workspace, GateSubject::Task, slot).await?.leaving_no_bytecode();
    let runs = folder.run_each(workspace.session(), commands).await?;
    rollback::revert_to(workspace, tree, "changed by a verification command").await?;
    Ok(runs)
}
