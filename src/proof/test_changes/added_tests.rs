//! Tells the tests that a change adds or extends from the earlier ones, by the names that a runner gives them.

use std::collections::HashSet;

use super::hunks::{Hunk, enclosing_lines, indent, is_comment};

#[derive(Debug, Default)]
pub struct AddedTests {
    /// The files whose tests have changed, and that are still there.
    pub files: Vec<String>,
    added_lines: Vec<String>,
    /// A line that is both removed and added has only moved.
    removed_lines: HashSet<String>,
    /// The lines that open the blocks to which lines were added.
    headings: Vec<String>,
}

impl AddedTests {
    pub(super) fn take_in(&mut self, path: &str, after: &str, hunks: &[Hunk<'_>]) {
        self.files.extend((!after.is_empty()).then(|| path.to_owned()));
        let lines: Vec<&str> = after.lines().collect();
        for hunk in hunks {
            let code = hunk.new.iter().filter(|line| !is_comment(line) && !line.trim().is_empty());
            self.added_lines.extend(code.clone().map(|line| line.trim().to_owned()));
            self.removed_lines.extend(hunk.old.iter().map(|line| line.trim().to_owned()));
            if let Some(depth) = code.map(|line| indent(line)).min().filter(|_| hunk.adds_lines()) {
                let above = lines.get(..hunk.new_start).unwrap_or_default();
                self.headings.extend(enclosing_lines(above, depth).map(str::to_owned));
            }
        }
    }

    /// Whether the new lines of the tests have this name in them, or stand in a block that has it.
    pub fn mention(&self, name: &str) -> bool {
        let is_in_a_word = |character: char| character.is_alphanumeric() || character == '_';
        let has_it = |line: &String| {
            line.match_indices(name).any(|(start, _)| {
                let (before, after) = (line.get(..start), line.get(start + name.len()..));
                !before.is_some_and(|it| it.ends_with(is_in_a_word))
                    && !after.is_some_and(|it| it.starts_with(is_in_a_word))
            })
        };
        self.added_lines.iter().filter(|line| !self.removed_lines.contains(*line)).chain(&self.headings).any(has_it)
    }
}

#[cfg(test)]
mod tests {
    use super::super::hunks::between;
    use super::AddedTests;

    #[test]
    fn a_new_test_and_one_that_has_grown_are_told_from_their_neighbours() {
        let before = "def test_old():\n    a\n\ndef test_grown():\n    b\n\ndef test_moved():\n    c\n";
        let after = "def test_old():\n    a\n\ndef test_grown():\n    b\n    more\n";
        let other = "# Like test_old.\ndef test_old_too():\n    d\n\ndef test_moved():\n    c\n";
        let mut added = AddedTests::default();
        added.take_in("test_a.py", after, &between(&before.replace("def test_moved():\n    c\n", ""), after));
        added.take_in("test_a.py", "", &between("def test_moved():\n    c\n", ""));
        added.take_in("test_a.py", other, &between("", other));
        let names = ["test_old", "test_grown", "test_moved", "test_old_too"];
        assert_eq!(names.map(|name| added.mention(name)), [false, true, false, true]);
    }
}
