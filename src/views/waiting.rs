//! The tasks that wait on the loop's own branches, which no backlog shows: planned, blocked and answered ones.

use anyhow::Result;
use serde::Serialize;

use super::wording;
use crate::formats::plain_text::{clip, one_line, without_size};
use crate::formats::{reopening, task_command};
use crate::git::records;
use crate::kernel::checkout::own_backlog::OwnBacklog;
use crate::kernel::session::repository::Repository;
use crate::model::command_line::CommandLine;
use crate::model::remarks::BlockReason;
use crate::record::{Pending, Stage};

#[derive(Serialize)]
pub struct WaitingBranch {
    pub name: String,
    pub base: Option<String>,
    pub focus: Option<String>,
    pub tasks: Vec<WaitingTask>,
}

#[derive(Clone, Serialize)]
pub struct WaitingTask {
    pub title: String,
    pub id: Option<String>,
    pub state: Stage,
    /// The question, or else why it is blocked.
    pub reason: Option<String>,
    /// The command that answers it.
    pub command: Option<String>,
}

/// `flags` are those that the printed commands repeat.
pub async fn read(repository: &Repository, flags: &CommandLine) -> Result<Vec<WaitingBranch>> {
    let mut branches = Vec::new();
    for record in records::all(&repository.git).await?.into_iter().map(|stored| stored.record) {
        let flags = CommandLine { branch: Some(record.branch.clone()), ..flags.clone() };
        let pending = OwnBacklog::new(repository, &record.branch, &record.backlog).pending().await?;
        let tasks: Vec<_> =
            pending.into_iter().filter(Pending::is_news).map(|it| WaitingTask::of(it, &flags)).collect();
        if !tasks.is_empty() || record.focus.is_some() {
            branches.push(WaitingBranch { name: record.branch, base: record.base, focus: record.focus, tasks });
        }
    }
    Ok(branches)
}

impl WaitingTask {
    fn of(Pending { task, stage, .. }: Pending, flags: &CommandLine) -> Self {
        let reason = reopening::split_at_blocker(&task.text).1.map(|reason| match BlockReason::read(&reason) {
            BlockReason::Question(question) => question,
            BlockReason::GivenUp(reason) => wording::blocker(&reason),
        });
        let is_blocked = stage == Stage::Blocked;
        let command = is_blocked.then(|| flags.on_task("answer", &task_command::name_of(&task)));
        Self { title: one_line(&task.title), id: task.id, state: stage, reason: reason.filter(|_| is_blocked), command }
    }
}

impl WaitingBranch {
    pub fn lines(&self) -> Vec<String> {
        const MOST_SHOWN: usize = 30;
        let mut lines = vec![format!("On the branch {}:", one_line(&self.name))];
        lines.extend(self.focus.iter().map(|focus| format!("  {:<9} {}", "focus", clip(&one_line(focus), 200))));
        let (blocked, others): (Vec<_>, Vec<_>) = self.tasks.iter().partition(|task| task.state == Stage::Blocked);
        for task in blocked.iter().chain(&others).take(MOST_SHOWN) {
            let reason =
                task.reason.as_ref().map_or(String::new(), |reason| format!(" — {}", clip(&one_line(reason), 300)));
            lines.push(format!("  {:<9} {}{reason}", task.state.name(), clip(&without_size(&task.title), 120)));
        }
        if self.tasks.len() > MOST_SHOWN {
            lines.push(format!("  and {} more", self.tasks.len() - MOST_SHOWN));
        }
        lines
    }
}
