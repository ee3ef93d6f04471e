//! Lands work in the user's tree: one `git commit` of the work and the bookkeeping, with their hooks.

use std::collections::HashSet;

use anyhow::Result;

use super::commit::{Commit, Committer, ENDLESS_HOOK, Landed, Landing, refusal};
use crate::formats::plain_text::listed;
use crate::git::{Change, Git};
use crate::host::process::Captured;
use crate::kernel::checkout::bookkeeping::Edit;
use crate::kernel::gate::judging::Passed;
use crate::kernel::gate::runner::GateRunner;
use crate::kernel::judge::check::{self, Checked};
use crate::kernel::judge::proof::{Obstacle, Prover, Subject};
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::workspace::changes::Changes;
use crate::kernel::workspace::gating::with_gates;
use crate::kernel::workspace::own_commits::OwnCommits;
use crate::kernel::workspace::reconcile::reconcile;
use crate::kernel::workspace::{Workspace, in_place, sealing};
use crate::model::ids::{CommitId, Entry};
use crate::store::files;

const LARGEST_NEW_FILE: u64 = 500 << 10;

/// What came of one attempt to commit.
enum Outcome {
    /// There is no commit if there was nothing to commit, or commits are turned off.
    Done(Option<Commit>),
    /// A hook changed the files, or the user committed first, so the work must be judged again.
    Again,
    /// It holds what the hook printed.
    Refused(String),
}

pub(super) async fn land(
    runner: &GateRunner,
    workspace: &mut Workspace,
    landing: &Landing<'_>,
    mut prover: Option<&mut Prover<'_>>,
    committer: &mut Committer<'_>,
) -> Result<Result<Landed, Obstacle>> {
    loop {
        workspace.assignment.proof = None;
        let mut passed = None;
        if workspace.assignment.is_verified {
            match verify(runner, workspace, landing, prover.as_deref_mut()).await? {
                Ok(verified) => passed = Some(verified),
                Err(obstacle) => return Ok(Err(obstacle)),
            }
        } else if let Some(rejection) = check::unverified_violation(workspace).await? {
            return Ok(Err(Obstacle::Rejected(rejection)));
        }
        match commit(committer, workspace, passed.as_ref()).await? {
            Outcome::Done(commit) => return Ok(Ok(Landed::new(commit, &workspace.assignment.base))),
            Outcome::Refused(output) => return Ok(Err(Obstacle::Rejected(Rejection::Refused(output)))),
            Outcome::Again => {}
        }
    }
}

/// Gates and proves the work. That begins again if the user commits or edits during the proof's runs.
async fn verify(
    runner: &GateRunner,
    workspace: &mut Workspace,
    landing: &Landing<'_>,
    mut prover: Option<&mut Prover<'_>>,
) -> Result<Result<Passed, Obstacle>> {
    loop {
        let needs_gates = landing.tasks > 0 || sealing::has_work(workspace).await?;
        let passed = match check::check(runner, workspace, if needs_gates { landing.gates } else { &[] }).await? {
            Checked::Passed(passed) => passed,
            Checked::Rejected(rejection) => return Ok(Err(Obstacle::Rejected(rejection))),
        };
        if let Some(prover) = &mut prover {
            let (base, approved) = (workspace.assignment.base.clone(), workspace.assignment.approved.clone());
            let parent = &runner.checkout.git().tree_of(&base).await?;
            let subject = Subject { base: &base, parent, passed: &passed, approved: &approved };
            let examined = with_gates(runner, workspace, async |gates, work| {
                if work.base == base { prover.examine(gates, &subject).await.map(Some) } else { Ok(None) }
            });
            match examined.await? {
                None => continue,
                Some(Ok(proof)) => workspace.assignment.proof = Some(proof),
                Some(Err(obstacle)) => return Ok(Err(obstacle)),
            }
        }
        if sealing::key(workspace).await? == *passed.key() {
            return Ok(Ok(passed));
        }
    }
}

/// Under verification the commit must have the tree that `passed`, which is staged.
async fn commit(committer: &mut Committer<'_>, workspace: &mut Workspace, passed: Option<&Passed>) -> Result<Outcome> {
    let checkout = workspace.checkout.clone();
    let mut changes = reconcile(workspace).await?.clone();
    workspace.forget_changes();
    workspace.assignment.judged = passed.map(|passed| passed.key().clone());
    workspace.assignment.is_committing = passed.is_none();
    workspace.save()?;
    let mut edits = Vec::new();
    for edit in committer.edits(workspace, &workspace.assignment.base, None).await? {
        edits.push(checkout.bookkeeping.write(edit, &|path, text| committer.rewrite(path, text)).await?);
    }
    if !checkout.session.settings.commits.enabled {
        workspace.has_leftovers = true;
        return Ok(Outcome::Done(None));
    }
    if passed.is_none() {
        leave_out_odd_files(workspace, &mut changes.work);
    }
    warn_of_revealed_files(workspace, &changes);
    if changes.work.is_empty() && !has_bookkeeping_to_commit(workspace, &edits).await? {
        return Ok(Outcome::Done(None));
    }
    let mut outcome = commit_in_accepted_words(committer, workspace, &changes, &edits).await;
    match outcome {
        Ok(Outcome::Done(_)) => return outcome,
        Ok(Outcome::Again)
            if checkout.branch.tip().await? == workspace.assignment.base && !committer.may_reformat() =>
        {
            outcome = Ok(Outcome::Refused(ENDLESS_HOOK.into()));
        }
        _ => {}
    }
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

/// Commits, and once more in other words if it is the message that a hook refuses.
async fn commit_in_accepted_words(
    committer: &Committer<'_>,
    workspace: &Workspace,
    changes: &Changes,
    edits: &[Edit],
) -> Result<Outcome> {
    let mut message = committer.message(workspace, !changes.work.is_empty()).await?;
    let git = workspace.checkout.git().with_environment(workspace.environment());
    loop {
        let text = message.text(workspace);
        let ran = run_git_commit(workspace, &git, changes, &text).await?;
        let outcome = inspect(workspace, ran, &text, edits, &changes.work).await?;
        if !matches!(outcome, Outcome::Refused(_)) || !message.reword(workspace, &git, workspace.layout()).await? {
            return Ok(outcome);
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
    let odd = work.extract_if(.., |change| change.is_untracked() && is_odd(workspace.checkout.git(), &change.path));
    let odd: Vec<String> = odd.map(|change| change.path).collect();
    workspace.has_leftovers = !odd.is_empty();
    let unmentioned =
        listed(odd.into_iter().filter(|path| workspace.session().is_first_time(&format!("left {path} out"))));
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

/// Hooks may have refused the commit, or changed it into something that was not judged. It is taken back unless it
/// stands. `edits` and `work` are what it was to hold.
async fn inspect(
    workspace: &Workspace,
    ran: Captured,
    message: &str,
    edits: &[Edit],
    work: &[Change],
) -> Result<Outcome> {
    let made = |id| Outcome::Done(Some(Commit::new(id, message, !work.is_empty())));
    let has_hooks = workspace.layout().has_commit_hook();
    let head = workspace.session().repository.head().await?;
    // A post-commit hook that hangs does not undo the commit.
    let is_made = ran.end.succeeded() || own_commit(workspace, &head).await?.is_some();
    let refusal = match (!is_made).then(|| refusal(workspace, &ran, has_hooks)).transpose() {
        // The user's commit came first, and the work is to be judged on top of it.
        Err(_) if head != workspace.assignment.base => return Ok(Outcome::Again),
        refusal => refusal?,
    };
    let is_touched = has_hooks && (has_rewritten(workspace, edits, is_made)? || has_unstaged(workspace, work).await?);
    if let Some(output) = refusal {
        return Ok(if is_touched { Outcome::Again } else { Outcome::Refused(output) });
    }
    let is_unjudged = match &workspace.assignment.judged {
        Some(judged) => workspace.checkout.key_of(&head.tree()).await? != *judged,
        None => false,
    };
    let own = OwnCommits { floor: workspace.assignment.base.clone(), head: head.clone() };
    let is_the_users = |path: &str, is_committed| in_place::is_the_users(workspace, path, is_committed);
    let has_swept = has_hooks && own.sweep_up(workspace.checkout.git(), is_the_users).await?;
    if !is_touched && !is_unjudged && !has_swept {
        return Ok(made(head));
    }
    Ok(match take_back(workspace, head).await? {
        Some(commit) => made(commit),
        None if has_swept => Outcome::Refused("The hook stages the user's uncommitted files.".into()),
        None => Outcome::Again,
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
fn changed_since_written(workspace: &Workspace, edits: &[Edit]) -> Result<Vec<Edit>> {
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
