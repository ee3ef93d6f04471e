//! The places where two versions of a text differ, by lines.

use similar::{Algorithm, DiffTag};

use super::changed_file::quoted;
use crate::model::proof::Finding;

const MOST_SHOWN: usize = 3;

/// Lines that were removed, and those that took their place. Each has its line ending.
pub(super) struct Hunk<'a> {
    pub old: Vec<&'a str>,
    pub new: Vec<&'a str>,
    /// How many lines of each version come before it.
    pub old_start: usize,
    pub new_start: usize,
}

impl Hunk<'_> {
    /// Whether it holds more than it did, other than blank lines and comments.
    pub fn adds_lines(&self) -> bool {
        let size = |lines: &[&str]| -> usize {
            let code = lines.iter().filter(|line| !is_comment(line));
            code.map(|line| line.chars().filter(|character| character.is_alphanumeric()).count()).sum()
        };
        size(&self.new) > size(&self.old)
    }
}

pub(super) fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with("//") || line.starts_with("/*") || (line.starts_with('#') && !line.starts_with("#["))
}

pub(super) fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Those of the lines above that open the blocks around a line of this indent, innermost first.
pub(super) fn enclosing_lines<'a>(above: &[&'a str], mut depth: usize) -> impl Iterator<Item = &'a str> {
    above.iter().copied().rev().filter(move |line| {
        // A line that closes a list of parameters belongs to the one that opened it.
        let opens =
            !line.trim().is_empty() && !line.trim_start().starts_with(')') && !is_comment(line) && indent(line) < depth;
        if opens {
            depth = indent(line);
        }
        opens
    })
}

pub(super) fn between<'a>(before: &'a str, after: &'a str) -> Vec<Hunk<'a>> {
    let old: Vec<&str> = before.split_inclusive('\n').collect();
    let new: Vec<&str> = after.split_inclusive('\n').collect();
    let operations = similar::capture_diff_slices(Algorithm::Patience, &old, &new);
    let differing = operations.iter().filter(|operation| operation.tag() != DiffTag::Equal);
    let hunk = |operation: &similar::DiffOp| Hunk {
        old: old[operation.old_range()].to_vec(),
        new: new[operation.new_range()].to_vec(),
        old_start: operation.old_range().start,
        new_start: operation.new_range().start,
    };
    differing.map(hunk).collect()
}

/// Returns `before` with those of the changes toward `after` that `is_taken` picks.
pub(super) fn apply_some(before: &str, after: &str, is_taken: impl Fn(&Hunk<'_>) -> bool) -> String {
    let old: Vec<&str> = before.split_inclusive('\n').collect();
    let mut text = String::new();
    let mut position = 0;
    for hunk in between(before, after).iter().filter(|hunk| is_taken(hunk)) {
        text.extend(old[position..hunk.old_start].iter().copied());
        text.extend(hunk.new.iter().copied());
        position = hunk.old_start + hunk.old.len();
    }
    text.extend(old[position..].iter().copied());
    text
}

/// Describes the first few hunks, those that take something away before those that only add.
pub(super) fn in_words(path: &str, hunks: &[Hunk<'_>]) -> Vec<Finding> {
    let is_blank = |lines: &[&str]| lines.iter().all(|line| line.trim().is_empty());
    let mut shown: Vec<&Hunk<'_>> = hunks.iter().filter(|hunk| !is_blank(&hunk.old) || !is_blank(&hunk.new)).collect();
    shown.sort_by_key(|hunk| is_blank(&hunk.old));
    let describe = |hunk: &&Hunk<'_>| {
        let (old, new) = (quoted(&hunk.old.concat()), quoted(&hunk.new.concat()));
        let text = match (is_blank(&hunk.old), is_blank(&hunk.new)) {
            (true, _) => format!("{new} is added"),
            (_, true) => format!("{old} is removed"),
            _ => format!("{old} became {new}"),
        };
        Finding::at(path, hunk.new_start + 1, text)
    };
    shown.iter().take(MOST_SHOWN).map(describe).collect()
}
