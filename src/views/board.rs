//! What is going on right now, as far as the events tell. The footer is drawn from this.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::wording;
use crate::formats::plain_text::clip;
use crate::model::event::{Event, EventScope, OutputKind, Record};
use crate::model::ledger::Ledger;
use crate::model::outcome::Usage;
use crate::model::role::Role;

const LONGEST_ACTION: usize = 300;

/// A worker's number, which is 0 for work that belongs to no worker, and the task. A worker can have several.
type Owner = (usize, Option<String>);

/// The role is there while an agent is at work. One task's verifier and reviewer run side by side, so each needs a row.
type RowKey = (Owner, Option<Role>);

#[derive(Default)]
pub struct Board {
    /// When the run started. This is `None` before that, and again after the run has ended.
    pub started: Option<Timestamp>,
    pub workers: BTreeMap<RowKey, Activity>,
    pub has_several_workers: bool,
    pub is_paused: bool,
    pub tasks_done: u64,
    pub tasks_left: Option<usize>,
    pub usage: Usage,
    pub calls_without_cost: u64,
    pub max_cost_usd: Option<f64>,
}

pub struct Activity {
    /// The name of the role or the gate, or "waiting" or "pending".
    pub name: String,
    pub task: Option<String>,
    pub since: Timestamp,
    /// When the wait ends, if this is one.
    pub until: Option<Timestamp>,
    pub last_action: String,
}

impl Activity {
    fn starting_at(record: &Record, name: String) -> Self {
        Self { name, task: record.place.task.clone(), since: record.time, until: None, last_action: String::new() }
    }
}

impl Board {
    /// Takes over the totals of a run that is being resumed.
    pub fn recall(&mut self, ledger: &Ledger) {
        self.tasks_done = ledger.tasks_done;
        self.usage = ledger.usage;
        self.calls_without_cost = ledger.calls_without_cost;
    }

    pub fn note(&mut self, record: &Record) {
        let owner = || (record.place.worker.unwrap_or(0), record.place.task.clone());
        self.has_several_workers |= wording::shows_several_workers(record);
        match &record.event {
            Event::Output { kind, text } if *kind != OutputKind::Diagnostic && !text.trim().is_empty() => {
                self.set_last_action(&record.place, text);
            }
            Event::RunStarted { max_cost_usd, .. } => {
                self.started = Some(record.time);
                self.max_cost_usd = *max_cost_usd;
            }
            Event::TaskStarted { open, .. } => {
                // A count of 0 means that this work is not one of the counted tasks.
                if *open > 0 {
                    self.tasks_left = Some(*open);
                }
                self.end_activity(owner(), None, record);
            }
            Event::AgentStarted { role, .. } => {
                self.workers.remove(&(owner(), None));
                self.workers.insert((owner(), Some(*role)), Activity::starting_at(record, role.to_string()));
            }
            Event::GateStarted { gate, entry, .. } => {
                self.workers.insert((owner(), None), Activity::starting_at(record, wording::gate_name(gate, entry)));
            }
            Event::Waiting { until, reason, .. } | Event::WaitJoined { until, reason } => {
                let mut wait = Activity::starting_at(record, "waiting".into());
                wait.until = Some(*until);
                wait.last_action.clone_from(reason);
                self.workers.insert((owner(), None), wait);
            }
            Event::AgentFinished { role, tokens, cost_usd, .. } => {
                self.usage += Usage { tokens: *tokens, cost_usd: *cost_usd };
                self.calls_without_cost += u64::from(wording::is_unpriced(&record.event));
                self.end_activity(owner(), Some(*role), record);
            }
            Event::GateFinished { .. } => self.end_activity(owner(), None, record),
            // Of workers that share a wait, one announces it and another may end it.
            Event::WaitEnded => self.workers.retain(|_, activity| activity.until.is_none_or(|end| end > record.time)),
            Event::TaskDone { tasks_done, .. } => {
                self.tasks_done = *tasks_done;
                self.close_task(record);
            }
            Event::TaskBlocked { .. } => self.close_task(record),
            Event::Paused => self.is_paused = true,
            Event::Resumed => self.is_paused = false,
            Event::RunFinished(_) => self.started = None,
            _ => {}
        }
    }

    fn set_last_action(&mut self, scope: &EventScope, text: &str) {
        for (((worker, task), _), activity) in &mut self.workers {
            if *worker == scope.worker.unwrap_or(0) && *task == scope.task {
                // This runs for every line of output, so the string's memory is reused.
                activity.last_action.clear();
                activity.last_action.push_str(&clip(text, LONGEST_ACTION));
            }
        }
    }

    /// A worker that holds a task keeps a row between calls, as when it queues to land.
    fn end_activity(&mut self, owner: Owner, role: Option<Role>, record: &Record) {
        self.workers.remove(&(owner.clone(), role));
        let has_another_row = self.workers.keys().any(|(other, _)| *other == owner);
        if record.place.task.is_some() && !has_another_row {
            self.workers.insert((owner, None), Activity::starting_at(record, "pending".into()));
        }
    }

    fn close_task(&mut self, record: &Record) {
        self.tasks_left = self.tasks_left.map(|left| left.saturating_sub(1));
        self.workers.retain(|_, activity| activity.task != record.place.task);
    }
}
