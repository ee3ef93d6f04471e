//! A task from elsewhere, and the backlog entry that is written for it.

use super::visible;
use crate::formats::plain_text::{clip, one_line, printable};
use crate::formats::{markdown_note, pattern};

const LONGEST_TITLE: usize = 256;

/// GitHub allows an issue this many characters.
const LONGEST_TEXT: usize = 65_536;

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
}

/// What tells that an item is one that was imported before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Identity {
    /// A tracker never gives an id twice, and the title may change.
    #[default]
    Id,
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
    Closed,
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
        let mark = if let State::Blocked(_) = self.state { 'b' } else { ' ' };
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
        if let State::Blocked(reason) = &self.state {
            lines.push(String::new());
            lines.extend(markdown_note::lines(&format!("Blocked: {reason}"), 2));
        }
        let indented = |line: &String| if line.is_empty() { "\n".to_owned() } else { format!("  {line}\n") };
        format!("- [{mark}] {}\n{}", self.plain_title(), lines.iter().map(indented).collect::<String>())
    }
}

/// Makes an id fit for a field, a list of dependencies and a trailer.
pub(super) fn plain_id(id: &str) -> String {
    let id = pattern!(r"[^\p{L}\p{N}._ -]").replace_all(&one_line(id), "-").into_owned();
    clip(&id, 80).into_owned()
}
