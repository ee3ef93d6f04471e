//! Reads the markers that a merge leaves in a file, in git's `diff3` style and with the loop's own labels.

use std::collections::HashSet;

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

/// The text with both sides of each conflict, the landed one first. It is `None` unless both only added lines.
///
/// `is_new` says that each side made the file. Two whole files that share a line are two versions of one thing.
pub fn keep_both(text: &str, is_new: bool) -> Option<String> {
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
        let has_separator = is_separator(lines.next()?);
        let work = lines_until(&mut lines, closes_conflict)?;
        // A replaced line that looks like the separator would be followed by the real one, with no text above it.
        let has_replaced_nothing = has_separator && !work.first().is_some_and(|line| is_separator(line));
        if !has_replaced_nothing || (is_new && share_a_line(&landed, &work)) {
            return None;
        }
        kept.extend(landed.into_iter().chain(work));
    }
    has_conflict.then_some(kept)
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
    use super::{has_markers, keep_both};

    fn conflict(landed: &str, base: &str, work: &str) -> String {
        format!("<<<<<<< landed-first\n{landed}||||||| base\n{base}=======\n{work}>>>>>>> this-task\n")
    }

    #[test]
    fn added_lines_are_all_kept_even_those_that_both_sides_end_with() {
        let text = format!("top\n{}end\n", conflict("fn a() {\n}\n", "", "fn b() {\n}\n"));
        assert_eq!(keep_both(&text, false).unwrap(), "top\nfn a() {\n}\nfn b() {\n}\nend\n");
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
