//! Moves the run's branch to a commit that was made elsewhere: in a private repository, or on another machine.
//!
//! A branch that is checked out moves as it does in `git merge --ff-only`:
//!
//! 1. Take git's lock on the index, so that the user cannot commit, stash or switch meanwhile.
//! 2. Check that the branch is where it was, and that no file of the user's is in the way.
//! 3. Record the move.
//! 4. Write the files and the index, and let go of the lock.
//! 5. Move the ref, by compare-and-swap. If the user's commit was first, take back what step 4 wrote.
//! 6. Delete the record.
//!
//! The ref never gets ahead of the index, where the user's next commit would undo the task. After a crash between 3
//! and 6, `finish_interrupted` repeats 4 and 5. A branch that is not checked out needs step 5 alone.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::bookkeeping::{Edit, Rewrite};
use super::ownership::folders_of;
use super::{UserCheckout, branch};
use crate::formats::backlog_edit::Comparison;
use crate::formats::digest::hex_digest;
use crate::formats::document::{Document, decode_lossless, encode_lossless};
use crate::git::{Difference, Git, IndexLock, LockHolder, short};
use crate::host::os;
use crate::kernel::night::Need;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::ids::CommitId;
use crate::store::{files, values};

/// How long a merge or a rebase of the user's is waited for. One that takes longer needs them, and they are there.
const OPERATION_PATIENCE: Duration = Duration::from_secs(60);
/// How long a lock on the index is waited for while no git command is seen to hold it.
const LOCK_PATIENCE: Duration = Duration::from_secs(1800);
/// A wait that is shorter than this is not worth a word.
const SILENT_WAIT: Duration = Duration::from_secs(2);

pub struct FastForward<'a> {
    pub from: &'a CommitId,
    pub to: &'a CommitId,
    /// The changes to the bookkeeping files that go with it.
    pub edits: &'a [Edit],
    /// It makes those changes to a file that the user has edited since.
    pub rewrite: Rewrite<'a>,
    /// Whether the branch was checked out when the edits were made. If that has changed, they are of the wrong file.
    pub was_checked_out: bool,
}

#[derive(Debug)]
pub enum Moved {
    Yes,
    /// The branch is no longer at `from`, or the user has switched branches.
    Overtaken,
    /// It would overwrite these files of the user's.
    Blocked(Vec<String>),
}

/// What the user is doing that the move must wait for.
enum Busy {
    IndexLock,
    Operation(&'static str),
}

enum Attempt {
    Ended(Moved),
    Waiting(Busy),
}

/// The record of step 3.
#[derive(Serialize, Deserialize)]
struct Move {
    from: CommitId,
    to: CommitId,
    /// With none, it is the move of whatever is checked out.
    #[serde(default)]
    branch: Option<String>,
    bookkeeping: Vec<String>,
    /// Each edited file's path, the digest of its old content, and its new content.
    texts: Vec<(String, String, String)>,
}

fn record_file(repository: &Repository) -> PathBuf {
    repository.store.tree.join("move.json")
}

pub async fn advance(checkout: &UserCheckout, plan: &FastForward<'_>) -> Result<Moved> {
    let session = &checkout.session;
    let differences = checkout.git().differences(&plan.from.tree(), &plan.to.tree()).await?;
    let began = session.host().now();
    let mut has_said = false;
    let mut holder = LockHolder::new(&session.repository.layout.root);
    loop {
        let busy = match try_to_advance(checkout, plan, &differences).await? {
            Attempt::Ended(moved) => {
                tracing::debug!(from = %plan.from, to = %plan.to, ?moved, "fast-forward");
                return Ok(moved);
            }
            Attempt::Waiting(busy) => busy,
        };
        let waited = session.host().since(began);
        give_up_if_hopeless(&session.repository, &busy, waited, &mut holder).await?;
        if waited > SILENT_WAIT && !has_said {
            has_said = true;
            session.info(match busy {
                Busy::IndexLock => "waiting for the git command that holds your index".into(),
                Busy::Operation(operation) => format!("waiting for your git {operation} to end"),
            });
        }
        let pause = (waited / 4).clamp(Duration::from_millis(10), Duration::from_secs(1));
        session.host().sleep_until(session.host().after(pause)).await?;
        // The test clock does not really sleep, and `stop` must still be heard.
        tokio::task::yield_now().await;
    }
}

async fn give_up_if_hopeless(
    repository: &Repository,
    busy: &Busy,
    waited: Duration,
    holder: &mut LockHolder<'_>,
) -> Result<(), Halt> {
    match busy {
        Busy::Operation(operation) if waited > OPERATION_PATIENCE => {
            Err(Halt::needs_person(format!("a git {operation} is in progress in the working tree"))
                .hint("finish it and run the same command to carry on"))
        }
        Busy::IndexLock if waited > LOCK_PATIENCE && holder.has_left_it_behind().await => {
            let lock = repository.layout.git_directory.join("index.lock");
            Err(Halt::needs_person(format!("{} exists, and no git command is running", lock.display()))
                .hint("the work is kept; delete that file and run the same command to carry on"))
        }
        _ => Ok(()),
    }
}

async fn try_to_advance(
    checkout: &UserCheckout,
    plan: &FastForward<'_>,
    differences: &[Difference],
) -> Result<Attempt> {
    let Repository { git, layout, .. } = &checkout.session.repository;
    let _turn = checkout.coordinator.turn(Need::Branch).await;
    let Some(lock) = IndexLock::try_take(layout)? else { return Ok(Attempt::Waiting(Busy::IndexLock)) };
    let is_checked_out = checkout.branch.is_checked_out().await?;
    if checkout.branch.name().is_some_and(|name| layout.is_rebasing(&name)) {
        return Ok(Attempt::Waiting(Busy::Operation("rebase")));
    }
    if is_checked_out && let Some(operation) = git.unfinished_operation(layout).await? {
        return Ok(Attempt::Waiting(Busy::Operation(operation)));
    }
    if is_checked_out != plan.was_checked_out || checkout.branch.tip().await? != *plan.from {
        return Ok(Attempt::Ended(Moved::Overtaken));
    }
    let moved = if is_checked_out {
        move_with_files(checkout, plan, differences, lock).await?
    } else {
        move_reference_alone(checkout, plan).await?
    };
    Ok(Attempt::Ended(moved))
}

async fn move_reference_alone(checkout: &UserCheckout, plan: &FastForward<'_>) -> Result<Moved> {
    let name = checkout.branch.name();
    if let Some(name) = &name
        && let Some(worktree) = checkout.git().worktree_on(name).await?
    {
        let halt = Halt::needs_person(format!("{name} is now checked out in {}", worktree.display()));
        return Err(halt.hint("the work is kept; switch that worktree away and run the same command").into());
    }
    if !checkout.git().move_reference(&branch::reference(name.as_deref()), plan.from, plan.to, "land").await? {
        return Ok(Moved::Overtaken);
    }
    for edit in plan.edits.iter().filter(|edit| checkout.bookkeeping.recorded(&edit.path).is_none()) {
        if checkout.bookkeeping.is_committed(&edit.path) {
            checkout.bookkeeping.note_committed(edit, plan.from).await?;
        } else {
            checkout.bookkeeping.write(edit.clone(), plan.rewrite).await?;
        }
    }
    Ok(Moved::Yes)
}

async fn move_with_files(
    checkout: &UserCheckout,
    plan: &FastForward<'_>,
    differences: &[Difference],
    lock: IndexLock,
) -> Result<Moved> {
    let repository = &checkout.session.repository;
    let in_the_way = files_in_the_way(checkout, differences).await?;
    if !in_the_way.is_empty() {
        return Ok(Moved::Blocked(in_the_way));
    }
    let record = Move {
        from: plan.from.clone(),
        to: plan.to.clone(),
        branch: checkout.branch.name(),
        bookkeeping: checkout.bookkeeping.paths.clone(),
        texts: plan.edits.iter().filter_map(recorded_text).collect(),
    };
    values::save(&record_file(repository), &record)?;
    write_files(&lock.edit(&repository.git).await?, &record, differences).await?;
    let mut written = Vec::new();
    for edit in plan.edits {
        written.push(checkout.bookkeeping.write(edit.clone(), plan.rewrite).await?);
    }
    lock.commit()?;
    let reference = branch::reference(record.branch.as_deref());
    let has_moved = repository.git.move_reference(&reference, plan.from, plan.to, "land").await?;
    if !has_moved {
        take_back_files(&repository.git, &record, differences).await?;
        for edit in &written {
            checkout.bookkeeping.write_if_unchanged(edit.reversed()).await?;
        }
    }
    files::remove(&record_file(repository))?;
    Ok(if has_moved { Moved::Yes } else { Moved::Overtaken })
}

fn recorded_text(edit: &Edit) -> Option<(String, String, String)> {
    let after = edit.after.as_ref().filter(|_| edit.changes_something())?;
    let digest = hex_digest(edit.before.as_deref().unwrap_or_default());
    Some((edit.path.clone(), digest, decode_lossless(after).into_owned()))
}

/// The files of the user's that taking `differences` would overwrite.
pub async fn files_in_the_way(checkout: &UserCheckout, differences: &[Difference]) -> Result<Vec<String>> {
    let work: Vec<Difference> =
        differences.iter().filter(|it| !checkout.bookkeeping.holds(&it.path)).cloned().collect();
    if work.is_empty() {
        return Ok(Vec::new());
    }
    let (status, hidden) = tokio::try_join!(checkout.git().status(), checkout.git().hidden_in_the_way(&work))?;
    let changed: HashSet<&str> = status.changes.iter().map(|it| &it.path).chain(&hidden).map(String::as_str).collect();
    let with_changes_inside: HashSet<&str> = status.changes.iter().flat_map(|it| parents_of(&it.path)).collect();
    let collides = |path: &str| {
        changed.contains(path) || with_changes_inside.contains(path) || parents_of(path).any(|it| changed.contains(it))
    };
    Ok(work.into_iter().map(|difference| difference.path).filter(|path| collides(path)).collect())
}

fn parents_of(path: &str) -> impl Iterator<Item = &str> {
    folders_of(path).map(|folder| folder.trim_end_matches('/'))
}

/// Brings the index and the files up to the commit, apart from the text of the bookkeeping. Safe to repeat.
async fn write_files(git: &Git, record: &Move, differences: &[Difference]) -> Result<()> {
    let (bookkeeping, work): (Vec<Difference>, Vec<Difference>) =
        differences.iter().cloned().partition(|difference| record.bookkeeping.contains(&difference.path));
    git.apply_and_stage(&work, &bookkeeping).await?;
    git.follow_gitlinks(&work).await
}

/// Gives the paths of a move that failed the versions that HEAD has, unless the user has edited them since.
async fn take_back_files(git: &Git, record: &Move, differences: &[Difference]) -> Result<()> {
    let status = git.status().await?;
    let written: HashMap<&String, _> = differences.iter().map(|it| (&it.path, &it.to)).collect();
    let mut back = Vec::new();
    for change in status.changes.iter().filter(|change| change.is_staged()) {
        let is_ours = written.get(&change.path) == Some(&&change.in_index);
        if is_ours && (!change.is_unstaged || record.bookkeeping.contains(&change.path)) {
            back.push(Difference {
                path: change.path.clone(),
                from: change.in_index.clone(),
                to: change.in_head.clone(),
            });
        }
    }
    write_files(git, record, &back).await
}

/// Completes a move that a crash cut short, and returns what the user should be told.
///
/// `is_late` says that the user may have edited files since, which are then copied before they are replaced.
pub async fn finish_interrupted(repository: &Repository, is_late: bool) -> Result<Option<String>> {
    let Some(record) = values::load::<Move>(&record_file(repository))? else { return Ok(None) };
    let git = &repository.git;
    let is_on_its_branch = record.branch.is_none() || record.branch == repository.current_branch().await?;
    let mut note = None;
    if is_on_its_branch && git.resolve(&format!("{}^{{tree}}", record.to)).await?.is_some() {
        let differences = git.differences(&record.from.tree(), &record.to.tree()).await?;
        let head = git.head().await?;
        if head == record.from || head == record.to {
            if is_late {
                note = keep_copies(repository, &record, &differences)?;
            }
            write_files(git, &record, &differences).await?;
            write_recorded_texts(repository, &record).await?;
            git.move_head(&record.from, &record.to, "land").await?;
        } else if !git.is_ancestor(&record.to, &head).await? {
            take_back_files(git, &record, &differences).await?;
        }
    }
    files::remove(&record_file(repository))?;
    Ok(note)
}

fn keep_copies(repository: &Repository, record: &Move, differences: &[Difference]) -> Result<Option<String>> {
    let kept = repository.kept();
    let mut note = None;
    for Difference { path, .. } in differences.iter().filter(|it| repository.git.file(&it.path).is_file()) {
        files::copy(&repository.git.file(path), &kept.join(os::path(path)))?;
        let commit = short(&record.to);
        note = Some(format!("finished landing {commit}; the files that this replaced are in {}", kept.display()));
    }
    Ok(note)
}

async fn write_recorded_texts(repository: &Repository, record: &Move) -> Result<()> {
    for (path, digest_before, after) in &record.texts {
        let file = repository.git.file(path);
        let now = files::read_optional(&file)?.unwrap_or_default();
        let after = encode_lossless(after);
        if hex_digest(&now) == *digest_before {
            files::replace(&file, &after)?;
        } else if now != *after {
            // The file was edited since. The tasks that were added stay, and a copy has the rest.
            let (Ok(now), Ok(after)) = (Document::decode(now), Document::decode(after.into_owned())) else { continue };
            let old = Document::or_empty(repository.git.file_at(&record.from, path).await?);
            files::copy(&file, &repository.kept().join(os::path(path)))?;
            let merged = Comparison::new(&old.text, &now.text).replay(&after.text, false);
            files::replace(&file, &now.with_text(merged).encode())?;
        }
    }
    Ok(())
}
