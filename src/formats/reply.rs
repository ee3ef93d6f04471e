//! What the loop reads from an agent's final reply: a tagged JSON block, and notes.

use super::markdown::{self, Context};

/// The contents of the last fenced block whose info string is `json TAG`.
pub fn tagged_block<'a>(reply: &'a str, tag: &str) -> Option<&'a str> {
    let mut found = None;
    let mut start = None;
    for line in markdown::lines(reply) {
        let info = line.content().strip_prefix("```").or(line.content().strip_prefix("~~~"));
        match info.map(|info| info.trim_start_matches(['`', '~']).split_whitespace().collect::<Vec<_>>()).as_deref() {
            Some([language, word]) if language.eq_ignore_ascii_case("json") && *word == tag => {
                // A last block that is never closed must not let an earlier one count.
                (found, start) = (None, Some(line.end));
            }
            Some([]) => found = start.take().map(|start| &reply[start..line.start]).or(found),
            _ => {}
        }
    }
    found
}

/// The lines that open with `NOTE:`.
pub fn notes(reply: &str) -> impl Iterator<Item = &str> {
    markdown::lines(reply).filter(|line| line.context == Context::Prose).filter_map(|line| {
        let content = line.item().unwrap_or(line.content()).trim_start_matches('*');
        Some(content.strip_prefix("NOTE:")?.trim_start_matches('*').trim()).filter(|note| !note.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::{notes, tagged_block};

    #[test]
    fn only_the_last_block_with_this_tag_counts() {
        let reply = "```json t1\n1\n```\n```json t1\r\n2\r\n```\r\n```json other\n3\n```\n```json\n4\n```";
        assert_eq!(tagged_block(reply, "t1"), Some("2\r\n"));
        assert_eq!(tagged_block(reply, "t"), None);
        assert_eq!(tagged_block("```json t1\n1\n```\n```json t1\n{", "t1"), None);
    }

    #[test]
    fn notes_open_a_line() {
        assert_eq!(notes("a NOTE: no\nNOTE: one\n- **NOTE:** two\n").collect::<Vec<_>>(), ["one", "two"]);
    }
}
