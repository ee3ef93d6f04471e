//! What a run's journal says has happened, short enough for a prompt or a summary.

use anyhow::Result;

use crate::formats::plain_text::{Tail, clip, one_line};
use crate::model::event::{Event, GateSubject, Said};
use crate::model::remarks::BlockReason;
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

/// What agents have left for the user to read.
#[derive(Default)]
pub(super) struct ForTheUser {
    pub questions: Vec<Said>,
    pub reviewer_notes: Vec<Said>,
}

pub(super) fn for_the_user(run: &RunFolder) -> ForTheUser {
    const MOST: usize = 50;
    let mut left = ForTheUser::default();
    // A run must be able to end with a journal that cannot be read.
    let _ = read_records(&run.journal(), 0, |record| {
        let Some(task) = record.place.task else { return };
        let said = |text: &str| Said { task: task.clone(), text: clip(text, 1500).into_owned() };
        match &record.event {
            Event::TaskStarted { .. } => left.questions.retain(|question| question.task != task),
            Event::TaskBlocked { reason, .. } => {
                left.reviewer_notes.retain(|note| note.task != task);
                if let BlockReason::Question(question) = BlockReason::read(reason) {
                    left.questions.push(said(&question));
                }
            }
            event => {
                for note in event.reviewer_notes().iter().map(|note| said(note)) {
                    if left.reviewer_notes.len() < MOST && !left.reviewer_notes.contains(&note) {
                        left.reviewer_notes.push(note);
                    }
                }
            }
        }
    });
    left.questions.truncate(MOST);
    left
}
