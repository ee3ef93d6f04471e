//! What came of `git commit`: the user's hooks may have refused it, or changed it into something that was not judged.

use std::collections::HashSet;

use anyhow::Result;

use crate::formats::plain_text::printable;
use crate::git::{self, Change};
use crate::host::process::{Captured, End};
use crate::kernel::checkout::bookkeeping::Edit;
use crate::kernel::checkout::history;
use crate::kernel::workspace::{Home, Workspace, private, snapshot};
use crate::model::halt::Halt;
use crate::model::ids::CommitId;
use crate::store::files;

/// The hooks that can refuse a commit or change what goes into it.
const COMMIT_HOOKS: [&str; 3] = ["pre-commit", "prepare-commit-msg", "commit-msg"];

pub(super) enum HookOutcome {
    Committed(CommitId),
    /// The files were changed, so they must be judged and committed again.
    Reformatted,
    /// It holds what the hook printed.
    Refused(String),
}

/// Takes the commit back unless it stands. `edits` and `work` are what it was to hold.
pub(super) async fn inspect(
    workspace: &mut Workspace,
    ran: Captured,
    edits: &[Edit],
    work: &[Change],
) -> Result<HookOutcome> {
    let has_hooks = COMMIT_HOOKS.iter().any(|hook| workspace.layout().hooks.join(hook).exists());
    let mut output = printable(&workspace.session().secrets.mask(ran.output.trim())).into_owned();
    let head = head_of(workspace).await?;
    // A post-commit hook that hangs does not undo the commit.
    let is_made = ran.end.succeeded() || own_commit(workspace, &head).await?.is_some();
    // A hook that has let other tasks through, and hangs now, most likely runs tests that this work hangs.
    let may_hang_by_the_work = workspace.assignment.is_verified && workspace.session().ledger().tasks_done > 0;
    let has_answered = matches!(ran.end, End::Exited(_)) && !is_gits_own_failure(&output);
    let has_hung = matches!(ran.end, End::TimedOut(_) | End::Silent(_));
    let is_refused = has_hooks && (has_answered || (has_hung && may_hang_by_the_work));
    if !is_made && !is_refused {
        if head != workspace.assignment.base {
            // The user's commit came first, and the work is to be judged on top of it.
            return Ok(HookOutcome::Reformatted);
        }
        let halt =
            Halt::failed(format!("nothing was committed: `git commit` {}\n{output}", ran.end.words()).trim_end());
        return Err(halt.hint("the work is kept; mend this and run the same command again").into());
    }
    let is_touched = has_hooks && (has_rewritten(workspace, edits, is_made)? || has_unstaged(workspace, work).await?);
    if !is_made {
        if has_hung {
            output += &format!("\n`git commit` {}.", ran.end.words());
        }
        return Ok(if is_touched { HookOutcome::Reformatted } else { HookOutcome::Refused(output) });
    }
    let assignment = &workspace.assignment;
    let is_unjudged =
        assignment.is_verified && Some(snapshot::key_of(workspace, &head.tree()).await?) != assignment.judged;
    if !is_touched && !is_unjudged && !has_hooks {
        return Ok(HookOutcome::Committed(head));
    }
    let has_swept = has_hooks && snapshot::has_swept_user_files(workspace, &head).await?;
    if !is_touched && !is_unjudged && !has_swept {
        return Ok(HookOutcome::Committed(head));
    }
    Ok(match take_back(workspace, &head).await? {
        Some(commit) => HookOutcome::Committed(commit),
        None if has_swept => HookOutcome::Refused("The hook stages the user's uncommitted files.".into()),
        None => HookOutcome::Reformatted,
    })
}

async fn head_of(workspace: &Workspace) -> Result<CommitId> {
    match workspace.home {
        Home::InPlace(_) => workspace.session().repository.head().await,
        Home::Private(_) => workspace.git.head().await,
    }
}

async fn own_commit(workspace: &Workspace, up_to: &CommitId) -> Result<Option<CommitId>> {
    let found = workspace.git.find_step(&workspace.assignment.base, up_to, &workspace.assignment.step).await?;
    Ok(found.map(|commit| commit.id))
}

/// Undoes our commit and whatever the hooks added to it. It returns that commit if the user has already built on it.
async fn take_back(workspace: &mut Workspace, head: &CommitId) -> Result<Option<CommitId>> {
    let base = workspace.assignment.base.clone();
    if workspace.is_private() {
        private::point_at(workspace, &base)?;
        return Ok(None);
    }
    let mut head = head.clone();
    loop {
        let moves = workspace.git.head_moves().await?;
        let kept = history::users_last_commit(&moves, &base).unwrap_or(&base);
        if let Some(commit) = own_commit(workspace, kept).await? {
            return Ok(Some(commit));
        }
        if workspace.git.move_head(&head, kept, "a hook changed the commit").await? {
            return Ok(None);
        }
        head = workspace.git.head().await?;
    }
}

/// What the bookkeeping files hold now, where that is not what was written.
pub(super) fn changed_since_written(workspace: &Workspace, edits: &[Edit]) -> Result<Vec<Edit>> {
    let mut changed = Vec::new();
    for edit in edits {
        let now = files::read_optional(&workspace.git.file(&edit.path))?;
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
    let may_be_the_users = is_made && !workspace.is_private();
    Ok(changed_since_written(workspace, edits)?.iter().any(|change| !(may_be_the_users && is_appended(change))))
}

async fn has_unstaged(workspace: &Workspace, work: &[Change]) -> Result<bool> {
    let work: HashSet<&String> = work.iter().map(|change| &change.path).collect();
    let is_work = |change: &Change| work.contains(&change.path);
    let status = workspace.git.status().await?;
    Ok(status.changes.iter().any(|change| change.is_unstaged && !change.is_dirty_submodule && is_work(change)))
}

/// No fixer can mend these. Git gives them the same exit code as a hook's refusal, so only its words tell.
fn is_gits_own_failure(output: &str) -> bool {
    let wordings = ["failed to sign", "failed to write commit object", "No space left", "cannot lock ref"];
    git::is_lock_message(output) || wordings.iter().any(|words| output.contains(words))
}
