//! What came of `git commit` in the user's tree: the user's hooks may have refused it, or changed it into something that was not judged.

use std::collections::HashSet;

use anyhow::Result;

use super::commit::refusal;
use crate::git::Change;
use crate::host::process::Captured;
use crate::kernel::checkout::bookkeeping::Edit;
use crate::kernel::workspace::own_commits::OwnCommits;
use crate::kernel::workspace::{Workspace, in_place};
use crate::model::ids::CommitId;
use crate::store::files;

pub(super) enum HookOutcome {
    Committed(CommitId),
    /// The files were changed, so they must be judged and committed again.
    Reformatted,
    /// It holds what the hook printed.
    Refused(String),
}

/// Takes the commit back unless it stands. `edits` and `work` are what it was to hold.
pub(super) async fn inspect(
    workspace: &Workspace,
    ran: Captured,
    edits: &[Edit],
    work: &[Change],
) -> Result<HookOutcome> {
    let has_hooks = workspace.layout().has_commit_hook();
    let head = workspace.session().repository.head().await?;
    // A post-commit hook that hangs does not undo the commit.
    let is_made = ran.end.succeeded() || own_commit(workspace, &head).await?.is_some();
    let refusal = match (!is_made).then(|| refusal(workspace, &ran, has_hooks)).transpose() {
        // The user's commit came first, and the work is to be judged on top of it.
        Err(_) if head != workspace.assignment.base => return Ok(HookOutcome::Reformatted),
        refusal => refusal?,
    };
    let is_touched = has_hooks && (has_rewritten(workspace, edits, is_made)? || has_unstaged(workspace, work).await?);
    if let Some(output) = refusal {
        return Ok(if is_touched { HookOutcome::Reformatted } else { HookOutcome::Refused(output) });
    }
    let is_unjudged = match &workspace.assignment.judged {
        Some(judged) => workspace.checkout.key_of(&head.tree()).await? != *judged,
        None => false,
    };
    let made = OwnCommits { floor: workspace.assignment.base.clone(), head: head.clone() };
    let is_the_users = |path: &str, is_committed| in_place::is_the_users(workspace, path, is_committed);
    let has_swept = has_hooks && made.sweep_up(workspace.checkout.git(), is_the_users).await?;
    if !is_touched && !is_unjudged && !has_swept {
        return Ok(HookOutcome::Committed(head));
    }
    Ok(match take_back(workspace, head).await? {
        Some(commit) => HookOutcome::Committed(commit),
        None if has_swept => HookOutcome::Refused("The hook stages the user's uncommitted files.".into()),
        None => HookOutcome::Reformatted,
    })
}

async fn own_commit(workspace: &Workspace, up_to: &CommitId) -> Result<Option<CommitId>> {
    let found =
        workspace.checkout.git().find_step(&workspace.assignment.base, up_to, &workspace.assignment.step).await?;
    Ok(found.map(|commit| commit.id))
}

/// Undoes our commit and whatever the hooks added to it. It returns that commit if the user has already built on it.
async fn take_back(workspace: &Workspace, mut head: CommitId) -> Result<Option<CommitId>> {
    let git = workspace.checkout.git();
    loop {
        let own = OwnCommits::among(&git.head_moves().await?, &workspace.assignment.base, &head);
        let built_on = own_commit(workspace, &own.floor).await?;
        if built_on.is_some() || own.take_back(git).await? {
            return Ok(built_on);
        }
        head = git.head().await?;
    }
}

/// What the bookkeeping files hold now, where that is not what was written.
pub(super) fn changed_since_written(workspace: &Workspace, edits: &[Edit]) -> Result<Vec<Edit>> {
    let mut changed = Vec::new();
    for edit in edits {
        let now = files::read_optional(&workspace.checkout.git().file(&edit.path))?;
        if now != edit.after {
            changed.push(Edit { path: edit.path.clone(), before: edit.after.clone(), after: now });
        }
    }
    Ok(changed)
}

/// Text that was only appended during a commit that went through is the user's, and waits for the next.
fn has_rewritten(workspace: &Workspace, edits: &[Edit], is_made: bool) -> Result<bool> {
    let is_appended = |change: &Edit| {
        change.after.as_deref().unwrap_or_default().starts_with(change.before.as_deref().unwrap_or_default())
    };
    Ok(changed_since_written(workspace, edits)?.iter().any(|change| !(is_made && is_appended(change))))
}

async fn has_unstaged(workspace: &Workspace, work: &[Change]) -> Result<bool> {
    let work: HashSet<&String> = work.iter().map(|change| &change.path).collect();
    let is_work = |change: &Change| work.contains(&change.path);
    let status = workspace.checkout.git().status().await?;
    Ok(status.changes.iter().any(|change| change.is_unstaged && !change.is_dirty_submodule && is_work(change)))
}
