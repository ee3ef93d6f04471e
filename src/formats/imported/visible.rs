//! Removes what a person does not see when a forge shows Markdown, so that an agent reads nothing that they could not.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::formats::markdown::splice;
use crate::formats::pattern;

/// Returns the text without comments and invisible characters. A comment in code is shown, and so stays.
pub fn text(markdown: &str) -> String {
    let mut html = Vec::new();
    let mut code = Vec::new();
    for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
        match event {
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => html.push(range),
            Event::Start(Tag::CodeBlock(_)) | Event::Code(_) => code.push(range),
            _ => {}
        }
    }

    let mut hidden: Vec<Range<usize>> = Vec::new();
    for (start, _) in markdown.match_indices("<!--") {
        if is_within(&code, start) || hidden.last().is_some_and(|last| last.contains(&start)) {
            continue;
        }
        match markdown[start + 2..].find("-->") {
            Some(length) => hidden.push(start..start + 2 + length + 3),
            // A comment that never ends hides all the rest, but only where it is read as HTML.
            None if is_within(&html, start) => hidden.push(start..markdown.len()),
            None => {}
        }
    }
    // The definition of a link that leads nowhere is the other way to write a comment.
    let definitions = pattern!(r#"(?m)^ {0,3}\[[^\]\n]+\]:[ \t]*(?:#|<>)\s+(?:\([^)]*\)|"[^"]*"|'[^']*')"#);
    hidden.extend(definitions.find_iter(markdown).map(|found| found.range()).filter(|it| !is_within(&code, it.start)));

    let shown = splice(markdown, hidden.into_iter().map(|range| (range, String::new())).collect());
    pattern!(r"[\u{200b}\u{2060}-\u{2064}\u{feff}\u{e0000}-\u{e0fff}]").replace_all(&shown, "").trim().to_owned()
}

/// The ranges are in order, and do not overlap.
fn is_within(ranges: &[Range<usize>], offset: usize) -> bool {
    ranges.get(ranges.partition_point(|range| range.end <= offset)).is_some_and(|range| range.contains(&offset))
}
