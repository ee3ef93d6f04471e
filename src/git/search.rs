//! Searches the whole history without reading again the part that is known to hold nothing.
//!
//! A commit is *barren* for a search if neither it nor any of its ancestors matches. Each search has a file of barren
//! commits, and git stops at those. A commit's id fixes its ancestors, so no rebase, reset or force-push makes a line
//! of that file untrue, and losing the file costs only time. Shallow clones, grafts and replaced commits do change what
//! an id leads to, so with any of them the file is neither used nor written.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::handle::Git;
use crate::formats::digest::hex_digest;

/// Fewer commits are read again sooner than a file is written.
const WORTH_NOTING: usize = 100;
const MOST_NOTED: usize = 4096;

pub(super) struct Search<'a> {
    /// The options of `git log`. Whether they match a commit must depend on that commit alone, and what they print for
    /// it must begin with its id and be set apart by a NUL byte.
    pub options: &'a [&'a str],
    pub paths: &'a [&'a str],
}

impl Search<'_> {
    /// What `git log` prints for these revisions.
    pub async fn run(&self, git: &Git, revisions: &[&str]) -> Result<String> {
        let Some(file) = self.file(git).filter(|_| revisions.iter().all(|it| names_whole_histories(it))) else {
            return self.log(git, revisions, None).await;
        };
        // A branch may move meanwhile, and both walks below must see the same commits.
        let tips = git.feed(&[&["rev-list", "--no-walk=unsorted"], revisions, &["--"]].concat(), None).await?;
        if tips.is_empty() {
            return Ok(String::new());
        }
        let noted = read(&file);
        if !noted.is_empty() && has_altered_ancestry(git).await? {
            return self.log(git, revisions, None).await;
        }
        let range = noted.iter().fold(tips, |range, barren| range + "^" + barren + "\n");
        let (found, graph) = tokio::try_join!(
            self.log(git, &["--ignore-missing", "--stdin"], Some(&range)),
            git.feed(&["rev-list", "--parents", "--ignore-missing", "--stdin"], Some(&range)),
        )?;
        let matches = found.split('\0').filter_map(|record| record.split_whitespace().next());
        if let Some(newest) = newest_barren(&graph, matches)
            && !has_altered_ancestry(git).await?
        {
            let earlier = noted.iter().map(String::as_str).filter(|id| !newest.contains(id));
            // The answer stands without the file, as in a repository that is read-only.
            let _ = write(&file, newest.iter().copied().chain(earlier).take(MOST_NOTED));
        }
        Ok(found)
    }

    async fn log(&self, git: &Git, revisions: &[&str], stdin: Option<&str>) -> Result<String> {
        let command = ["--literal-pathspecs", "log", "--no-show-signature"];
        git.feed(&[&command, self.options, revisions, &["--"], self.paths].concat(), stdin).await
    }

    /// Only the user's repository lasts long enough to have one.
    fn file(&self, git: &Git) -> Option<PathBuf> {
        let name = hex_digest([self.options, self.paths].concat().join("\0").as_bytes());
        Some(git.batches.as_ref()?.git_directory.as_ref()?.join("agentic-loop-tree/searched").join(name))
    }
}

/// A range has an end of its own, and says nothing of the commits beyond it.
fn names_whole_histories(revision: &str) -> bool {
    let is_one_commit = !revision.starts_with('-') && !revision.contains('^') && !revision.contains("..");
    is_one_commit || matches!(revision, "--branches" | "--remotes" | "--ignore-missing")
}

async fn has_altered_ancestry(git: &Git) -> Result<bool> {
    let args = ["rev-parse", "--git-path", "info/grafts", "--is-shallow-repository", "--glob=refs/replace"];
    let answer = git.read(&args).await?;
    Ok(match answer.lines().collect::<Vec<_>>()[..] {
        [grafts, "false"] => git.directory.join(grafts).exists(),
        _ => true,
    })
}

/// The barren commits that have no barren child, if they stand for enough others to be worth noting.
///
/// Each line of `graph` is a commit and its parents. A parent with no line of its own is barren.
fn newest_barren<'a>(graph: &'a str, matches: impl Iterator<Item = &'a str>) -> Option<BTreeSet<&'a str>> {
    let mut commits = Vec::new();
    let mut children: HashMap<&str, Vec<&str>> = HashMap::new();
    for line in graph.lines() {
        let mut ids = line.split(' ');
        let commit = ids.next()?;
        commits.push(commit);
        for parent in ids {
            children.entry(parent).or_default().push(commit);
        }
    }
    let children_of = |commit: &str| children.get(commit).into_iter().flatten().copied();
    let mut leads_to_match = HashSet::new();
    let mut unvisited: Vec<&str> = matches.collect();
    while let Some(commit) = unvisited.pop() {
        if leads_to_match.insert(commit) {
            unvisited.extend(children_of(commit));
        }
    }
    commits.retain(|commit| !leads_to_match.contains(commit));
    if commits.len() < WORTH_NOTING {
        return None;
    }
    commits.retain(|commit| children_of(commit).all(|child| leads_to_match.contains(child)));
    Some(commits.into_iter().collect())
}

fn read(file: &Path) -> Vec<String> {
    let is_id = |line: &&str| matches!(line.len(), 40 | 64) && line.bytes().all(|byte| byte.is_ascii_hexdigit());
    std::fs::read_to_string(file).unwrap_or_default().lines().filter(is_id).map(str::to_owned).collect()
}

/// Several commands may write at once, so each renames a file of its own into place.
fn write<'a>(file: &Path, commits: impl Iterator<Item = &'a str>) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    std::fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(commits.flat_map(|commit| [commit, "\n"]).collect::<String>().as_bytes())?;
    draft.persist(file)?;
    Ok(())
}
