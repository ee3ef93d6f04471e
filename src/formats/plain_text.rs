//! Makes text from agents and tools safe to show, by removing control sequences and bounding its length.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::iter::Peekable;
use std::str::Chars;

use super::pattern;

fn is_unsafe(character: char) -> bool {
    let changes_direction = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    changes_direction || (character.is_control() && !matches!(character, '\n' | '\t'))
}

/// Drops escape sequences and control characters, other than newline and tab.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut result = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\x1b' => skip_escape_sequence(&mut characters),
            // A progress bar redraws its line after a lone `\r`. The space keeps the words apart.
            '\r' if characters.peek().is_some_and(|next| *next != '\n') => result.push(' '),
            _ if is_unsafe(character) => {}
            _ => result.push(character),
        }
    }
    Cow::Owned(result)
}

/// Consumes what follows an ESC character, up to the end of its sequence.
fn skip_escape_sequence(characters: &mut Peekable<Chars<'_>>) {
    match characters.next_if(|next| *next != '\n') {
        // A control sequence, such as a colour, has parameters and then one final character.
        Some('[') => {
            while characters.next_if(|next| (' '..='?').contains(next)).is_some() {}
            characters.next();
        }
        // A string, such as a window title or a link, runs up to its terminator.
        Some(']' | 'P' | '_' | '^' | 'X') => {
            while characters.next_if(|next| !matches!(next, '\x07' | '\x1b' | '\n')).is_some() {}
        }
        // One more character names a character set.
        Some('(' | ')') => {
            characters.next();
        }
        _ => {}
    }
}

pub fn one_line(text: &str) -> String {
    printable(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A title on one line, without a size tag such as `(S)`, which is the planner's estimate and no part of the task.
pub fn without_size(title: &str) -> String {
    let size = pattern!(r"(?:^|\s)\**[(\[](?:(?i:size):? )?(?:XS|S|M|L|XL|XXL)[)\]]\**:?(?:\s|$)");
    let plain = one_line(&size.replace_all(title, " "));
    if plain.is_empty() { one_line(title) } else { plain }
}

/// Keeps the first `most` characters, with an ellipsis if there were more.
pub fn clip(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((cut, _)) => Cow::Owned(format!("{}…", &text[..cut])),
        None => Cow::Borrowed(text),
    }
}

/// Keeps the last `most` bytes or a little less, with an ellipsis if there were more.
pub fn clip_start(text: &str, most: usize) -> Cow<'_, str> {
    match text.len().saturating_sub(most) {
        0 => Cow::Borrowed(text),
        cut => Cow::Owned(format!("…{}", &text[text.ceil_char_boundary(cut)..])),
    }
}

/// Breaks text into lines of at most `width` columns, inside a word only if it is longer. There is always one line.
pub fn wrapped(text: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).into_iter().map(Cow::into_owned).collect()
}

/// Writes `1 task` or `2 tasks`.
pub fn counted(count: impl TryInto<u64> + std::fmt::Display + Copy, noun: &str) -> String {
    let is_one = count.try_into().is_ok_and(|count| count == 1);
    if is_one { format!("{count} {noun}") } else { format!("{count} {noun}s") }
}

/// Names the first few and counts the rest.
pub fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    const SHOWN: usize = 8;
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(SHOWN).map(|name| one_line(name.as_ref())).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

pub fn longest_backtick_run(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

/// Fences `text` with more backticks than it holds in a row.
pub fn fenced(text: &str) -> String {
    let fence = "`".repeat(longest_backtick_run(text).max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

/// A tail keeps the last lines of a stream, bounded in count and in bytes.
#[derive(Debug)]
pub struct Tail {
    lines: VecDeque<String>,
    bytes: usize,
    most_lines: usize,
    most_bytes: usize,
}

impl Tail {
    pub fn new(most_lines: usize, most_bytes: usize) -> Self {
        Self { lines: VecDeque::new(), bytes: 0, most_lines, most_bytes }
    }

    pub fn push(&mut self, line: &str) {
        let line = clip_start(line, self.most_bytes).into_owned();
        self.bytes += line.len();
        self.lines.push_back(line);
        while self.lines.len() > self.most_lines || (self.bytes > self.most_bytes && self.lines.len() > 1) {
            self.bytes -= self.lines.pop_front().map_or(0, |dropped| dropped.len());
        }
    }

    pub fn text(&self) -> String {
        self.lines.iter().map(String::as_str).collect::<Vec<_>>().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::{clip, clip_start, printable};

    #[test]
    fn escape_sequences_are_dropped_whole() {
        assert_eq!(printable("\x1b[31mred\x1b[0m \x1b]0;title\x07a\x1b]8;;x\x1b\\b\u{9b}\x08\r\n"), "red ab\n");
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(clip("ééé", 2), "éé…");
        assert_eq!(clip_start("ééé", 3), "…é");
    }
}
