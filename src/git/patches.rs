//! What commits changed, for people to read.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::handle::Git;
use super::objects::Objects;
use crate::formats::plain_text::one_line;
use crate::host::process::{Progress, Stream};
use crate::host::random_tag;

/// Git needs many times a file's size to compare it, so it is not asked about a larger one.
const LARGEST_FILE: usize = 2 << 20;
const TOO_LARGE: &str = "(over 2 MiB, so its lines are neither shown nor counted)";
/// Without these, git keeps whatever it has read of a pack.
const MEMORY_LIMITS: [&str; 3] =
    ["core.packedGitWindowSize=1m", "core.packedGitLimit=8m", "core.deltaBaseCacheLimit=8m"];
const LOG_OF_INPUT: [&str; 5] = ["log", "--no-walk=unsorted", "--ignore-missing", "--stdin", "--no-show-signature"];

/// How much of each diff to keep, and which files matter most.
pub struct PatchPlan<'a> {
    pub most_bytes: usize,
    /// These files come last, and their lines are not in the counts.
    pub bookkeeping: &'a [String],
    /// The findings of each flagged commit. The files that they name come first.
    pub findings: HashMap<&'a str, &'a [String]>,
}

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

    /// Passes over commits that are gone.
    pub async fn patches(&self, commits: &[String], plan: &PatchPlan<'_>) -> Result<Vec<Patch>> {
        let is_id = |commit: &&String| !commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        let wanted: String = commits.iter().filter(is_id).flat_map(|commit| [commit, "\n"]).collect();
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let commits = self.large_files(&wanted).await?;
        let mut patches = Vec::new();
        // Files can only be left out of all the commits of one `git log`.
        for group in commits.chunk_by(|one, other| one.large_files == other.large_files) {
            patches.extend(self.read_patches(group, plan).await?);
        }
        Ok(patches)
    }

    /// `wanted` has a commit on each line.
    async fn large_files(&self, wanted: &str) -> Result<Vec<Outline>> {
        let options = ["--raw", "-z", "--no-abbrev", "--no-renames", "--no-color", "--format=%H"];
        let listing = self.feed(&[LOG_OF_INPUT.as_slice(), &options].concat(), Some(wanted)).await?;
        let objects = Objects::of(self);
        let mut commits: Vec<Outline> = Vec::new();
        let mut fields = listing.split_terminator('\0');
        while let Some(field) = fields.next() {
            // A change is `:MODE MODE ID ID STATUS`, and its path is the next field.
            let Some(change) = field.trim_start().strip_prefix(':') else {
                commits.push(Outline { id: field.trim().to_owned(), large_files: Vec::new() });
                continue;
            };
            let Some((path, commit)) = fields.next().zip(commits.last_mut()) else { break };
            // Git looks through all its packs again for an id that it lacks, such as the zeros of a file that is new.
            for id in change.split(' ').skip(2).take(2).filter(|id| id.bytes().any(|digit| digit != b'0')) {
                if objects.look_up(id, "blob").await?.is_some_and(|(_, size)| size > LARGEST_FILE) {
                    commit.large_files.push(path.to_owned());
                    break;
                }
            }
        }
        Ok(commits)
    }

    /// The commits must all have the same large files.
    async fn read_patches(&self, commits: &[Outline], plan: &PatchPlan<'_>) -> Result<Vec<Patch>> {
        let large_files = commits.first().map(|commit| commit.large_files.as_slice()).unwrap_or_default();
        let wanted: String = commits.iter().flat_map(|commit| [&commit.id, "\n"]).collect();
        let tag = random_tag();
        let format = format!("--format={tag}%H %s");
        let exclusions: Vec<String> = large_files.iter().map(|path| format!(":(exclude,literal){path}")).collect();
        let mut args = LOG_OF_INPUT.to_vec();
        args.extend(["--numstat", "--patch", &format]);
        args.extend(["--no-color", "--no-ext-diff", "--no-textconv", "--no-notes", "--no-prefix"]);
        if !exclusions.is_empty() {
            // With `--sparse`, a commit that changes nothing else is still listed.
            args.extend(["--sparse", "--full-history", "--", "."]);
            args.extend(exclusions.iter().map(String::as_str));
        }
        let git =
            MEMORY_LIMITS.into_iter().fold(self.with_setting("core.quotePath=false"), |git, it| git.with_setting(it));
        let mut reader =
            LogReader { tag, plan, large_files, patches: Vec::new(), parts: Default::default(), part: None };
        let mut on_line = |stream, line: &str| {
            reader.read(stream, line);
            Progress::Working
        };
        let end = self.host.run(&git.spec(&args, Some(&wanted)), &mut on_line).await?;
        ensure!(end.succeeded(), "cannot read the commits: `git log` {}", end.words());
        reader.close_patch();
        Ok(reader.patches)
    }
}

/// A commit, and the files that are too large before or after it.
struct Outline {
    id: String,
    large_files: Vec<String>,
}

/// Reads the output of `git log`. For each commit that is a tagged heading, the counts of lines, and then the diff.
struct LogReader<'a> {
    /// A random tag opens each heading, so that no line of a diff can pass for one.
    tag: String,
    plan: &'a PatchPlan<'a>,
    large_files: &'a [String],
    patches: Vec<Patch>,
    /// The current commit's diff, in the order of `Rank`. Any part may come to fill all the room.
    parts: [Part; 3],
    /// The part that the current file is in. There is none before the commit's diff begins.
    part: Option<Rank>,
}

#[derive(Clone, Copy)]
enum Rank {
    InQuestion,
    Work,
    Bookkeeping,
}

#[derive(Default)]
struct Part {
    lines: Vec<String>,
    /// This includes the lines that are left out.
    bytes: usize,
    lines_left_out: u64,
}

impl Part {
    fn add(&mut self, line: &str, most_bytes: usize) {
        self.bytes += line.len() + 1;
        if self.bytes <= most_bytes {
            self.lines.push(line.into());
        } else {
            self.lines_left_out += 1;
        }
    }
}

impl LogReader<'_> {
    fn read(&mut self, stream: Stream, line: &str) {
        if let Some((commit, subject)) = line.strip_prefix(&self.tag).and_then(|rest| rest.split_once(' ')) {
            self.close_patch();
            self.patches.push(Patch { commit: commit.into(), subject: subject.into(), ..Patch::default() });
            return;
        }
        if stream != Stream::Stdout {
            return;
        }
        let Some(patch) = self.patches.last_mut() else { return };
        if let Some(names) = line.strip_prefix("diff --git ") {
            self.part = Some(self.plan.rank(&patch.commit, names));
        }
        if let Some(rank) = self.part {
            self.parts[rank as usize].add(line, self.plan.most_bytes);
        } else if let [added, removed, path] = line.splitn(3, '\t').collect::<Vec<_>>()[..]
            && !self.plan.bookkeeping.iter().any(|book| book == path)
        {
            // Git counts the lines of a binary file as `-`.
            patch.added += added.parse().unwrap_or(0);
            patch.removed += removed.parse().unwrap_or(0);
        }
    }

    /// Joins the parts, up to the first line for which there is no room.
    fn close_patch(&mut self) {
        for path in self.large_files.iter().map(|path| one_line(path)) {
            self.read(Stream::Stdout, &format!("diff --git {path} {path}"));
            self.read(Stream::Stdout, TOO_LARGE);
        }
        let mut whole = Part::default();
        for part in std::mem::take(&mut self.parts) {
            let bytes = whole.bytes + part.bytes;
            for line in &part.lines {
                whole.add(line, self.plan.most_bytes);
            }
            whole.bytes = bytes;
            whole.lines_left_out += part.lines_left_out;
        }
        self.part = None;
        if let Some(patch) = self.patches.last_mut() {
            (patch.lines, patch.lines_left_out) = (whole.lines, whole.lines_left_out);
        }
    }
}

impl PatchPlan<'_> {
    /// `names` has the file's old and new path, with a space between them.
    fn rank(&self, commit: &str, names: &str) -> Rank {
        let is_the_file = |path: &str| {
            names.strip_prefix(path).is_some_and(|rest| rest.starts_with(' '))
                || names.strip_suffix(path).is_some_and(|rest| rest.ends_with(' '))
        };
        let findings = self.findings.get(commit).copied().unwrap_or_default();
        if findings.iter().filter_map(|finding| finding.split_once(':')).any(|(path, _)| is_the_file(path)) {
            Rank::InQuestion
        } else if self.bookkeeping.iter().any(|path| is_the_file(path)) {
            Rank::Bookkeeping
        } else {
            Rank::Work
        }
    }
}
