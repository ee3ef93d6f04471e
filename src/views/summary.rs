//! The closing lines of a run.

use super::quota;
use super::wording::{self, Tone};
use crate::formats::duration::seconds_in_words;
use crate::formats::plain_text::{clip, counted, one_line, printable, without_size};
use crate::model::command_line::CommandLine;
use crate::model::event::{Ending, Said};
use crate::model::focus::FocusState;
use crate::model::proof::grades_in_words;
use crate::model::refusal;

const MOST_SAID: usize = 3;
const LONGEST_QUESTION: usize = 600;
const LONGEST_NOTE: usize = 200;

/// Returns a word or two for how a run ended, and their tone.
pub fn verdict(exit_code: u8) -> (&'static str, Tone) {
    match exit_code {
        0 => ("Finished", Tone::Good),
        3 => ("Needs you", Tone::Warning),
        4 => ("Stopped", Tone::Warning),
        128.. => ("Interrupted", Tone::Warning),
        _ => ("Failed", Tone::Bad),
    }
}

pub fn headline(ending: &Ending) -> String {
    let (word, _) = verdict(ending.exit_code);
    format!("{word}: {}", printable(&ending.reason))
}

/// The run's focus and whether it is met, on one line.
pub fn focus(ending: &Ending) -> Option<String> {
    let state = match ending.focus {
        Some(FocusState::Met) => "met",
        Some(FocusState::Unmet) => "not met",
        None => "not judged",
    };
    Some(format!("{} ({state})", ending.focus_text.as_ref()?))
}

pub fn git_log_command(range: &str) -> String {
    format!("git log --stat {range}")
}

pub fn tally(ending: &Ending) -> String {
    let done = ending.tasks_done.saturating_sub(ending.tasks_unchanged);
    let mut parts = vec![format!("{} done", counted(done, "task"))];
    if ending.tasks_unchanged > 0 {
        parts.push(format!("{} ticked with no change", ending.tasks_unchanged));
    }
    if ending.tasks_blocked > 0 {
        parts.push(format!("{} blocked", ending.tasks_blocked));
    }
    if ending.tasks_given_up > 0 {
        parts.push(format!("{} given up", ending.tasks_given_up));
    }
    parts.join(", ")
}

/// The id of the run, its flags and the path of its log, which tell the reader where to find more.
pub struct Pointers<'a> {
    pub run: &'a str,
    pub command_line: &'a CommandLine,
    pub log: Option<&'a str>,
}

/// A workflow that words its own closing lines replaces the usual ones.
pub fn lines(ending: &Ending, pointers: Option<Pointers<'_>>) -> Vec<String> {
    let mut lines = if ending.closing.is_empty() {
        usual_lines(ending, pointers)
    } else {
        [ending.closing.clone(), said("Note", &ending.reviewer_notes, LONGEST_NOTE), windows(ending)].concat()
    };
    if !ending.refused_hosts.is_empty() {
        lines.push(row("Network", &refusal::in_words(&ending.refused_hosts)));
    }
    let left_out = match ending.comments_left_out {
        0 => String::new(),
        count => format!(" ({} left out)", counted(count, "comment")),
    };
    lines.extend(ending.pull_request.iter().map(|address| row("PR", &format!("{address}{left_out}"))));
    printable(&lines.join("\n")).lines().map(str::to_owned).collect()
}

fn spent(ending: &Ending) -> String {
    let mut parts = vec![seconds_in_words(ending.seconds)];
    if let Some(cost) = wording::spend(ending.cost_usd, ending.calls_without_cost) {
        parts.push(cost);
    }
    if ending.tokens > 0 {
        parts.push(wording::tokens(ending.tokens));
    }
    if ending.is_lower_bound {
        parts.push(wording::LOWER_BOUND.into());
    }
    parts.join(", ")
}

fn windows(ending: &Ending) -> Vec<String> {
    ending.quota.iter().map(|window| row("Quota", &quota::line(window, "this run"))).collect()
}

fn usual_lines(ending: &Ending, pointers: Option<Pointers<'_>>) -> Vec<String> {
    let mut lines = vec![headline(ending)];
    lines.extend(focus(ending).map(|focus| row("Focus", &focus)));
    lines.extend(ending.focus_evidence.iter().map(|evidence| row("Met", evidence)));
    lines.push(row("Tasks", &tally(ending)));
    if !ending.grades.is_empty() {
        lines.push(row("Proof", &grades_in_words(&ending.grades)));
    }
    lines.extend(ending.not_started.iter().map(|sentence| row("Left", sentence)));
    lines.extend(said("Asked", &ending.questions, LONGEST_QUESTION));
    lines.extend(said("Note", &ending.reviewer_notes, LONGEST_NOTE));
    lines.push(row("Spent", &spent(ending)));
    lines.extend(windows(ending));
    lines.extend(ending.branch.iter().map(|branch| row("Branch", branch)));
    lines.extend(ending.range.iter().map(|range| row("Commits", &git_log_command(range))));
    for (index, name) in ending.unanswered.iter().enumerate() {
        // A run of an earlier release has stored only the names.
        let plain = || CommandLine::default().on_task("answer", name);
        lines.push(row("Answer", &ending.answer_commands.get(index).cloned().unwrap_or_else(plain)));
    }
    if let Some(Pointers { run, command_line, log }) = pointers {
        if ending.tasks_done + ending.tasks_blocked + ending.tasks_given_up > 0 {
            lines.push(row("Review", &command_line.command("review", &[run])));
        }
        lines.extend(ending.merge_command.iter().map(|command| row("Merge", command)));
        lines.push(row("Report", &command_line.command("report", &[run])));
        if let Some(log) = log {
            lines.push(row("Log", log));
        }
    }
    if let Some(hint) = &ending.hint {
        lines.push(row("Next", hint));
    }
    lines
}

fn said(label: &str, all: &[Said], longest: usize) -> Vec<String> {
    let words = |it: &Said| format!("{}: {}", clip(&without_size(&it.task), 80), clip(&one_line(&it.text), longest));
    let mut lines: Vec<String> = all.iter().take(MOST_SAID).map(|it| row(label, &words(it))).collect();
    if all.len() > MOST_SAID {
        lines.push(row(label, "the report has more"));
    }
    lines
}

fn row(label: &str, value: &str) -> String {
    format!("  {label:<7} {value}")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    fn summary(ending: Value) -> Vec<String> {
        super::lines(&serde_json::from_value(ending).unwrap(), None)
    }

    #[test]
    fn grades_are_counted_and_a_task_that_changed_nothing_is_not_among_those_done() {
        let grades = json!({"flagged": 1, "no-change": 1, "proven": 2});
        let lines = summary(json!({"tasksDone": 4, "tasksUnchanged": 1, "grades": grades}));
        assert_eq!(lines[1], "  Tasks   3 tasks done, 1 ticked with no change");
        assert_eq!(lines[2], "  Proof   2 proven, 1 flagged, 1 no-change");
    }

    #[test]
    fn a_run_that_stored_only_the_names_of_its_questions_still_says_how_to_answer() {
        let lines = summary(json!({"unanswered": ["T1"]}));
        assert!(lines.iter().any(|line| line.starts_with("  Answer  agentic-loop answer T1")), "{lines:?}");
    }

    #[test]
    fn a_run_without_grades_has_no_row_for_them() {
        let lines = summary(json!({"tasksDone": 4}));
        assert_eq!(lines[1], "  Tasks   4 tasks done");
        assert!(lines[2].starts_with("  Spent"), "{lines:?}");
    }
}
