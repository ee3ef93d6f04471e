//! Brings sealed work to the gates. Only in a borrowed tree do they need the workspace, since they run among its files.

use anyhow::Result;
use futures_util::future::LocalBoxFuture;

use super::reconcile::{before_command, reconcile};
use super::sealing::seal;
use super::{Workspace, private, rollback, shelf};
use crate::ecosystems;
use crate::kernel::checkout::work::Work;
use crate::kernel::gate::Gate;
use crate::kernel::gate::execution::{GateFolder, Verdict, base_variable};
use crate::kernel::gate::judging::{BorrowedTree, Gates};
use crate::kernel::gate::runner::GateRunner;
use crate::kernel::night::coordinator::CalledOff;
use crate::kernel::session::budget;
use crate::model::event::GateSubject;
use crate::model::ids::Treeish;

/// Seals the work and runs `step` on it. That begins again if the user commits in a borrowed tree meanwhile.
pub async fn with_gates<T>(
    runner: &GateRunner,
    workspace: &mut Workspace,
    mut step: impl AsyncFnMut(&mut Gates<'_>, &Work) -> Result<T>,
) -> Result<T> {
    loop {
        let work = seal(workspace).await?;
        private::release(workspace).await?;
        let mut gates = Gates { failures: workspace.record.failures, ..Gates::in_checkouts(runner, workspace.scope()) };
        if !workspace.is_private() {
            gates.borrowed = Some(&mut *workspace);
        }
        let result = step(&mut gates, &work).await;
        workspace.record.failures = gates.failures;
        match result {
            Err(error) if error.is::<CalledOff>() => budget::check_time(runner.session())?,
            result => return result,
        }
    }
}

/// The user's tree as a place for commands, which see the files that git ignores too.
pub async fn folder(workspace: &mut Workspace, subject: GateSubject) -> Result<GateFolder> {
    before_command(workspace).await?;
    let mut environment = workspace.environment();
    environment.push(("AGENTIC_SLOT".into(), "1".into()));
    environment.push(base_variable(&workspace.assignment.base));
    Ok(GateFolder { directory: workspace.git()?.directory.clone(), environment, scope: workspace.scope(), subject })
}

impl BorrowedTree for Workspace {
    fn run<'a>(
        &'a mut self,
        tree: &'a Treeish,
        gates: &'a [Gate],
        subject: GateSubject,
    ) -> LocalBoxFuture<'a, Result<Verdict>> {
        Box::pin(async move {
            let base = self.assignment.base.clone();
            let verdict = if seal(self).await?.key == self.checkout.key_of(tree).await? {
                on_the_files(self, gates, subject).await?
            } else {
                let step = async |chore: &mut Workspace| on_another_tree(chore, tree, gates, subject).await;
                shelf::without_the_work(self, "Run the gates on another tree", step).await?
            };
            if self.assignment.base == base { Ok(verdict) } else { Err(CalledOff.into()) }
        })
    }
}

async fn on_the_files(workspace: &mut Workspace, gates: &[Gate], subject: GateSubject) -> Result<Verdict> {
    let given = seal(workspace).await?;
    let mut folder = folder(workspace, subject).await?;
    // Two trees in a row can have a file of the same size and time, so neither may find what was cached for the other.
    let own_caches = subject.is_variant().then(tempfile::tempdir).transpose()?;
    if let Some(own) = &own_caches {
        let caches = ecosystems::each(|it| it.builds.careless_cache.as_slice());
        folder.environment.extend(caches.map(|cache| (cache.moved_by.into(), own.path().into())));
    } else {
        folder.environment.extend(ecosystems::careless_caches_off());
    }
    let mut verdict = folder.run_gates(workspace.session(), gates).await?;
    let has_moved = workspace.session().repository.head().await? != given.base;
    // Reconciling takes a gate's commits back, and lets the user's stand.
    reconcile(workspace).await?;
    if has_moved && workspace.assignment.base == given.base {
        rollback::revert_to(workspace, &given.tree, "committed by a gate").await?;
    }
    let left = seal(workspace).await?;
    verdict.rewritten = (verdict.failure.is_none() && left.key != given.key).then_some(left.tree);
    Ok(verdict)
}

async fn on_another_tree(
    chore: &mut Workspace,
    tree: &Treeish,
    gates: &[Gate],
    subject: GateSubject,
) -> Result<Verdict> {
    let other = Work::new(&chore.checkout, &chore.assignment.base, tree).await?;
    chore.git()?.apply(&other.changes).await?;
    chore.forget_changes();
    let verdict = on_the_files(chore, gates, subject).await;
    // Git has that tree already.
    chore.assignment.parked = Some(other.tree.into());
    rollback::restore(chore).await?;
    Ok(Verdict { rewritten: None, ..verdict? })
}
