//! Reads what the branch holds from its commits and its record, which a new clone has too.

use anyhow::Result;

use super::Destination;
use crate::formats::backlog::Backlog;
use crate::formats::document::{Document, readable_lines};
use crate::formats::imported::issues;
use crate::formats::{pattern, reopening};
use crate::git::history::{self, LoopCommit};
use crate::git::{ENTRY_TRAILER, Git, PROOF_TRAILER, STEP_TRAILER, TASK_TRAILER, drops};
use crate::github::pulls::PullRequest;
use crate::model::branch_work::{BlockedTask, BranchWork, WorkCommit};
use crate::model::ids::CommitId;
use crate::model::proof::Grade;
use crate::model::remarks::BlockReason;
use crate::model::task::TaskState;
use crate::record::{Note, NoteState, Stage};

/// The commits that a pull request for a branch would show.
pub struct Range {
    pub tip: CommitId,
    /// The base's tip, as the remote has it.
    pub base: CommitId,
    /// The heads of the branch's merged pull requests. After a squash, the base does not have them.
    merged: Vec<CommitId>,
}

impl Range {
    /// `pulls` are those that the branch has had.
    pub async fn of(destination: &Destination<'_>, tip: CommitId, pulls: &[PullRequest]) -> Result<Self> {
        let git = &destination.repository.git;
        let fetched = match &destination.settings.commits.base {
            Some(base) => destination.base_remote().tip(git, base).await?,
            None => None,
        };
        let base = match fetched {
            Some(base) => base,
            None => git.head().await?,
        };
        let mut merged = Vec::new();
        for head in pulls.iter().filter(|pull| pull.is_merged()).map(|pull| CommitId::new(&pull.head.sha)) {
            if git.is_ancestor(&head, &tip).await? {
                merged.push(head);
            }
        }
        Ok(Self { tip, base, merged })
    }

    fn revisions(&self) -> Vec<String> {
        let excluded = self.merged.iter().chain([&self.base]).map(|commit| format!("^{commit}"));
        excluded.chain([self.tip.to_string()]).collect()
    }

    /// How many commits the branch shares with the user's checkout, and the base lacks.
    pub async fn commits_of_the_user(&self, git: &Git) -> Result<usize> {
        let Some(shared) = history::merge_base(git, &git.head().await?, &self.tip).await? else { return Ok(0) };
        Ok(git.commits_in(&format!("{}..{shared}", self.base)).await?.len())
    }

    /// They are newest first.
    pub async fn loop_commits(&self, git: &Git) -> Result<Vec<LoopCommit>> {
        history::loop_commits(git, &self.revisions().iter().map(String::as_str).collect::<Vec<_>>()).await
    }
}

pub async fn read(destination: &Destination<'_>, branch: &str, range: &Range) -> Result<BranchWork> {
    let git = &destination.repository.git;
    let commits = range.loop_commits(git).await?;
    let drops = drops::among(&commits);
    let reverted = history::reverted(git, &range.base, &range.tip).await?;

    let mut work = BranchWork::default();
    for commit in commits.iter().rev().filter(|commit| is_work(commit)) {
        let drop = drops.iter().find(|drop| commit.trailers(STEP_TRAILER).any(|step| step == drop.step));
        let dropped = drop.map(|drop| drop.why.clone()).or_else(|| reverted.contains(&commit.id).then(String::new));
        let last = |name: &str| commit.trailers(name).last();
        if let (None, Some(id), Some(source)) = (&dropped, last(TASK_TRAILER), last("Source")) {
            work.closes.extend(issues::number_in(&destination.github.repository.html_url, id, source));
        }
        work.commits.push(WorkCommit {
            id: commit.id.clone(),
            subject: commit.message.lines().next().unwrap_or_default().to_owned(),
            task_id: last(TASK_TRAILER).map(str::to_owned),
            grade: last(PROOF_TRAILER).map(str::to_owned),
            assumed: commit.assumptions(),
            dropped,
        });
    }

    let path = &destination.settings.backlog.path;
    let own = destination.backlog_of(branch);
    let text = own.read().await?.unwrap_or_default().text;
    let record = own.record().await?.record;
    let is_unchanged = |note: &&Note| note.state == NoteState::Done && note.commit.is_none() && !note.is_merged;
    work.unchanged = record.notes.iter().filter(is_unchanged).map(Note::task).collect();
    let waiting = own.pending().await?.into_iter().filter(|it| it.is_news() && it.stage != Stage::Blocked);
    work.waiting = waiting.map(|pending| (pending.task, pending.stage.name())).collect();
    for note in record.notes.iter().filter(is_unchanged) {
        let issue = note.id.as_deref().zip(note.source.as_deref());
        work.closes.extend(
            issue.and_then(|(id, source)| issues::number_in(&destination.github.repository.html_url, id, source)),
        );
    }
    work.closes.sort_unstable();
    work.closes.dedup();
    let on_the_base = readable_lines(&Document::or_empty(git.file_at(&range.base, path).await?).text);
    for task in Backlog::parse(&text).in_state(TaskState::Blocked).map(|entry| entry.outline()) {
        // What was blocked before the branch began is not this pull request's business.
        if on_the_base.contains(&task.text) || drops.iter().any(|drop| drop.forbids(&task.title)) {
            continue;
        }
        // The note's escapes are for the backlog's own readers.
        let note = reopening::split_at_blocker(&task.text).1.unwrap_or_default();
        let note = pattern!(r"\\([[:punct:]])").replace_all(&note, "$1");
        work.blocked.push(match BlockReason::read(&note) {
            BlockReason::Question(reason) => BlockedTask { reason, is_question: true, task },
            BlockReason::GivenUp(reason) => BlockedTask { reason, is_question: false, task },
        });
    }
    Ok(work)
}

/// The others block a task, drop one, or only tidy the backlog.
fn is_work(commit: &LoopCommit) -> bool {
    let has = |name: &str| commit.trailers(name).next().is_some();
    let changes_files = commit.trailers(PROOF_TRAILER).any(|grade| grade != Grade::NoChange.name());
    !has(drops::DROPPED_TRAILER) && (has(TASK_TRAILER) || has(ENTRY_TRAILER) || changes_files)
}
