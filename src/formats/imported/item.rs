//! A task from elsewhere, and the backlog entry that is written for it.

use super::visible;
use crate::formats::plain_text::{clip, one_line, printable};
use crate::formats::plan::Progress;
use crate::formats::{markdown_note, pattern};

const LONGEST_TITLE: usize = 256;

/// GitHub allows an issue this many characters.
pub const LONGEST_TEXT: usize = 65_536;

/// It ends the note on a task that waits, which tells that note from the loop's and from a person's.
pub(super) const UNTIL_IMPORTED: &str = "Import again when that has changed.";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Item {
    pub id: String,
    pub identity: Identity,
    pub title: String,
    /// Where it came from: an address, or else a few words.
    pub source: String,
    pub text: String,
    /// The ids of the items that must come first.
    pub depends_on: Vec<String>,
    pub scope: Vec<String>,
    pub state: State,
    /// Whether the source leaves out blockers, so that a task which it shows as open may still have to wait.
    pub is_partial: bool,
}

/// What tells that an item is one that was imported before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Identity {
    /// A tracker never gives an id twice, and the title may change.
    #[default]
    Id,
    /// The tracker may give an id again, and then the item's source differs.
    IdAndSource,
    /// Every plan has a `T001`.
    IdAndTitle,
    /// The id is only the item's place in its file.
    Title,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum State {
    #[default]
    Open,
    /// It holds the reason, in the loop's own words, since that is not quoted.
    Blocked(&'static str),
    /// It is blocked for as long as its source says so. The reason is part of a sentence, in the loop's own words.
    Waits(String),
    Closed,
    /// It was closed without being done.
    Cancelled,
    /// It is open, and no task for an agent. What depends on it waits, and these words say what it is.
    NoWork(&'static str),
    /// It is open, and only named because another item depends on it.
    NotAskedFor,
}

impl State {
    pub fn is_closed(&self) -> bool {
        matches!(self, Self::Closed | Self::Cancelled)
    }

    /// Whether the item belongs in a backlog.
    pub fn is_task(&self) -> bool {
        matches!(self, Self::Open | Self::Blocked(_) | Self::Waits(_))
    }

    /// What a status in words means for an item.
    pub(super) fn of(progress: Progress) -> Self {
        match progress {
            Progress::Open => Self::Open,
            Progress::OnHold => Self::Waits("it is blocked or put off in its source".into()),
            Progress::InReview => Self::Waits("it is finished, and waits for a review".into()),
            Progress::Cancelled => Self::Cancelled,
            Progress::Done => Self::Closed,
        }
    }

    /// A status of the project's own making may mean anything, so the item waits.
    pub(super) fn of_unknown(status: &str) -> Self {
        Self::Waits(format!("its status is \"{}\"", plain_id(status)))
    }
}

/// What a source holds.
#[derive(Debug, Default)]
pub struct Reading {
    pub items: Vec<Item>,
    pub warnings: Vec<String>,
}

impl Item {
    /// The title as the backlog shows it.
    pub fn plain_title(&self) -> String {
        let title = one_line(&visible::text(&self.title));
        // The space keeps a remark such as "(requires Python 3)" from being read as a dependency.
        let title = pattern!(r"([(\[])((?i-u:depends|blocked by|requires))").replace_all(&title, "$1 $2");
        if title.is_empty() { one_line(&self.id) } else { clip(&title, LONGEST_TITLE).into_owned() }
    }

    /// The backlog's entry, with a line ending after each line.
    pub fn entry(&self) -> String {
        let note = self.blocker_note(2);
        let mark = if note.is_empty() { ' ' } else { 'b' };
        let mut lines = vec![format!("ID: {}", one_line(&self.id)), format!("Source: {}", one_line(&self.source))];
        if !self.depends_on.is_empty() {
            lines.push(format!("Depends on: {}", one_line(&self.depends_on.join(", "))));
        }
        if !self.scope.is_empty() {
            lines.push(format!("Scope: `{}`", one_line(&self.scope.join("`, `"))));
        }
        let text = printable(&self.text);
        for line in clip(text.trim_end().trim_start_matches('\n'), LONGEST_TEXT).lines() {
            lines.push(format!("> {line}").trim_end().to_owned());
        }
        if !note.is_empty() {
            lines.push(String::new());
            lines.extend(note);
        }
        let indented = |line: &String| if line.is_empty() { "\n".to_owned() } else { format!("  {line}\n") };
        format!("- [{mark}] {}\n{}", self.plain_title(), lines.iter().map(indented).collect::<String>())
    }

    /// The lines that say why the task is blocked, if it is. They fit after an indent of this many columns.
    pub(super) fn blocker_note(&self, indent: usize) -> Vec<String> {
        match &self.state {
            State::Blocked(reason) => markdown_note::lines(&format!("Blocked: {reason}"), indent),
            State::Waits(reason) => markdown_note::lines(&format!("Blocked: {reason}. {UNTIL_IMPORTED}"), indent),
            _ => Vec::new(),
        }
    }
}

/// Makes an id fit for a field, a list of dependencies and a trailer.
pub(super) fn plain_id(id: &str) -> String {
    let id = pattern!(r"[^\p{L}\p{N}._ -]").replace_all(&one_line(id), "-").into_owned();
    clip(&id, 80).into_owned()
}
