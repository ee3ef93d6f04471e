//! What the history tells of each task: where its commit is now, and whether it has been dropped.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::record::{State, TaskRecord};
use crate::formats::backlog::{Backlog, entry_key};
use crate::formats::document::Document;
use crate::formats::task_graph::normalise;
use crate::git::history::{self, LoopCommit};
use crate::git::holding::Holding;
use crate::git::{ENTRY_TRAILER, Git, PROOF_TRAILER, STEP_TRAILER, drops};
use crate::kernel::checkout::own_backlog::OwnBacklog;
use crate::kernel::session::repository::Repository;
use crate::model::ids::CommitId;
use crate::model::proof::Proof;
use crate::model::task::Task;
use crate::record::BranchRecord;

/// A branch other than the user's, on which tasks may live.
pub(super) struct OtherBranch {
    pub name: String,
    /// There is none once the branch is deleted.
    pub tip: Option<CommitId>,
    /// The branches of earlier nights that it carries on from.
    earlier: Vec<String>,
    /// What the user's branch holds of its work.
    holding: Holding,
    /// An earlier release kept the blocked tasks of a backlog that git ignores beside a branch that may have no commit.
    is_unrecorded: bool,
}

impl OtherBranch {
    pub fn has_work(&self) -> bool {
        self.tip.is_some() && (self.is_unrecorded || !self.holding.unmerged.is_empty())
    }

    pub fn is_or_follows(&self, name: &str) -> bool {
        self.name == name || self.earlier.iter().any(|earlier| earlier == name)
    }
}

/// The branches that have a record, and those of these `names` that exist, but not the one that is checked out.
pub(super) async fn others<'a>(
    repository: &Repository,
    backlog: &str,
    records: &'a [BranchRecord],
    names: impl Iterator<Item = &'a str>,
) -> Result<Vec<OtherBranch>> {
    let git = &repository.git;
    let Some(head) = git.resolve("HEAD").await?.map(CommitId::new) else { return Ok(Vec::new()) };
    let current = repository.current_branch().await?;
    let mut branches: Vec<OtherBranch> = Vec::new();
    for name in records.iter().rev().map(|record| record.branch.as_str()).chain(names) {
        if current.as_deref() == Some(name) || branches.iter().any(|other| other.is_or_follows(name)) {
            continue;
        }
        let record = records.iter().find(|record| record.branch == name);
        let tip = if git.is_branch_name(name).await? { repository.find_tip(name).await? } else { None };
        let Some(last) = tip.as_ref().or(record.map(|record| &record.tip)) else { continue };
        // What is known of the base need not hold for the user's branch.
        let books = record.map(|record| record.books.clone()).unwrap_or_default();
        let holding = Holding::of(
            git,
            &BranchRecord { books, ..BranchRecord::new(name, last.clone(), backlog) },
            last,
            &head,
            None,
        )
        .await?;
        let is_unrecorded = record.is_none() && !OwnBacklog::new(repository, name, backlog).pending().await?.is_empty();
        let earlier = record.map(|record| record.earlier.clone()).unwrap_or_default();
        branches.push(OtherBranch { name: name.to_owned(), tip, earlier, holding, is_unrecorded });
    }
    Ok(branches)
}

pub(super) async fn add(git: &Git, branches: &[OtherBranch], records: &mut Vec<TaskRecord>) -> Result<()> {
    if git.resolve("HEAD").await?.is_none() {
        return Ok(());
    }
    // The user's branch goes first, so that work which they have merged counts as living there.
    let mut lines = vec![(None, history::loop_commits(git, &["HEAD"]).await?)];
    let newest_first = |commits: &[LoopCommit]| commits.iter().rev().cloned().collect();
    lines.extend(branches.iter().map(|branch| (None, newest_first(&branch.holding.merged))));
    let live = branches.iter().filter(|branch| branch.tip.is_some());
    lines.extend(live.map(|branch| (Some(&branch.name), newest_first(&branch.holding.unmerged))));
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
    let (workflow, task) = commit.task()?;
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
