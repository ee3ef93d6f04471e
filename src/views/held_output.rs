//! The output of gates that are running, held back until it is known whether they fail.

use std::collections::{HashMap, VecDeque};

use crate::formats::plain_text::counted;
use crate::model::event::{Event, EventScope, OutputKind, Record};

/// Of a longer output, the end is kept.
const MOST_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct HeldOutput(HashMap<Owner, Lines>);

/// The worker and the task.
type Owner = (Option<usize>, Option<String>);

#[derive(Default)]
struct Lines {
    kept: VecDeque<String>,
    bytes: usize,
    left_out: u64,
}

impl HeldOutput {
    /// Says whether the line is a running gate's, and so has been taken.
    pub fn hold(&mut self, record: &Record, line: &str) -> bool {
        let Event::Output { kind: OutputKind::Gate, .. } = record.event else { return false };
        let Some(lines) = self.0.get_mut(&owner(&record.place)) else { return false };
        lines.bytes += line.len() + 1;
        lines.kept.push_back(line.to_owned());
        while lines.bytes > MOST_BYTES
            && let Some(oldest) = lines.kept.pop_front()
        {
            lines.bytes -= oldest.len() + 1;
            lines.left_out += 1;
        }
        true
    }

    /// Returns what a gate has printed, if this event says that it failed.
    pub fn note(&mut self, record: &Record) -> Option<Vec<String>> {
        match &record.event {
            Event::GateStarted { .. } => {
                self.0.entry(owner(&record.place)).or_default();
                None
            }
            // A run for evidence prints nothing, so what is held is another gate's.
            Event::GateFinished { subject, .. } if subject.is_variant() => None,
            Event::GateFinished { passed, .. } => {
                let Lines { kept, left_out, .. } = self.0.remove(&owner(&record.place)).filter(|_| !passed)?;
                let gap = (left_out > 0).then(|| format!("({} only in the log)", counted(left_out, "earlier line")));
                Some(gap.into_iter().chain(kept).collect())
            }
            Event::TaskDone { .. } | Event::TaskBlocked { .. } => {
                self.0.retain(|(_, task), _| *task != record.place.task);
                None
            }
            _ => None,
        }
    }
}

fn owner(scope: &EventScope) -> Owner {
    (scope.worker, scope.task.clone())
}
