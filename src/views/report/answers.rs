//! Which of a run's blocked tasks the user has answered since.

use anyhow::Result;

use super::chapter::Fate;
use super::story::Story;
use crate::formats::reopening;
use crate::kernel::session::repository::Repository;
use crate::model::workflow::Workflow;
use crate::store::runs::RunSummary;
use crate::views::tasks::{self, State, TaskRecord};

/// Marks their chapters. A task counts only on evidence, since a hidden question is worse than a stale one.
pub async fn mark(story: &mut Story, run: &RunSummary, repository: &Repository) -> Result<()> {
    let is_blocked = |fate: Fate| matches!(fate, Fate::Blocked | Fate::GivenUp);
    let Some(backlog) = run.checkpoint.ledger.bookkeeping.first() else { return Ok(()) };
    if run.checkpoint.workflow != Workflow::Run || !story.chapters.iter().any(|chapter| is_blocked(chapter.fate)) {
        return Ok(());
    }
    let mut records = tasks::read(repository, backlog, None).await?;
    records.retain(|record| record.runs.contains(&run.folder.id));
    for chapter in story.chapters.iter_mut().filter(|chapter| is_blocked(chapter.fate)) {
        if records.iter().any(|record| record.task.title == chapter.title && has_answer(record, run)) {
            chapter.fate = Fate::Answered;
        }
    }
    Ok(())
}

fn has_answer(record: &TaskRecord, run: &RunSummary) -> bool {
    match record.state {
        State::Answered => true,
        State::Open => reopening::is_reopened(&record.task.text),
        // A task that landed in this very run only shares its title with the blocked one.
        State::Done | State::Dropped => record.runs.last() != Some(&run.folder.id),
        State::Unfinished | State::Blocked | State::Withdrawn => false,
    }
}
