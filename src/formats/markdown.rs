//! Markdown line by line, with byte offsets and knowing which lines are only examples.
//!
//! Task lists are read by their indentation, as people and agents read them. A CommonMark parser would
//! fold an unindented line into the task above it, and takes longer than a task's whole time budget.

use std::ops::Range;

use crate::model::task::TaskState;

#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    /// Without its line ending.
    pub text: &'a str,
    pub number: usize,
    pub start: usize,
    /// Past the line ending.
    pub end: usize,
    pub context: Context,
    content: &'a str,
    indent: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Prose,
    OpensFence,
    /// Inside a code fence or an HTML comment that an earlier line opened.
    Example,
}

#[derive(Clone, Debug)]
pub struct Checkbox<'a> {
    pub state: TaskState,
    /// What stands between the brackets.
    pub mark: Range<usize>,
    pub label: &'a str,
}

const SPACES: [char; 4] = [' ', '\t', '\u{a0}', '\u{3000}'];

impl<'a> Line<'a> {
    pub fn is_prose(&self) -> bool {
        self.context == Context::Prose
    }

    pub fn content(&self) -> &'a str {
        self.content
    }

    pub fn is_blank(&self) -> bool {
        !self.content.as_bytes().first().is_some_and(u8::is_ascii_graphic) && self.content.trim_start().is_empty()
    }

    pub fn indent(&self) -> usize {
        self.indent
    }

    /// The text after the bullet or number of a list item.
    pub fn item(&self) -> Option<&'a str> {
        let digits = self.content.bytes().take_while(u8::is_ascii_digit).count();
        let rest = match (digits, self.content.as_bytes().get(digits)?) {
            (0, b'-' | b'*' | b'+') | (1..=9, b'.' | b')') if self.is_prose() => &self.content[digits + 1..],
            _ => return None,
        };
        let (gap, item) = split_indent(rest);
        (gap > 0).then_some(item)
    }

    pub fn checkbox(&self) -> Option<Checkbox<'a>> {
        let inside = self.item()?.strip_prefix('[')?;
        let length = inside.bytes().take(5).position(|byte| byte == b']')?;
        let state = match inside[..length].trim_matches(SPACES) {
            "" if length > 0 => TaskState::Open,
            "x" | "X" => TaskState::Done,
            "b" | "B" => TaskState::Blocked,
            _ => return None,
        };
        let label = &inside[length + 1..];
        // The same in every state, or ticking `[ ](optional) step` would make it vanish.
        let is_link = label.starts_with(['(', ':'])
            && super::pattern!(r"^(?:\(|:[ \t]*)(?:[a-z]+://|[#/]|\.\.?/)|^\([^ )]+\.[a-z]+\)[ \t]*$").is_match(label);
        let start = self.start + self.text.len() - inside.len();
        (!is_link).then(|| Checkbox { state, mark: start..start + length, label: label.trim() })
    }

    /// The level and text of a `#` heading.
    pub fn heading(&self) -> Option<(usize, &'a str)> {
        let content = (self.is_prose() && self.indent() < 4).then(|| self.content())?;
        let rest = content.trim_start_matches('#');
        let level = content.len() - rest.len();
        ((1..=6).contains(&level) && rest.starts_with(SPACES)).then(|| (level, rest.trim()))
    }
}

/// The width of the leading spaces, and the text after them. By bytes, as this runs for every line of every read.
///
/// What nobody can see must not hide a task: the byte-order mark of an appended file, a zero-width space, a colour code.
fn split_indent(text: &str) -> (usize, &str) {
    let (mut width, mut at) = (0, 0);
    loop {
        (width, at) = match text.as_bytes()[at..] {
            [b' ', ..] => (width + 1, at + 1),
            [b'\t', ..] => (width + 4, at + 1),
            [0xc2, 0xa0, ..] => (width + 1, at + 2),
            [0xe3, 0x80, 0x80, ..] => (width + 2, at + 3),
            [0xef, 0xbb, 0xbf, ..] | [0xe2, 0x80, 0x8b, ..] => (width, at + 3),
            [0x1b, b'[', ..] if let Some(code) = super::pattern!(r"^\x1b\[[0-9;]{0,24}m").find(&text[at..]) => {
                (width, at + code.end())
            }
            _ => return (width, &text[at..]),
        };
    }
}

enum Open {
    Nothing,
    Fence { marker: u8, length: usize, indent: usize },
    Comment,
}

pub fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let (mut start, mut number, mut open) = (0, 0, Open::Nothing);
    std::iter::from_fn(move || {
        let rest = text.get(start..).filter(|rest| !rest.is_empty())?;
        let length = memchr::memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
        let ending = if rest[length..].starts_with("\r\n") { 2 } else { usize::from(length < rest.len()) };
        number += 1;
        let (text, end) = (&rest[..length], start + length + ending);
        let (indent, content) = split_indent(text);
        let mut line = Line { text, number, start, end, context: Context::Prose, content, indent };
        line.context = advance(&mut open, &line);
        start = line.end;
        Some(line)
    })
}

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

/// Whether a line added to `text` would count, and not fall into a fence or a comment that was left open.
pub fn ends_in_prose(text: &str) -> bool {
    lines(&format!("{text}\n.")).last().is_some_and(|line| line.is_prose())
}

/// The line ending that `text` uses first.
pub fn line_ending(text: &str) -> &'static str {
    match memchr::memchr2(b'\n', b'\r', text.as_bytes()).map(|at| &text[at..]) {
        Some(rest) if rest.starts_with("\r\n") => "\r\n",
        Some(rest) if rest.starts_with('\r') => "\r",
        _ => "\n",
    }
}

/// Applies replacements that do not overlap; every other byte stays as it was.
pub fn splice(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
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

/// The contents of each `` `code span` `` of a line.
pub fn code_spans(text: &str) -> Vec<&str> {
    each_code_span(text).collect()
}

pub fn each_code_span(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let start = rest.find('`')?;
        let inside = rest[start..].trim_start_matches('`');
        let (span, after) = inside.split_once(&rest[start..rest.len() - inside.len()])?;
        rest = after;
        Some(span.trim())
    })
}
