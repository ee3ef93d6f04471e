//! Undoes what a change does to the settings of linters and type checkers, and takes out its new suppressions.
//!
//! None of this is a finding by itself. It becomes one if a gate fails without it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;

use regex::Regex;

use super::changed_file::{ChangedFile, Content, quoted};
use super::hunks;
use super::kinds::Kind;
use super::shared_files;
use crate::ecosystems::description::Suppressions;
use crate::ecosystems::{self, any_of};
use crate::formats::pattern;
use crate::model::proof::Finding;

#[derive(Debug, Default)]
pub struct Loosenings {
    /// What turns the task's tree into one without them.
    pub undone: Vec<(String, Content)>,
    /// The lines to show if a gate fails on that tree.
    pub edits: Vec<Finding>,
}

impl Loosenings {
    pub(super) fn of(files: &[(&ChangedFile, Kind)]) -> Self {
        let mut loosenings = Self::default();
        // A suppression that goes in one place and comes in another has moved with its code.
        let mut earlier: HashMap<String, usize> = HashMap::new();
        for (file, _) in files {
            for range in suppressions_in(&file.path, file.old()) {
                *earlier.entry(compact(&file.old()[range])).or_default() += 1;
            }
        }
        let mut candidates = Vec::new();
        let mut was_there = |file: &ChangedFile, range: &Range<usize>| {
            let count = earlier.get_mut(&compact(&file.new_text()[range.clone()]));
            count.filter(|count| **count > 0).map(|count| *count -= 1).is_some()
        };
        for (file, kind) in files {
            if let Some(content) = earlier_settings(file, *kind) {
                loosenings.edits.extend(hunks::in_words(&file.path, &hunks::between(file.old(), file.new_text())));
                loosenings.undone.push((file.path.clone(), content));
                continue;
            }
            // Those on lines that have not changed are paired off first.
            let mut ranges = suppressions_in(&file.path, file.new_text());
            let is_on_an_old_line =
                |range: &Range<usize>| file.old().contains(&file.new_text()[lines_around(file.new_text(), range)]);
            ranges.retain(|range| !(is_on_an_old_line(range) && was_there(file, range)));
            candidates.push((file, ranges));
        }
        for (file, mut ranges) in candidates {
            ranges.retain(|range| !was_there(file, range));
            loosenings.take_out(file, &ranges);
        }
        loosenings
    }

    fn take_out(&mut self, file: &ChangedFile, suppressions: &[Range<usize>]) {
        if suppressions.is_empty() {
            return;
        }
        let text = file.new_text();
        let (mut rest, mut position) = (String::new(), 0);
        for range in suppressions {
            let lines = lines_around(text, range);
            let number = text[..lines.start].matches('\n').count() + 1;
            self.edits.push(Finding::at(&file.path, number, format!("{} is added", quoted(&text[range.clone()]))));
            // A formatter would object to a blank line, or to spaces at the end of one.
            let before = text[lines.start..range.start].trim_end();
            let gone = match (before, text[range.end..lines.end].trim()) {
                ("", "") => lines,
                ("", _) => range.clone(),
                _ => lines.start + before.len()..range.end,
            };
            rest += text.get(position..gone.start).unwrap_or_default();
            position = gone.end;
        }
        self.undone.push((file.path.clone(), Content::Text(rest + &text[position..])));
    }
}

/// What the file holds with its linters' settings as they were, if the change has touched those.
fn earlier_settings(file: &ChangedFile, kind: Kind) -> Option<Content> {
    let is_config = pattern!(&format!("(?:^|/){}$", any_of(|it| it.linters.configs))).is_match(&file.path);
    let content = match kind {
        Kind::Code if is_config => Content::OfParent,
        Kind::Manifest => {
            shared_files::with_earlier_sections(file, pattern!(&format!(r"^\[+ *{}", any_of(|it| it.linters.sections))))
        }
        Kind::PackageJson => shared_files::package_json_with_earlier_linters(file),
        _ => return None,
    };
    (content != Content::OfTask).then_some(content)
}

fn suppressions_in(path: &str, text: &str) -> Vec<Range<usize>> {
    static PATTERNS: [OnceLock<Option<Regex>>; ecosystems::ALL.len()] = [const { OnceLock::new() }; _];
    let mut ranges = Vec::new();
    let extension = path.rsplit('.').next().unwrap_or_default();
    for (ecosystem, compiled) in ecosystems::ALL.iter().zip(&PATTERNS) {
        if let Some(Suppressions { extensions, patterns }) = &ecosystem.linters.suppressions
            && extensions.contains(&extension)
            && let Some(any) = compiled.get_or_init(|| Regex::new(&format!("(?mR){}", patterns.join("|"))).ok())
        {
            ranges.extend(any.find_iter(text).map(|found| found.range()));
        }
    }
    ranges
}

/// The whole lines that the range touches, with the last one's ending.
fn lines_around(text: &str, range: &Range<usize>) -> Range<usize> {
    let start = text[..range.start].rfind('\n').map_or(0, |newline| newline + 1);
    start..text[range.end..].find('\n').map_or(text.len(), |newline| range.end + newline + 1)
}

fn compact(text: &str) -> String {
    text.split_whitespace().collect()
}
