//! Gates a tree: in a gate checkout or in the workspace, and not again where it has passed.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::pin::{Pin, pin};
use std::rc::Rc;

use anyhow::{Context, Result};
use serde_json::json;

use super::Gate;
use super::execution::{GateFolder, Verdict};
use super::passes::{CachePolicy, Circumstances, PassCache};
use super::slots::{Candidate, Slots};
use crate::config::GatePlacement;
use crate::kernel::checkout::UserCheckout;
use crate::kernel::session::Session;
use crate::kernel::session::command::CommandRun;
use crate::kernel::workspace::{Workspace, private, reconcile, rollback, snapshot};
use crate::model::event::{Event, EventScope, GateSubject};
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

pub struct GateRunner {
    pub(super) checkout: Rc<UserCheckout>,
    placement: Cell<Placement>,
    passes: RefCell<PassCache>,
    slots: Slots,
    /// It is held while a worker looks into a red base, so that all who trip over it share one fixer.
    pub(super) mending: tokio::sync::Mutex<()>,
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
            passes: RefCell::new(PassCache::load(session.store())),
            slots: Slots::new(session.settings.parallel.slots),
            mending: tokio::sync::Mutex::default(),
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

    /// Gates `tree`, which the workspace's files and index must hold.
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
        let key = snapshot::key_of(workspace, tree).await?;
        let circumstances = self.circumstances(workspace, key);
        let due = self.passes.borrow().due(request.gates, &circumstances, request.cache);
        tracing::debug!(%tree, key = %circumstances.tree, due = due.len(), placement = ?self.placement(), "gating");
        if due.is_empty() {
            return Ok(Some(Verdict::default()));
        }
        let called_off = pin!(called_off);
        let verdict = match self.placement() {
            Placement::GateCheckout => {
                let candidate = candidate_of(workspace, tree, request.subject).await?;
                let is_whole = due.len() == request.gates.len();
                self.in_gate_checkout(&candidate, &circumstances.tree, &due, is_whole, called_off).await?
            }
            Placement::Workspace => in_workspace(workspace, tree, &due, request.subject, called_off).await?,
        };
        let Some(verdict) = verdict else { return Ok(None) };
        self.remember(&workspace.scope(), &circumstances, &due, &verdict.runs);
        if self.placement() == Placement::GateCheckout {
            take_rewrites(workspace, tree, &verdict).await?;
        }
        Ok(Some(verdict))
    }

    /// Gates a commit in a gate checkout, and touches no workspace.
    pub(super) async fn judge_commit(&self, commit: &CommitId, request: &Request<'_>) -> Result<Verdict> {
        let circumstances = self.in_checkout(self.checkout.keys.of(self.checkout.git(), &commit.tree()).await?);
        let due = self.passes.borrow().due(request.gates, &circumstances, request.cache);
        if due.is_empty() {
            return Ok(Verdict::default());
        }
        let scope = EventScope::default();
        let candidate = Candidate { parent: commit.clone(), tree: commit.tree(), scope, subject: request.subject };
        let verdict = self.in_gate_checkout(&candidate, &circumstances.tree, &due, false, pin!(pending())).await?;
        let verdict = verdict.context("the gates were called off")?;
        self.remember(&candidate.scope, &circumstances, &due, &verdict.runs);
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
        let circumstances = self.circumstances(workspace, snapshot::key_of(workspace, tree).await?);
        let runs = match self.placement() {
            Placement::GateCheckout => {
                let candidate = candidate_of(workspace, tree, GateSubject::Task).await?;
                let runs = self.commands_in_gate_checkout(&candidate, &circumstances.tree, gates, commands).await?;
                reconcile::after_absence(workspace, tree).await?;
                runs
            }
            Placement::Workspace => commands_in_workspace(workspace, tree, commands).await?,
        };
        self.remember(&workspace.scope(), &circumstances, commands, &runs);
        Ok(runs)
    }

    /// Whether every binding gate is remembered to have passed on this tree.
    pub(super) fn has_passed(&self, workspace: &Workspace, key: &TreeKey, gates: &[Gate], cache: CachePolicy) -> bool {
        let circumstances = self.circumstances(workspace, key.clone());
        gates.iter().all(|gate| gate.is_advisory || self.passes.borrow().has_passed(gate, &circumstances, cache))
    }

    /// Whether any of the gates has failed on this tree in this process.
    pub(super) fn has_failed(&self, workspace: &Workspace, key: &TreeKey, gates: &[Gate]) -> bool {
        let circumstances = self.circumstances(workspace, key.clone());
        gates.iter().any(|gate| self.passes.borrow().has_failed(gate, &circumstances))
    }

    pub(super) fn drop_caches(&self) {
        self.slots.start_afresh();
    }

    fn circumstances(&self, workspace: &Workspace, tree: TreeKey) -> Circumstances {
        let parallel = &self.session().settings.parallel;
        match self.placement() {
            Placement::GateCheckout => self.in_checkout(tree),
            Placement::Workspace => {
                let surroundings = json!(workspace.is_private().then_some((&parallel.setup, &parallel.copy)));
                Circumstances { tree, surroundings }
            }
        }
    }

    fn in_checkout(&self, tree: TreeKey) -> Circumstances {
        let parallel = &self.session().settings.parallel;
        Circumstances { tree, surroundings: json!(["gate checkout", parallel.setup, parallel.copy]) }
    }

    fn remember(&self, scope: &EventScope, circumstances: &Circumstances, gates: &[Gate], runs: &[CommandRun]) {
        for (gate, run) in gates.iter().zip(runs) {
            let is_flaky = self.passes.borrow_mut().record(gate, circumstances, run.passed);
            if is_flaky {
                self.session().emit(scope, Event::GateFlaky { gate: gate.name.clone(), entry: gate.entry.clone() });
            }
        }
    }

    /// `is_whole` says that no gate was spared, so that the checkout is left with all that they build.
    async fn in_gate_checkout(
        &self,
        candidate: &Candidate,
        key: &TreeKey,
        gates: &[Gate],
        is_whole: bool,
        mut called_off: Pin<&mut impl Future<Output = ()>>,
    ) -> Result<Option<Verdict>> {
        let Some(lease) = unless(called_off.as_mut(), self.slots.lease(key)).await else { return Ok(None) };
        let mut lease = lease?;
        lease.slot.built_from = None;
        let checkout = lease.slot.load(&self.checkout, candidate).await?;
        if let Some(failure) = checkout.prepare(candidate).await? {
            return Ok(Some(Verdict { failure: Some(failure), ..Verdict::default() }));
        }
        let folder = checkout.folder(candidate);
        let Some(verdict) = unless(called_off, folder.run_gates(self.session(), gates)).await else { return Ok(None) };
        let mut verdict = verdict?;
        verdict.rewrites = checkout.rewrites(candidate, verdict.failure.is_none()).await?;
        lease.slot.built_from = is_whole.then(|| key.clone());
        Ok(Some(verdict))
    }

    async fn commands_in_gate_checkout(
        &self,
        candidate: &Candidate,
        key: &TreeKey,
        gates: &[Gate],
        commands: &[Gate],
    ) -> Result<Vec<CommandRun>> {
        let mut lease = self.slots.lease(key).await?;
        let is_built = lease.slot.built_from.take().as_ref() == Some(key);
        let checkout = lease.slot.load(&self.checkout, candidate).await?;
        // The caller has the verdict of the set-up and the gates already. They run for what they leave behind.
        checkout.prepare(candidate).await?;
        let folder = checkout.folder(candidate);
        if !is_built {
            folder.run_gates(self.session(), gates).await?;
        }
        folder.run_each(self.session(), commands).await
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
    reconcile::after_absence(workspace, tree).await?;
    if verdict.failure.is_some() || verdict.rewrites.is_empty() {
        return Ok(());
    }
    let mut rewrites = verdict.rewrites.clone();
    let paths: Vec<String> = rewrites.iter().map(|rewrite| rewrite.path.clone()).collect();
    let on_disk = workspace.git.versions_on_disk(tree, &paths).await?;
    rewrites.retain(|rewrite| {
        let is_untouched = on_disk.iter().any(|(path, version)| *path == rewrite.path && *version == rewrite.from);
        is_untouched && !workspace.checkout.bookkeeping.holds(&rewrite.path)
    });
    workspace.forget_changes();
    workspace.git.apply(&rewrites).await
}

async fn in_workspace(
    workspace: &mut Workspace,
    tree: &TreeId,
    gates: &[Gate],
    subject: GateSubject,
    called_off: Pin<&mut impl Future<Output = ()>>,
) -> Result<Option<Verdict>> {
    let folder = GateFolder::of_workspace(workspace, subject).await?;
    let verdict = unless(called_off, folder.run_gates(workspace.session(), gates)).await.transpose()?;
    let base = workspace.assignment.base.clone();
    if workspace.git.head().await? != base {
        // Reconciling takes a gate's commits back, and lets the user's stand.
        reconcile::reconcile(workspace).await?;
        if workspace.assignment.base == base {
            rollback::revert_to(workspace, tree, "committed by a gate").await?;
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
) -> Result<Vec<CommandRun>> {
    let folder = GateFolder::of_workspace(workspace, GateSubject::Task).await?;
    let runs = folder.run_each(workspace.session(), commands).await?;
    rollback::revert_to(workspace, tree, "changed by a verification command").await?;
    Ok(runs)
}
