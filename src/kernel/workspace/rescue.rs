//! Saves what is in private repositories that are about to be removed. It needs no session, so the reaper can do it.

use std::path::Path;

use anyhow::{Result, ensure};

use super::changes::{Changes, park_inside_submodules};
use super::parked::park_stash;
use crate::formats::plain_text::{listed, one_line};
use crate::git::Git;
use crate::host::{off_thread, os, random_tag};
use crate::kernel::checkout::artifacts::GateArtifacts;
use crate::kernel::checkout::ignored;
use crate::kernel::checkout::ownership::FileOwnership;
use crate::kernel::checkout::private::registry;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::ids::{TreeId, Treeish};
use crate::store::assignment::{Assignment, Location};
use crate::store::files;

/// Holds `tree`, which the repository of `git` has, on the assignment's shelf ref. The caller saves the assignment.
pub(super) async fn put_on_shelf(user: &Git, git: &Git, assignment: &mut Assignment, tree: &Treeish) -> Result<()> {
    let message = format!("Unfinished: {}", one_line(&assignment.task.title));
    let commit = git.commit_aside(tree, &assignment.base, &message).await?;
    if git.directory == user.directory {
        user.set_reference(&assignment.shelf_reference(), &commit).await?;
    } else {
        user.fetch_commit(&git.directory, &commit, &assignment.base, &assignment.shelf_reference()).await?;
    }
    user.mask_reference(&assignment.shelf_reference(), &assignment.base, &commit).await?;
    assignment.location = Location::Shelf(tree.clone());
    Ok(())
}

/// Puts an assignment's work on its shelf ref, unless it is in the user's tree. Returns what the user should be told.
///
/// A repository that git cannot read is set aside. If git only hangs or is interrupted, that waits for the last try.
pub async fn shelve_work(
    repository: &Repository,
    ownership: &FileOwnership,
    assignment: &mut Assignment,
    is_last_try: bool,
) -> Result<Vec<String>> {
    let git = &repository.git;
    let mut notes = Vec::new();
    match assignment.location.clone() {
        Location::Here => return Ok(notes),
        Location::Shelf(tree) if git.has_whole_tree(&tree).await? => put_on_shelf(git, git, assignment, &tree).await?,
        Location::Shelf(_) => {
            let title = &assignment.task.title;
            notes.push(format!("git no longer has the unfinished work on \"{title}\", so that begins again"));
            begin_again(repository, assignment).await?;
        }
        Location::Private(directory) => match read_work(repository, ownership, &directory, &mut notes).await {
            Ok(tree) => put_on_shelf(git, &git.in_directory(&directory), assignment, &tree).await?,
            Err(error) if error.is::<Halt>() && !is_last_try => return Err(error),
            Err(error) => {
                if directory.exists() {
                    let what = format!("the work on \"{}\"", assignment.task.title);
                    notes.push(move_aside(&directory, &what, &error)?);
                }
                begin_again(repository, assignment).await?;
            }
        },
    }
    assignment.save(&repository.store)?;
    Ok(notes)
}

async fn begin_again(repository: &Repository, assignment: &mut Assignment) -> Result<()> {
    if !repository.git.has_whole_tree(&assignment.base.tree()).await? {
        assignment.base = repository.head().await?;
    }
    assignment.stage = serde_json::Value::Null;
    assignment.location = Location::Shelf(assignment.base.tree());
    Ok(())
}

async fn read_work(
    repository: &Repository,
    ownership: &FileOwnership,
    directory: &Path,
    notes: &mut Vec<String>,
) -> Result<TreeId> {
    // git would go on to whichever repository the folder is in.
    ensure!(directory.join(".git").exists(), "its git folder is gone");
    let user = &repository.git;
    let git = user.in_directory(directory);
    let artifacts = GateArtifacts::load(&repository.store, Some(directory))?;
    let changes = Changes::sort(git.status().await?, &git, ownership, &artifacts);
    user.keep_submodule_commits(&git).await?;
    notes.extend(park_inside_submodules(user, &git, git.dirty_submodules().await?).await?);
    let layout = git.layout().await?;
    // The stash of a linked worktree is the user's own.
    if layout.common_directory != repository.layout.common_directory {
        notes.extend(park_stash(user, &git, &layout, &repository.head().await?).await?);
    }
    changes.tree_with_bookkeeping(&git).await
}

/// Keeps the ignored files that agents or hooks have written in a workspace since its set-up. Returns what the user
/// should be told.
///
/// A file that a gate checkout has too is taken for a build product, and so is one that the user has just like it.
pub(super) async fn keep_ignored_files(
    repository: &Repository,
    bookkeeping: &[String],
    directory: &Path,
) -> Result<Option<String>> {
    let prepared_at = |directory: &Path| files::modified(&registry::prepared_marker(directory));
    let Some(since) = prepared_at(directory).filter(|_| directory.join(".git").exists()) else { return Ok(None) };
    let mut gated = registry::registered(repository)?;
    gated.retain(|directory| prepared_at(directory).is_none());
    let git = repository.git.in_directory(directory);
    let others = [gated.clone(), vec![repository.layout.root.clone()]].concat();
    let mut paths = ignored::results_made_since(&git, since, others).await?;
    paths.retain(|path| !bookkeeping.contains(path) && gated.iter().all(|it| !it.join(os::path(path)).exists()));
    let files: Vec<_> = paths.into_iter().map(|path| (git.entry(&path), repository.git.file(&path), path)).collect();
    let kept = repository.kept();
    off_thread(move || {
        let mut names = Vec::new();
        for (file, users, path) in files {
            if file.exists() && files::fingerprint(&file) != files::fingerprint(&users) {
                files::copy(&file, &kept.join(os::path(&path)))?;
                names.push(path);
            }
        }
        let (names, kept) = (listed(names), kept.display());
        let note = format!("agents or hooks wrote {names}, which git ignores and no commit has; copies are in {kept}");
        Ok((!names.is_empty()).then_some(note))
    })
    .await
}

/// Keeps the ignored files of every workspace, before they are all removed.
pub async fn keep_all_ignored_files(repository: &Repository, bookkeeping: &[String]) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for directory in registry::registered(repository)? {
        match keep_ignored_files(repository, bookkeeping, &directory).await {
            Ok(note) => notes.extend(note),
            Err(error) => notes.push(move_aside(&directory, "the ignored files of a workspace", &error)?),
        }
    }
    Ok(notes)
}

/// Spares a private repository that git cannot read. Returns what the user should be told.
fn move_aside(directory: &Path, what: &str, error: &anyhow::Error) -> Result<String> {
    let kept = directory.with_extension(format!("kept-{}", random_tag()));
    std::fs::rename(directory, &kept)?;
    Ok(format!("cannot read {what} ({error}); its files are in {}", kept.display()))
}
