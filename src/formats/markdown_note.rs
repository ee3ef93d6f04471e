//! Writes the loop's own lines in Markdown files so that common linters accept them, whatever text they quote.

use super::pattern;
use super::plain_text::{one_line, wrapped};

const LONGEST_LINE: usize = 80;
/// This stands for a space while the text is wrapped. `one_line` leaves none of it in the text itself.
const UNBROKEN_SPACE: &str = "\x01";

/// `text` as the lines of one paragraph, which fit after an indent of this many columns.
pub fn lines(text: &str, indent: usize) -> Vec<String> {
    // One column is kept for an escape at the start of a line.
    lines_of_width(text, LONGEST_LINE.saturating_sub(indent + 1).max(20))
}

/// `text` as one line, however long.
pub fn line(text: &str) -> String {
    lines_of_width(text, usize::MAX).concat()
}

fn lines_of_width(text: &str, width: usize) -> Vec<String> {
    let text = one_line(text);
    // What is in backticks is shown as it is, and so needs no escapes.
    let markup = pattern!(r"`[^`]+`|[a-z]+://[^\s`]+|[\w.+-]+@[\w-]+\.[\w.-]+|[<*\[`]|\b_|_\b");
    let inert = markup.replace_all(&text, |found: &regex::Captures<'_>| match &found[0] {
        sign if sign.len() == 1 => format!("\\{sign}"),
        // A command is to be copied, so it stays on one line where it can.
        code if code.starts_with('`') && code.len() <= width => code.replace(' ', UNBROKEN_SPACE),
        code if code.starts_with('`') => code.to_owned(),
        address => format!("`{address}`"),
    });
    wrapped(&inert, width).iter().map(|line| without_block_marker(line).replace(UNBROKEN_SPACE, " ")).collect()
}

/// A line break must not turn the word after it into a list item, a heading, a quotation, a fence or a comment.
fn without_block_marker(line: &str) -> String {
    let marker = pattern!(r"^(?:([0-9]+)([.)](?: |$))|([-+](?: |$)|--|```|<!--|[#>=|~]))");
    marker.replace(line, "${1}\\${2}${3}").into_owned()
}

#[cfg(test)]
mod tests {
    use super::lines;

    #[test]
    fn quoted_text_becomes_no_markup() {
        let text = "<b> *a* [x](y) _z_ a_b at https://e.com/a for a@e.com in `a<b>`";
        let expected = r"\<b> \*a\* \[x](y) \_z\_ a_b at `https://e.com/a` for `a@e.com` in `a<b>`";
        assert_eq!(lines(text, 0), [expected]);
    }

    #[test]
    fn no_line_is_too_long_or_opens_a_block() {
        for (word, escaped) in [("- it", r"\- it"), ("12. it", r"12\. it"), ("#3 it", r"\#3 it"), ("-n it", "-n it")] {
            assert_eq!(lines(&format!("{} {word}", "a".repeat(77)), 2)[1], escaped);
        }
        assert!(lines(&"a".repeat(200), 2).iter().all(|line| line.len() <= 78));
    }
}
