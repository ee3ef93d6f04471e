//! Files that serve both the code and the tests. The earlier tests need the task's dependencies and its list of source
//! files, and all the rest as it was.

use std::collections::HashSet;

use regex::Regex;
use serde_json::Value;

use super::changed_file::{ChangedFile, Content};
use super::hunks::{Hunk, apply_some, enclosing_lines, indent};
use super::kinds::file_name;
use super::recipe::Recipe;
use crate::ecosystems::{any_of, each};
use crate::formats::pattern;

/// What such a file holds in each of the two trees.
pub(super) struct Blend {
    pub for_earlier_tests: Content,
    pub for_new_tests: Content,
}

impl Blend {
    /// All of the change is about testing.
    pub fn whole() -> Self {
        Self { for_earlier_tests: Content::OfParent, for_new_tests: Content::OfTask }
    }

    fn of_earlier_text(file: &ChangedFile, text: String) -> Self {
        let is_as_the_task = file.after.is_none() || text == file.new_text();
        let for_earlier_tests = if is_as_the_task { Content::OfTask } else { Content::Text(text) };
        Self { for_earlier_tests, for_new_tests: Content::OfTask }
    }
}

/// The names, without folder and extension, of the code's files that the task has added and removed.
pub(super) struct CodeFiles {
    added: HashSet<String>,
    removed: HashSet<String>,
}

impl CodeFiles {
    pub fn of<'a>(files: impl Iterator<Item = &'a ChangedFile>) -> Self {
        let mut names = Self { added: HashSet::new(), removed: HashSet::new() };
        for file in files {
            if file.before.is_none() {
                names.added.insert(stem(&file.path).to_owned());
            } else if file.after.is_none() {
                names.removed.insert(stem(&file.path).to_owned());
            }
        }
        names
    }

    /// Whether the hunk does no more than tell the build of those files, or of a library.
    fn explain(&self, hunk: &Hunk<'_>) -> bool {
        let (old, new) = (words(&hunk.old), words(&hunk.new));
        let is_new_rule = old.is_empty() && hunk.new.iter().any(|line| self.is_rule_for_added_file(line));
        let is_for_the_code =
            |word: &&str| self.added.contains(stem(word)) || pattern!(r"^-(?:[lLI].|pthread)").is_match(word);
        let loses_nothing = old.difference(&new).all(|word| self.removed.contains(stem(word)));
        is_new_rule || (old != new && loses_nothing && new.difference(&old).all(is_for_the_code))
    }

    fn is_rule_for_added_file(&self, line: &str) -> bool {
        line.split_once(':').is_some_and(|(target, _)| self.added.contains(stem(target.trim())))
    }
}

fn stem(path: &str) -> &str {
    file_name(path).split('.').next().unwrap_or_default()
}

fn words<'a>(lines: &[&'a str]) -> HashSet<&'a str> {
    lines.iter().flat_map(|line| line.split_whitespace()).filter(|word| *word != "\\").collect()
}

pub(super) fn script(file: &ChangedFile, code_files: &CodeFiles) -> Blend {
    let (Some(before), Some(after)) = (&file.before, &file.after) else { return Blend::whole() };
    let for_new_tests = Content::Text(apply_some(before, after, |hunk| !code_files.explain(hunk)));
    let earlier = apply_some(before, after, |hunk| code_files.explain(hunk));
    Blend { for_new_tests, ..Blend::of_earlier_text(file, earlier) }
}

pub(super) fn build_file(file: &ChangedFile) -> Blend {
    // Vitest runs with no config too, so a new one changes how the earlier tests run.
    let sets_up_vitest = file_name(&file.path).starts_with("vite.") && pattern!(r"\btest *:").is_match(file.new_text());
    if file.before.is_none() && sets_up_vitest {
        return Blend::whole();
    }
    let (Some(before), Some(after)) = (&file.before, &file.after) else {
        return Blend { for_earlier_tests: Content::OfTask, for_new_tests: Content::OfParent };
    };
    let about_tests = pattern!(r"(?i)(?:\b|_)test|[a-z](?-i:Test)|skip|exclude|surefire|NDEBUG|DISABLED|WILL_FAIL");
    let is_about_tests = |hunk: &Hunk<'_>| {
        hunk.old.iter().chain(&hunk.new).any(|line| about_tests.is_match(line)) || is_inside_test_settings(before, hunk)
    };
    let for_new_tests = Content::Text(apply_some(before, after, is_about_tests));
    Blend { for_new_tests, ..Blend::of_earlier_text(file, apply_some(before, after, |hunk| !is_about_tests(hunk))) }
}

/// ctest's tests may be no more than lines in a build file.
pub(super) fn adds_a_test(file: &ChangedFile) -> bool {
    let count = |text: &str| pattern!(r"(?im)^\s*add_test\s*\(").find_iter(text).count();
    count(file.new_text()) > count(file.old())
}

/// Whether the hunk is indented under a line that opens the definition of a test, or the settings of a runner.
fn is_inside_test_settings(before: &str, hunk: &Hunk<'_>) -> bool {
    let opening = pattern!(r"(?i)^\s*(?:add_test|set_tests_properties|test)\s*[:({]");
    let own_lines = hunk.old.iter().chain(&hunk.new).filter(|line| !line.trim().is_empty());
    let depth = own_lines.map(|line| indent(line)).max().unwrap_or(0);
    let above: Vec<&str> = before.lines().take(hunk.old_start).collect();
    enclosing_lines(&above, depth).any(|line| opening.is_match(line))
}

fn as_objects(file: &ChangedFile) -> Option<(Value, Value)> {
    let parse =
        |text: &str| serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')).ok().filter(Value::is_object);
    parse(file.old()).zip(parse(file.new_text()))
}

pub(super) fn package_json_with_earlier_linters(file: &ChangedFile) -> Content {
    let Some((before, after)) = as_objects(file) else { return Content::OfTask };
    let mut earlier = after.clone();
    take_keys(&mut earlier, &before, |key| each(|it| it.linters.package_keys).any(|known| *known == key));
    if earlier == after { Content::OfTask } else { Content::Text(format!("{earlier:#}\n")) }
}

pub(super) fn package_json(file: &ChangedFile, recipe: &Recipe) -> Blend {
    let Some((before, after)) = as_objects(file) else {
        return Blend { for_earlier_tests: Content::OfTask, for_new_tests: Content::OfTask };
    };
    let mut earlier = after.clone();
    take_keys(&mut earlier, &before, |key| matches!(key, "jest" | "mocha" | "ava" | "tap" | "vitest"));
    if let Some(scripts) = earlier.get_mut("scripts") {
        // A script with `test` in its name may be run in a way that is not followed, as for each workspace.
        let is_run = |name: &str| {
            recipe.package_scripts.contains(name) || (name.contains("test") && before["scripts"].get(name).is_some())
        };
        take_keys(scripts, &before["scripts"], is_run);
    }
    Blend::of_earlier_text(file, if earlier == after { file.new_text().to_owned() } else { format!("{earlier:#}\n") })
}

/// Makes the keys that `is_taken` picks as they are in `source`.
fn take_keys(target: &mut Value, source: &Value, is_taken: impl Fn(&str) -> bool) {
    let Some(entries) = target.as_object_mut() else { return };
    entries.retain(|key, _| !is_taken(key) || source.get(key).is_some());
    for (key, value) in source.as_object().into_iter().flatten().filter(|(key, _)| is_taken(key)) {
        entries.insert(key.clone(), value.clone());
    }
}

pub(super) fn manifest(file: &ChangedFile) -> Blend {
    let about_tests = pattern!(&format!(r"^\[+ *{}", any_of(|it| it.tests.sections)));
    Blend { for_earlier_tests: with_earlier_sections(file, about_tests), for_new_tests: Content::OfTask }
}

/// The task's file with the sections as they were whose headings match. TOML and INI files are alike in those.
pub(super) fn with_earlier_sections(file: &ChangedFile, headings: &Regex) -> Content {
    let (_, earlier) = part_by_section(file.old(), headings);
    let (rest, later) = part_by_section(file.new_text(), headings);
    let is_same = earlier.split_whitespace().eq(later.split_whitespace());
    let is_new_package = file.before.is_none() && file.path.ends_with("Cargo.toml");
    if is_same || is_new_package || file.after.is_none() {
        Content::OfTask
    } else {
        Content::Text(format!("{rest}\n{earlier}"))
    }
}

/// Returns the sections whose headings do not match, and those whose headings do.
fn part_by_section(text: &str, headings: &Regex) -> (String, String) {
    let (mut rest, mut chosen) = (String::new(), String::new());
    let mut is_chosen = false;
    for line in text.split_inclusive('\n') {
        if line.starts_with('[') {
            is_chosen = headings.is_match(line);
        }
        if is_chosen { chosen += line } else { rest += line }
    }
    (rest, chosen)
}
