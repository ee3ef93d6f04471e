//! Moves the user's branch and files to a commit that was made elsewhere: in a worktree, or on another machine.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::repository::Repository;
use super::site::Site;
use super::workspace::Workspace;
use crate::formats::backlog_edit::Comparison;
use crate::formats::digest::hex_digest;
use crate::formats::document::{Document, decode_lossless, encode_lossless};
use crate::formats::plain_text::listed;
use crate::git::{Difference, Push, Status};
use crate::model::event::Place;
use crate::model::halt::Halt;
use crate::store::files;

/// A remote that stays out of reach through all of these (about an hour) ends the run.
const NETWORK_RETRIES: u32 = 12;
/// A push that is refused while nobody else has pushed will not get better.
const PUSH_RETRIES: u32 = 3;

/// A bookkeeping file of the user's tree; `None` is a missing file.
#[derive(Clone)]
pub(super) struct Edit {
    pub path: String,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

pub(super) enum Published {
    Landed,
    /// Someone else was first.
    Overtaken,
    UserFiles(Vec<String>),
}

/// Written before the branch moves, so that a crash cannot leave the files behind it.
#[derive(Serialize, Deserialize)]
struct Move {
    from: String,
    to: String,
    bookkeeping: Vec<String>,
    /// Each edited file's path, the digest of its old content, and its new content.
    texts: Vec<(String, String, String)>,
}

pub(super) fn switched(branch: Option<&str>) -> Halt {
    Halt::needs_person(format!(
        "the working tree is no longer on {}, where the run began",
        branch.unwrap_or("its detached HEAD")
    ))
    .hint("switch back and run the same command to carry on")
}

pub(super) fn edits(site: &Site, edit: &dyn Fn(&str, &str) -> String) -> Result<Vec<Edit>> {
    let edit_one = |path: &String| {
        let before = site.read(path)?;
        let missing = Document::default();
        let document = before.as_ref().unwrap_or(&missing);
        let after = Some(document.with_text(edit(path, &document.text)))
            .filter(|after| before.is_some() || !after.text.is_empty());
        Ok(Edit {
            path: path.clone(),
            before: before.map(Document::into_bytes),
            after: after.map(Document::into_bytes),
        })
    };
    site.custody.borrow().bookkeeping.iter().map(edit_one).collect()
}

pub(super) async fn publish(
    workspace: &Workspace,
    commit: &str,
    made: &[Edit],
    edit: &dyn Fn(&str, &str) -> String,
) -> Result<Published> {
    let (site, base) = (&workspace.site, &workspace.assignment.base);
    let repository = &site.session.repository;
    let _moving = site.moving.lock().await;
    let status = status_of_branch(site).await?;
    if status.head != *base {
        return Ok(Published::Overtaken);
    }
    let differences = repository.git.differences(base, commit).await?;
    let in_the_way = in_the_way(site, &status, &differences);
    if !in_the_way.is_empty() {
        return Ok(Published::UserFiles(in_the_way));
    }
    if !push(site, base, commit).await? {
        return Ok(Published::Overtaken);
    }
    // The user may have edited the file while the commit was being made.
    let is_current =
        |edit: &Edit| files::read_optional(&repository.git.file(&edit.path)).is_ok_and(|now| now == edit.before);
    let fresh = if made.iter().all(is_current) { made.to_vec() } else { edits(site, edit)? };
    let moved = advance(site, base, commit, &differences, &fresh).await?;
    Ok(if moved { Published::Landed } else { Published::Overtaken })
}

async fn status_of_branch(site: &Site) -> Result<Status> {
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

/// The user's uncommitted files that taking `differences` would overwrite.
fn in_the_way(site: &Site, status: &Status, differences: &[Difference]) -> Vec<String> {
    let (custody, git) = (site.custody.borrow(), &site.session.repository.git);
    let contains = |outer: &str, inner: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let collides = |difference: &&Difference| {
        let path = difference.path.as_str();
        let is_ignored_there = difference.from.is_none() && git.file(path).is_file();
        is_ignored_there
            || status.changes.iter().any(|change| contains(&change.path, path) || contains(path, &change.path))
    };
    differences
        .iter()
        .filter(|it| !custody.is_bookkeeping(&it.path))
        .filter(collides)
        .map(|it| it.path.clone())
        .collect()
}

fn move_file(repository: &Repository) -> PathBuf {
    repository.store.tree.join("move.json")
}

/// False when the branch was no longer at `from`.
async fn advance(site: &Site, from: &str, to: &str, differences: &[Difference], edits: &[Edit]) -> Result<bool> {
    let repository = &site.session.repository;
    let text = |edit: &Edit| {
        let after = decode_lossless(edit.after.as_ref().filter(|_| edit.before != edit.after)?).into_owned();
        Some((edit.path.clone(), hex_digest(edit.before.as_deref().unwrap_or_default()), after))
    };
    let bookkeeping = site.custody.borrow().bookkeeping.clone();
    let planned =
        Move { from: from.into(), to: to.into(), bookkeeping, texts: edits.iter().filter_map(text).collect() };
    files::save(&move_file(repository), &planned)?;
    let moved = repository.git.move_head(from, to, "land").await?;
    if moved {
        follow(repository, &planned, differences).await?;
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
            let (Ok(now), Ok(after)) = (Document::decode(&now), Document::decode(&after)) else { continue };
            let old = git
                .file_at(&planned.from, path)
                .await?
                .and_then(|bytes| Document::decode(&bytes).ok())
                .unwrap_or_default();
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
pub(super) async fn finish_move(repository: &Repository, is_late: bool) -> Result<Option<String>> {
    let Some(planned) = files::load::<Move>(&move_file(repository))? else { return Ok(None) };
    let mut note = None;
    if repository.git.head().await? == planned.to {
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

fn remote_branch(site: &Site) -> Option<(&str, String)> {
    Some((site.session.settings.commits.push_to.as_deref()?, site.custody.borrow().branch.clone()?))
}

/// A fast-forward push is the compare-and-swap between machines. False when another was first.
async fn push(site: &Site, base: &str, commit: &str) -> Result<bool> {
    let Some((remote, branch)) = remote_branch(site) else { return Ok(true) };
    let (session, git) = (&site.session, &site.session.repository.git);
    let mut refusals = 0;
    loop {
        let Push::Refused(message) = git.push(remote, commit, &branch).await? else { return Ok(true) };
        match fetch(site, remote, &branch).await? {
            // Only the answer was lost.
            Some(tip) if git.is_ancestor(commit, &tip).await? => return Ok(true),
            Some(tip) if !git.is_ancestor(&tip, base).await? => return take(site, &tip).await.map(|()| false),
            _ if refusals == PUSH_RETRIES => {
                let halt = Halt::needs_person(format!(
                    "{remote} refuses the push to {branch}:\n{}",
                    session.secrets.mask(&message)
                ));
                return Err(halt.hint("the work is kept; allow the push and run the same command to carry on").into());
            }
            _ => refusals += 1,
        }
        session.host().sleep_until(session.host().after(Duration::from_millis(100 << refusals))).await?;
    }
}

async fn fetch(site: &Site, remote: &str, branch: &str) -> Result<Option<String>> {
    let session = &site.session;
    let mut failures = 0;
    loop {
        match session.repository.git.fetch(remote, branch).await {
            // A remote that has never answered is more likely misnamed than down.
            Err(error) if failures < NETWORK_RETRIES && session.ledger().calls > 0 && !error.is::<Halt>() => {
                let delay = Duration::from_secs((5 << failures).min(600));
                session.wait(&Place::default(), session.host().after(delay), &format!("{error:#}"), false).await?;
                failures += 1;
            }
            fetched => return fetched,
        }
    }
}

/// Takes what other machines have pushed. Says whether there was any.
pub async fn catch_up(site: &Site) -> Result<bool> {
    let Some((remote, branch)) = remote_branch(site) else { return Ok(false) };
    let _moving = site.moving.lock().await;
    match fetch(site, remote, &branch).await? {
        Some(tip) if !site.session.repository.git.is_ancestor(&tip, "HEAD").await? => {
            take(site, &tip).await.map(|()| true)
        }
        _ => Ok(false),
    }
}

async fn take(site: &Site, tip: &str) -> Result<()> {
    let git = &site.session.repository.git;
    let status = status_of_branch(site).await?;
    if !git.is_ancestor(&status.head, tip).await? {
        let halt = Halt::needs_person("this branch and the remote's have both gained commits");
        return Err(halt.hint("run `git pull --rebase`, then the same command; the loop never forces a push").into());
    }
    let differences = git.differences(&status.head, tip).await?;
    let in_the_way = in_the_way(site, &status, &differences);
    if !in_the_way.is_empty() {
        let halt = Halt::needs_person(format!(
            "the remote has changed {}, in which you have uncommitted changes",
            listed(in_the_way)
        ));
        return Err(halt.hint("commit or stash them, and run the same command").into());
    }
    let mut edits = Vec::new();
    for Difference { path, .. } in differences.iter().filter(|it| site.committed_bookkeeping.contains(&it.path)) {
        let decode = |bytes: Option<Vec<u8>>| bytes.and_then(|bytes| Document::decode(&bytes).ok()).unwrap_or_default();
        let (old, new) = (decode(git.file_at(&status.head, path).await?), decode(git.file_at(tip, path).await?));
        let local = site.read(path)?;
        let merged = Comparison::new(&old.text, &local.as_ref().unwrap_or(&old).text).replay(&new.text, true);
        edits.push(Edit {
            path: path.clone(),
            before: local.map(|it| it.encode()),
            after: Some(new.with_text(merged).encode()),
        });
    }
    advance(site, &status.head, tip, &differences, &edits).await.map(drop)
}

/// Refuses a run that could not push, and takes what the remote already has.
pub(super) async fn check_remote(site: &Site) -> Result<()> {
    let is_detached = site.custody.borrow().branch.is_none();
    let Some(remote) = &site.session.settings.commits.push_to else {
        if is_detached {
            site.session.warn("HEAD is detached, so the commits will be on no branch");
        }
        return Ok(());
    };
    if is_detached {
        return Err(Halt::bad_input("HEAD is detached, so there is no branch to push")
            .hint("check out a branch")
            .into());
    }
    if !site.session.repository.git.has_remote(remote).await? {
        let halt = Halt::bad_input(format!("there is no git remote named {remote} to push to"));
        return Err(halt.hint("add it with `git remote add`, or correct `git.remote`").into());
    }
    catch_up(site).await.map(drop)
}
