//! What the history tells of each task: where its commit is now, and whether it has been dropped.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::record::{State, TaskRecord};
use crate::formats::backlog::{Backlog, entry_key};
use crate::formats::document::Document;
use crate::formats::pattern;
use crate::formats::plain_text::one_line;
use crate::formats::task_graph::normalise;
use crate::git::history::{self, LoopCommit};
use crate::git::{ENTRY_TRAILER, Git, PROOF_TRAILER, STEP_TRAILER, TASK_TRAILER, drops};
use crate::kernel::checkout::branch;
use crate::kernel::session::repository::Repository;
use crate::model::ids::CommitId;
use crate::model::proof::Proof;
use crate::model::task::Task;
use crate::model::workflow::Workflow;

/// A branch other than the user's, on which tasks may live.
pub(super) struct OtherBranch {
    pub name: String,
    tip: CommitId,
}

/// Those of these branches that exist, and that the user has neither checked out nor merged.
pub(super) async fn unmerged<'a>(
    repository: &Repository,
    names: impl Iterator<Item = &'a str>,
) -> Result<Vec<OtherBranch>> {
    let git = &repository.git;
    let mut seen = HashSet::new();
    let current = repository.current_branch().await?;
    let mut branches = Vec::new();
    for name in names.filter(|name| current.as_deref() != Some(name) && seen.insert(*name)) {
        let Some(tip) = git.resolve(&branch::reference(Some(name))).await?.map(CommitId::new) else { continue };
        let branch = OtherBranch { name: name.to_owned(), tip };
        // A backlog that git ignores can have blocked tasks although the branch has no commit of its own.
        if !git.is_ancestor(&branch.tip, &CommitId::new("HEAD")).await? || branch::has_held_edits(repository, name) {
            branches.push(branch);
        }
    }
    Ok(branches)
}

pub(super) async fn add(git: &Git, branches: &[OtherBranch], records: &mut Vec<TaskRecord>) -> Result<()> {
    if git.resolve("HEAD").await?.is_none() {
        return Ok(());
    }
    // The user's branch goes first, so that work which they have merged counts as living there.
    let mut lines = vec![(None, history::loop_commits(git, &["HEAD"]).await?)];
    for branch in branches {
        lines.push((Some(&branch.name), history::loop_commits(git, &[&branch.tip, "^HEAD"]).await?));
    }
    let mut by_step: HashMap<String, usize> =
        records.iter().enumerate().filter_map(|(index, record)| Some((record.step.clone()?, index))).collect();
    let mut is_settled = HashSet::new();
    for (branch, commits) in &lines {
        for commit in commits.iter().rev() {
            let steps: Vec<&str> = commit.trailers(STEP_TRAILER).collect();
            let is_squashed = steps.len() > 1;
            for step in steps {
                if !is_squashed
                    && !by_step.contains_key(step)
                    && let Some(record) = described_by(commit, step)
                {
                    by_step.insert(step.to_owned(), records.len());
                    records.push(record);
                }
                let Some(record) = by_step.get(step).map(|index| &mut records[*index]) else { continue };
                // A crash can come between a commit and the journal's word of it.
                if record.state != State::Done && (is_squashed || described_by(commit, step).is_none()) {
                    continue;
                }
                record.state = State::Done;
                if !record.is_in_history {
                    record.is_in_history = true;
                    record.branch = branch.cloned();
                }
                if !is_squashed && is_settled.insert(step) {
                    record.former_commits.extend(record.commit.replace(commit.id.clone()));
                }
            }
        }
    }
    for (branch, commits) in &lines {
        for dropped in drops::among(commits) {
            // A task that the user merged before it was dropped is still on their branch.
            if let Some(record) = by_step.get(&dropped.step).map(|index| &mut records[*index])
                && (branch.is_none() || record.branch.is_some())
            {
                record.state = State::Dropped;
                record.dropped = Some(dropped);
            }
        }
    }
    Ok(())
}

/// Reads a task from its commit alone, in either style of message. Plans and other chores are none.
fn described_by(commit: &LoopCommit, step: &str) -> Option<TaskRecord> {
    let paragraphs = commit.paragraphs();
    let subject = paragraphs.first()?;
    let id = commit.trailers(TASK_TRAILER).next();
    let classic = pattern!(r"^[^\n]*?: task #[0-9]+: (.*)").captures(subject);
    let has_paragraph = |opening: &str| paragraphs.iter().any(|paragraph| paragraph.starts_with(opening));
    let workflow = if classic.is_some() || commit.trailers(ENTRY_TRAILER).next().is_some() {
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
    let task = Task { title: one_line(title), id: id.map(str::to_owned), ..Task::default() };
    let grade = commit.trailers(PROOF_TRAILER).next().and_then(|grade| serde_json::from_value(grade.into()).ok());
    Some(TaskRecord {
        step: Some(step.to_owned()),
        proof: grade.map(Proof::of),
        ..TaskRecord::new(task, State::Done, workflow)
    })
}

/// Where no journal has a task's entry, looks for it in the backlog that the task's commit began with.
pub async fn recover_text(git: &Git, backlog: &str, record: &mut TaskRecord) -> Result<()> {
    let Some(commit) = record.commit.as_ref().filter(|_| record.task.text.is_empty()) else { return Ok(()) };
    if git.resolve(&format!("{commit}^{{commit}}")).await?.is_none() {
        return Ok(());
    }
    let own = history::loop_commits(git, &[&format!("{commit}^!")]).await?;
    let key = own.first().and_then(|own| own.trailers(ENTRY_TRAILER).next());
    let text = Document::or_empty(git.file_at(&CommitId::new(format!("{commit}~")), backlog).await?).text;
    let title = normalise(&record.task.title);
    let is_the_task = |task: &Task| key == Some(&entry_key(&task.title)) || normalise(&task.title) == title;
    if let Some(task) = Backlog::parse(&text).entries.iter().map(|entry| entry.outline()).find(is_the_task) {
        record.task = task;
    }
    Ok(())
}
