//! What the history says of the loop's work. It travels with a clone, as the loop's own records do not.

use anyhow::Result;
use jiff::Timestamp;

use super::commits::{ENTRY_TRAILER, STEP_TRAILER};
use super::handle::{Git, No};
use crate::formats::backlog::entry_key;
use crate::model::ids::CommitId;

/// A commit that the loop made, or one into which such commits were squashed.
#[derive(Clone, Debug)]
pub struct LoopCommit {
    pub id: CommitId,
    pub time: Timestamp,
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
                messages.push(Self { id: self.id.clone(), time: self.time, message: std::mem::take(&mut message) });
            }
        }
        messages
    }

    /// Whether it completes the backlog's entry with this title.
    pub fn has_entry(&self, title: &str) -> bool {
        self.trailers(ENTRY_TRAILER).any(|key| key == entry_key(title))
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
    let wanted = format!("--grep={name}: ");
    let options = ["log", "--no-show-signature", "-z", "--format=%H %ct %B", "-F", &wanted];
    let records = git.records(&[&options, revisions, &["--"]].concat()).await?;
    Ok(records.iter().filter_map(|record| parse(record)).collect())
}

fn parse(record: &str) -> Option<LoopCommit> {
    let (id, rest) = record.split_once(' ')?;
    let (seconds, message) = rest.split_once(' ')?;
    let time = Timestamp::from_second(seconds.parse().ok()?).ok()?;
    Some(LoopCommit { id: CommitId::new(id), time, message: message.to_owned() })
}

/// The last commit that both have, unless they have none in common.
pub async fn merge_base(git: &Git, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>> {
    Ok(git.ask(&["merge-base", one, other], No::Quietly).await?.map(CommitId::new))
}

/// When HEAD's own line of commits last added this text to the file or removed it.
pub async fn last_written(git: &Git, path: &str, text: &str) -> Result<Option<Timestamp>> {
    let search = format!("-S{text}");
    let args =
        ["log", "--no-show-signature", "-1", "--first-parent", "--no-patch", "--format=%ct", &search, "--", path];
    let seconds = git.read(&args).await?.parse().ok();
    Ok(seconds.and_then(|seconds| Timestamp::from_second(seconds).ok()))
}

/// The commits after `base` that a later one up to `tip` says it reverts, in the words of `git revert`.
pub async fn reverted(git: &Git, base: &CommitId, tip: &CommitId) -> Result<Vec<CommitId>> {
    const WORDS: &str = "This reverts commit ";
    let range = format!("{base}..{tip}");
    let args = ["log", "--no-show-signature", "-z", "--format=%H %B", "-F", &format!("--grep={WORDS}"), &range, "--"];
    let mut reverted = Vec::new();
    for record in git.records(&args).await? {
        // The newest comes first, and a revert that is itself reverted takes nothing out.
        let Some((id, message)) = record.split_once(' ').filter(|(id, _)| !reverted.contains(&CommitId::new(*id)))
        else {
            continue;
        };
        let named = message.lines().filter_map(|line| line.strip_prefix(WORDS)?.get(..id.len()));
        reverted.extend(named.map(CommitId::new));
    }
    Ok(reverted)
}
