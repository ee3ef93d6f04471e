//! Recognises the files that a change has moved.

use std::collections::HashMap;

use super::changed_file::{ChangedFile, Content};
use super::kinds::file_name;
use crate::formats::pattern;

/// The old and the new path of each file that has moved with its text unchanged.
pub(super) fn unchanged(files: &[ChangedFile]) -> Vec<(&str, &str)> {
    let added = files.iter().filter(|file| file.before.is_none() && !file.new_text().is_empty());
    let new_paths: HashMap<&str, &str> = added.map(|file| (file.new_text(), file.path.as_str())).collect();
    let deleted = files.iter().filter(|file| file.after.is_none());
    deleted.filter_map(|file| Some((file.path.as_str(), *new_paths.get(file.old())?))).collect()
}

/// Go's tests compile only beside their code. So when a test has moved together with the file that it is named after,
/// the run of the earlier tests needs its old text in its new place. Returns what both places hold in that run.
pub(super) fn of_go_tests(files: &[ChangedFile]) -> HashMap<&str, Content> {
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
