//! Reads what the loop takes from an agent's final reply: a tagged JSON block, and lines with a label.

use super::markdown::{self, Line};
use super::pattern;
use crate::formats::plain_text::{clip, clip_start, one_line};
use crate::model::remarks::Remarks;

const LABELS: [&str; 7] = ["NOTE", "QUESTION", "NO CHANGE", "COMMIT", "WHY", "ASSUMED", "MET"];
const LONGEST_ASSUMPTION: usize = 500;
const LONGEST_REMARK: usize = 3000;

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
    lines_with(reply, "NOTE")
}

fn lines_with<'a>(reply: &'a str, label: &'static str) -> impl Iterator<Item = &'a str> {
    let texts = markdown::lines(reply).filter_map(move |line| after_label(&line, label));
    texts.filter(|text| !text.is_empty() && !says_nothing(text))
}

/// The text without one pair of quotes or backticks around all of it.
fn unquoted(text: &str) -> &str {
    let inside = |quote: char| text.strip_prefix(quote)?.strip_suffix(quote).filter(|inside| !inside.contains(quote));
    inside('`').or(inside('"')).unwrap_or(text)
}

/// What a role that edits says about its work.
pub fn remarks(reply: &str) -> Remarks {
    Remarks {
        replies: vec![clip_start(reply.trim(), LONGEST_REMARK).into_owned()],
        question: question(reply),
        no_change: paragraphs(reply, "NO CHANGE").pop(),
        subject: lines_with(reply, "COMMIT").last().map(|subject| one_line(unquoted(subject))),
        why: paragraphs(reply, "WHY").pop(),
        assumed: lines_with(reply, "ASSUMED")
            .map(|text| clip(&one_line(text), LONGEST_ASSUMPTION).into_owned())
            .collect(),
    }
}

/// The last `QUESTION:` of a reply.
pub fn question(reply: &str) -> Option<String> {
    paragraphs(reply, "QUESTION").pop()
}

/// The evidence that a planner gives after `MET:`.
pub fn met(reply: &str) -> Option<String> {
    let denies = |evidence: &String| {
        pattern!(r"^(?i:no|not yet|not fully|partly|partially|false)\s*(?:$|[.,;:(—-])").is_match(evidence)
    };
    paragraphs(reply, "MET").pop().filter(|evidence| !denies(evidence))
}

/// The text of each paragraph that opens with the label, as one line.
///
/// Where a list follows, such as a question's options, the text goes on to the next label.
fn paragraphs(reply: &str, label: &str) -> Vec<String> {
    let lines: Vec<Line<'_>> = markdown::lines(reply).collect();
    let mut found = Vec::new();
    for (position, line) in lines.iter().enumerate() {
        let Some(start) = after_label(line, label) else { continue };
        let following = lines[position + 1..].iter().skip_while(|line| start.is_empty() && line.is_blank());
        let following = following.take_while(|line| LABELS.iter().all(|it| after_label(line, it).is_none()));
        let has_list = following.clone().any(is_option);
        let mut text = start.to_owned();
        for line in following.take_while(|line| has_list || !line.is_blank()) {
            // On one line, an option would otherwise run into what follows it.
            if (line.is_blank() || is_option(line)) && text.ends_with(|last| !".,:;?!".contains(last)) {
                text.push(';');
            }
            if !line.is_blank() {
                text.extend([" ", line.content().trim_end()]);
            }
        }
        let text = one_line(text.trim_end_matches(';'));
        if !text.is_empty() && !says_nothing(start) {
            found.push(clip(&text, LONGEST_REMARK).into_owned());
        }
    }
    found
}

/// Whether the line is an item of a list, also of one with letters such as `A)` or `(b)`.
fn is_option(line: &Line<'_>) -> bool {
    line.item().is_some() || pattern!(r"^\**(?:Option \w\b|\(?[A-Za-z][.)]\**\s)").is_match(line.content())
}

/// Models fill in a label that they have no use for.
fn says_nothing(text: &str) -> bool {
    let word = text.trim_matches(['.', '(', ')', '*', '_', ' ']).to_lowercase();
    matches!(word.as_str(), "none" | "n/a" | "no" | "nothing" | "no questions" | "-")
}

fn after_label<'a>(line: &Line<'a>, label: &str) -> Option<&'a str> {
    let content = line.item().unwrap_or(line.content()).trim_start_matches('*');
    let rest = content.strip_prefix(label)?.trim_start_matches('*').strip_prefix(':')?;
    line.is_prose().then(|| rest.trim_start_matches('*').trim())
}

#[cfg(test)]
mod tests {
    use super::{met, notes, question, remarks, tagged_block};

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

    #[test]
    fn a_question_keeps_its_options() {
        for (options, wanted) in [("1. CSV\n\n2. TSV", "1. CSV; 2. TSV"), ("A) CSV\nB) TSV", "A) CSV; B) TSV")] {
            let reply = format!("QUESTION: Which?\n\n{options}\n\nI prefer CSV.\nNOTE: x");
            assert_eq!(question(&reply), Some(format!("Which? {wanted}; I prefer CSV.")));
        }
    }

    #[test]
    fn a_label_that_denies_the_focus_does_not_meet_it() {
        assert_eq!(met("**MET:** no part is missing").as_deref(), Some("no part is missing"));
        for reply in ["MET: no", "MET: No, two parts are left", "MET: not yet", "NOT MET: x", "MET:"] {
            assert_eq!(met(reply), None, "{reply}");
        }
    }

    #[test]
    fn a_question_takes_its_paragraph() {
        let question = |reply| remarks(reply).question;
        assert_eq!(question("Hm.\n**QUESTION:** one\nor two?\nNOTE: x").as_deref(), Some("one or two?"));
        assert_eq!(question("**QUESTION**:\n\nwhich?\n\nBye").as_deref(), Some("which?"));
        for none in ["QUESTION: none.\nDone.", "QUESTION:", "no QUESTION: here", "```\nQUESTION: quoted\n```"] {
            assert_eq!(question(none), None, "{none}");
        }
        assert_eq!(remarks("NO CHANGE: it is there").no_change.as_deref(), Some("it is there"));
    }
}
