//! What the journals tell of each task, across runs.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::record::{Blocker, CallRecord, State, TaskRecord};
use crate::formats::reopening;
use crate::model::event::{Event, Record};
use crate::model::ids::CommitId;
use crate::model::outcome::Usage;
use crate::model::task::Task;
use crate::model::workflow::Workflow;
use crate::store::assignment::Assignment;
use crate::store::runs::RunSummary;
use crate::store::{Store, journal};
use crate::views::{proof, sentences, wording};

/// `runs` are newest first.
pub(super) fn read(store: &Store, runs: &[RunSummary]) -> Result<Vec<TaskRecord>> {
    let mut reader = Reader::default();
    for run in runs.iter().rev() {
        journal::read_records(&run.folder.journal(), 0, |record| reader.note(run, record))?;
    }
    for record in &mut reader.tasks {
        settle(store, record)?;
    }
    Ok(reader.tasks)
}

#[derive(Default)]
struct Reader {
    tasks: Vec<TaskRecord>,
    by_step: HashMap<String, usize>,
    by_title: HashMap<String, usize>,
}

impl Reader {
    fn note(&mut self, run: &RunSummary, record: Record) {
        let (Some(title), Some(step)) = (&record.place.task, &record.place.step) else { return };
        let index = self.index_of(run.checkpoint.workflow, title, step);
        let task = &mut self.tasks[index];
        if task.step.as_ref() != Some(step) {
            task.step = Some(step.clone());
            task.evidence.clear();
            task.reviewer_notes.clear();
            task.former_commits.extend(task.commit.take());
        }
        if task.runs.last() != Some(&run.folder.id) {
            task.runs.push(run.folder.id.clone());
            task.branch.clone_from(&run.checkpoint.ledger.branch);
            task.bookkeeping = Some(run.checkpoint.ledger.bookkeeping.clone());
        }
        apply(task, run, record);
    }

    /// Attempts at one task share a record. A task with the title of a finished one gets its own.
    fn index_of(&mut self, workflow: Workflow, title: &str, step: &str) -> usize {
        let goes_on =
            |index: &&usize| self.tasks[**index].state != State::Done && self.tasks[**index].workflow == workflow;
        let known = self.by_step.get(step).or(self.by_title.get(title).filter(goes_on)).copied();
        let index = known.unwrap_or_else(|| {
            let task = Task { title: title.to_owned(), ..Task::default() };
            self.tasks.push(TaskRecord::new(task, State::Unfinished, workflow));
            self.tasks.len() - 1
        });
        self.by_step.insert(step.to_owned(), index);
        self.by_title.insert(title.to_owned(), index);
        index
    }
}

fn apply(task: &mut TaskRecord, run: &RunSummary, record: Record) {
    if let Event::GateFinished { .. } | Event::GateFlaky { .. } | Event::Verdict { .. } = record.event {
        let text = sentences::sentence(&record).map(|sentence| sentence.text);
        task.evidence.extend(text.map(|text| text.trim_start_matches(proof::EVIDENCE).to_owned()));
    }
    task.reviewer_notes.retain(|note| !record.event.reviewer_notes().contains(note));
    task.reviewer_notes.extend_from_slice(record.event.reviewer_notes());
    let is_unpriced = wording::is_unpriced(&record.event);
    match record.event {
        Event::TaskStarted { asked, .. } if task.state != State::Done => {
            task.state = State::Unfinished;
            task.blocker = None;
            if let Some(asked) = asked {
                task.task = asked;
            }
        }
        Event::AgentFinished {
            role, engine, model, message, seconds, tokens, cost_usd, session, transcript, ..
        } => {
            task.usage += Usage { tokens, cost_usd };
            // The repository may have been moved since.
            let name = transcript.as_deref().and_then(|path| Path::new(path).file_name());
            let transcript = name.map(|name| run.folder.transcripts().join(name)).filter(|path| path.exists());
            task.calls.push(CallRecord {
                role,
                engine,
                model,
                session,
                seconds,
                cost_usd,
                is_unpriced,
                message,
                transcript,
            });
        }
        Event::Committed { commit, proof, assumed, .. } => {
            task.former_commits.extend(task.commit.replace(CommitId::new(commit)));
            task.proof = proof;
            task.assumed = assumed;
        }
        Event::TaskDone { agent_commits, .. } => {
            task.state = State::Done;
            task.agent_commits = agent_commits.into_iter().map(CommitId::new).collect();
        }
        Event::TaskBlocked { reason, given_up, recover } => {
            task.state = State::Blocked;
            let draft = recover.as_deref().and_then(reopening::parked_work);
            task.blocker = Some(Blocker { reason, is_given_up: given_up, draft });
        }
        Event::TaskStopped { reason, draft } => {
            task.state = State::Blocked;
            task.blocker = Some(Blocker { reason, is_given_up: false, draft });
        }
        _ => {}
    }
}

/// Brings a task that has not landed up to date with the work in hand. A backlog may then still list it.
fn settle(store: &Store, record: &mut TaskRecord) -> Result<()> {
    if record.state == State::Done {
        return Ok(());
    }
    // Its commit only marked it blocked.
    record.former_commits.extend(record.commit.take());
    record.proof = None;
    let answers = store.answers_about(record.workflow, &record.task)?;
    let is_answered = |blocker: &Blocker| {
        answers.iter().any(|it| it.run.as_ref() == record.runs.last() && it.question == blocker.reason)
    };
    if !record.step.as_ref().is_some_and(|step| Assignment::is_open(store, step)) {
        record.state = State::Withdrawn;
    } else if record.blocker.as_ref().is_some_and(is_answered) {
        record.state = State::Answered;
    }
    Ok(())
}
