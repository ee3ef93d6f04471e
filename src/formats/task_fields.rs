//! Reads ids and labelled fields such as `Depends on:`, as backlogs and plans write them.

use super::markdown::{self, Line};
use super::pattern;

const EMPHASIS: [char; 2] = ['*', '_'];
/// A colon further into the line than this many bytes belongs to a sentence.
const LONGEST_LABEL: usize = 48;
pub const DEPENDENCY_LABELS: [&str; 13] = [
    "depends on",
    "depends-on",
    "depends_on",
    "dependson",
    "depends upon",
    "depends",
    "dependencies",
    "dependency",
    "deps",
    "blocked by",
    "requires",
    "prerequisites",
    "prerequisite",
];

/// Splits `- **Label:** value`, in any of its usual spellings, into the label in lower case and the value.
pub fn field<'a>(line: &Line<'a>) -> Option<(String, &'a str)> {
    if !line.is_prose() {
        return None;
    }
    let content = line.item().unwrap_or(line.content());
    let colon = content.bytes().take(LONGEST_LABEL).position(|byte| byte == b':')?;
    let written_label = &content[..colon];
    let mut value = &content[colon + 1..];
    if !written_label.ends_with(EMPHASIS) {
        // Emphasis that is still open closes after the colon, or else at the end of the line.
        let emphasis = &written_label[..written_label.len() - written_label.trim_start_matches(EMPHASIS).len()];
        value = value.strip_prefix(emphasis).or(value.strip_suffix(emphasis)).unwrap_or(value);
    }
    let words: Vec<&str> = written_label.trim_matches(['*', '_', ' ']).split_whitespace().collect();
    Some((words.join(" ").to_lowercase(), value.trim()))
}

/// Advances `lines` past the first field with this label. Returns the field's line and its value.
pub fn find_field<'a>(lines: &mut impl Iterator<Item = Line<'a>>, label: &str) -> Option<(Line<'a>, &'a str)> {
    lines.find_map(|line| {
        let (found, value) = field(&line)?;
        (found == label).then_some((line, value))
    })
}

/// Returns the value of the first field with this label, followed by the lines nested under it.
pub fn values<'a>(text: &'a str, label: &str) -> Option<Vec<&'a str>> {
    let mut lines = markdown::lines(text).filter(|line| !line.is_blank());
    let (head, value) = find_field(&mut lines, label)?;
    // The list under a bare `Label:` need not be indented.
    let is_bare_label = head.item().is_none() && value.is_empty();
    let mut values = vec![value];
    for line in lines {
        let is_nested = line.indent() > head.indent();
        let is_listed_below = is_bare_label && line.item().is_some() && line.indent() == head.indent();
        if !is_nested && !is_listed_below {
            break;
        }
        if line.is_prose() {
            values.push(line.item_label().unwrap_or(line.content()).trim());
        }
    }
    values.retain(|value| !value.is_empty());
    Some(values)
}

/// Tells whether a value says "nothing", perhaps with a comment after it.
pub fn is_none(value: &str) -> bool {
    let value = value.trim().trim_start_matches(['`', '*', '_', '"']).to_lowercase();
    let says = |word: &str| value.strip_prefix(word).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
    says("none") || says("n/a") || matches!(value.trim_end_matches('.'), "" | "-" | "—" | "–" | "no" | "nothing")
}

/// Returns what a task says that it waits for: in a field of its `body`, or as in `(depends on T012)` in its `title`.
pub fn dependencies(title: &str, body: &str) -> Vec<String> {
    let mut listed: Vec<&str> = Vec::new();
    if title.contains(['(', '[']) {
        let remark = pattern!(r"[(\[](?i-u:depends(?: on)?|blocked by|requires):? ([^)\]]+)[)\]]");
        listed.extend(remark.captures_iter(title).filter_map(|found| Some(found.get(1)?.as_str())));
    }
    let labels: Vec<String> = markdown::lines(body).filter_map(|line| Some(field(&line)?.0)).collect();
    for label in DEPENDENCY_LABELS.iter().filter(|label| labels.iter().any(|found| found == *label)) {
        listed.extend(values(body, label).unwrap_or_default());
    }
    listed.into_iter().filter(|value| !is_none(value)).map(str::to_owned).collect()
}

/// Returns the paths that the `Scope:` field names.
pub fn scope(text: &str) -> Vec<String> {
    let listed = values(text, "scope").unwrap_or_default();
    let paths = listed.into_iter().filter(|value| !is_none(value)).flat_map(paths_in);
    paths.filter(|path| !path.is_empty()).map(str::to_owned).collect()
}

/// A value gives its paths in backticks, as a list, or in a sentence. In a sentence, only words with a `/` count.
fn paths_in(value: &str) -> Vec<&str> {
    let spans: Vec<&str> = markdown::code_spans(value).collect();
    if !spans.is_empty() {
        return spans;
    }
    let parts: Vec<&str> = value.split([',', ';']).map(str::trim).collect();
    let is_sentence = parts.iter().any(|part| part.contains(' '));
    if !is_sentence {
        return parts;
    }
    parts.into_iter().flat_map(|part| part.split(' ')).filter(|word| word.contains('/')).collect()
}

/// Splits a title such as `T001 …`, `[API-7] …`, `**TASK-004:** …` or `1.2 …` into its id and the rest.
pub fn leading_id(title: &str) -> Option<(&str, &str)> {
    let id = pattern!(
        r"^[*_`]*\[?([A-Z][A-Za-z]{0,9}-[0-9]+|[A-Z]{1,4}[0-9]+[a-z]?|#[0-9]+|[0-9]+(?:\.[0-9]+)+|[0-9]+\.)\]?[*_`]*[.:)]?[*_`]*(?:[ \t]+|$)"
    );
    let found = id.captures(title)?;
    Some((found.get(1)?.as_str().trim_end_matches('.'), &title[found.get(0)?.end()..]))
}

#[cfg(test)]
mod tests {
    use super::{dependencies, leading_id, scope};

    #[test]
    fn fields_are_read_in_their_usual_spellings() {
        for line in ["Depends on: T1", "- **Depends on:** T1", "**depends on**: T1", "  * _Depends on: T1_"] {
            assert_eq!(dependencies("", line), ["T1"], "{line}");
        }
        assert_eq!(dependencies("", "- Depends on:\n  - A\n  - B\n- Scope: x"), ["A", "B"]);
        assert!(dependencies("", "Depends on: none (first task)").is_empty());
        assert!(dependencies("", "```\nDepends on: T1\n```").is_empty());
    }

    #[test]
    fn dependencies_have_other_labels_and_can_stand_in_the_title() {
        assert_eq!(dependencies("", "**Dependencies:** A\n- Blocked by: B\n- _Requirements: 1.1_"), ["A", "B"]);
        assert_eq!(dependencies("T014 [P] Serve it (depends on T012, T013)", ""), ["T012, T013"]);
    }

    #[test]
    fn scope_takes_paths_and_leaves_prose() {
        assert_eq!(scope("Scope: `src/a b/`, `docs/**`"), ["src/a b/", "docs/**"]);
        assert_eq!(scope("Scope: src, docs/**"), ["src", "docs/**"]);
        assert_eq!(scope("Scope: whatever src/cli needs"), ["src/cli"]);
    }

    #[test]
    fn ids_open_a_title() {
        assert_eq!(leading_id("T022 [US1] Test"), Some(("T022", "[US1] Test")));
        assert_eq!(leading_id("**API-7:** Add"), Some(("API-7", "Add")));
        assert_eq!(leading_id("1. Create"), Some(("1", "Create")));
        assert_eq!(leading_id("1.2 Create"), Some(("1.2", "Create")));
        assert_eq!(leading_id("404 page"), None);
    }
}
