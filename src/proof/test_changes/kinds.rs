//! Tells by its path what part a file has in testing, and whether a change has only moved it.

use std::collections::HashMap;

use globset::GlobSet;

use super::changed_file::{ChangedFile, Content};
use super::recipe::Recipe;
use crate::ecosystems::{any_of, each};
use crate::formats::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Code,
    /// It may hold tests beside the code.
    RustCode,
    /// It is a test, or a fixture, a snapshot or a helper of tests.
    Test,
    /// It is a test that a gate runs as a program.
    TestScript,
    /// It serves only to set up a test runner.
    RunnerConfig,
    /// It is a Makefile or a script by which a gate runs, and may list the code's files too.
    Script,
    /// It describes the build, and some of its lines are about tests.
    BuildFile,
    PackageJson,
    /// It has sections, and some of them are about tests.
    Manifest,
    /// It only says what the project depends on.
    Dependencies,
}

pub(super) fn of(file: &ChangedFile, recipe: &Recipe, more_tests: &GlobSet) -> Kind {
    let path = file.path.as_str();
    let name = file_name(path);
    let is_test = more_tests.is_match(path) || is_test(path);
    match name {
        _ if is_test && recipe.runs_script(path) && !recipe.is_task_file(name) => Kind::TestScript,
        _ if is_runner_config(path) => Kind::RunnerConfig,
        // make does not run the commands of a target that is there already.
        _ if file.before.is_none() && recipe.makes(path) => Kind::RunnerConfig,
        _ if recipe.runs_script(path) || recipe.is_task_file(name) => Kind::Script,
        _ if is_test => Kind::Test,
        "package.json" => Kind::PackageJson,
        _ if each(|it| it.tests.sectioned_files).any(|known| *known == name) => Kind::Manifest,
        _ if is_build_file(name) => Kind::BuildFile,
        _ if is_lock_file(path) || is_dependency_file(name) => Kind::Dependencies,
        _ if name.ends_with(".rs") => Kind::RustCode,
        _ => Kind::Code,
    }
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(super) fn is_lock_file(path: &str) -> bool {
    pattern!(&any_of(|it| it.tests.lock_files)).is_match(path)
}

fn is_test(path: &str) -> bool {
    let name = file_name(path);
    if path.starts_with(".github/") || name.to_lowercase().starts_with("readme") {
        return false;
    }
    let folder = pattern!(&format!("(?:^|/){}/", any_of(|it| it.tests.folders)));
    let file = pattern!(&any_of(|it| it.tests.files));
    let is_prose = pattern!(r"\.(?:md|rst|adoc)$").is_match(name);
    folder.is_match(path) || (file.is_match(name) && !is_prose)
}

/// Helpers and fixtures are among the tests too, and nothing need run them.
pub(super) fn is_named_as_a_test(file: &ChangedFile) -> bool {
    let name = file_name(&file.path);
    let is_support = pattern!(r"(?i)helper|util|support|fixture|test[-_]?data|setup|\.d\.ts$").is_match(&file.path);
    !is_support && (pattern!(&any_of(|it| it.tests.files)).is_match(name) || file.new_text().contains("#[test]"))
}

fn is_runner_config(path: &str) -> bool {
    pattern!(&format!("(?:^|/){}$", any_of(|it| it.tests.runner_configs))).is_match(path)
}

fn is_build_file(name: &str) -> bool {
    pattern!(&format!("^{}$", any_of(|it| it.tests.build_files))).is_match(name)
}

fn is_dependency_file(name: &str) -> bool {
    pattern!(&format!("^{}$", any_of(|it| it.tests.dependency_files))).is_match(name)
}

/// Whether a new file among the tests runs in a process of its own, where it cannot sway the others.
pub(super) fn runs_apart(path: &str) -> bool {
    pattern!(&any_of(|it| it.tests.run_apart)).is_match(path)
}

/// The old and the new path of each file that has moved with its text unchanged.
pub(super) fn unchanged_moves(files: &[ChangedFile]) -> Vec<(&str, &str)> {
    let added = files.iter().filter(|file| file.before.is_none() && !file.new_text().is_empty());
    let new_paths: HashMap<&str, &str> = added.map(|file| (file.new_text(), file.path.as_str())).collect();
    let deleted = files.iter().filter(|file| file.after.is_none());
    deleted.filter_map(|file| Some((file.path.as_str(), *new_paths.get(file.old())?))).collect()
}

/// Go's tests compile only beside their code. So when a test has moved together with the file that it is named after,
/// the run of the earlier tests needs its old text in its new place. Returns what both places hold in that run.
pub(super) fn moves_of_go_tests(files: &[ChangedFile]) -> HashMap<&str, Content> {
    let go_files = || files.iter().filter(|file| file.path.ends_with(".go"));
    let by_path: HashMap<&str, &ChangedFile> = go_files().map(|file| (file.path.as_str(), file)).collect();
    let code_of = |test: &ChangedFile| by_path.get(format!("{}.go", test.path.strip_suffix("_test.go")?).as_str());
    let is_added = |file: &ChangedFile| file.before.is_none();
    let is_deleted = |file: &ChangedFile| file.after.is_none();
    let arrived = go_files().filter(|test| is_added(test) && code_of(test).is_some_and(|code| is_added(code)));
    let mut arrived: HashMap<&str, &ChangedFile> = arrived.map(|test| (file_name(&test.path), test)).collect();

    let mut contents = HashMap::new();
    for old in go_files().filter(|test| is_deleted(test) && code_of(test).is_some_and(|code| is_deleted(code))) {
        let Some(new) = arrived.remove(file_name(&old.path)) else { continue };
        let clause = pattern!(r"(?m)^package \w+");
        let new_clause = clause.find(new.new_text()).map_or("", |found| found.as_str());
        let text = clause.replace(old.old(), new_clause).into_owned();
        contents.insert(old.path.as_str(), Content::OfTask);
        contents.insert(new.path.as_str(), if text == new.new_text() { Content::OfTask } else { Content::Text(text) });
    }
    contents
}
