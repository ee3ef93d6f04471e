//! The tasks that the history has seen, whether they were done, dropped or removed.

use std::collections::HashSet;

use anyhow::Result;

use super::commits::{ENTRY_TRAILER, TASK_TRAILER};
use super::handle::Git;
use super::history::loop_commits;
use super::search::Search;
use crate::formats::imported::known::{Known, Trace};

/// Finds the tasks that a commit among `revisions` completes, and the imported ones that the backlog at `path` has ever
/// listed on the way to `tip`. A task whose id is among the `withdrawn` is not known merely for having been listed.
pub async fn find(git: &Git, revisions: &[&str], tip: &str, path: &str, withdrawn: &HashSet<String>) -> Result<Known> {
    let mut known = Known::default();
    for commit in loop_commits(git, revisions).await? {
        // A squashed commit holds several messages, and each ends with its step.
        for message in commit.messages() {
            let last = |name: &str| message.trailers(name).last().map(str::to_owned);
            known.add(Trace { id: last(TASK_TRAILER), title_key: last(ENTRY_TRAILER), source: last("Source") });
        }
    }

    let plain = ["--no-color", "--no-ext-diff", "--no-textconv", "--full-history"];
    let options = [&plain[..], &["--format=%x00%H", "--patch", "--unified=2", "-GSource: "]].concat();
    let patches = Search { options: &options, paths: &[path] }.run(git, &[tip]).await?;
    // A diff may take an entry's first lines for another's, so the lines around those added are read too.
    for hunk in patches.split("\n@@ ") {
        let lines = hunk.lines().filter_map(|line| line.strip_prefix(['+', ' ']));
        known.add_earlier_backlog(&lines.collect::<Vec<_>>().join("\n"), withdrawn);
    }
    Ok(known)
}
