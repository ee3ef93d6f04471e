//! The checks that need no model: what no task may change, and then the gates on exactly the tree to be committed.

use anyhow::Result;

use super::rejection::Rejection;
use super::secrets;
use crate::formats::plain_text::listed;
use crate::kernel::checkout::UserCheckout;
use crate::kernel::gate::judging::{Passed, Request};
use crate::kernel::gate::passes::CachePolicy;
use crate::kernel::gate::runner::{Candidate, GateRunner};
use crate::kernel::gate::{Gate, GateFailure, ParentVerdict};
use crate::kernel::night::blame::Risk;
use crate::kernel::session::command::CommandRun;
use crate::kernel::workspace::gating::with_gates;
use crate::kernel::workspace::reconcile::reconcile;
use crate::kernel::workspace::sealing::seal;
use crate::kernel::workspace::{Workspace, lifecycle};
use crate::model::event::GateSubject;
use crate::model::ids::Treeish;
use crate::model::workflow::Workflow;

pub enum Checked {
    /// The tree that passed is the work in hand.
    Passed(Passed),
    Rejected(Rejection),
}

pub async fn check(runner: &GateRunner, workspace: &mut Workspace, gates: &[Gate]) -> Result<Checked> {
    Ok(check_and_log(runner, workspace, gates, CachePolicy::Any).await?.0)
}

/// Checks the work, and returns each gate that has run too.
pub(super) async fn check_and_log(
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
    cache: CachePolicy,
) -> Result<(Checked, Vec<CommandRun>)> {
    if let Some(rejection) = policy_violation(workspace).await? {
        return Ok((Checked::Rejected(rejection), Vec::new()));
    }
    let is_last_try = workspace.assignment.is_blamed && !workspace.task().is_chore();
    let request = Request::new(gates, GateSubject::Task, if is_last_try { Risk::Task } else { Risk::Repair });
    let (passed, given, runs) = with_gates(runner, workspace, async |gates, work| {
        let request = Request { cache, compared_with: Some(&work.base), ..request };
        let passed = gates.pass(&Candidate::of_work(work), request).await?;
        Ok((passed, work.clone(), std::mem::take(&mut gates.runs)))
    })
    .await?;
    let passed = match passed {
        Ok(passed) => passed,
        Err(failure) => {
            // `run` has other tasks to go on with, so it asks the user about this one.
            if workspace.session().workflow != Workflow::Run || workspace.task().is_chore() {
                failure.halt_if_refused()?;
            }
            // A pass does not clear this: the same work may fail again on a newer tip, and would get no second repair.
            workspace.assignment.is_blamed |= failure.parent != ParentVerdict::TurnedRed;
            let failure = GateFailure { surroundings: workspace.left_out().to_owned(), ..failure };
            return Ok((Checked::Rejected(Rejection::Red(failure)), runs));
        }
    };
    if seal(workspace).await?.key != *passed.key() {
        lifecycle::replace_work(workspace, &given.base, passed.tree()).await?;
    }
    let rejection = if given.key == *passed.key() { None } else { policy_violation(workspace).await? };
    Ok((rejection.map_or(Checked::Passed(passed), Checked::Rejected), runs))
}

/// What the work does that no task may, whatever the gates say.
pub async fn policy_violation(workspace: &mut Workspace) -> Result<Option<Rejection>> {
    let work = seal(workspace).await?;
    match needed_user_files(workspace).or(workspace.objection().map(|it| Rejection::Forbidden(it.to_owned()))) {
        Some(rejection) => Ok(Some(rejection)),
        None => violation_in(&workspace.checkout, &work.base.tree(), &work.tree).await,
    }
}

/// What a change from `parent` to `tree` does that no task may.
pub async fn violation_in(checkout: &UserCheckout, parent: &Treeish, tree: &Treeish) -> Result<Option<Rejection>> {
    let settings = &checkout.session.settings;
    let config = settings.config_in_tree();
    let is_protected = |path: &String| {
        !checkout.bookkeeping.holds(path) && (settings.verify.protect.is_match(path) || Some(path) == config.as_ref())
    };
    let changes = checkout.git().differences(parent, tree).await?;
    let protected = listed(changes.into_iter().map(|change| change.path).filter(is_protected));
    if !protected.is_empty() {
        return Ok(Some(Rejection::Forbidden(format!("it changes {protected}, which no task may change"))));
    }
    secrets::rejection(&checkout.session, parent, tree).await
}

/// The part of that policy which holds without verification too.
pub async fn unverified_violation(workspace: &mut Workspace) -> Result<Option<Rejection>> {
    let session = workspace.checkout.session.clone();
    let may_leak =
        |path: &str| session.settings.commits.enabled && session.repository.git.may_leak(&session.secrets, path);
    let is_suspect = reconcile(workspace).await?.work.iter().any(|change| may_leak(&change.path));
    if is_suspect && needed_user_files(workspace).is_none() {
        let work = seal(workspace).await?;
        return secrets::rejection(&session, &work.base.tree(), &work.tree).await;
    }
    Ok(needed_user_files(workspace))
}

/// The rejection of work that changed uncommitted files of the user's, which have been put back.
pub fn needed_user_files(workspace: &Workspace) -> Option<Rejection> {
    let paths: Vec<String> = workspace.assignment.user_files.iter().map(|(path, _)| path.clone()).collect();
    (!paths.is_empty()).then_some(Rejection::UserFiles(paths))
}
