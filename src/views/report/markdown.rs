//! Keeps other people's words inert in Markdown that a forge will render.

use crate::formats::plain_text::{clip, clip_start, fenced, one_line};

const LONGEST_TEXT: usize = 300;
const LONGEST_BLOCK: usize = 1000;

pub fn text(words: &str) -> String {
    text_up_to(words, LONGEST_TEXT)
}

pub fn text_up_to(words: &str, longest: usize) -> String {
    let mut inert = String::new();
    for character in clip(&one_line(words), longest).chars() {
        match character {
            '<' => inert += "&lt;",
            '>' => inert += "&gt;",
            '&' => inert += "&amp;",
            // Without an invisible word joiner, `@name` would call someone, `fixes #1` would close an issue, and
            // `https://` would start a link.
            '@' | '#' => inert.extend([character, '\u{2060}']),
            // `GH-1` names an issue too.
            '-' if ["GH", "gh", "Gh", "gH"].iter().any(|letters| inert.ends_with(letters)) => inert += "-\u{2060}",
            '/' if inert.ends_with(':') => inert += "\u{2060}/",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => inert.extend(['\\', character]),
            _ => inert.push(character),
        }
    }
    inert
}

/// Fences a list of findings. Unlike a gate's output, which says most at its end, a long list keeps its start.
pub fn listing(lines: &str) -> String {
    fenced(&clip(lines, LONGEST_BLOCK))
}

pub fn block(output: &str) -> String {
    fenced(&clip_start(output, LONGEST_BLOCK))
}
