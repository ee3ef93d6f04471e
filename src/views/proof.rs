//! The words for grades, for their findings, and for the gate runs that collect evidence for them.

use super::wording::{self, Tone};
use crate::model::event::{Event, GateSubject};
use crate::model::proof::{Grade, Proof};

/// It opens the line of a gate run that served only to grade the work.
pub const EVIDENCE: &str = "Evidence: ";

pub(super) fn is_flagged_commit(event: &Event) -> bool {
    matches!(event, Event::Committed { proof: Some(Proof { grade: Grade::Flagged, .. }), .. })
}

/// Words the result of a gate that ran for evidence.
pub(super) fn evidence(gate_name: &str, subject: GateSubject, passed: bool) -> String {
    let result = if passed { "passes" } else { "fails" };
    let is_hoped_for_failure = subject == GateSubject::NewTests && !passed;
    let remark = if is_hoped_for_failure { ", as hoped" } else { "" };
    format!("{EVIDENCE}the {gate_name} {result}{}{remark}", wording::gate_subject(subject))
}

pub(super) fn tone(grade: Grade) -> Tone {
    match grade {
        Grade::Proven | Grade::Green => Tone::Good,
        Grade::Flagged => Tone::Warning,
        Grade::Unchecked | Grade::NoChange => Tone::Plain,
    }
}

/// Makes one bounded line of each of the first `most` texts, and counts the rest.
pub(super) fn first_few(texts: &[String], most: usize) -> Vec<String> {
    let mut lines: Vec<String> = texts.iter().take(most).map(|text| wording::brief(text)).collect();
    if texts.len() > most {
        lines.push(format!("and {} more", texts.len() - most));
    }
    lines
}
