//! Finds the ignored files that someone may have written by hand, among the many that tools make.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use crate::ecosystems;
use crate::formats::document::decode_lossless;
use crate::git::Git;
use crate::host::{off_thread, os};
use crate::store::files;

const LARGEST_FILE: u64 = 1 << 20;
/// The search of one ignored folder ends after this many of its entries.
const MOST_VISITED: usize = 20_000;
const MOST_FOUND: usize = 1000;
/// A folder with more files than this is taken for a tool's output.
const MOST_OF_THE_USERS: usize = 20;
const MOST_OF_AN_AGENTS: usize = 100;

/// The small text files among these ignored entries, such as `.env`.
pub async fn small_text_files(git: &Git, entries: Vec<String>) -> Vec<String> {
    let root = git.directory.clone();
    off_thread(move || {
        let mut found = search(&root, &entries, MOST_OF_THE_USERS, &is_small);
        found.retain(|path| !files::is_binary(&root.join(os::path(path))));
        found
    })
    .await
}

fn is_small(metadata: &Metadata) -> bool {
    metadata.len() <= LARGEST_FILE
}

fn is_made_since(metadata: &Metadata, since: SystemTime) -> bool {
    metadata.created().or(metadata.modified()).is_ok_and(|made| made > since)
}

/// The few small files among these ignored entries that were made after `since`, which a ref can hold.
pub async fn files_made_since(git: &Git, entries: Vec<String>, since: SystemTime) -> Vec<String> {
    let root = git.directory.clone();
    let is_wanted = move |metadata: &Metadata| is_small(metadata) && is_made_since(metadata, since);
    off_thread(move || search(&root, &entries, MOST_OF_AN_AGENTS, &is_wanted)).await
}

/// All ignored files of any size that were made after `since`, apart from a tool's output.
///
/// Many files in one folder are taken for that if one of the `other_trees` has the folder too.
pub async fn results_made_since(git: &Git, since: SystemTime, other_trees: Vec<PathBuf>) -> Result<Vec<String>> {
    let entries = git.ignored().await?;
    let root = git.directory.clone();
    let search_one = move |root: &Path, entry: &String| {
        let is_usual = other_trees.iter().any(|tree| tree.join(os::path(entry)).exists());
        let most = if is_usual { MOST_OF_AN_AGENTS } else { usize::MAX };
        search_entry(root, entry, most, &|metadata| is_made_since(metadata, since))
    };
    let search = move || outside_tools(&root, &entries).filter_map(|it| search_one(&root, it)).flatten().collect();
    Ok(off_thread(search).await)
}

fn search(root: &Path, entries: &[String], most_each: usize, is_wanted: &dyn Fn(&Metadata) -> bool) -> Vec<String> {
    let each = outside_tools(root, entries).filter_map(|entry| search_entry(root, entry, most_each, is_wanted));
    each.flatten().take(MOST_FOUND).collect()
}

/// Git lists what a tool's folder holds, and not the folder, under a rule such as `*.pyc` or if it ignores itself.
///
/// A marker alone does not count here, since a build in the source folder leaves one among people's files.
fn outside_tools<'a>(root: &Path, entries: &'a [String]) -> impl Iterator<Item = &'a String> {
    let self_ignoring = entries.iter().filter_map(|entry| entry.strip_suffix("/.gitignore"));
    let tools: Vec<&str> = self_ignoring.filter(|folder| belongs_to_a_tool(&root.join(os::path(folder)))).collect();
    entries.iter().filter(move |entry| {
        let has_a_tools_name = entry.split('/').any(|part| part == ".git" || ecosystems::names_a_tool_folder(part));
        !has_a_tools_name && !tools.iter().any(|folder| Path::new(entry).starts_with(folder))
    })
}

/// Returns `None` when the entry holds more than `most` such files.
fn search_entry(root: &Path, entry: &str, most: usize, is_wanted: &dyn Fn(&Metadata) -> bool) -> Option<Vec<String>> {
    let mut found = Vec::new();
    let mut pending = vec![entry.trim_end_matches('/').to_owned()];
    for _ in 0..MOST_VISITED.max(most) {
        let Some(path) = pending.pop() else { break };
        let file = root.join(os::path(&path));
        let Ok(metadata) = fs::symlink_metadata(&file) else { continue };
        if metadata.is_dir() && !belongs_to_a_tool(&file) {
            for child in fs::read_dir(&file).into_iter().flatten().flatten() {
                pending.push(format!("{path}/{}", decode_lossless(child.file_name().as_encoded_bytes())));
            }
        } else if metadata.is_file() && is_wanted(&metadata) {
            found.push(path);
        }
        if found.len() > most {
            return None;
        }
    }
    found.sort();
    Some(found)
}

fn belongs_to_a_tool(folder: &Path) -> bool {
    folder.ends_with(".git") || ecosystems::tool_folder(folder).is_some()
}
