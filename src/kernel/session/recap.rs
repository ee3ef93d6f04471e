//! What a run's journal says has happened, short enough for a prompt.

use anyhow::Result;

use crate::formats::plain_text::{Tail, clip, one_line};
use crate::model::event::{Event, GateSubject};
use crate::store::journal::read_records;
use crate::store::runs::RunFolder;

/// The last commits, verdicts and gates that the work failed, and how the run ended.
pub fn recap(run: &RunFolder) -> Result<String> {
    let mut tail = Tail::new(200, 12_000);
    read_records(&run.journal(), 0, |record| {
        let what = match record.event {
            Event::Committed { subject, .. } => format!("committed \"{subject}\""),
            Event::Verdict { role, summary, details, .. } => format!("{role}: {summary}. {}", details.join("; ")),
            Event::GateFinished { gate, passed: false, advisory: false, subject: GateSubject::Task, .. } => {
                format!("the {gate} gate failed")
            }
            Event::RunFinished(ending) => format!("ended with exit code {}: {}", ending.exit_code, ending.reason),
            _ => return,
        };
        let task = record.place.task.map_or(String::new(), |task| format!("[{}] ", clip(&task, 80)));
        tail.push(&clip(&one_line(&format!("{:.0} {task}{what}", record.time)), 800));
    })?;
    Ok(tail.text())
}
