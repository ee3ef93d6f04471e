//! The ways in which a plan says how far a task has come, other than by a box: words and symbols.

use std::ops::Range;

use crate::formats::markdown::{Edit, Line};
use crate::formats::pattern;
use crate::formats::task_fields::field;
use crate::model::task::TaskState;

/// What a plan states about a task, and the edit that makes it say "done".
#[derive(Clone)]
pub struct Status {
    pub progress: Progress,
    pub tick: Edit,
}

/// What a status means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Open,
    /// It is blocked or deferred.
    OnHold,
    /// The work is finished, and a person has yet to accept it.
    InReview,
    Cancelled,
    Done,
}

impl Progress {
    /// Reads a status such as `done`, `✅ Completed (3 May)` or `in-progress`. It is `None` if the words are unknown.
    pub fn of(status: &str) -> Option<Self> {
        let lower_case = status.to_lowercase().replace(['_', '-'], " ");
        let words = lower_case.trim_matches(|character: char| !character.is_alphanumeric());
        let done = pattern!(
            r"^(?:x$|done|completed?|finished|implemented|closed|merged|shipped|resolved|pass(?:ed|es|ing)|verified|true|yes)(?:$|\s*[^\s\p{L}]| (?:on|in|by|at) )"
        );
        let reservation =
            pattern!(r"\b(?:not|partial\w*|partly|mostly|except|but|pending|needs?|remain\w*|awaiting)\b");
        let in_review = pattern!(r"^(?:(?:in|under|needs|awaiting|pending|ready for) )?(?:code )?review\b");
        let open = pattern!(
            r"^(?:to ?do|open|pending|not|no|false|in ?progress|wip|doing|started|ready|planned|backlog|new|draft|incomplete|partial\w*|fail\w*)\b"
        );
        if words.is_empty() {
            Self::of_symbol(status)
        } else if done.is_match(words) {
            (!reservation.is_match(words)).then_some(Self::Done)
        } else if pattern!(r"^(?:b$|blocked|deferred|skipped|on hold)").is_match(words) {
            Some(Self::OnHold)
        } else if pattern!(r"^(?:cancell?ed|won.?t ?(?:do|fix)|obsolete|dropped)").is_match(words) {
            Some(Self::Cancelled)
        } else if in_review.is_match(words) {
            Some(Self::InReview)
        } else {
            open.is_match(words).then_some(Self::Open)
        }
    }

    fn of_symbol(status: &str) -> Option<Self> {
        if status.contains(['✅', '✔', '✓', '☑']) {
            Some(Self::Done)
        } else if status.contains(['⏸', '⛔', '🚫']) {
            Some(Self::OnHold)
        } else {
            status.contains(['⬜', '🔲', '☐', '🔄', '⏳', '🚧', '❌', '[']).then_some(Self::Open)
        }
    }

    pub fn state(self) -> TaskState {
        match self {
            Self::Open => TaskState::Open,
            Self::OnHold | Self::InReview | Self::Cancelled => TaskState::Blocked,
            Self::Done => TaskState::Done,
        }
    }
}

/// Finds a status at either end of a heading's or an item's `words`. In the middle, it would be part of the title.
pub fn in_title(words: &str) -> Option<(Progress, Range<usize>)> {
    let places = [
        // This is before the title, or between the id and the title.
        pattern!(
            r"^[*_]*(?:(?i:task)[ -]?[0-9.]*[*_]*[:.]?[*_]*\s*)?([✅✔✓☑⬜🔲☐🔄⏳🚧❌⏸⛔🚫]\x{fe0f}?|\[(?:[ xXb~/-]|(?i:done|todo|wip|blocked))\])"
        ),
        pattern!(r"([✅✔✓☑⬜🔲☐🔄⏳🚧❌⏸⛔🚫]\x{fe0f}?[\s*_]*(?:\p{L}[\p{L} ]{0,14})?[\s*_]*(?:\([^)]*\))?)[\s*_]*$"),
        pattern!(
            r"([(\[](?i:[ x]|done|completed?|finished|todo|pending|in progress|wip|not started|blocked|cancell?ed|deferred|skipped)[)\]])[\s*_]*$"
        ),
        // The dash must follow a title, because in `Task 1 — Complete` the word is the title.
        pattern!(
            r"\s\S*\p{L}\S*\s([—–|-]\s+[*_]*(?i:done|completed?|finished|todo|pending|in progress|wip|not started|blocked)[*_]*)$"
        ),
    ];
    places.iter().find_map(|place| {
        let mark = place.captures(words)?.get(1)?;
        Some((Progress::of(mark.as_str())?, mark.range()))
    })
}

/// Reads the status in a heading. Returns it with the heading's words as they are without it.
pub fn of_heading(line: &Line<'_>, words: &str) -> (Option<Status>, String) {
    let start = line.start + line.text.find(words).unwrap_or_default();
    let Some((progress, mark)) = in_title(words) else {
        let is_struck_out = pattern!(r"^(?:[^~]{0,16}:\s*)?~~[^~]+~~$").is_match(words);
        let status = is_struck_out.then(|| Status { progress: Progress::Done, tick: (start..start, String::new()) });
        return (status, words.to_owned());
    };
    let done = if words[mark.clone()].starts_with('[') { "[x]" } else { "✅" };
    let rest = format!("{} {}", words[..mark.start].trim_end(), words[mark.end..].trim_start());
    let tick = (start + mark.start..start + mark.end, done.to_owned());
    (Some(Status { progress, tick }), rest.trim().to_owned())
}

/// Reads a heading that is no task, such as `Completed tasks` or `Phase 1 ✅`. Says whether all under it is done.
pub fn closes_section(words: &str) -> bool {
    let names_finished_work = pattern!(r"^\W*(?i:(?:completed?|done|finished)(?: tasks| work| items)?)\W*$");
    names_finished_work.is_match(words) || in_title(words).is_some_and(|(progress, _)| progress == Progress::Done)
}

/// Reads a line such as `🔴 P0 | ⬜ TODO | Est: 2h`.
pub fn of_summary_line(line: &Line<'_>) -> Option<Status> {
    let status = pattern!(
        r"(?:^[\s*+-]*|\|\s*|(?i:status)\W+?)((?:[⬜🔄✅⏸🔍]\x{fe0f}?\s*)?)(TODO|IN[_ ]PROGRESS|REVIEW|DONE|BLOCKED)[\s*]*(?:\||$)"
    );
    let found = status.captures(line.text)?;
    let symbol = found.get(1)?;
    let word = found.get(2)?;
    let done = if symbol.is_empty() { "DONE" } else { "✅ DONE" };
    let tick = (line.start + symbol.start()..line.start + word.end(), done.into());
    Some(Status { progress: Progress::of(word.as_str())?, tick })
}

/// Reads a field such as `**Status:** In progress`. The error is a value that means nothing known.
pub fn of_field<'a>(line: &Line<'a>) -> Option<Result<Status, &'a str>> {
    let (label, value) = field(line)?;
    let done = match label.as_str() {
        "status" => "Done",
        "passes" => "true",
        _ => return None,
    };
    // Other fields may follow on the same line.
    let value = value.split('|').next().unwrap_or(value).trim();
    let colon = line.text.find(':')?;
    let start = line.start + colon + line.text[colon..].find(value)?;
    let tick = (start..start + value.len(), done.to_owned());
    Some(Progress::of(value).map(|progress| Status { progress, tick }).ok_or(value))
}

#[cfg(test)]
mod tests {
    use super::Progress::{self, Cancelled, Done, InReview, OnHold, Open};
    use super::in_title;

    #[test]
    fn done_with_a_reservation_is_not_done() {
        for status in ["done", "✅", "**Completed** (3 May)", "✅ COMPLETE", "merged in 4f2a", "[x]", "true"] {
            assert_eq!(Progress::of(status), Some(Done), "{status}");
        }
        for status in ["not done", "in-progress", "🔲", "[ ]", "Partially complete", "✅ Ready", "incomplete"] {
            assert_eq!(Progress::of(status), Some(Open), "{status}");
        }
        for status in ["Complete, except the docs", "done when it builds", "200 OK", "completely new", ""] {
            assert_eq!(Progress::of(status), None, "{status}");
        }
        for (status, progress) in [("Won't Do", Cancelled), ("deferred", OnHold), ("Ready for review", InReview)] {
            assert_eq!(Progress::of(status), Some(progress), "{status}");
        }
    }

    #[test]
    fn a_title_that_only_speaks_of_being_done_has_no_status() {
        for title in [
            "✅ Task 1: A",
            "Task 1: ✅ A",
            "[x] Task 1: A",
            "Task 1: A ✅ DONE",
            "Task 1: A (done)",
            "Task 1: A - Done",
        ] {
            assert_eq!(in_title(title).map(|(progress, _)| progress), Some(Done), "{title}");
        }
        for title in ["Task 1 — Complete", "Task 1: Show ✅ on success", "Task 1: Set it to DONE", "Task 1: A (new)"]
        {
            assert_eq!(in_title(title), None, "{title}");
        }
    }
}
