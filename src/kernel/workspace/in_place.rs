//! Keeps the user's commits, stash, files and index whole while agents and commands run in their tree.

use std::collections::HashSet;

use anyhow::Result;

use super::overwriting::{Watched, park_versions};
use super::own_commits::OwnCommits;
use super::parked::Parked;
use super::{LastWriter, Workspace};
use crate::formats::plain_text::listed;
use crate::git::{Status, short};
use crate::kernel::checkout::foreign::{self, ForeignVersions};
use crate::kernel::checkout::history::{self, Switch};
use crate::kernel::checkout::ownership::Owner;
use crate::model::ids::{CommitId, Entry};
use crate::store::files;

/// The status of the user's tree, once what `writer` had no right to do is undone.
pub(super) async fn corrected_status(workspace: &mut Workspace, writer: LastWriter) -> Result<Status> {
    let git = workspace.checkout.git().clone();
    let mut status = git.status().await?;
    if status.branch != workspace.checkout.branch.name() {
        return_to_the_branch(workspace, writer).await?;
        status = git.status().await?;
    }
    let mut stashed = Vec::new();
    if writer == LastWriter::Agent {
        quit_unfinished_operation(workspace).await?;
        let stash = workspace.checkout.ownership.borrow().stash.clone();
        stashed = foreign::put_stash_back(&git, workspace.layout(), &stash, &status).await?;
    }
    let mut is_stale = settle_commits(workspace, &status.head, writer, !stashed.is_empty()).await?;
    if !stashed.is_empty() {
        workspace.warn(
            "an entry of your stash was taken out during the agent's call; it is put back, and is no part of the work",
        );
        undo_foreign(workspace, stashed).await?;
        is_stale = true;
    }
    // A file that holds both the agent's edits and the user's can be neither committed nor left out.
    let shared = workspace.checkout.shared.take();
    workspace.assignment.user_files.extend(git.versions_on_disk(&status.head.tree(), &shared).await?);
    is_stale |= restore_user_files(workspace, writer).await?;
    if is_stale {
        status = git.status().await?;
    }
    let modified = |path: &str| files::modified(&git.file(path));
    let repairs = workspace.checkout.ownership.borrow().index_repairs(&status.changes, modified);
    if repairs.is_empty() {
        return Ok(status);
    }
    git.set_entries(&repairs).await?;
    git.status().await
}

/// Notes the stash before an agent's call, so that `corrected_status` and the reaper can put it back.
pub(super) async fn remember_stash(workspace: &Workspace) -> Result<()> {
    let stash = workspace.checkout.git().stash(workspace.layout()).await?;
    let mut ownership = workspace.checkout.ownership.borrow_mut();
    if ownership.stash != stash {
        ownership.stash = stash;
        ownership.save(workspace.session().store())?;
    }
    Ok(())
}

pub(super) async fn quit_unfinished_operation(workspace: &Workspace) -> Result<()> {
    if let Some(operation) = workspace.git()?.unfinished_operation(workspace.layout()).await? {
        workspace.warn(format!("the agent left a git {operation} unfinished; its files are taken as they are"));
        workspace.git()?.quit_operation(operation).await?;
    }
    Ok(())
}

/// Undoes an agent's switch of branches. One that the user made ends the run, with everything left as it is.
async fn return_to_the_branch(workspace: &mut Workspace, writer: LastWriter) -> Result<()> {
    let git = workspace.checkout.git().clone();
    let moves = git.head_moves().await?;
    let (LastWriter::Agent, Switch::ByUs(arrival)) = (writer, history::last_switch(&moves)) else {
        return Err(workspace.checkout.branch.left_by_the_user().into());
    };
    quit_unfinished_operation(workspace).await?;
    workspace.warn("the agent switched branches; its changes are taken back to where the run began");
    git.point_head(workspace.checkout.branch.name().as_deref(), &workspace.assignment.base).await?;
    let tip = git.head().await?;
    let mut own = OwnCommits::among(&moves, &workspace.assignment.base, &tip);
    if git.is_ancestor(&own.floor, &tip).await? {
        build_on(workspace, &own.floor)?;
    } else {
        // The user's commit is on another branch.
        own.floor = workspace.assignment.base.clone();
    }
    own.take_back(&git).await?;
    match arrival {
        Some(arrival) => undo_other_branch(workspace, &tip, arrival).await,
        None => Ok(()),
    }
}

/// Takes out of the work the files that came with a checkout of `arrival`, made from `left`.
pub(super) async fn undo_other_branch(workspace: &mut Workspace, left: &CommitId, arrival: &CommitId) -> Result<()> {
    let differences = workspace.git()?.differences(&left.tree(), &arrival.tree()).await?;
    undo_foreign(workspace, differences.into_iter().map(|difference| (difference.path, difference.to)).collect()).await
}

async fn undo_foreign(workspace: &mut Workspace, versions: Vec<Entry>) -> Result<()> {
    let foreign = ForeignVersions::new(versions, &workspace.checkout.ownership.borrow());
    let mixed = foreign.undo(workspace.git()?, &workspace.assignment.base).await?;
    workspace.assignment.user_files.extend(mixed);
    workspace.save()
}

/// Lets the user's commits stand, and takes back those of ours that must not, keeping their content.
/// Says whether it moved HEAD.
async fn settle_commits(
    workspace: &mut Workspace,
    head: &CommitId,
    writer: LastWriter,
    must_fold: bool,
) -> Result<bool> {
    if *head == workspace.assignment.base {
        return Ok(false);
    }
    if writer == LastWriter::Nobody {
        // They are the user's, or those of an agent before a restart, which the hand-back has let stand.
        workspace.files.has_agent_commits = true;
        build_on(workspace, head)?;
        return Ok(false);
    }
    let git = workspace.checkout.git().clone();
    let moves = git.head_moves().await?;
    let own = OwnCommits::among(&moves, &workspace.assignment.base, head);
    let (base, is_verified) = (&own.floor, workspace.assignment.is_verified);
    if is_verified && history::has_own_commit_below(&moves, &workspace.assignment.base, base) {
        let commit = short(base);
        workspace.warn(format!("your commit {commit} builds on one of the agent's that no gate has judged; both stay"));
    }
    build_on(workspace, base)?;
    if head == base {
        return Ok(false);
    }
    if !must_fold
        && !is_verified
        && own.are_harmless(&git, |path, is_old| is_the_users(workspace, path, is_old)).await?
    {
        if writer == LastWriter::Agent {
            workspace.files.has_agent_commits = true;
            let commits = git.line_of_commits(base, head).await?;
            workspace.assignment.agent_commits.extend(commits.into_iter().map(|commit| commit.id));
        }
        build_on(workspace, head)?;
        return Ok(false);
    }
    if !git.is_ancestor(base, head).await? {
        workspace.warn("the agent rewrote history; the commits are put back, and its files are taken as they are");
    }
    if !history::is_known(&moves, head) {
        let kept = Parked::of_commit(&git, &git, head, base).await?.reference;
        workspace
            .warn(format!("without a reflog your commits look like the agent's, so those taken back are on {kept}"));
    }
    own.take_back(&git).await
}

fn build_on(workspace: &mut Workspace, commit: &CommitId) -> Result<()> {
    if workspace.assignment.base == *commit {
        return Ok(());
    }
    workspace.assignment.base = commit.clone();
    workspace.assignment.start = None;
    workspace.save()
}

pub fn is_the_users(workspace: &Workspace, path: &str, is_committed: bool) -> bool {
    let checkout = &workspace.checkout;
    workspace.files.artifacts.owner(&checkout.ownership.borrow(), checkout.git(), path, is_committed) == Owner::User
}

/// Puts the user's files back, and keeps the changed versions. Says whether there were any.
async fn restore_user_files(workspace: &mut Workspace, writer: LastWriter) -> Result<bool> {
    const WHY: &str = "changes to the user's uncommitted files";
    let checkout = workspace.checkout.clone();
    if checkout.ownership.borrow().user.is_empty() {
        return Ok(false);
    }
    let changed = checkout.with_user_files(|user_files, ownership| user_files.changed(ownership)).await;
    if changed.is_empty() {
        return Ok(false);
    }
    let watched = Watched::open(workspace, &changed);
    let versions = workspace.checkout.git().versions_on_disk(&workspace.assignment.base.tree(), &changed).await?;
    if writer == LastWriter::Agent {
        let changed: HashSet<&String> = changed.iter().collect();
        let mut earlier: Vec<Entry> =
            workspace.assignment.user_files.extract_if(.., |(path, _)| changed.contains(path)).collect();
        earlier.retain(|entry| !versions.contains(entry));
        park_versions(workspace, &earlier, WHY).await?;
        workspace.assignment.user_files.extend(versions);
        workspace.save()?;
    } else {
        park_versions(workspace, &versions, WHY).await?;
    }
    let paths = changed.clone();
    let lost = checkout.with_user_files(move |user_files, ownership| user_files.restore(ownership, &paths)).await?;
    watched.park_late_edits(workspace).await?;
    let restored = listed(changed.iter().filter(|path| !lost.contains(*path)));
    if !restored.is_empty() {
        workspace.warn(format!("restored your uncommitted {restored}"));
    }
    if !lost.is_empty() {
        workspace.warn(format!("{} changed, and no copy is kept of folders and of what is too large", listed(lost)));
    }
    Ok(true)
}
