//! Reads the markers that a merge leaves in a file, in git's `diff3` style and with the loop's own labels.

use std::collections::HashSet;

use super::pattern;

pub const LANDED_LABEL: &str = "landed-first";
pub const WORK_LABEL: &str = "this-task";
/// A project can make its markers longer than this.
const SHORTEST_MARKER: usize = 7;

/// What follows the marker, if the line opens with one that is made of `sign`.
fn after_marker(line: &str, sign: char) -> Option<&str> {
    let rest = line.trim_start_matches(sign);
    (line.len() - rest.len() >= SHORTEST_MARKER).then(|| rest.trim())
}

fn opens_conflict(line: &str) -> bool {
    after_marker(line, '<').is_some_and(|label| label.starts_with(LANDED_LABEL))
}

fn closes_conflict(line: &str) -> bool {
    after_marker(line, '>').is_some_and(|label| label.starts_with(WORK_LABEL))
}

pub fn has_markers(text: &str) -> bool {
    text.lines().any(|line| opens_conflict(line) || closes_conflict(line))
}

/// The text with what both sides did in each conflict, the landed one first. It is `None` unless each side only added
/// entries to a list in prose, or only removed some. In code or data, two additions at one place may be two answers to
/// one question.
///
/// `is_new` says that each side made the file. Two whole files that share a line are two versions of one thing.
pub fn keep_both(path: &str, text: &str, is_new: bool) -> Option<String> {
    let mut lines = text.split_inclusive('\n');
    let mut kept = String::new();
    let mut has_conflict = false;
    while let Some(line) = lines.next() {
        if !opens_conflict(line) {
            kept += line;
            continue;
        }
        has_conflict = true;
        let landed = lines_until(&mut lines, |line| after_marker(line, '|').is_some())?;
        let is_separator = |line: &str| after_marker(line, '=') == Some("");
        let before = lines_until(&mut lines, is_separator)?;
        let work = lines_until(&mut lines, closes_conflict)?;
        let is_list_or_empty = |lines: &Vec<&str>| lines.is_empty() || is_list(lines);
        let are_entries =
            is_log(path) || (is_prose(path) && [&landed, &before, &work].into_iter().all(is_list_or_empty));
        // A line of the file's own may look like the separator, and then the parts cannot be told apart.
        let is_unclear = work.iter().any(|line| is_separator(line)) && (!before.is_empty() || is_separator(work[0]));
        if is_unclear || !are_entries || is_in_code_block(&kept) || (is_new && share_a_line(&landed, &work)) {
            return None;
        }
        kept.extend(both_changes(&before, landed, work)?);
    }
    has_conflict.then_some(kept)
}

/// Does to `landed` what leads from `before` to `work`, unless a side has both added and removed lines.
fn both_changes<'a>(before: &[&'a str], landed: Vec<&'a str>, work: Vec<&'a str>) -> Option<Vec<&'a str>> {
    match (without(&landed, before), without(&work, before)) {
        // The landed side may have this very work already.
        (Some(_), Some(_)) if without(&landed, &work).is_some() => Some(landed),
        (Some(_), Some(added)) => Some([landed, added].concat()),
        (Some(_), None) => without(&landed, &without(before, &work)?),
        (None, Some(_)) => without(&work, &without(before, &landed)?),
        (None, None) => {
            let removed = without(before, &work).filter(|_| without(before, &landed).is_some())?;
            Some(landed.into_iter().filter(|line| !removed.contains(line)).collect())
        }
    }
}

/// `lines` less `part`, if that is among them in its order.
fn without<'a>(lines: &[&'a str], part: &[&str]) -> Option<Vec<&'a str>> {
    let mut part = part.iter().peekable();
    let rest = lines.iter().copied().filter(|line| part.next_if(|own| **own == *line).is_none()).collect();
    part.peek().is_none().then_some(rest)
}

/// Whether all that is in the file is entries, in whatever form.
pub fn is_log(path: &str) -> bool {
    let name = pattern!(r"(?i)(^|/)(change_?log|changes|history|news|release[-_]?notes|authors|contributors)(\.\w+)?$");
    name.captures(path).is_some_and(|found| found.get(3).is_none() || is_prose(path) || path.ends_with(".txt"))
}

fn is_prose(path: &str) -> bool {
    pattern!(r"(?i)\.(md|markdown|rst|adoc)$").is_match(path)
}

/// Whether the lines are bullets, with what is indented under them.
fn is_list(lines: &[&str]) -> bool {
    let is_bullet = |line: &str| pattern!(r"^\s*[-*+] ").is_match(line);
    let mut filled = lines.iter().filter(|line| !line.trim().is_empty());
    filled.next().is_some_and(|first| is_bullet(first))
        && filled.all(|line| is_bullet(line) || line.starts_with([' ', '\t']))
}

fn is_in_code_block(text_above: &str) -> bool {
    pattern!(r"(?m)^\s*(```|~~~)").find_iter(text_above).count() % 2 == 1
}

/// Takes the lines before the first that `is_end` picks, and drops that one.
fn lines_until<'a>(lines: &mut impl Iterator<Item = &'a str>, is_end: impl Fn(&str) -> bool) -> Option<Vec<&'a str>> {
    let mut taken = Vec::new();
    loop {
        let line = lines.next()?;
        if is_end(line) {
            return Some(taken);
        }
        taken.push(line);
    }
}

fn share_a_line(left: &[&str], right: &[&str]) -> bool {
    let left: HashSet<&str> = left.iter().map(|line| line.trim()).filter(|line| !line.is_empty()).collect();
    right.iter().any(|line| left.contains(line.trim()))
}

#[cfg(test)]
mod tests {
    use super::has_markers;

    fn keep_both(text: &str, is_new: bool) -> Option<String> {
        super::keep_both("CHANGELOG.md", text, is_new)
    }

    fn conflict(landed: &str, base: &str, work: &str) -> String {
        format!("<<<<<<< landed-first\n{landed}||||||| base\n{base}=======\n{work}>>>>>>> this-task\n")
    }

    #[test]
    fn added_lines_are_all_kept_even_those_that_both_sides_end_with() {
        let text = format!("top\n{}end\n", conflict("A\nThanks\n", "", "B\nThanks\n"));
        assert_eq!(keep_both(&text, false).unwrap(), "top\nA\nThanks\nB\nThanks\nend\n");
    }

    #[test]
    fn only_lists_in_prose_are_joined() {
        for (path, above, landed, work, is_joined) in [
            ("docs/NEWS", "", "One\n", "Two\n", true),
            ("README.md", "", "- one\n  more\n", "\n* two\n", true),
            ("README.md", "", "It takes 5 s.\n", "It takes 30 s.\n", false),
            ("README.md", "```yaml\n", "- one\n", "- two\n", false),
            ("ci.yml", "", "- one\n", "- two\n", false),
            ("history.py", "", "TIMEOUT = 5\n", "TIMEOUT = 30\n", false),
            ("requirements.txt", "", "attrs==1\n", "attrs==2\n", false),
            ("VERSION", "", "1.0\n", "2.0\n", false),
        ] {
            let text = format!("{above}{}", conflict(landed, "", work));
            assert_eq!(super::keep_both(path, &text, false).is_some(), is_joined, "{path}: {text}");
        }
    }

    #[test]
    fn an_underline_in_the_text_is_no_marker_and_line_endings_stay() {
        let text = conflict("Landed!\n=======\n", "", "Working\n=======\n").replace('\n', "\r\n");
        assert_eq!(keep_both(&text, false).unwrap(), "Landed!\r\n=======\r\nWorking\r\n=======\r\n");
    }

    #[test]
    fn one_changed_line_leaves_the_whole_file_in_conflict() {
        assert_eq!(keep_both(&(conflict("a\n", "", "b\n") + &conflict("2\n", "1\n", "3\n")), false), None);
        assert_eq!(keep_both(&conflict("a\n", "=======\n", "b\n"), false), None);
    }

    #[test]
    fn two_new_files_are_joined_only_if_they_share_no_line() {
        assert_eq!(keep_both(&conflict("a\n\n", "", "b\n\n"), true).unwrap(), "a\n\nb\n\n");
        assert_eq!(keep_both(&conflict("{\na\n}\n", "", "{\nb\n}\n"), true), None);
    }

    #[test]
    fn markers_with_other_labels_are_text() {
        let fixture = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> topic\n";
        assert_eq!(keep_both(fixture, false), None);
        assert!(!has_markers(fixture));
        assert!(has_markers(&conflict("a\n", "", "b\n")));
    }
}
