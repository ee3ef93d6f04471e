//! The checks that need no model: what no task may change, and then the gates on exactly the tree to be committed.

use anyhow::Result;

use super::rejection::Rejection;
use super::secrets;
use crate::formats::plain_text::listed;
use crate::git::Change;
use crate::host::links::real_path;
use crate::kernel::gate::passes::CachePolicy;
use crate::kernel::gate::runner::{GateRunner, Placement, Request};
use crate::kernel::gate::{Gate, GateFailure, inquiry};
use crate::kernel::session::budget;
use crate::kernel::session::command::CommandRun;
use crate::kernel::workspace::reconcile::reconcile;
use crate::kernel::workspace::snapshot::{key_of, stage_work};
use crate::kernel::workspace::{Workspace, left_out, rollback};
use crate::model::event::GateSubject;
use crate::model::ids::{TreeId, TreeKey};

pub enum Checked {
    /// The tree that passed is staged.
    Passed {
        tree: TreeId,
        key: TreeKey,
    },
    Rejected(Rejection),
}

pub async fn check(runner: &GateRunner, workspace: &mut Workspace, gates: &[Gate]) -> Result<Checked> {
    check_and_log(runner, workspace, gates, CachePolicy::Any, &mut Vec::new()).await
}

/// The same, and it adds each gate that it runs to `log`.
pub(super) async fn check_and_log(
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
    cache: CachePolicy,
    log: &mut Vec<CommandRun>,
) -> Result<Checked> {
    let mut has_taken_changes = false;
    loop {
        if let Some(rejection) = policy_violation(workspace).await? {
            return Ok(Checked::Rejected(rejection));
        }
        let base = workspace.assignment.base.clone();
        let tree = stage_work(workspace).await?;
        let key = key_of(workspace, &tree).await?;
        let verdict =
            inquiry::judge(runner, workspace, &tree, &Request { gates, cache, subject: GateSubject::Task }).await?;
        log.extend(verdict.runs);
        if let Some(failure) = verdict.failure {
            return Ok(Checked::Rejected(red(runner, workspace, failure).await?));
        }
        let has_unstaged = reconcile(workspace).await?.work.iter().any(|change| change.is_unstaged);
        if workspace.assignment.base != base {
            // The user has committed meanwhile, so this is no longer the tree to be committed.
            budget::check_time(workspace.session())?;
            continue;
        }
        if !has_unstaged && verdict.rewrites.is_empty() {
            return Ok(Checked::Passed { tree, key });
        }
        if has_taken_changes {
            // A gate changes the files every time. What passed is the tree that it was given.
            rollback::revert_to(workspace, &tree, "changed again by a gate").await?;
            stage_work(workspace).await?;
            return Ok(Checked::Passed { tree, key });
        }
        has_taken_changes = true;
        workspace.info("a gate changed files; taking its changes and gating again");
    }
}

/// Work that is red in a gate checkout may pass where it was done, so the fixer is told how the two differ.
async fn red(runner: &GateRunner, workspace: &Workspace, mut failure: GateFailure) -> Result<Rejection> {
    if runner.placement() == Placement::GateCheckout {
        failure.surroundings = left_out::describe(workspace).await?;
    }
    Ok(Rejection::Red(failure))
}

/// What the work does that no task may, whatever the gates say.
pub async fn policy_violation(workspace: &mut Workspace) -> Result<Option<Rejection>> {
    let session = workspace.checkout.session.clone();
    let config = session.settings.config_in_tree();
    let git = workspace.git.clone();
    let work = &reconcile(workspace).await?.work;
    // Once it has landed, whatever reads that file in the user's checkout would follow it.
    let leads_out =
        |change: &&Change| git.is_sandboxed() && !real_path(&git.entry(&change.path)).starts_with(&git.directory);
    if let Some(link) = work.iter().filter(|change| !change.is_deleted).find(leads_out) {
        return Ok(Some(Rejection::Forbidden(format!(
            "it makes {} a link that leads out of the repository",
            link.path
        ))));
    }
    let is_protected =
        |path: &&String| session.settings.verify.protect.is_match(path) || Some(*path) == config.as_ref();
    let protected = listed(work.iter().map(|change| &change.path).filter(is_protected));
    let sentence = if protected.is_empty() {
        let submodule = work.iter().find(|change| change.is_dirty_submodule);
        submodule.map(|change| format!("it leaves uncommitted changes inside the submodule {}", change.path))
    } else {
        Some(format!("it changes {protected}, which no task may change"))
    };
    match needed_user_files(workspace).or(sentence.map(Rejection::Forbidden)) {
        Some(rejection) => Ok(Some(rejection)),
        None => secrets::rejection(workspace).await,
    }
}

/// The part of that policy which holds without verification too.
pub async fn unverified_violation(workspace: &mut Workspace) -> Result<Option<Rejection>> {
    match needed_user_files(workspace) {
        None if workspace.session().settings.commits.enabled => secrets::rejection(workspace).await,
        rejection => Ok(rejection),
    }
}

/// The rejection of work that changed uncommitted files of the user's, which have been put back.
pub fn needed_user_files(workspace: &Workspace) -> Option<Rejection> {
    let paths: Vec<String> = workspace.assignment.user_files.iter().map(|(path, _)| path.clone()).collect();
    (!paths.is_empty()).then_some(Rejection::UserFiles(paths))
}
