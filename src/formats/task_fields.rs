//! Ids and labelled fields such as `Depends on:`, as backlogs and plans write them.

use super::markdown::{self, Line};
use super::pattern;

/// Splits `- **Label:** value`, in any of its usual spellings, into label and value.
pub fn field<'a>(line: &Line<'a>) -> Option<(String, &'a str)> {
    let content = line.is_prose().then(|| line.item().unwrap_or(line.content()))?;
    let colon = content.bytes().take(48).position(|byte| byte == b':')?;
    let (raw_label, rest) = (&content[..colon], &content[colon + 1..]);
    let opening = &raw_label[..raw_label.len() - raw_label.trim_start_matches(['*', '_']).len()];
    let closed = raw_label.ends_with(['*', '_']);
    let value = if closed { rest } else { rest.strip_prefix(opening).or(rest.strip_suffix(opening)).unwrap_or(rest) };
    let label = raw_label.trim_matches(['*', '_', ' ']).split_whitespace().collect::<Vec<_>>().join(" ");
    Some((label.to_lowercase(), value.trim()))
}

/// The value of the first field with this label, followed by the list items nested under it.
pub fn values<'a>(text: &'a str, label: &str) -> Option<Vec<&'a str>> {
    let mut lines = markdown::lines(text);
    let (head, value) =
        lines.find_map(|line| field(&line).filter(|(found, _)| found == label).map(|(_, value)| (line, value)))?;
    let belongs = |line: &Line<'_>| {
        let beside_a_plain_label = head.item().is_none() && value.is_empty() && line.item().is_some();
        line.indent() > head.indent() || (beside_a_plain_label && line.indent() == head.indent())
    };
    let nested = lines
        .filter(|line| !line.is_blank())
        .take_while(belongs)
        .filter(Line::is_prose)
        .map(|line| line.checkbox().map(|found| found.label).or(line.item()).unwrap_or(line.content()).trim());
    Some(std::iter::once(value).chain(nested).filter(|value| !value.is_empty()).collect())
}

/// Whether a value says "nothing", perhaps with a comment after it.
pub fn is_none(value: &str) -> bool {
    let value = value.trim().trim_start_matches(['`', '*', '_', '"']).to_lowercase();
    let says = |word: &str| value.strip_prefix(word).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
    says("none") || says("n/a") || matches!(value.trim_end_matches('.'), "" | "-" | "—" | "–" | "no" | "nothing")
}

pub fn dependencies(text: &str) -> Vec<String> {
    let listed = values(text, "depends on").unwrap_or_default();
    listed.into_iter().filter(|value| !is_none(value)).map(str::to_owned).collect()
}

/// The paths of a `Scope:` field. Prose names no path.
pub fn scope(text: &str) -> Vec<String> {
    let paths_in = |value: &'_ str| -> Vec<String> {
        let spans = markdown::code_spans(value);
        let parts = if spans.is_empty() { value.split([',', ';']).map(str::trim).collect() } else { spans.clone() };
        let is_prose = spans.is_empty() && parts.iter().any(|part| part.contains(' '));
        let words =
            parts.into_iter().flat_map(|part| part.split(' ').filter(|_| is_prose).chain((!is_prose).then_some(part)));
        words.filter(|word| !word.is_empty() && (!is_prose || word.contains('/'))).map(str::to_owned).collect()
    };
    values(text, "scope").unwrap_or_default().into_iter().filter(|value| !is_none(value)).flat_map(paths_in).collect()
}

/// The id that opens a title, as in `T001 …`, `[API-7] …`, `**TASK-004:** …` or `1.2 …`, and the rest.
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
            assert_eq!(dependencies(line), ["T1"], "{line}");
        }
        assert_eq!(dependencies("- Depends on:\n  - A\n  - B\n- Scope: x"), ["A", "B"]);
        assert!(dependencies("Depends on: none (first task)").is_empty());
        assert!(dependencies("```\nDepends on: T1\n```").is_empty());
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
