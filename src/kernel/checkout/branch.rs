//! Moves the user's branch and files to a commit that was made elsewhere: in a worktree, or on another machine.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::formats::backlog_edit::Comparison;
use crate::formats::digest::hex_digest;
use crate::formats::document::{Document, decode_lossless, encode_lossless};
use crate::git::{Difference, Status};
use crate::kernel::checkout::UserCheckout;
use crate::kernel::checkout::bookkeeping::Edit;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::store::files;
use crate::store::values;

/// Written before the branch moves, so that a crash cannot leave the files behind it.
#[derive(Serialize, Deserialize)]
struct Move {
    from: String,
    to: String,
    bookkeeping: Vec<String>,
    /// Each edited file's path, the digest of its old content, and its new content.
    texts: Vec<(String, String, String)>,
}

pub(crate) fn switched(branch: Option<&str>) -> Halt {
    Halt::needs_person(format!(
        "the working tree is no longer on {}, where the run began",
        branch.unwrap_or("its detached HEAD")
    ))
    .hint("switch back and run the same command to carry on")
}

pub(crate) async fn status_of_branch(site: &UserCheckout) -> Result<Status> {
    let repository = &site.session.repository;
    let status = repository.git.status().await?;
    let branch = site.custody.borrow().branch.clone();
    if let Some(operation) = repository.layout.unfinished_operation() {
        return Err(Halt::needs_person(format!("a git {operation} is in progress in the working tree"))
            .hint("finish it and run the same command to carry on")
            .into());
    }
    if status.branch == branch { Ok(status) } else { Err(switched(branch.as_deref()).into()) }
}

/// The files of the user's that taking `differences` would overwrite.
pub(crate) async fn in_the_way(
    site: &UserCheckout,
    status: &Status,
    differences: &[Difference],
) -> Result<Vec<String>> {
    let is_work = |difference: &&Difference| !site.custody.borrow().is_bookkeeping(&difference.path);
    let work: Vec<Difference> = differences.iter().filter(is_work).cloned().collect();
    let hidden = site.session.repository.git.hidden_in_the_way(&work).await?;
    let contains = |outer: &str, inner: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let collides = |path: &String| {
        hidden.contains(path) || status.changes.iter().any(|it| contains(&it.path, path) || contains(path, &it.path))
    };
    Ok(work.into_iter().map(|difference| difference.path).filter(collides).collect())
}

fn move_file(repository: &Repository) -> PathBuf {
    repository.store.tree.join("move.json")
}

/// False when the branch was no longer at `from`.
pub(crate) async fn advance(
    site: &UserCheckout,
    from: &str,
    to: &str,
    differences: &[Difference],
    edits: &[Edit],
) -> Result<bool> {
    let repository = &site.session.repository;
    let text = |edit: &Edit| {
        let after = decode_lossless(edit.after.as_ref().filter(|_| edit.before != edit.after)?).into_owned();
        Some((edit.path.clone(), hex_digest(edit.before.as_deref().unwrap_or_default()), after))
    };
    let bookkeeping = site.custody.borrow().bookkeeping.clone();
    let planned =
        Move { from: from.into(), to: to.into(), bookkeeping, texts: edits.iter().filter_map(text).collect() };
    values::save(&move_file(repository), &planned)?;
    // With the ref first, a commit of the user's in between would be made from the old index and undo the task.
    follow(repository, &planned, differences).await?;
    let moved = repository.git.move_head(from, to, "land").await?;
    if !moved {
        let mut back = repository.git.differences(to, "HEAD").await?;
        back.retain(|it| !planned.bookkeeping.contains(&it.path) && differences.iter().any(|own| own.path == it.path));
        repository.git.apply(&back).await?;
    }
    files::remove(&move_file(repository))?;
    Ok(moved)
}

/// Brings the index and the files up to the branch. Safe to repeat.
async fn follow(repository: &Repository, planned: &Move, differences: &[Difference]) -> Result<()> {
    let git = &repository.git;
    for (path, before, after) in &planned.texts {
        let now = files::read_optional(&git.file(path))?.unwrap_or_default();
        let after = encode_lossless(after);
        if hex_digest(&now) == *before {
            files::replace(&git.file(path), &after)?;
        } else if now != *after {
            // Edited in the last instant, or since a power cut: keep the tasks that were added.
            let (Ok(now), Ok(after)) = (Document::decode(now), Document::decode(after.into_owned())) else { continue };
            let old = Document::or_empty(git.file_at(&planned.from, path).await?);
            files::copy(&git.file(path), &repository.kept().join(crate::host::os::path(path)))?;
            files::replace(
                &git.file(path),
                &now.with_text(Comparison::new(&old.text, &now.text).replay(&after.text, false)).encode(),
            )?;
        }
    }
    let (bookkeeping, work): (Vec<Difference>, Vec<Difference>) =
        differences.iter().cloned().partition(|it| planned.bookkeeping.contains(&it.path));
    git.set_entries(bookkeeping.iter().map(|it| (it.path.as_str(), it.to.as_ref()))).await?;
    git.apply(&work).await?;
    git.follow_gitlinks(&work).await
}

/// Completes a move that a crash cut short. `is_late` when the user may have edited files since.
pub(crate) async fn finish_move(repository: &Repository, is_late: bool) -> Result<Option<String>> {
    let Some(planned) = values::load::<Move>(&move_file(repository))? else { return Ok(None) };
    let mut note = None;
    let is_due = repository.git.move_head(&planned.from, &planned.to, "land").await?;
    if is_due || repository.git.head().await? == planned.to {
        let differences = repository.git.differences(&planned.from, &planned.to).await?;
        let kept = repository.kept();
        for file in differences.iter().filter(|it| is_late && repository.git.file(&it.path).is_file()) {
            files::copy(&repository.git.file(&file.path), &kept.join(crate::host::os::path(&file.path)))?;
            note = Some(format!(
                "finished landing {}; the files that this replaced are in {}",
                crate::git::short(&planned.to),
                kept.display()
            ));
        }
        follow(repository, &planned, &differences).await?;
    }
    files::remove(&move_file(repository))?;
    Ok(note)
}
