//! On a branch of the loop's own, takes in what the user does to the backlog in their checkout.

use std::collections::HashSet;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::formats::backlog::Backlog;
use crate::formats::backlog_edit::{self, Comparison};
use crate::formats::document::Document;
use crate::formats::imported;
use crate::formats::plain_text::listed;
use crate::git::history::{self, LoopCommit};
use crate::kernel::checkout::UserCheckout;
use crate::model::task::{Task, TaskState};
use crate::store::{files, values};

/// The user's backlog as it was last taken in.
#[derive(PartialEq, Serialize, Deserialize)]
struct Seen {
    /// The branch that the user had checked out.
    branch: Option<String>,
    text: String,
}

/// Does to the branch's backlog what the user has done to theirs. Safe to repeat.
pub(super) async fn take_in(checkout: &UserCheckout, path: &str) -> Result<()> {
    let repository = &checkout.session.repository;
    if !checkout.branch.is_own || checkout.branch.is_checked_out().await? {
        return Ok(());
    }
    let Some(users) = files::read_document(&repository.git.file(path), files::TASK_FILE_LIMIT)? else { return Ok(()) };
    let now = Seen { branch: repository.current_branch().await?, text: users.text };
    let record = checkout.branch.records().join("taken-in.json");
    let seen: Option<Seen> = values::load(&record)?;
    if seen.as_ref() == Some(&now) {
        return Ok(());
    }
    // Another branch of the user's may lack tasks for no other reason than its age.
    let is_same_line = seen.as_ref().is_none_or(|seen| seen.branch == now.branch);
    let is_first = seen.is_none();
    let before = match seen.filter(|_| is_same_line) {
        Some(seen) => seen.text,
        None => shared_version(checkout, path).await?,
    };
    let ours = checkout.bookkeeping.read(path).await?.unwrap_or_default().text;
    let merge = |ours: &str| match (before.is_empty(), ours.is_empty()) {
        (true, true) => now.text.clone(),
        // A new clone imports an issue again that only the branch lists, and its title may have changed since.
        _ => imported::without_repeats(&Comparison::new(&before, &now.text).replay(ours, is_same_line)),
    };
    let known = if is_first { HashSet::new() } else { titles(&ours) };
    let done = done_already(checkout, path, &merge(&ours), &known).await?;
    let without_done = |text: String| done.iter().fold(text, |text, task| backlog_edit::settle(&text, task, None));
    checkout.bookkeeping.edit(path, |ours| without_done(merge(ours))).await?;
    if !done.is_empty() {
        let titles = listed(done.iter().map(|task| format!("\"{}\"", task.title)));
        checkout.session.info(format!("left out of {path}, as done already: {titles}"));
    }
    values::save(&record, &now)
}

/// The backlog where the user's line of commits and the branch part.
async fn shared_version(checkout: &UserCheckout, path: &str) -> Result<String> {
    let git = checkout.git();
    let Some(base) = history::merge_base(git, &git.head().await?, &checkout.branch.tip().await?).await? else {
        return Ok(String::new());
    };
    Ok(Document::or_empty(git.file_at(&base, path).await?).text)
}

fn titles(text: &str) -> HashSet<String> {
    Backlog::parse(text).entries.iter().map(|entry| entry.title.to_owned()).collect()
}

/// The open tasks of `text`, other than the `known` ones, that the branch has done.
async fn done_already(checkout: &UserCheckout, path: &str, text: &str, known: &HashSet<String>) -> Result<Vec<Task>> {
    let git = checkout.git();
    let tip = checkout.branch.tip().await?;
    let all = history::loop_commits(git, &[&tip]).await?;
    let unmerged = history::loop_commits(git, &[&tip, "^HEAD"]).await?;
    let committed = titles(&Document::or_empty(git.file_at(&tip, path).await?).text);
    let backlog = Backlog::parse(text);
    let mut done = Vec::new();
    for entry in backlog.in_state(TaskState::Open).filter(|entry| !known.contains(entry.title)) {
        let task = Task { namesakes: 1, ..backlog.task(entry) };
        let Some(commit) = all.iter().find(|commit| commit.has_entry(&task.title)) else { continue };
        let is_done = if unmerged.iter().any(|other| other.id == commit.id) {
            // One that the branch itself lists again is to be done again.
            !committed.contains(entry.title)
        } else {
            was_written_before(checkout, path, entry.title, commit).await?
        };
        if is_done {
            done.push(task);
        }
    }
    Ok(done)
}

/// Merging the branch leaves a task in the user's backlog if they added it after the branch was made. One that they
/// wrote after it was done is a new task with the same title.
async fn was_written_before(checkout: &UserCheckout, path: &str, title: &str, commit: &LoopCommit) -> Result<bool> {
    let git = checkout.git();
    let is_committed = Document::or_empty(git.file_at(&git.head().await?, path).await?).text.contains(title);
    let written = if is_committed {
        history::last_written(git, path, title).await?
    } else {
        files::modified(&git.file(path)).and_then(|time| Timestamp::try_from(time).ok())
    };
    Ok(written.is_some_and(|written| written < commit.time))
}
