//! What the backlogs tell: which tasks are blocked or open now.

use std::collections::HashMap;

use anyhow::Result;

use super::history::OtherBranch;
use super::record::{State, TaskRecord};
use crate::formats::backlog::Backlog;
use crate::kernel::checkout::own_backlog::OwnBacklog;
use crate::kernel::session::repository::Repository;
use crate::model::task::{Task, TaskState};
use crate::model::workflow::Workflow;
use crate::store::files;

pub(super) async fn add(
    repository: &Repository,
    path: &str,
    branches: &[OtherBranch],
    records: &mut Vec<TaskRecord>,
) -> Result<()> {
    let users = files::read_document(&repository.git.file(path), files::TASK_FILE_LIMIT)?;
    add_entries(&users.unwrap_or_default().text, None, records);
    for OtherBranch { name, .. } in branches.iter().filter(|branch| branch.has_work()) {
        let document = OwnBacklog::new(repository, name, path).read().await?;
        add_entries(&document.unwrap_or_default().text, Some(name), records);
    }
    for answer in repository.store.answers(Workflow::Run)? {
        let is_answered =
            |record: &&mut TaskRecord| record.state == State::Blocked && record.task.text == answer.task.text;
        if let Some(record) = records.iter_mut().find(is_answered) {
            record.state = State::Answered;
        }
    }
    Ok(())
}

fn add_entries(text: &str, branch: Option<&String>, records: &mut Vec<TaskRecord>) {
    let of_run = records.iter().enumerate().filter(|(_, record)| record.workflow == Workflow::Run);
    let mut by_title: HashMap<String, usize> = of_run.map(|(index, it)| (it.task.title.clone(), index)).collect();
    for entry in &Backlog::parse(text).entries {
        let state = match entry.state {
            TaskState::Open => State::Open,
            TaskState::Blocked => State::Blocked,
            TaskState::Done | TaskState::OtherMark => continue,
        };
        let task = entry.outline();
        let known = by_title.get(&task.title).copied().or_else(|| annotated(records, &task, state));
        let index = match known {
            // The user's backlog still lists what another branch has done.
            Some(index) if records[index].state.has_landed() && records[index].branch.as_ref() != branch => continue,
            Some(index) if !records[index].state.has_landed() => index,
            _ => {
                by_title.insert(task.title.clone(), records.len());
                records.push(TaskRecord::new(task.clone(), State::Withdrawn, Workflow::Run));
                records.len() - 1
            }
        };
        update(&mut records[index], task, state, branch);
    }
}

/// An agent that blocks its task may add a remark to the title.
fn annotated(records: &[TaskRecord], task: &Task, state: State) -> Option<usize> {
    let fits = |record: &TaskRecord| {
        record.state == State::Withdrawn && record.blocker.is_some() && task.title.contains(&record.task.title)
    };
    if state == State::Blocked { records.iter().rposition(fits) } else { None }
}

/// A task can be listed in several backlogs. It counts as blocked in the first that says so, unless it was last
/// worked on elsewhere.
fn update(record: &mut TaskRecord, task: Task, state: State, branch: Option<&String>) {
    let is_at_home = branch.is_none() || record.runs.is_empty() || record.branch.as_ref() == branch;
    let is_blocked_here = state == State::Blocked && record.state == State::Open && is_at_home;
    if record.state != State::Withdrawn && !is_blocked_here {
        return;
    }
    if state == State::Blocked {
        record.read_blocker(&task.text);
    }
    if state == State::Blocked || record.runs.is_empty() {
        record.branch = branch.cloned();
    }
    record.state = state;
    record.task = task;
}
