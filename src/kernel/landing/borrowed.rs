//! One `git commit` of the work and the bookkeeping in the user's tree, with their hooks.

use std::collections::HashSet;

use anyhow::Result;

use super::commit::{Commit, Committer, ENDLESS_HOOK};
use super::inspection::{HookOutcome, changed_since_written, inspect};
use crate::formats::plain_text::listed;
use crate::git::{Change, Git};
use crate::host::process::Captured;
use crate::kernel::checkout::bookkeeping::Edit;
use crate::kernel::gate::judging::Passed;
use crate::kernel::workspace::changes::Changes;
use crate::kernel::workspace::reconcile::reconcile;
use crate::kernel::workspace::{Home, Workspace};
use crate::model::ids::Entry;
use crate::store::files;

const LARGEST_NEW_FILE: u64 = 500 << 10;

pub(super) enum Outcome {
    /// There is no commit if there was nothing to commit, or commits are turned off.
    Done(Option<Commit>),
    /// A hook changed the files, or the user committed first, so the work must be judged again.
    Again,
    /// It holds what the hook printed.
    Refused(String),
}

/// Under verification the commit must have the tree that `passed`, which is staged.
pub(super) async fn commit(
    committer: &mut Committer<'_>,
    workspace: &mut Workspace,
    passed: Option<&Passed>,
) -> Result<Outcome> {
    let checkout = workspace.checkout.clone();
    let mut changes = reconcile(workspace).await?.clone();
    workspace.forget_changes();
    workspace.assignment.judged = passed.map(|passed| passed.key().clone());
    workspace.assignment.is_committing = passed.is_none();
    workspace.save()?;
    let mut edits = Vec::new();
    for edit in committer.edits(workspace, &workspace.assignment.base).await? {
        edits.push(checkout.bookkeeping.write(edit, &|path, text| committer.rewrite(path, text)).await?);
    }
    if let Home::Borrowed(borrowed) = &mut workspace.home
        && !checkout.session.settings.commits.enabled
    {
        borrowed.has_leftovers = true;
        return Ok(Outcome::Done(None));
    }
    if passed.is_none() {
        leave_out_odd_files(workspace, &mut changes.work);
    }
    warn_of_revealed_files(workspace, &changes);
    if changes.work.is_empty() && !has_bookkeeping_to_commit(workspace, &edits).await? {
        return Ok(Outcome::Done(None));
    }
    let outcome = match commit_in_accepted_words(committer, workspace, &changes, &edits).await {
        Ok((HookOutcome::Committed(id), text)) => {
            return Ok(Outcome::Done(Some(Commit::new(id, &text, !changes.work.is_empty()))));
        }
        Ok((HookOutcome::Reformatted, _)) => {
            let is_overtaken = checkout.branch.tip().await? != workspace.assignment.base;
            Ok(if is_overtaken || committer.may_reformat() {
                Outcome::Again
            } else {
                Outcome::Refused(ENDLESS_HOOK.into())
            })
        }
        Ok((HookOutcome::Refused(output), _)) => Ok(Outcome::Refused(output)),
        Err(error) => Err(error),
    };
    committer.hooked.extend(take_bookkeeping_back(workspace, &edits, matches!(outcome, Ok(Outcome::Again))).await?);
    outcome
}

/// Without a commit, the task must not look done. Returns what hooks have made of the edits.
async fn take_bookkeeping_back(workspace: &Workspace, edits: &[Edit], is_tried_again: bool) -> Result<Vec<Edit>> {
    let hooked = changed_since_written(workspace, edits)?;
    if workspace.checkout.branch.tip().await? == workspace.assignment.base {
        for edit in edits {
            // A change that no further attempt takes along may be a task that the user added while the hook ran.
            let present = hooked.iter().find(|it| is_tried_again && it.path == edit.path).unwrap_or(edit);
            let back = Edit { before: present.after.clone(), ..edit.reversed() };
            workspace.checkout.bookkeeping.write_if_unchanged(back).await?;
        }
    }
    Ok(hooked)
}

/// Commits, and once more in other words if it is the message that a hook refuses. Returns the message too.
async fn commit_in_accepted_words(
    committer: &Committer<'_>,
    workspace: &Workspace,
    changes: &Changes,
    edits: &[Edit],
) -> Result<(HookOutcome, String)> {
    let mut message = committer.message(workspace, !changes.work.is_empty()).await?;
    let git = workspace.checkout.git().with_environment(workspace.environment());
    loop {
        let text = message.text(workspace);
        let ran = run_git_commit(workspace, &git, changes, &text).await?;
        let outcome = inspect(workspace, ran, edits, &changes.work).await?;
        if !matches!(outcome, HookOutcome::Refused(_)) || !message.reword(workspace, &git, workspace.layout()).await? {
            return Ok((outcome, text));
        }
    }
}

async fn has_bookkeeping_to_commit(workspace: &Workspace, edits: &[Edit]) -> Result<bool> {
    for edit in edits.iter().filter(|edit| workspace.checkout.bookkeeping.is_committed(&edit.path)) {
        if edit.changes_something() {
            return Ok(true);
        }
        if workspace.checkout.git().status().await?.changes.iter().any(|change| change.path == edit.path) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn warn_of_revealed_files(workspace: &Workspace, changes: &Changes) {
    if !changes.work.iter().any(|change| change.path.ends_with(".gitignore")) {
        return;
    }
    let ownership = workspace.checkout.ownership.borrow();
    let was_ignored =
        |path: &&String| ownership.was_ignored(path, files::modified(&workspace.checkout.git().file(path)));
    let revealed = listed(changes.rest.iter().map(|change| &change.path).filter(was_ignored));
    if !revealed.is_empty() {
        workspace.warn(format!("git no longer ignores your {revealed}; the loop still keeps that out of its commits"));
    }
}

/// Without verification, new links, large files and binary files stay out, as they did in the original module.
fn leave_out_odd_files(workspace: &mut Workspace, work: &mut Vec<Change>) {
    let Home::Borrowed(in_place) = &mut workspace.home else { return };
    let odd = work.extract_if(.., |change| change.is_untracked() && is_odd(workspace.checkout.git(), &change.path));
    let odd: Vec<String> = odd.map(|change| change.path).collect();
    in_place.has_leftovers = !odd.is_empty();
    let unmentioned = listed(odd.into_iter().filter(|path| in_place.passed_over.insert(path.clone())));
    if !unmentioned.is_empty() {
        workspace.warn(format!(
            "left {unmentioned} uncommitted: without verification, new links, binary files and files over 500 KiB stay out"
        ));
    }
}

fn is_odd(git: &Git, path: &str) -> bool {
    let file = git.file(path);
    std::fs::symlink_metadata(&file)
        .is_ok_and(|it| it.is_symlink() || it.len() > LARGEST_NEW_FILE || files::is_binary(&file))
}

async fn run_git_commit(workspace: &Workspace, git: &Git, changes: &Changes, message: &str) -> Result<Captured> {
    let committed = &workspace.checkout.bookkeeping.committed;
    let bookkeeping: Vec<Change> =
        committed.iter().map(|path| Change { path: path.clone(), is_unstaged: true, ..Change::default() }).collect();
    git.stage(changes.work.iter().chain(&bookkeeping)).await?;
    let settings = &workspace.session().settings;
    let timeout = settings.checks.timeout.or(settings.agents.idle_timeout);
    let others = changes.rest.iter().chain(&changes.bookkeeping);
    let foreign: Vec<&Change> = others.filter(|it| it.is_staged() && !committed.contains(&it.path)).collect();
    if foreign.is_empty() {
        return git.commit(message, timeout).await;
    }
    // What the user has staged stays staged, and out of this commit.
    let apart = git.copy_of_index(workspace.layout()).await?;
    apart.git.unstage(foreign.iter().copied()).await?;
    let ran = apart.git.commit(message, timeout).await?;
    if ran.end.succeeded() {
        let differences = git.differences(&workspace.assignment.base.tree(), &git.head().await?.tree()).await?;
        let foreign: HashSet<&String> = foreign.iter().map(|change| &change.path).collect();
        let ours = differences.into_iter().filter(|difference| !foreign.contains(&difference.path));
        git.set_entries(&ours.map(|it| (it.path, it.to)).collect::<Vec<Entry>>()).await?;
    }
    Ok(ran)
}
