//! Hands the working tree back to the user. The loop does this as it ends, the reaper when the loop is
//! killed, and the next run when both were.

use std::path::PathBuf;

use anyhow::Result;

use crate::formats::plain_text::listed;
use crate::git::{Difference, Git};
use crate::kernel::agent::attempt::REFLOG_ACTION;
use crate::kernel::checkout;
use crate::kernel::checkout::branch;
use crate::kernel::checkout::ownership::{self, FileOwnership};
use crate::kernel::checkout::worktree;
use crate::kernel::session::repository::Repository;
use crate::kernel::workspace::assignment::{Assignment, Location};
use crate::kernel::workspace::reconcile::Survey;
use crate::kernel::workspace::rollback::Parked;
use crate::kernel::workspace::shelf;
use crate::store::files;
use crate::store::values;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Moment {
    /// The run finished: what it left uncommitted on purpose is the user's from now on.
    Finished,
    Interrupted,
    /// The loop was killed a moment ago. Nobody hears of it until the next run.
    Killed,
    /// Some time after the loop died, so the user may have changed things too.
    Late,
}

/// Returns what the user should be told. Safe to repeat.
pub(crate) async fn leave(repository: &Repository, moment: Moment) -> Result<Vec<String>> {
    let mut notes: Vec<String> = branch::finish_move(repository, moment == Moment::Late).await?.into_iter().collect();
    let mut custody = FileOwnership::load(&repository.store)?;
    let mut assignments = Assignment::all(&repository.store)?;
    for path in &custody.bookkeeping {
        files::remove(&repository.git.file(&format!("{path}{}", files::TEMPORARY_SUFFIX)))?;
    }
    for assignment in &mut assignments {
        if moment != Moment::Late {
            assignment.keep_as_left(&repository.store, &repository.git, &custody.bookkeeping)?;
        }
        notes.extend(shelf::rescue(repository, &custody, assignment).await?);
    }
    for directory in values::load::<Vec<PathBuf>>(&worktree::registry(repository))?.unwrap_or_default() {
        Git::remove_worktree(&repository.layout.common_directory, &directory)?;
        files::remove(&ownership::products_file(&repository.store, Some(&directory)))?;
    }
    files::remove(&worktree::registry(repository))?;
    if custody.is_held {
        notes.extend(hand_back(repository, &mut custody, &mut assignments, moment).await?);
    }
    Ok(notes)
}

async fn hand_back(
    repository: &Repository,
    custody: &mut FileOwnership,
    assignments: &mut [Assignment],
    moment: Moment,
) -> Result<Vec<String>> {
    let (git, store) = (&repository.git, &repository.store);
    let may_have_work =
        matches!(moment, Moment::Interrupted | Moment::Killed) && (custody.leaves_work || !assignments.is_empty());
    let mut in_hand = assignments.iter_mut().find(|assignment| assignment.location == Location::Here);
    let mut notes = Vec::new();
    if let Some(assignment) = &in_hand {
        take_back_commits(repository, custody, assignment, moment).await?;
    }
    let changed = custody.changed_user_files(repository);
    if moment == Moment::Late && !changed.is_empty() {
        let kept = repository.kept();
        files::create(&kept, |kept| std::fs::rename(FileOwnership::copies(store), kept)).ok();
        notes.push(format!(
            "{} changed while or since the loop died; your earlier versions are in {}",
            listed(&changed),
            kept.display()
        ));
    } else if moment != Moment::Late {
        let versions = git.versions_on_disk("HEAD", &changed).await?;
        if let Some(assignment) = in_hand.as_mut().filter(|_| !changed.is_empty()) {
            assignment.user_files.extend(versions);
            assignment.save(store)?;
        } else if !changed.is_empty() {
            Parked::new(
                git,
                &git.tree_with_entries("HEAD", &versions).await?,
                "HEAD",
                "Parked: changes to the user's files",
            )
            .await?;
        }
        custody.restore_user_files(repository, &changed)?;
    }
    let status = git.status().await?;
    if moment != Moment::Late {
        let repairs = custody.user_index_repairs(git, &status);
        git.set_entries(repairs.iter().map(|(path, version)| (path.as_str(), version.as_ref()))).await?;
    }
    let products = values::load(&ownership::products_file(store, None))?.unwrap_or_default();
    let mut survey = Survey::of(status, git, custody, &products, false);
    if in_hand.is_none() && !may_have_work {
        survey.work.clear();
    }
    if !survey.work.is_empty() {
        let names = listed(survey.work.iter().map(|change| &change.path));
        if moment == Moment::Late {
            let tree = survey.tree_with(git, survey.work.iter()).await?;
            let parked = Parked::new(git, &tree, &survey.head, "Parked: uncommitted when the loop died").await?;
            let copy = parked.map_or(String::new(), |parked| format!("; a copy is on {}", parked.reference));
            notes.push(format!(
                "the loop died without a snapshot, so the changes in {names} are taken as its own{copy}"
            ));
        } else if moment != Moment::Killed {
            notes.push(format!("unfinished work is in {names}; the next run takes it up"));
        }
    }
    let left = survey.work.iter().map(|change| (change.path.clone(), ownership::fingerprint(&git.file(&change.path))));
    custody.release(store, left.collect())?;
    Ok(notes)
}

/// No commit that the gates have not judged, that holds a file of the user's or that drops history, stays on the branch.
async fn take_back_commits(
    repository: &Repository,
    custody: &FileOwnership,
    assignment: &Assignment,
    moment: Moment,
) -> Result<()> {
    let (git, base) = (&repository.git, &assignment.base);
    let head = git.head().await?;
    if head == *base || git.status().await?.branch != custody.branch {
        return Ok(());
    }
    let own = if assignment.judged.is_some() { git.find_step(base, &assignment.step).await? } else { None };
    let must_go = match own {
        Some((commit, _)) => {
            assignment.is_verified
                && commit == head
                && Some(checkout::key_of(git, &commit, &custody.bookkeeping).await?) != assignment.judged
        }
        // Between calls, and after the loop died, a commit may as well be the user's.
        None if (moment == Moment::Late || !assignment.has_agent)
            && !git.moved_only_by(REFLOG_ACTION, base).await? =>
        {
            false
        }
        None => {
            let is_the_users = |it: &Difference| custody.is_the_users(git, &it.path, it.from.as_ref());
            assignment.is_verified
                || !git.is_ancestor(base, &head).await?
                || git.differences(base, &head).await?.iter().any(is_the_users)
        }
    };
    if must_go {
        git.move_head(&head, base, "fold the agent's commits").await?;
    }
    Ok(())
}
