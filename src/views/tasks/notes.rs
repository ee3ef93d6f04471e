//! What the records of the loop's own branches tell, which neither a commit nor a backlog shows.

use std::collections::HashMap;

use anyhow::Result;

use super::history::OtherBranch;
use super::record::{PendingOn, State, TaskRecord};
use crate::git::drops::Dropped;
use crate::kernel::checkout::own_backlog::OwnBacklog;
use crate::kernel::session::repository::Repository;
use crate::model::proof::{Grade, Proof};
use crate::model::workflow::Workflow;
use crate::record::{BranchRecord, NoteState, Pending, Stage};

/// Adds the tasks that needed no change, those that a squash has left no name of, and those that no revert dropped.
pub(super) fn add_finished(of_branches: &[BranchRecord], branches: &[OtherBranch], records: &mut Vec<TaskRecord>) {
    let mut by_step: HashMap<String, usize> =
        records.iter().enumerate().filter_map(|(index, record)| Some((record.step.clone()?, index))).collect();
    for of_branch in of_branches {
        let exists = branches.iter().any(|other| other.name == of_branch.branch && other.tip.is_some());
        for note in of_branch.notes.iter().filter(|note| matches!(note.state, NoteState::Done | NoteState::Dropped)) {
            let is_attempt = |record: &TaskRecord| !record.state.has_landed() && record.task.title == note.title;
            let known = match &note.step {
                Some(step) => by_step.get(step).copied(),
                None => records.iter().rposition(is_attempt),
            };
            let index = known.unwrap_or_else(|| {
                let record = TaskRecord::new(note.task(), State::Done, Workflow::Run);
                by_step.extend(note.step.clone().map(|step| (step, records.len())));
                records.push(TaskRecord { step: note.step.clone(), commit: note.commit.clone(), ..record });
                records.len() - 1
            });
            let record = &mut records[index];
            if record.task.text.is_empty() && !note.entry.is_empty() {
                record.task = note.task();
            }
            if !record.is_in_history {
                record.branch = (exists && !note.is_merged).then(|| of_branch.branch.clone());
                record.is_in_history = note.is_merged && note.state == NoteState::Done;
            }
            if let Some(dropped) = Dropped::noted_in(note).filter(|_| record.dropped.is_none()) {
                (record.state, record.dropped) = (State::Dropped, Some(dropped));
            } else if note.state == NoteState::Done && note.commit.is_none() && record.commit.is_none() {
                record.proof = Some(Proof::of(Grade::NoChange));
            }
        }
    }
}

pub(super) async fn add_pending(
    repository: &Repository,
    backlog: &str,
    of_branches: &[BranchRecord],
    records: &mut Vec<TaskRecord>,
) -> Result<()> {
    for BranchRecord { branch, is_pushed, .. } in of_branches {
        let pending = OwnBacklog::new(repository, branch, backlog).pending().await?;
        for Pending { task, stage, is_listed, .. } in pending.into_iter().filter(Pending::is_news) {
            let is_its_own = |record: &TaskRecord| {
                let is_free =
                    !record.state.has_landed() && record.pending.is_none() && record.workflow == Workflow::Run;
                is_free && (record.task.title == task.title || (task.id.is_some() && record.task.id == task.id))
            };
            let index = records.iter().rposition(is_its_own).unwrap_or_else(|| {
                records.push(TaskRecord::new(task.clone(), State::Open, Workflow::Run));
                records.len() - 1
            });
            let record = &mut records[index];
            if stage == Stage::Blocked {
                record.read_blocker(&task.text);
            }
            record.state = match stage {
                _ if record.state == State::Unfinished => State::Unfinished,
                Stage::Planned => State::Open,
                Stage::Blocked => State::Blocked,
                Stage::Answered => State::Answered,
            };
            record.task = task;
            record.branch = Some(branch.clone());
            record.pending = Some(PendingOn { branch: branch.clone(), is_listed, is_pushed: *is_pushed });
        }
    }
    Ok(())
}
