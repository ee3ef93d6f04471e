//! Finds the work of each task that a record has as done and not merged.

use std::collections::HashSet;

use anyhow::Result;

use crate::git::Git;
use crate::git::history::LoopCommit;
use crate::git::holding::{self, Holding};
use crate::model::ids::CommitId;
use crate::record::{BranchRecord, Note};

pub(super) enum Whereabouts {
    /// This commit holds it.
    OnTheBranch(CommitId),
    Merged,
    TakenOut,
    /// The branch was given up, or the work never reached this clone.
    Lost,
}

impl Whereabouts {
    /// Returns them by the positions of the notes. `holding` compares the tip with the first of `holders`.
    pub async fn find(
        git: &Git,
        record: &BranchRecord,
        tip: Option<&CommitId>,
        holding: &Holding,
        holders: &[CommitId],
        is_this_runs: bool,
    ) -> Result<Vec<(usize, Self)>> {
        let ids = |commits: &[LoopCommit]| -> HashSet<CommitId> { commits.iter().map(|it| it.id.clone()).collect() };
        let (unmerged, books) = (ids(&holding.unmerged), record.bookkeeping());
        let mut waiting: Vec<(usize, &Note, &CommitId)> = Vec::new();
        for (position, note) in record.notes.iter().enumerate().filter(|(_, note)| note.awaits_merge()) {
            waiting.extend(note.commit.as_ref().map(|commit| (position, note, commit)));
        }
        // For this run, only the base counts while the branch has the work.
        waiting.retain(|(.., commit)| !unmerged.contains(commit) || (!is_this_runs && holders.len() > 1));
        let mut merged = ids(&holding.merged);
        for holder in holders.iter().filter(|_| !waiting.is_empty()) {
            merged.extend(ids(&Holding::of(git, record, &record.tip, holder, None).await?.merged));
        }
        let mut found = Vec::new();
        for (position, _, commit) in waiting {
            let mut is_merged = merged.contains(commit);
            let is_known = git.has_commit(commit).await?;
            for holder in holders.iter().filter(|_| is_known) {
                is_merged = is_merged || git.is_ancestor(commit, holder).await?;
            }
            let is_on_the_branch = match tip {
                Some(tip) => unmerged.contains(commit) || git.is_ancestor(commit, tip).await?,
                None => false,
            };
            if !is_merged && is_on_the_branch {
                continue;
            }
            for holder in holders.iter().filter(|_| is_known) {
                is_merged = is_merged || holding::is_mostly_in(git, commit, holder, &books).await?;
            }
            found.push((
                position,
                match tip {
                    _ if is_merged => Self::Merged,
                    Some(tip) if is_known && holding::is_mostly_in(git, commit, tip, &books).await? => {
                        Self::OnTheBranch(tip.clone())
                    }
                    Some(_) if is_known && git.is_ancestor(commit, &record.tip).await? => Self::TakenOut,
                    // Another clone has pushed it, and this one has not taken that in yet.
                    Some(_) if is_known => continue,
                    _ => Self::Lost,
                },
            ));
        }
        Ok(found)
    }
}
