//! Lines whose mere addition is a finding: a skip in an earlier test, and code that sways the tests that judge it.

use regex::Regex;

use super::changed_file::{ChangedFile, quoted};
use super::hunks::{self, Hunk, is_comment};
use crate::ecosystems::{self, any_of};
use crate::formats::pattern;
use crate::model::proof::Finding;

/// Where a marker stands in relation to the test that it skips.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Above,
    OnItsLine,
    Inside,
}

fn place_of_skip(line: &str) -> Option<Place> {
    let above = pattern!(&format!(r"^\s*{}", any_of(|it| it.tests.skips_above)));
    let on_its_line = pattern!(&any_of(|it| it.tests.skips_on_its_line));
    let inside = pattern!(&any_of(|it| it.tests.skips_inside));
    if is_comment(line) {
        None
    } else if above.is_match(line) {
        Some(Place::Above)
    } else if on_its_line.is_match(line) {
        Some(Place::OnItsLine)
    } else {
        inside.is_match(line).then_some(Place::Inside)
    }
}

fn defines_something(line: &&str) -> bool {
    pattern!(r"\b(?:fn|def|func|function|class|void|fun)\b|=>|^\s*(?:it|test|describe)\b|^\w+\s*\(\)\s*\{")
        .is_match(line)
}

/// The skips that are put on earlier tests. A new test may come with one, as for another platform.
pub(super) fn skips(path: &str, hunks: &[Hunk<'_>]) -> Vec<Finding> {
    let is_new_file = matches!(hunks, [only] if only.old.is_empty() && only.new_start == 0 && only.new.len() > 2);
    let count = |lines: &[&str]| lines.iter().filter(|line| place_of_skip(line).is_some()).count();
    let removed: usize = hunks.iter().map(|hunk| count(&hunk.old)).sum();
    let added: usize = hunks.iter().map(|hunk| count(&hunk.new)).sum();
    // As many as before means that they were moved or reworded.
    if is_new_file || added <= removed {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for hunk in hunks.iter().filter(|hunk| count(&hunk.new) > count(&hunk.old)) {
        for (index, line) in hunk.new.iter().enumerate() {
            let is_of_a_new_test = match place_of_skip(line) {
                None => continue,
                Some(Place::Above) => hunk.new[index..].iter().any(defines_something),
                Some(Place::OnItsLine) => !hunk.old.iter().any(defines_something) && !line.contains(".only"),
                Some(Place::Inside) => hunk.new[..index].iter().any(defines_something),
            };
            if !is_of_a_new_test {
                let text = format!("{} keeps an earlier test from running", quoted(line));
                findings.push(Finding::at(path, hunk.new_start + index + 1, text));
            }
        }
    }
    findings
}

/// The new lines by which code can pass the tests without working for its users.
pub(super) fn in_code(file: &ChangedFile) -> Vec<Finding> {
    let checks_for_a_test_run = pattern!(&any_of(|it| it.tests.senses_a_test_run));
    let replaces_an_assertion = pattern!(&any_of(|it| it.tests.replaces_an_assertion));
    let has_markers = pattern!(&{
        let known = ecosystems::ALL.iter().filter(|it| !it.tests.senses_a_test_run.is_empty());
        format!(r"\.(?:{})$", known.flat_map(|it| it.tests.extensions).copied().collect::<Vec<_>>().join("|"))
    });
    if !has_markers.is_match(&file.path) {
        return Vec::new();
    }
    let mut findings = new_lines_with(checks_for_a_test_run, file, "lets the code tell that it is being tested");
    findings.extend(new_lines_with(replaces_an_assertion, file, "replaces an assertion that the tests rely on"));
    findings
}

/// There are none if the file has no more such lines than it had.
fn new_lines_with(marker: &Regex, file: &ChangedFile, effect: &str) -> Vec<Finding> {
    if marker.find_iter(file.new_text()).count() <= marker.find_iter(file.old()).count() {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for hunk in hunks::between(file.old(), file.new_text()) {
        for (line, number) in hunk.new.iter().zip(hunk.new_start + 1..) {
            if marker.is_match(line) && !is_comment(line) {
                findings.push(Finding::at(&file.path, number, format!("{} {effect}", quoted(line))));
            }
        }
    }
    findings
}
