//! Reads Markdown line by line. Each line knows its byte offsets and whether it is only an example.
//!
//! Task lists are read by their indentation, as people and agents read them. A CommonMark parser would
//! fold an unindented line into the task above it.

use std::ops::Range;

use super::pattern;
use crate::model::task::TaskState;

/// An edit replaces a range of bytes with new text. An empty range makes it an insertion.
pub type Edit = (Range<usize>, String);

#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    /// The whole line, without its line ending.
    pub text: &'a str,
    /// The line's number, counted from 1.
    pub number: usize,
    pub start: usize,
    /// The offset just past the line ending.
    pub end: usize,
    pub context: Context,
    content: &'a str,
    indent: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Prose,
    OpensFence,
    /// The line is inside a code fence or an HTML comment that an earlier line opened.
    Example,
}

#[derive(Clone, Debug)]
pub struct Checkbox<'a> {
    pub state: TaskState,
    /// The mark is what stands between the brackets.
    pub mark: Range<usize>,
    pub label: &'a str,
}

const SPACES: [char; 4] = [' ', '\t', '\u{a0}', '\u{3000}'];
const LONGEST_MARK: usize = "in progress".len();

impl<'a> Line<'a> {
    pub fn is_prose(&self) -> bool {
        self.context == Context::Prose
    }

    /// Returns the offset at which the line ending starts.
    pub fn text_end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Returns the line without its indentation.
    pub fn content(&self) -> &'a str {
        self.content
    }

    pub fn is_blank(&self) -> bool {
        self.content.trim_start().is_empty()
    }

    pub fn indent(&self) -> usize {
        self.indent
    }

    /// Returns the text after the bullet or number of a list item.
    pub fn item(&self) -> Option<&'a str> {
        let digits = self.content.bytes().take_while(u8::is_ascii_digit).count();
        let has_marker = match self.content.as_bytes().get(digits)? {
            b'-' | b'*' | b'+' => digits == 0,
            b'.' | b')' => (1..=9).contains(&digits),
            _ => false,
        };
        if !has_marker || !self.is_prose() {
            return None;
        }
        let (gap, item) = split_indent(&self.content[digits + 1..]);
        (gap > 0).then_some(item)
    }

    /// Returns the text of a list item, without its box if it has one.
    pub fn item_label(&self) -> Option<&'a str> {
        self.checkbox().map(|checkbox| checkbox.label).or(self.item())
    }

    pub fn checkbox(&self) -> Option<Checkbox<'a>> {
        let inside = self.item()?.strip_prefix('[')?;
        let length = inside.bytes().take(LONGEST_MARK + 1).position(|byte| byte == b']')?;
        let state = match inside[..length].trim_matches(SPACES) {
            "" if length > 0 => TaskState::Open,
            "x" | "X" => TaskState::Done,
            "b" | "B" => TaskState::Blocked,
            other => state_of_rare_mark(other)?,
        };
        let label = &inside[length + 1..];
        if continues_a_link(label) {
            return None;
        }
        let start = self.text_end() - inside.len();
        Some(Checkbox { state, mark: start..start + length, label: label.trim() })
    }

    /// Whether it shows an empty box, even in a place or a shape that makes no task: a heading, a table, `-[ ]`, `☐`.
    pub fn shows_empty_box(&self) -> bool {
        if !self.is_prose() || !self.content.contains(['[', '☐', '⬜', '🔲']) {
            return false;
        }
        pattern!(r"^(?:(?:[-*+]|[0-9]+[.)]|#+)?[ \t*]*|\|[^`]*)(?:\[ \]|[☐⬜🔲])").is_match(self.content)
    }

    /// Returns the level and the text of a `#` heading.
    pub fn heading(&self) -> Option<(usize, &'a str)> {
        if !self.is_prose() || self.indent >= 4 {
            return None;
        }
        let rest = self.content.trim_start_matches('#');
        let level = self.content.len() - rest.len();
        ((1..=6).contains(&level) && rest.starts_with(SPACES)).then(|| (level, rest.trim()))
    }
}

/// Returns `None` for what is no mark at all, such as the reference `[1]`, a date, or spec-kit's tag `[P]`.
fn state_of_rare_mark(mark: &str) -> Option<TaskState> {
    let mark = mark.trim_end_matches('\u{fe0f}').to_lowercase();
    match mark.as_str() {
        "✓" | "✔" | "√" | "☑" | "✅" | "done" => Some(TaskState::Done),
        "" | "todo" | "wip" | "doing" | "in progress" | "pending" | "blocked" | "skip" | "skipped" => {
            Some(TaskState::OtherMark)
        }
        "p" => None,
        _ if mark.chars().count() == 1 && !mark.starts_with(char::is_numeric) => Some(TaskState::OtherMark),
        _ => None,
    }
}

/// Tells whether the text after `[x]` makes it a link, as in `[x](notes.md)`.
///
/// The answer must not depend on the mark, or ticking `[ ](optional) step` would make that task vanish.
fn continues_a_link(text: &str) -> bool {
    let target = pattern!(r"^(?:\(|:[ \t]*)(?:[a-z]+://|[#/]|\.\.?/)|^\([^ )]+\.[a-z]+\)[ \t]*$");
    text.starts_with(['(', ':']) && target.is_match(text)
}

/// Returns the width of the leading spaces, and the text after them.
///
/// Invisible text is skipped too, because it must not hide a task.
fn split_indent(text: &str) -> (usize, &str) {
    let mut width = 0;
    let mut rest = text;
    while let Some(character) = rest.chars().next() {
        let mut length = character.len_utf8();
        match character {
            ' ' | '\u{a0}' => width += 1,
            '\u{3000}' => width += 2,
            '\t' => width += 4,
            // These are the byte-order mark of an appended file and the zero-width space.
            '\u{feff}' | '\u{200b}' => {}
            '\x1b' if let Some(colour_code) = pattern!(r"^\x1b\[[0-9;]{0,24}m").find(rest) => {
                length = colour_code.len()
            }
            _ => break,
        }
        rest = &rest[length..];
    }
    (width, rest)
}

/// What an earlier line has opened and no line has closed yet.
enum Open {
    Nothing,
    Fence { marker: u8, length: usize, indent: usize },
    Comment,
}

/// Splits `text` at `\n`, `\r\n` or a lone `\r`.
pub fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let mut start = 0;
    let mut number = 0;
    let mut open = Open::Nothing;
    std::iter::from_fn(move || {
        let rest = &text[start..];
        if rest.is_empty() {
            return None;
        }
        let length = memchr::memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
        let ending_length = match rest.as_bytes()[length..] {
            [] => 0,
            [b'\r', b'\n', ..] => 2,
            _ => 1,
        };
        number += 1;
        let text = &rest[..length];
        let end = start + length + ending_length;
        let (indent, content) = split_indent(text);
        let mut line = Line { text, number, start, end, context: Context::Prose, content, indent };
        line.context = advance(&mut open, &line);
        start = end;
        Some(line)
    })
}

/// Returns the context of `line`, and updates `open` for the line after it.
fn advance(open: &mut Open, line: &Line<'_>) -> Context {
    let content = line.content();
    let run_of = |marker: u8| content.bytes().take_while(|byte| *byte == marker).count();
    match *open {
        Open::Comment => {
            if content.contains("-->") {
                *open = Open::Nothing;
            }
            return Context::Example;
        }
        // A fence inside a list item ends with that item, so a forgotten one cannot hide later tasks.
        Open::Fence { indent, .. } if indent >= 2 && line.indent() == 0 && line.checkbox().is_some() => {
            *open = Open::Nothing;
        }
        Open::Fence { marker, length, indent } => {
            let run = run_of(marker);
            if run >= length && content[run..].trim().is_empty() && line.indent() < indent + 4 {
                *open = Open::Nothing;
            }
            return Context::Example;
        }
        Open::Nothing => {}
    }
    if let Some(marker @ (b'`' | b'~')) = content.bytes().next() {
        let length = run_of(marker);
        if length >= 3 && (marker == b'~' || !content[length..].contains('`')) {
            *open = Open::Fence { marker, length, indent: line.indent() };
            return Context::OpensFence;
        }
    }
    // As in CommonMark, only a comment that starts its line can span list items.
    if content.starts_with("<!--") && !content.contains("-->") {
        *open = Open::Comment;
    }
    Context::Prose
}

/// Tells whether a line added to `text` would count, and not fall into a fence or a comment that was left open.
pub fn ends_in_prose(text: &str) -> bool {
    lines(&format!("{text}\n.")).last().is_some_and(|line| line.is_prose())
}

/// Returns the number of the line whose fence or comment is never closed, and so hides all the lines after it.
pub fn unclosed_line(text: &str) -> Option<usize> {
    if ends_in_prose(text) {
        return None;
    }
    lines(text).filter(|line| line.context != Context::Example).last().map(|line| line.number)
}

/// Returns the line ending that `text` uses first.
pub fn line_ending(text: &str) -> &'static str {
    match memchr::memchr2(b'\n', b'\r', text.as_bytes()).map(|at| &text[at..]) {
        Some(rest) if rest.starts_with("\r\n") => "\r\n",
        Some(rest) if rest.starts_with('\r') => "\r",
        _ => "\n",
    }
}

/// Applies replacements that do not overlap; every other byte stays as it was.
pub fn splice(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut result = String::with_capacity(text.len());
    let mut copied = 0;
    for (range, replacement) in edits {
        result.push_str(&text[copied..range.start.max(copied)]);
        result.push_str(&replacement);
        copied = range.end.max(copied);
    }
    result + &text[copied..]
}

/// Returns the contents of each `` `code span` `` of a line.
pub fn code_spans(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let start = rest.find('`')?;
        let inside = rest[start..].trim_start_matches('`');
        let backticks = &rest[start..rest.len() - inside.len()];
        let (span, after) = inside.split_once(backticks)?;
        rest = after;
        Some(span.trim())
    })
}
