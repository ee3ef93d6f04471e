//! What commits changed, for people to read.

use anyhow::{Result, ensure};

use super::handle::Git;
use crate::host::process::{Progress, Stream};
use crate::host::random_tag;

#[derive(Debug, Default)]
pub struct Patch {
    pub commit: String,
    pub subject: String,
    pub added: u64,
    pub removed: u64,
    pub lines: Vec<String>,
    pub lines_left_out: u64,
}

impl Git {
    /// Returns the commits oldest first. There are none when git no longer knows the range.
    pub async fn commits_in(&self, range: &str) -> Result<Vec<String>> {
        let commits =
            self.read(&["rev-list", "--reverse", "--ignore-missing", "--end-of-options", range, "--"]).await?;
        Ok(commits.lines().map(str::to_owned).collect())
    }

    /// Keeps at most `most_bytes` of each diff, and passes over commits that are gone.
    ///
    /// The lines of the `uncounted` files are shown, but are not in the counts.
    pub async fn patches(&self, commits: &[String], most_bytes: usize, uncounted: &[String]) -> Result<Vec<Patch>> {
        let is_id = |commit: &&String| !commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        let wanted: String = commits.iter().filter(is_id).flat_map(|commit| [commit, "\n"]).collect();
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let tag = random_tag();
        let format = format!("--format={tag}%H %s");
        let log = ["log", "--no-walk=unsorted", "--ignore-missing", "--stdin", "--numstat", "--patch", &format];
        let plain =
            ["--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature", "--no-notes", "--no-prefix"];
        let spec = self.with_setting("core.quotePath=false").spec(&[&log[..], &plain].concat(), Some(&wanted));
        let mut reader = LogReader { tag, most_bytes, uncounted, patches: Vec::new(), diff_bytes: 0 };
        let mut on_line = |stream, line: &str| {
            reader.read(stream, line);
            Progress::Working
        };
        let end = self.host.run(&spec, &mut on_line).await?;
        ensure!(end.succeeded(), "cannot read the commits: `git log` {}", end.words());
        Ok(reader.patches)
    }
}

/// Reads the output of `git log`. For each commit that is a tagged heading, the counts of lines, and then the diff.
struct LogReader<'a> {
    /// A random tag opens each heading, so that no line of a diff can pass for one.
    tag: String,
    most_bytes: usize,
    uncounted: &'a [String],
    patches: Vec<Patch>,
    /// How much of the current commit's diff has been read.
    diff_bytes: usize,
}

impl LogReader<'_> {
    fn read(&mut self, stream: Stream, line: &str) {
        if let Some((commit, subject)) = line.strip_prefix(&self.tag).and_then(|rest| rest.split_once(' ')) {
            self.patches.push(Patch { commit: commit.into(), subject: subject.into(), ..Patch::default() });
            self.diff_bytes = 0;
            return;
        }
        if stream != Stream::Stdout {
            return;
        }
        let Some(patch) = self.patches.last_mut() else { return };
        if self.diff_bytes > 0 || line.starts_with("diff --git ") {
            self.diff_bytes += line.len() + 1;
            if self.diff_bytes <= self.most_bytes {
                patch.lines.push(line.into());
            } else {
                patch.lines_left_out += 1;
            }
        } else if let [added, removed, path] = line.splitn(3, '\t').collect::<Vec<_>>()[..]
            && !self.uncounted.iter().any(|uncounted| uncounted == path)
        {
            // Git counts the lines of a binary file as `-`.
            patch.added += added.parse().unwrap_or(0);
            patch.removed += removed.parse().unwrap_or(0);
        }
    }
}
