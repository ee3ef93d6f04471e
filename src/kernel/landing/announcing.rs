//! Counts what has landed in the ledger, and tells of it.

use anyhow::Result;

use super::commit::Commit;
use crate::git::StepCommit;
use crate::kernel::workspace::Workspace;
use crate::model::event::Event;
use crate::model::proof::Grade;

/// `tasks` is how many tasks the landing completes. It may have needed no commit.
pub(super) fn announce(workspace: &Workspace, tasks: u64, commit: Option<&Commit>) -> Result<()> {
    let work = commit.filter(|commit| commit.has_work);
    if let Some(commit) = work {
        owe_closing_check(workspace, &commit.step)?;
    }
    let is_counted_now = count(workspace, tasks, work.is_some())?;
    if let Some(commit) = commit {
        announce_commit(workspace, &commit.step);
    }
    if is_counted_now {
        announce_tasks(workspace);
    }
    Ok(())
}

/// The process that made the commit may have counted and announced it too.
pub(super) fn announce_earlier(workspace: &Workspace, tasks: u64, commit: &StepCommit) -> Result<()> {
    let has_work = workspace.assignment.proof.as_ref().is_none_or(|proof| proof.grade != Grade::NoChange);
    if tasks > 0 && count(workspace, tasks, has_work)? {
        owe_closing_check(workspace, commit)?;
        announce_commit(workspace, commit);
        announce_tasks(workspace);
    }
    Ok(())
}

fn owe_closing_check(workspace: &Workspace, commit: &StepCommit) -> Result<()> {
    if !workspace.assignment.is_verified {
        return Ok(());
    }
    workspace.session().update(|checkpoint| checkpoint.ledger.unchecked = Some(commit.id.clone()))
}

/// Says whether it has counted tasks. Without verification an agent may commit by itself, so only the workflow knows
/// whether a task changed nothing.
fn count(workspace: &Workspace, tasks: u64, has_work: bool) -> Result<bool> {
    let grade = workspace.assignment.proof.as_ref().map(|proof| proof.grade);
    if tasks == 0 {
        if let Some(grade) = grade.filter(|_| has_work) {
            workspace.session().update(|checkpoint| *checkpoint.ledger.grades.entry(grade).or_default() += 1)?;
        }
        return Ok(false);
    }
    workspace.count_once(|ledger| {
        ledger.tasks_done += tasks;
        if workspace.assignment.is_verified && !has_work {
            ledger.tasks_only_ticked += tasks;
        }
        if let Some(grade) = grade {
            *ledger.grades.entry(grade).or_default() += 1;
        }
    })
}

fn announce_commit(workspace: &Workspace, commit: &StepCommit) {
    let proof = workspace.assignment.proof.clone();
    let assumed = workspace.assignment.remarks.assumed.clone();
    workspace.emit(Event::Committed { commit: commit.id.to_string(), subject: commit.subject.clone(), proof, assumed });
}

fn announce_tasks(workspace: &Workspace) {
    let tasks_done = workspace.session().ledger().tasks_done;
    let agent_commits = workspace.assignment.agent_commits.iter().map(ToString::to_string).collect();
    workspace.emit(Event::TaskDone { tasks_done, agent_commits });
}
