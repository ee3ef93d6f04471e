//! Reads the two things that the loop takes from an agent's final reply: a tagged JSON block, and notes.

use super::markdown::{self, Line};

/// Returns the contents of the last fenced block that opens with `json TAG`.
pub fn tagged_block<'a>(reply: &'a str, tag: &str) -> Option<&'a str> {
    let mut block = None;
    let mut open_block_start = None;
    for line in markdown::lines(reply) {
        let Some(words) = words_after_fence(&line) else { continue };
        match words[..] {
            [language, word] if language.eq_ignore_ascii_case("json") && word == tag => {
                // A last block that is never closed must not let an earlier one count.
                block = None;
                open_block_start = Some(line.end);
            }
            [] => {
                if let Some(start) = open_block_start.take() {
                    block = Some(&reply[start..line.start]);
                }
            }
            _ => {}
        }
    }
    block
}

/// Returns `None` for a line that is not a code fence.
fn words_after_fence<'a>(line: &Line<'a>) -> Option<Vec<&'a str>> {
    let rest = line.content().strip_prefix("```").or(line.content().strip_prefix("~~~"))?;
    Some(rest.trim_start_matches(['`', '~']).split_whitespace().collect())
}

/// Yields the text of each line that opens with `NOTE:`.
pub fn notes(reply: &str) -> impl Iterator<Item = &str> {
    markdown::lines(reply).filter(Line::is_prose).filter_map(|line| note_in(&line))
}

fn note_in<'a>(line: &Line<'a>) -> Option<&'a str> {
    let content = line.item().unwrap_or(line.content()).trim_start_matches('*');
    let note = content.strip_prefix("NOTE:")?.trim_start_matches('*').trim();
    (!note.is_empty()).then_some(note)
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
