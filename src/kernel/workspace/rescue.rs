//! Saves what is in private repositories that are about to be removed. It needs no session, so the reaper can do it.

use std::path::Path;

use anyhow::{Result, ensure};

use super::changes::Changes;
use super::parked::park_stash;
use crate::formats::plain_text::{listed, one_line};
use crate::git::Git;
use crate::host::{off_thread, os, random_tag};
use crate::kernel::checkout::artifacts::GateArtifacts;
use crate::kernel::checkout::ignored;
use crate::kernel::checkout::ownership::FileOwnership;
use crate::kernel::checkout::private::registry;
use crate::kernel::session::repository::Repository;
use crate::model::ids::TreeId;
use crate::store::assignment::{Assignment, Location};
use crate::store::files;

/// Holds `tree`, which the repository of `git` has, on the assignment's shelf ref. The caller saves the assignment.
pub(super) async fn put_on_shelf(user: &Git, git: &Git, assignment: &mut Assignment, tree: TreeId) -> Result<()> {
    let message = format!("Unfinished: {}", one_line(&assignment.task.title));
    let commit = git.commit_aside(&tree, &assignment.base, &message).await?;
    if git.directory == user.directory {
        user.set_reference(&assignment.shelf_reference(), &commit).await?;
    } else {
        user.fetch_commit(&git.directory, &commit, &assignment.base, &assignment.shelf_reference()).await?;
    }
    assignment.location = Location::Shelf(tree);
    Ok(())
}

/// Puts an assignment's work on its shelf ref, unless it is in the user's tree. Returns what the user should be told.
pub async fn shelve_work(
    repository: &Repository,
    ownership: &FileOwnership,
    assignment: &mut Assignment,
) -> Result<Vec<String>> {
    let git = &repository.git;
    let mut notes = Vec::new();
    match assignment.location.clone() {
        Location::Here => return Ok(notes),
        Location::Shelf(tree) if git.has_whole_tree(&tree).await? => put_on_shelf(git, git, assignment, tree).await?,
        Location::Shelf(_) => {
            let title = &assignment.task.title;
            notes.push(format!("git no longer has the unfinished work on \"{title}\", so that begins again"));
            begin_again(repository, assignment).await?;
        }
        Location::Private(directory) => match read_work(repository, ownership, &directory, &mut notes).await {
            Ok(tree) => put_on_shelf(git, &git.in_directory(&directory), assignment, tree).await?,
            Err(error) => {
                if directory.exists() {
                    let kept = directory.with_extension(format!("kept-{}", random_tag()));
                    std::fs::rename(&directory, &kept)?;
                    let title = &assignment.task.title;
                    notes.push(format!(
                        "cannot read the work on \"{title}\" ({error}); its files are in {}",
                        kept.display()
                    ));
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
    notes.extend(changes.park_inside_submodules(user, &git).await?);
    let layout = git.layout().await?;
    // The stash of a linked worktree is the user's own.
    if layout.common_directory != repository.layout.common_directory {
        notes.extend(park_stash(user, &git, &layout, &repository.head().await?).await?);
    }
    // With no changes the tree is named by HEAD, which may be a commit that only this repository has.
    git.own_id_of(&changes.tree_with_bookkeeping(&git).await?).await
}

/// Keeps the ignored files that agents or hooks wrote in workspaces. Returns what the user should be told.
///
/// A file that a gate checkout or the user's tree has too is taken for a build product.
pub async fn keep_ignored_files(repository: &Repository, ownership: &FileOwnership) -> Result<Option<String>> {
    let directories = registry::registered(repository)?;
    let prepared_at = |directory: &Path| files::modified(&registry::prepared_marker(directory));
    let gated: Vec<_> =
        directories.iter().filter(|it| prepared_at(it).is_none()).chain([&repository.layout.root]).collect();
    let kept = repository.kept();
    let mut names = Vec::new();
    for (directory, number) in directories.iter().zip(1..) {
        let Some(since) = prepared_at(directory).filter(|_| directory.join(".git").exists()) else { continue };
        let git = repository.git.in_directory(directory);
        for path in ignored::files_made_since(&git, since).await.unwrap_or_default() {
            let is_built = gated.iter().any(|tree| tree.join(os::path(&path)).exists());
            let source = git.entry(&path);
            if is_built || ownership.is_bookkeeping(&path) || !source.exists() {
                continue;
            }
            let target = kept.join(number.to_string()).join(os::path(&path));
            off_thread(move || files::copy(&source, &target)).await?;
            names.push(path);
        }
    }
    names.sort();
    names.dedup();
    Ok((!names.is_empty()).then(|| {
        format!(
            "agents or hooks wrote {}, which git ignores and no commit has; copies are in {}",
            listed(names),
            kept.display()
        )
    }))
}
