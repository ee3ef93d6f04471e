//! What is going on right now, as far as the events tell.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::wording;
use crate::formats::plain_text::clip;
use crate::model::event::{Event, OutputKind, Record};
use crate::model::ledger::Ledger;
use crate::model::outcome::Usage;
use crate::model::role::Role;

const LONGEST_ACTION: usize = 300;

#[derive(Default)]
pub struct Board {
    /// `None` before the run starts and after it ends.
    pub started: Option<Timestamp>,
    /// By worker, and for a call also by role: one worker's judges run side by side.
    pub workers: BTreeMap<(usize, Option<Role>), Activity>,
    pub has_crew: bool,
    pub is_paused: bool,
    pub tasks_done: u64,
    pub tasks_left: Option<usize>,
    pub usage: Usage,
    pub calls_without_cost: u64,
    pub max_cost_usd: Option<f64>,
}

pub struct Activity {
    /// A role or a gate.
    pub name: String,
    pub task: Option<String>,
    pub since: Timestamp,
    /// The end of a wait.
    pub until: Option<Timestamp>,
    pub last_action: String,
}

impl Board {
    pub fn recall(&mut self, ledger: &Ledger) {
        (self.tasks_done, self.usage) = (ledger.tasks_done, ledger.usage);
        self.calls_without_cost = ledger.calls_without_cost;
    }

    pub fn note(&mut self, record: &Record) {
        let worker = record.place.worker.unwrap_or(0);
        self.has_crew |= wording::shows_a_crew(record);
        let activity = |name: String| Activity {
            name,
            task: record.place.task.clone(),
            since: record.time,
            until: None,
            last_action: String::new(),
        };
        match &record.event {
            Event::Output { kind, text } if *kind != OutputKind::Diagnostic && !text.trim().is_empty() => {
                for (_, activity) in self.workers.iter_mut().filter(|((whose, _), _)| *whose == worker) {
                    activity.last_action.clear();
                    activity.last_action.push_str(&clip(text, LONGEST_ACTION));
                }
            }
            Event::RunStarted { max_cost_usd, .. } => {
                (self.started, self.max_cost_usd) = (Some(record.time), *max_cost_usd);
            }
            Event::TaskStarted { open } => {
                self.tasks_left = Some(*open).filter(|open| *open > 0).or(self.tasks_left);
                self.rest((worker, None), activity("pending".into()));
            }
            Event::AgentStarted { role, .. } => {
                self.workers.remove(&(worker, None));
                self.workers.insert((worker, Some(*role)), activity(role.to_string()));
            }
            Event::GateStarted { gate, entry } => {
                self.workers.insert((worker, None), activity(wording::gate_name(gate, entry)));
            }
            Event::Waiting { until, reason, .. } | Event::WaitJoined { until, reason } => {
                let wait = Activity { until: Some(*until), last_action: reason.clone(), ..activity("waiting".into()) };
                self.workers.insert((worker, None), wait);
            }
            Event::AgentFinished { role, tokens, cost_usd, .. } => {
                self.usage += Usage { tokens: *tokens, cost_usd: *cost_usd };
                self.calls_without_cost += u64::from(wording::is_unpriced(&record.event));
                self.rest((worker, Some(*role)), activity("pending".into()));
            }
            Event::GateFinished { .. } => self.rest((worker, None), activity("pending".into())),
            // Of workers that share a wait, one announces it and another may end it.
            Event::WaitEnded => self.workers.retain(|_, activity| activity.until.is_none_or(|end| end > record.time)),
            Event::TaskDone { tasks_done } => {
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

    /// A worker that holds a task keeps its line between calls, as when it queues to land.
    fn rest(&mut self, ended: (usize, Option<Role>), pending: Activity) {
        self.workers.remove(&ended);
        if pending.task.is_some() && self.workers.keys().all(|(worker, _)| *worker != ended.0) {
            self.workers.insert((ended.0, None), pending);
        }
    }

    fn close_task(&mut self, record: &Record) {
        self.tasks_left = self.tasks_left.map(|left| left.saturating_sub(1));
        self.workers.retain(|_, activity| activity.task != record.place.task);
    }
}
