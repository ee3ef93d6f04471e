//! Tells how much of a branch's work another line of commits holds, whether by merge, rebase or squash.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::blobs::{self, BlobLimits};
use super::commits::STEP_TRAILER;
use super::handle::Git;
use super::history::{self, LoopCommit};
use super::replay::Replayed;
use super::trees::Difference;
use crate::model::ids::{CommitId, Version};
use crate::record::BranchRecord;

/// A squash is looked for among this many of the base's newest commits.
const MOST_SEARCHED: &str = "--max-count=5000";
/// So many commits that change all the right files are tried as the squash of one tip.
const MOST_TRIED: usize = 4;
const LIMITS: BlobLimits = BlobLimits { each: 4 << 20, total: 64 << 20 };

#[derive(Default)]
pub struct Holding {
    /// The branch's commits whose work the base lacks, oldest first. Merges are not among them.
    pub unmerged: Vec<LoopCommit>,
    /// The commits that the base lacks, and whose work it has.
    pub merged: Vec<LoopCommit>,
    /// The branch's newest commit up to which the base has all its work. A merge of the two must start from there.
    pub merged_up_to: Option<CommitId>,
}

impl Holding {
    /// The record gives the files that are no work, and what is known of earlier merges. `without` is a commit that
    /// the base once had: what lies below it is not the branch's.
    pub async fn of(
        git: &Git,
        record: &BranchRecord,
        tip: &CommitId,
        base: &CommitId,
        without: Option<&CommitId>,
    ) -> Result<Self> {
        let excluded: Vec<String> = [base].into_iter().chain(without).map(|commit| format!("^{commit}")).collect();
        let revisions: Vec<&str> = excluded.iter().map(String::as_str).chain([&**tip]).collect();
        let commits = history::oldest_first(git, &revisions).await?;
        if commits.is_empty() {
            return Ok(Self::default());
        }
        let line = first_parents(&commits, tip);
        let mut held = HashSet::new();
        let mut known = record.merged_up_to.clone();
        if !git.is_ancestor(base, tip).await? {
            held = copied(git, &commits, tip, base).await?;
            if commits.iter().any(|commit| !commit.is_merge() && !held.contains(&commit.id)) {
                known = squashed(git, &line, base, &record.bookkeeping()).await?.or(known);
            }
        }
        if let Some(known) = known
            && git.has_commit(&known).await?
        {
            held.extend(git.commits_in(&format!("{base}..{known}")).await?.into_iter().map(CommitId::new));
        }
        let is_on_the_line: HashSet<&CommitId> = line.iter().map(|commit| &commit.id).collect();
        let start = commits.iter().take_while(|commit| commit.is_merge() || held.contains(&commit.id));
        let last = start.filter(|commit| held.contains(&commit.id) && is_on_the_line.contains(&commit.id)).last();
        let merged_up_to = last.map(|commit| commit.id.clone());
        let (merged, unmerged) = commits.into_iter().filter(|it| !it.is_merge()).partition(|it| held.contains(&it.id));
        Ok(Self { unmerged, merged, merged_up_to })
    }
}

/// The branch's own line among `commits`, newest first.
fn first_parents<'a>(commits: &'a [LoopCommit], tip: &CommitId) -> Vec<&'a LoopCommit> {
    let by_id: HashMap<&CommitId, &LoopCommit> = commits.iter().map(|commit| (&commit.id, commit)).collect();
    std::iter::successors(by_id.get(tip).copied(), |commit| by_id.get(commit.parents.first()?).copied()).collect()
}

/// The commits of which the base has the `Agentic-Step`, or else the patch.
async fn copied(git: &Git, commits: &[LoopCommit], tip: &CommitId, base: &CommitId) -> Result<HashSet<CommitId>> {
    let theirs = history::loop_commits(git, &[base, &format!("^{tip}")]).await?;
    let steps: HashSet<&str> = theirs.iter().flat_map(|commit| commit.trailers(STEP_TRAILER)).collect();
    let is_named =
        |commit: &&LoopCommit| commit.step().is_some() && commit.trailers(STEP_TRAILER).all(|it| steps.contains(it));
    let mut held: HashSet<CommitId> = commits.iter().filter(is_named).map(|commit| commit.id.clone()).collect();
    if commits.iter().any(|commit| !commit.is_merge() && commit.step().is_none()) {
        let marked = git.read(&["cherry", base, tip]).await?;
        held.extend(marked.lines().filter_map(|line| line.strip_prefix("- ")).map(CommitId::new));
    }
    Ok(held)
}

/// The newest commit of `line` whose merge would change nothing in the base, or in one of its commits. The base may
/// have edited that work since.
async fn squashed(git: &Git, line: &[&LoopCommit], base: &CommitId, books: &[String]) -> Result<Option<CommitId>> {
    let Some(tip) = line.first() else { return Ok(None) };
    let Some(fork) = history::merge_base(git, &tip.id, base).await? else { return Ok(None) };
    let mut candidates = changed_paths(git, &fork, base).await?;
    let in_all = git.differences(&fork.tree(), &base.tree()).await?.into_iter().map(|it| it.path).collect();
    candidates.insert(0, (base.clone(), in_all));
    // Below the last merge, the fork was another.
    let since_the_fork = line.iter().position(|commit| commit.is_merge()).map_or(line.len(), |merge| merge + 1);
    for (position, commit) in line[..since_the_fork].iter().enumerate() {
        let work = work_between(git, &fork, &commit.id, books).await?;
        let fits = |(_, paths): &&(CommitId, HashSet<String>)| work.iter().all(|it| paths.contains(&it.path));
        for (candidate, _) in candidates.iter().filter(|_| !work.is_empty()).filter(fits).take(MOST_TRIED) {
            let merged = git.replay(&fork.tree(), &commit.id.tree(), &candidate.tree(), books).await?;
            let Replayed::Clean { tree, .. } = merged else { continue };
            if git.differences(&tree, &candidate.tree()).await?.is_empty() {
                return last_with_work(git, &line[position..], books).await;
            }
        }
    }
    Ok(None)
}

/// A squash says nothing of later commits that only changed the bookkeeping.
async fn last_with_work(git: &Git, line: &[&LoopCommit], books: &[String]) -> Result<Option<CommitId>> {
    for commit in line {
        let Some(parent) = commit.parents.first() else { break };
        if commit.is_merge() || !work_between(git, parent, &commit.id, books).await?.is_empty() {
            return Ok(Some(commit.id.clone()));
        }
    }
    Ok(None)
}

/// What differs between two commits, apart from the bookkeeping.
pub async fn work_between(git: &Git, from: &CommitId, to: &CommitId, books: &[String]) -> Result<Vec<Difference>> {
    let mut differences = git.differences(&from.tree(), &to.tree()).await?;
    differences.retain(|difference| !books.contains(&difference.path));
    Ok(differences)
}

/// Each commit of the base's own line after `fork`, oldest first, with the paths that it changes.
async fn changed_paths(git: &Git, fork: &CommitId, base: &CommitId) -> Result<Vec<(CommitId, HashSet<String>)>> {
    let commits =
        git.read(&["rev-list", "--first-parent", "--parents", MOST_SEARCHED, base, &format!("^{fork}"), "--"]).await?;
    // Given a commit and one parent, git compares a merge with that parent alone.
    let pairs = commits.lines().rev().map(|line| line.splitn(3, ' ').take(2).collect::<Vec<_>>().join(" ") + "\n");
    let args = ["diff-tree", "--stdin", "-r", "-z", "--raw", "--no-renames"];
    let listing = git.feed(&args, Some(&pairs.collect::<String>())).await?;
    let mut changed: Vec<(CommitId, HashSet<String>)> = Vec::new();
    let mut fields = listing.split_terminator('\0');
    while let Some(field) = fields.next() {
        match changed.last_mut().filter(|_| field.starts_with(':')) {
            Some((_, paths)) => paths.extend(fields.next().map(str::to_owned)),
            None => changed.push((CommitId::new(field), HashSet::new())),
        }
    }
    Ok(changed)
}

/// Whether `holder` has more than half of the lines that `commit` changes as that left them.
///
/// This finds work that a person edited as they squashed it. It is too rough a sign to take a commit off a branch by.
pub async fn is_mostly_in(git: &Git, commit: &CommitId, holder: &CommitId, books: &[String]) -> Result<bool> {
    let Some(parent) = git.resolve(&format!("{commit}~")).await?.map(CommitId::new) else { return Ok(false) };
    let (mut present, mut all) = (0, 0);
    for Difference { path, from, to } in work_between(git, &parent, commit, books).await? {
        let theirs = git.version_in(&holder.tree(), &path).await?;
        let versions = [&from, &to, &theirs];
        let texts =
            blobs::read(git, &Vec::from_iter(versions.into_iter().flatten().map(|it| &*it.id)), &LIMITS).await?;
        let lines = |version: &Option<Version>| -> HashSet<&str> {
            let text = version.as_ref().and_then(|version| texts.get(&version.id));
            text.into_iter().flat_map(|text| text.lines().map(str::trim)).collect()
        };
        let [before, after, now] = versions.map(lines);
        let changed: Vec<&&str> = before.symmetric_difference(&after).collect();
        all += changed.len().max(1);
        present += changed.iter().filter(|line| now.contains(**line) == after.contains(**line)).count();
        present += usize::from(changed.is_empty() && theirs == to);
    }
    Ok(2 * present > all)
}
