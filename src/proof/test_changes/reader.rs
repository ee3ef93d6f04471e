//! Goes through the files of a change, and collects the findings and the trees to run.

use std::collections::{HashMap, HashSet};

use globset::GlobSet;

use super::added_tests::AddedTests;
use super::assertions::{self, Assertion};
use super::changed_file::{ChangedFile, Content};
use super::kinds::{self, Kind};
use super::loosenings::Loosenings;
use super::recipe::{self, Recipe};
use super::rust_source::RustSource;
use super::shared_files::{self, Blend, CodeFiles};
use super::{ci_files, hunks, markers};
use crate::model::proof::Finding;

/// What is known of the project beside the change.
pub struct Project<'a> {
    /// The commands of the gates that run tests.
    pub test_commands: &'a [String],
    /// The commands of the project's other gates.
    pub other_commands: &'a [String],
    /// The globs of `verify.tests`.
    pub more_tests: &'a GlobSet,
    /// Reads a file that the task has not changed.
    pub read: &'a dyn Fn(&str) -> Option<String>,
}

#[derive(Debug, Default)]
pub struct TestChanges {
    /// What turns the task's tree into that of the earlier tests. It is empty when that run would tell nothing.
    pub earlier_tests: Vec<(String, Content)>,
    /// What turns the parent's tree into that of the new tests. It is empty when the task adds no test.
    pub new_tests: Vec<(String, Content)>,
    pub added: AddedTests,
    /// The added files that are named as tests, and that have assertions.
    pub new_test_files: Vec<String>,
    /// The changed files that are neither tests nor about them.
    pub code: HashSet<String>,
    /// The lines of the scripts that the test gates run.
    pub scripts: Vec<String>,
    pub loosenings: Loosenings,
    pub findings: Vec<Finding>,
    /// These count only if the runner does not tell which tests ran.
    pub doubts: Vec<Finding>,
    /// The lines to show if the earlier tests fail, and no finding points to any.
    pub edits: Vec<Finding>,
    /// Whether it changes a script or a config by which the gates run.
    pub changes_runner: bool,
}

impl TestChanges {
    pub fn read(files: &[ChangedFile], project: &Project<'_>) -> Self {
        let in_parent = |path: &str| version_of(path, files, project, |file| &file.before);
        let every_command = [project.test_commands, project.other_commands].concat();
        let recipe = Recipe::follow(&every_command, &in_parent);
        let sorted: Vec<(&ChangedFile, Kind)> =
            files.iter().map(|file| (file, kinds::of(file, &recipe, project.more_tests))).collect();
        let mut reader = Reader::new(files, &sorted, &recipe, project);
        for (file, kind) in &sorted {
            reader.read(file, *kind);
        }
        let mut changes = reader.finish();
        changes.loosenings = Loosenings::of(&sorted);
        changes.findings.extend(ci_files::loosened_checks(files));
        let in_task = |path: &str| version_of(path, files, project, |file| &file.after);
        let after = Recipe::follow(project.test_commands, &in_task);
        if changes.changes_runner {
            let before = Recipe::follow(project.test_commands, &in_parent);
            changes.findings.extend(recipe::ignored_failures(&before, &after));
            changes.doubts.extend(recipe::lost_commands(&before, &after, &kinds::unchanged_moves(files)));
        }
        TestChanges { scripts: after.into_lines(), ..changes }
    }
}

/// Whether the text of this file can matter, so that it is worth reading.
pub fn is_worth_reading(path: &str) -> bool {
    !kinds::is_lock_file(path)
}

fn version_of(
    path: &str,
    files: &[ChangedFile],
    project: &Project<'_>,
    pick: fn(&ChangedFile) -> &Option<String>,
) -> Option<String> {
    match files.iter().find(|file| file.path == path) {
        Some(file) => pick(file).clone(),
        None => (project.read)(path),
    }
}

/// Takes in the changed files one by one.
struct Reader<'a> {
    recipe: &'a Recipe,
    code_files: CodeFiles,
    runs_doctests: bool,
    /// The text of every file that the task added, by which a moved file is known.
    added_texts: HashSet<&'a str>,
    /// The text of every file that the task deleted.
    deleted_texts: HashSet<&'a str>,
    /// What these paths hold in the run of the earlier tests.
    moved_go_tests: HashMap<&'a str, Content>,
    /// Every test that the changed Rust files had.
    earlier_rust_tests: HashSet<String>,
    /// Every test that the task's Rust files have, by which a moved test is known.
    rust_tests: HashSet<String>,
    changes: TestChanges,
    needs_earlier_run: bool,
    defines_a_test: bool,
    assertions_before: Vec<Assertion>,
    assertions_after: Vec<Assertion>,
}

impl<'a> Reader<'a> {
    fn new(
        files: &'a [ChangedFile],
        sorted: &[(&ChangedFile, Kind)],
        recipe: &'a Recipe,
        project: &Project<'_>,
    ) -> Self {
        let code = sorted.iter().filter(|(_, kind)| matches!(kind, Kind::Code | Kind::RustCode));
        let added = files.iter().filter(|file| file.before.is_none());
        let deleted = files.iter().filter(|file| file.after.is_none());
        let rust = files.iter().filter(|file| file.path.ends_with(".rs"));
        Self {
            recipe,
            code_files: CodeFiles::of(code.map(|(file, _)| *file)),
            runs_doctests: project.test_commands.iter().any(|command| command.contains("doctest")),
            added_texts: added.map(ChangedFile::new_text).collect(),
            deleted_texts: deleted.map(ChangedFile::old).collect(),
            moved_go_tests: kinds::moves_of_go_tests(files),
            earlier_rust_tests: rust.clone().flat_map(|file| RustSource::parse(file.old()).tests).collect(),
            rust_tests: rust.flat_map(|file| RustSource::parse(file.new_text()).tests).collect(),
            changes: TestChanges::default(),
            needs_earlier_run: false,
            defines_a_test: false,
            assertions_before: Vec::new(),
            assertions_after: Vec::new(),
        }
    }

    fn read(&mut self, file: &ChangedFile, kind: Kind) {
        if matches!(kind, Kind::Code | Kind::RustCode) {
            self.changes.code.insert(file.path.clone());
        }
        match kind {
            Kind::Code => self.read_code(file),
            Kind::RustCode => self.read_rust(file),
            Kind::Test => self.read_test(file),
            Kind::TestScript => {
                self.read_test(file);
                self.changes.changes_runner = true;
            }
            Kind::RunnerConfig => self.take_runner(file, Blend::whole()),
            Kind::Script => self.take_runner(file, shared_files::script(file, &self.code_files)),
            Kind::BuildFile => {
                self.take_runner(file, shared_files::build_file(file));
                self.defines_a_test |= shared_files::adds_a_test(file);
            }
            Kind::PackageJson => self.take_runner(file, shared_files::package_json(file, self.recipe)),
            Kind::Manifest => self.take_runner(file, shared_files::manifest(file)),
            Kind::Dependencies => self.changes.new_tests.push((file.path.clone(), Content::OfTask)),
        }
    }

    fn read_code(&mut self, file: &ChangedFile) {
        self.changes.findings.extend(markers::in_code(file));
        if self.runs_doctests {
            self.assertions_before.extend(assertions::in_doctests(&file.path, file.old()));
            self.assertions_after.extend(assertions::in_doctests(&file.path, file.new_text()));
        }
    }

    fn read_test(&mut self, file: &ChangedFile) {
        let earlier = self.moved_go_tests.remove(file.path.as_str()).unwrap_or(Content::OfParent);
        let has_only_moved = earlier == Content::OfTask || self.deleted_texts.contains(file.new_text());
        self.changes.earlier_tests.push((file.path.clone(), earlier));
        self.changes.new_tests.push((file.path.clone(), Content::OfTask));
        self.needs_earlier_run |= file.before.is_some() || !kinds::runs_apart(&file.path);
        let (earlier_assertions, later_assertions) = (self.assertions_before.len(), self.assertions_after.len());
        let has_grown = self.compare_tests(&file.path, file.old(), file.new_text());
        self.defines_a_test |= (has_grown || file.before.is_none()) && !has_only_moved;
        let has_assertions = self.assertions_after.len() > later_assertions;
        if file.before.is_none() && has_assertions && !has_only_moved && kinds::is_named_as_a_test(file) {
            self.changes.new_test_files.push(file.path.clone());
        }
        let had_assertions = self.assertions_before.len() > earlier_assertions;
        if file.after.is_none() && !had_assertions && !self.added_texts.contains(file.old()) {
            self.changes.doubts.push(Finding::in_file(&file.path, "the file is deleted"));
        }
    }

    /// Returns whether the tests have grown.
    fn compare_tests(&mut self, path: &str, before: &str, after: &str) -> bool {
        let hunks = hunks::between(before, after);
        self.changes.added.take_in(path, after, &hunks);
        self.changes.findings.extend(markers::skips(path, &hunks));
        if !before.is_empty() {
            self.changes.edits.extend(hunks::in_words(path, &hunks));
        }
        self.assertions_before.extend(assertions::in_text(path, before));
        self.assertions_after.extend(assertions::in_text(path, after));
        hunks.iter().any(|hunk| hunk.adds_lines())
    }

    fn read_rust(&mut self, file: &ChangedFile) {
        let (before, after) = (RustSource::parse(file.old()), RustSource::parse(file.new_text()));
        let code = ChangedFile { path: file.path.clone(), before: Some(before.code()), after: Some(after.code()) };
        self.changes.findings.extend(markers::in_code(&code));
        self.assertions_before.extend(assertions::in_text(&file.path, &before.doc_examples()));
        self.assertions_after.extend(assertions::in_text(&file.path, &after.doc_examples()));
        if file.after.is_some() && (file.before.is_none() || !after.has_same_tests(&before)) {
            self.changes.new_tests.push((file.path.clone(), Content::Text(after.tests_on_code_of(&before))));
        } else if let Some(text) = after.new_modules_on(&before) {
            self.changes.new_tests.push((file.path.clone(), Content::Text(text)));
        }
        if after.has_same_tests(&before) {
            return;
        }
        let has_grown = self.compare_tests(&file.path, &before.test_lines(), &after.test_lines());
        // A test that has only moved fails without its code, which proves nothing.
        let is_old = |test: &String| self.earlier_rust_tests.contains(test);
        let has_only_moved = after.tests != before.tests && after.tests.iter().all(is_old);
        self.defines_a_test |= has_grown && !has_only_moved;
        // Tests that went along with their code would not compile where they were.
        let has_moved_out = |test: &String| !after.tests.contains(test) && self.rust_tests.contains(test);
        if file.before.is_some() && file.after.is_some() && !before.tests.iter().any(has_moved_out) {
            self.changes.earlier_tests.push((file.path.clone(), Content::Text(before.tests_in_place_of(&after))));
            self.needs_earlier_run |= !after.only_adds_tests_to(&before);
        }
    }

    fn take_runner(&mut self, file: &ChangedFile, blend: Blend) {
        self.changes.new_tests.push((file.path.clone(), blend.for_new_tests));
        if blend.for_earlier_tests == Content::OfTask {
            return;
        }
        let earlier = match &blend.for_earlier_tests {
            Content::Text(text) => text,
            _ => file.old(),
        };
        self.changes.edits.extend(hunks::in_words(&file.path, &hunks::between(earlier, file.new_text())));
        self.changes.earlier_tests.push((file.path.clone(), blend.for_earlier_tests));
        self.changes.changes_runner = true;
        self.needs_earlier_run = true;
    }

    fn finish(mut self) -> TestChanges {
        self.changes.findings.extend(assertions::lost(self.assertions_before, self.assertions_after));
        if !self.needs_earlier_run {
            self.changes.earlier_tests.clear();
        }
        if !self.defines_a_test {
            self.changes.new_tests.clear();
        }
        self.changes
    }
}
