//! What is done only to a workspace in a private repository: setting it up, and putting trees into it.

use std::rc::Rc;
use std::time::SystemTime;

use anyhow::{Result, bail};

use super::reconcile::{before_command, reconcile};
use super::rescue::keep_ignored_files;
use super::{Home, Private, Workspace};
use crate::formats::plain_text::listed;
use crate::git::Merge;
use crate::kernel::checkout::UserCheckout;
use crate::kernel::checkout::private::{PrivateRepository, Purpose, registry, setup};
use crate::kernel::session::patience::Patience;
use crate::model::event::GateSubject;
use crate::model::ids::{CommitId, TreeId};
use crate::store::files;

/// Makes a workspace for a worker, on the tip of the branch. It is used for task after task, so that caches stay warm.
pub async fn create(checkout: &Rc<UserCheckout>, number: usize, worker: usize) -> Result<Workspace> {
    let tip = checkout.branch.tip().await?;
    let mut repository = PrivateRepository::create(checkout, Purpose::Workspace { number, worker }, &tip).await?;
    repository.set_files(&tip.tree()).await?;
    repository.isolate().await?;
    let rule_files = repository.copy_rule_files().await?;
    let has_rule_files = !rule_files.is_empty();
    let private =
        Private { repository, rule_files, prepared_at: SystemTime::now(), work_at_home: None, merge_at_home: None };
    let mut workspace = Workspace::new(checkout, Home::Private(private.into()), worker, tip);
    if has_rule_files {
        // Those that git does not ignore are no more work than what a command makes.
        workspace.files.last_writer = super::LastWriter::Command;
        reconcile(&mut workspace).await?;
    }
    if !prepare(&mut workspace).await? {
        mark_prepared(&mut workspace)?;
    }
    Ok(workspace)
}

fn parts(workspace: &mut Workspace) -> Result<&mut Private> {
    match &mut workspace.home {
        Home::Private(private) => Ok(private),
        Home::InPlace(_) => bail!("the user's working tree was taken for a private repository"),
    }
}

/// Runs the set-up if it is due for the base, which must be checked out. Says whether it was.
pub(super) async fn prepare(workspace: &mut Workspace) -> Result<bool> {
    let Some(due) = setup::due(&parts(workspace)?.repository).await? else { return Ok(false) };
    before_command(workspace).await?;
    let session = workspace.checkout.session.clone();
    // From here on, what agents have written could not be told from what the set-up makes.
    let bookkeeping = &workspace.checkout.bookkeeping.paths;
    if let Some(note) = keep_ignored_files(&session.repository, bookkeeping, &workspace.git.directory).await? {
        session.warn(note);
    }
    let scope = workspace.scope();
    let mut patience = Patience::of(&session);
    while let Some(run) = setup::run(&mut parts(workspace)?.repository, &due, &scope, GateSubject::Task).await? {
        // A command that has worked tonight most likely lacks only its registry.
        let may_recover = setup::has_ever_passed(&workspace.checkout).await;
        if !may_recover || !patience.pause(&session, &scope, "`parallel.setup` fails").await? {
            return Err(setup::failed(&run.output).into());
        }
    }
    reconcile(workspace).await?;
    // What the set-up did to tracked files is no part of any task.
    let base = workspace.assignment.base.tree();
    set_files(workspace, &base).await?;
    mark_prepared(workspace)?;
    Ok(true)
}

fn mark_prepared(workspace: &mut Workspace) -> Result<()> {
    let marker = registry::prepared_marker(&workspace.git.directory);
    files::remove(&marker)?;
    files::replace(&marker, b"")?;
    let private = parts(workspace)?;
    private.prepared_at = files::modified(&marker).unwrap_or_else(SystemTime::now);
    private.repository.restore_config()
}

/// Puts the workspace on `commit` with the files of `tree`, and the user's copy of the bookkeeping.
pub(super) async fn check_out(workspace: &mut Workspace, commit: &CommitId, tree: &TreeId) -> Result<()> {
    let git = workspace.git.clone();
    // An edit that the last agent hid from git would outlast the checkout.
    git.stop_overlooking(&git.overlooked().await?).await?;
    point_at(workspace, commit)?;
    set_files(workspace, tree).await?;
    let checkout = workspace.checkout.clone();
    // Shelved work may hold the agent's tick, which a copy would wipe out.
    let has_own = |path: &str| *tree != commit.tree() && checkout.bookkeeping.is_committed(path);
    for path in checkout.bookkeeping.paths.iter().filter(|path| !has_own(path)) {
        copy_bookkeeping(workspace, path).await?;
    }
    Ok(())
}

/// Brings a private workspace's copy of a bookkeeping file up to date. In place there is only the one.
pub async fn copy_bookkeeping(workspace: &Workspace, path: &str) -> Result<()> {
    if !workspace.is_private() {
        return Ok(());
    }
    let document = workspace.checkout.bookkeeping.read(path).await?;
    write_bookkeeping(workspace, path, document.map(Vec::from).as_deref())
}

/// A private copy never counts, so it need not survive a power cut.
pub fn write_bookkeeping(workspace: &Workspace, path: &str, content: Option<&[u8]>) -> Result<()> {
    let file = workspace.git.entry(path);
    let leads_out = file != workspace.git.file(path);
    if file.is_dir() || leads_out || content.is_none() {
        files::remove(&file)?;
    }
    match content {
        Some(bytes) => files::overwrite(&file, bytes),
        None => Ok(()),
    }
}

/// Moves HEAD, and leaves the index and the files alone.
pub fn point_at(workspace: &mut Workspace, commit: &CommitId) -> Result<()> {
    workspace.forget_changes();
    parts(workspace)?.repository.point_at(commit)
}

/// Makes the files match `tree`. What they held must be shelved or parked.
pub async fn set_files(workspace: &mut Workspace, tree: &TreeId) -> Result<()> {
    workspace.forget_changes();
    parts(workspace)?.repository.set_files(tree).await
}

/// The same without the submodules, as a merge needs it.
async fn set_index_and_files(workspace: &mut Workspace, tree: &TreeId) -> Result<()> {
    workspace.forget_changes();
    let repository = &parts(workspace)?.repository;
    repository.force_tree(&repository.git, tree).await
}

/// Merges `work`, which is staged and was done on the base, onto another tree, and leaves the result in the files.
pub async fn merge_onto(workspace: &mut Workspace, work: &TreeId, other: &TreeId) -> Result<Merge> {
    set_index_and_files(workspace, other).await?;
    let merge = workspace.git.merge_trees(&workspace.assignment.base.tree(), other, work).await?;
    if let Merge::Clean { tree, joined } = &merge {
        if !joined.is_empty() {
            workspace.info(format!("this task and other work both added to {}; all entries are kept", listed(joined)));
        }
        let base = workspace.assignment.base.clone();
        let private = parts(workspace)?;
        private.repository.follow_submodules().await?;
        private.merge_at_home = None;
        private.repository.send_tree_home(tree, &base, "merge").await?;
        private.merge_at_home = Some(tree.clone());
    }
    Ok(merge)
}

/// Sees to it that the user's repository has `tree`, where gate checkouts and other workspaces find it.
pub async fn send_home(workspace: &mut Workspace, tree: &TreeId) -> Result<()> {
    let base = workspace.assignment.base.clone();
    let Home::Private(private) = &mut workspace.home else { return Ok(()) };
    let is_at_home = [&private.work_at_home, &private.merge_at_home].iter().any(|held| held.as_ref() == Some(tree));
    if !is_at_home && *tree != base.tree() {
        private.work_at_home = None;
        private.repository.send_tree_home(tree, &base, "work").await?;
        private.work_at_home = Some(tree.clone());
    }
    Ok(())
}
