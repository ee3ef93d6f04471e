//! What the history says of the loop's work. It travels with every clone.

use std::ffi::OsString;

use anyhow::Result;

use super::commits::{ENTRY_TRAILER, STEP_TRAILER, TASK_TRAILER};
use super::handle::{Git, No};
use super::search::Search;
use crate::formats::backlog::entry_key;
use crate::formats::pattern;
use crate::formats::plain_text::one_line;
use crate::model::ids::CommitId;
use crate::model::task::Task;
use crate::model::workflow::Workflow;

/// What `parse` reads.
const FORMAT: &str = "--format=%H %P%n%B";

/// A commit that the loop may have made, or into which such commits may have been squashed.
#[derive(Clone, Debug)]
pub struct LoopCommit {
    pub id: CommitId,
    pub parents: Vec<CommitId>,
    pub message: String,
}

impl LoopCommit {
    /// The values of one of the loop's trailers. A squashed commit has them in the middle of its message.
    pub fn trailers(&self, name: &str) -> impl Iterator<Item = &str> {
        trailers_in(&self.message, name)
    }

    /// The message's paragraphs, without the indent that squashing gives them.
    pub fn paragraphs(&self) -> Vec<String> {
        let lines: Vec<&str> = self.message.lines().map(str::trim).collect();
        lines.split(|line| line.is_empty()).filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n")).collect()
    }

    /// The messages that were squashed into this commit, or else just its own.
    pub fn messages(&self) -> Vec<Self> {
        let mut messages = Vec::new();
        let mut message = String::new();
        for line in self.message.lines() {
            message.extend([line, "\n"]);
            if line.trim_start().starts_with(STEP_TRAILER) {
                messages.push(Self { id: self.id.clone(), parents: Vec::new(), message: std::mem::take(&mut message) });
            }
        }
        messages
    }

    pub fn is_merge(&self) -> bool {
        self.parents.len() > 1
    }

    /// A commit of a person's has none.
    pub fn step(&self) -> Option<&str> {
        self.trailers(STEP_TRAILER).last()
    }

    /// Reads the task that it completes, in either style of message. Plans and other chores are none.
    pub fn task(&self) -> Option<(Workflow, Task)> {
        let paragraphs = self.paragraphs();
        let subject = paragraphs.first()?;
        let id = self.trailers(TASK_TRAILER).next();
        let classic = pattern!(r"^[^\n]*?: task #[0-9]+: (.*)").captures(subject);
        let has_paragraph = |opening: &str| paragraphs.iter().any(|paragraph| paragraph.starts_with(opening));
        let workflow = if classic.is_some() || self.trailers(ENTRY_TRAILER).next().is_some() {
            Workflow::Run
        } else if has_paragraph("Verifier: PASS") {
            Workflow::Walk
        } else if has_paragraph("Verified:") {
            Workflow::Goal
        } else {
            id.map(|_| Workflow::Run)?
        };
        let stated = paragraphs.iter().rev().find_map(|paragraph| paragraph.strip_prefix("Task: "));
        let title = match (&classic, stated) {
            (Some(found), _) => &found[1],
            (None, Some(stated)) => stated.split("\nSource: ").next().unwrap_or(stated),
            (None, None) => id.and_then(|id| subject.strip_prefix(id)?.strip_prefix(": ")).unwrap_or(subject),
        };
        Some((workflow, Task { title: one_line(title), id: id.map(str::to_owned), ..Task::default() }))
    }

    /// What its agents assumed, which only the project's style of message tells.
    pub fn assumptions(&self) -> Vec<String> {
        let paragraphs = self.paragraphs();
        let listed = paragraphs.iter().filter_map(|paragraph| paragraph.strip_prefix("Assumed: "));
        listed.flat_map(|paragraph| paragraph.split("\nAssumed: ")).map(one_line).collect()
    }

    /// The key of the title of the task that it completes.
    pub fn entry(&self) -> Option<String> {
        let stated = self.trailers(ENTRY_TRAILER).last().map(str::to_owned);
        stated.or_else(|| Some(entry_key(&self.task()?.1.title)))
    }
}

pub(super) fn trailers_in<'a>(text: &'a str, name: &str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| line.trim().strip_prefix(name)?.strip_prefix(": "))
}

/// The loop's commits among `revisions`, as `git log` reads those, newest first.
pub async fn loop_commits(git: &Git, revisions: &[&str]) -> Result<Vec<LoopCommit>> {
    with_trailer(git, STEP_TRAILER, revisions).await
}

pub(super) async fn with_trailer(git: &Git, name: &str, revisions: &[&str]) -> Result<Vec<LoopCommit>> {
    let search = Search { options: &["-z", FORMAT, "-F", &format!("--grep={name}: ")], paths: &[] };
    Ok(search.run(git, revisions).await?.split_terminator('\0').filter_map(parse).collect())
}

/// All commits among `revisions`, each after its parents.
pub async fn oldest_first(git: &Git, revisions: &[&str]) -> Result<Vec<LoopCommit>> {
    log(git, &[&["--topo-order", "--reverse"], revisions, &["--"]].concat()).await
}

/// The commits of `tip`'s own line after `since` that change the file, oldest first.
pub async fn changing(git: &Git, path: &str, since: &CommitId, tip: &CommitId) -> Result<Vec<LoopCommit>> {
    log(git, &["--first-parent", "--reverse", "--ignore-missing", tip, &format!("^{since}"), "--", path]).await
}

async fn log(git: &Git, args: &[&str]) -> Result<Vec<LoopCommit>> {
    Ok(git.log(&[&[FORMAT], args].concat()).await?.iter().filter_map(|record| parse(record)).collect())
}

fn parse(record: &str) -> Option<LoopCommit> {
    let (ids, message) = record.split_once('\n')?;
    let mut ids = ids.split_whitespace().map(CommitId::new);
    Some(LoopCommit { id: ids.next()?, parents: ids.collect(), message: message.to_owned() })
}

/// The variables that give a new commit the author of this one.
pub async fn authorship(git: &Git, commit: &CommitId) -> Result<Vec<(String, OsString)>> {
    let author = git.log(&["-1", "--date=raw", "--format=%an%n%ae%n%ad", commit, "--"]).await?.concat();
    let names = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"];
    Ok(names.into_iter().zip(author.lines()).map(|(name, value)| (name.to_owned(), value.into())).collect())
}

/// The newest commit of `tip`'s own line that has no trailer of the loop's.
pub async fn newest_by_a_person(git: &Git, tip: &str) -> Result<Option<CommitId>> {
    let of_the_loop = format!("--grep={STEP_TRAILER}: ");
    let args = ["--first-parent", "-1", "--ignore-missing", "-F", "--invert-grep", &of_the_loop, tip, "--"];
    Ok(log(git, &args).await?.pop().map(|commit| commit.id))
}

/// The last commit that both have, unless they have none in common.
pub async fn merge_base(git: &Git, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>> {
    Ok(git.ask(&["merge-base", one, other], No::Quietly).await?.map(CommitId::new))
}

/// The commits after `base` that a later one up to `tip` says it reverts, in the words of `git revert`.
pub async fn reverted(git: &Git, base: &CommitId, tip: &CommitId) -> Result<Vec<CommitId>> {
    const WORDS: &str = "This reverts commit ";
    let mut reverted = Vec::new();
    for commit in log(git, &["-F", &format!("--grep={WORDS}"), &format!("{base}..{tip}"), "--"]).await? {
        // The newest comes first, and a revert that is itself reverted takes nothing out.
        if !reverted.contains(&commit.id) {
            let named = commit.message.lines().filter_map(|line| line.strip_prefix(WORDS)?.get(..commit.id.len()));
            reverted.extend(named.map(CommitId::new));
        }
    }
    Ok(reverted)
}
