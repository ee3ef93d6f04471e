//! A commit's whole message.

use crate::formats::plain_text::{clip, one_line, printable};
use crate::git::STEP_TRAILER;

const LONGEST_SUBJECT: usize = 300;

/// `text` as one subject line and a printable body, with the trailer of `step`.
pub(super) fn with_trailer(text: &str, step: &str) -> String {
    let (subject, body) = text.split_once('\n').unwrap_or((text, ""));
    let subject = one_line(subject);
    let body = printable(body.trim());
    let gap = match body.lines().last() {
        None => "",
        // Trailers count only when they share the last paragraph.
        Some(line) if line.starts_with("Co-Authored-By: ") => "\n",
        Some(_) => "\n\n",
    };
    format!("{}\n\n{body}{gap}{STEP_TRAILER}: {step}\n", clip(&subject, LONGEST_SUBJECT))
}

#[cfg(test)]
mod tests {
    use super::with_trailer;

    #[test]
    fn the_trailer_is_in_the_last_paragraph_with_any_other() {
        assert_eq!(with_trailer("Add it\n\n", "s"), "Add it\n\nAgentic-Step: s\n");
        assert_eq!(with_trailer("Add it\n\nWhy.", "s"), "Add it\n\nWhy.\n\nAgentic-Step: s\n");
        assert_eq!(with_trailer("Add it\n\nCo-Authored-By: A", "s"), "Add it\n\nCo-Authored-By: A\nAgentic-Step: s\n");
    }
}
