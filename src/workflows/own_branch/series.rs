//! Makes a branch's commits again on another, each gated there, with its author and its message.

use anyhow::Result;

use crate::git::Git;
use crate::git::Replayed;
use crate::git::book_merge::Sides;
use crate::git::history::{self, LoopCommit};
use crate::git::signing::{CommitRules, PlainCommit};
use crate::kernel::gate::GateFailure;
use crate::kernel::gate::judging::Passed;
use crate::kernel::gate::runner::Candidate;
use crate::kernel::landing::joining;
use crate::kernel::pool::WorkerPool;
use crate::model::event::GateSubject;
use crate::model::ids::{CommitId, TreeId};
use crate::record::BranchRecord;

/// The commits, each with the tree that it has on the other branch. Nothing is gated yet.
pub(super) struct Series<'a> {
    onto: &'a CommitId,
    pub steps: Vec<(&'a LoopCommit, TreeId)>,
    /// The tree at the end, which has the bookkeeping of the commits that are left out too.
    pub tree: TreeId,
}

/// Gates as `joining::gate` does. A failure is believed only once the rehearsal has brought the ignored files that the
/// gates need.
pub(super) async fn gate(
    pool: &WorkerPool,
    candidate: &Candidate,
    persons: &CommitId,
    subject: GateSubject,
) -> Result<Result<Passed, GateFailure>> {
    let verdict = joining::gate(&pool.runner, candidate, persons, subject).await?;
    let brought = pool.checkout.copied();
    if verdict.is_err() {
        pool.rehearse(&pool.checkout.session.settings.checks.whole_matrix()).await?;
    }
    if brought == pool.checkout.copied() {
        Ok(verdict)
    } else {
        joining::gate(&pool.runner, candidate, persons, subject).await
    }
}

impl<'a> Series<'a> {
    /// There is none if a commit conflicts.
    pub async fn plan(
        git: &Git,
        record: &BranchRecord,
        commits: &[&'a LoopCommit],
        onto: &'a CommitId,
    ) -> Result<Option<Self>> {
        let mut series = Self { onto, steps: Vec::new(), tree: git.tree_of(onto).await? };
        for commit in commits {
            let Some(parent) = commit.parents.first() else { return Ok(None) };
            let sides =
                Sides { ancestor: parent.tree(), branchs: commit.id.tree(), persons: series.tree.clone().into() };
            let Replayed::Clean { tree, .. } = sides.merge(git, record).await?.result else { return Ok(None) };
            let changes = git.differences(&series.tree, &tree).await?;
            // A branch from before there were records has a commit for each plan and each blocked task.
            let is_only_backlog = commit.step().is_some() && changes.iter().all(|it| it.path == record.backlog);
            if !changes.is_empty() && !is_only_backlog {
                series.steps.push((commit, tree.clone()));
            }
            series.tree = tree;
        }
        Ok(Some(series))
    }

    /// Returns the last commit, which gets `self.tree`. There is none if a commit is red, or a gate changes it.
    pub async fn commit(mut self, pool: &WorkerPool, last: GateSubject) -> Result<Option<CommitId>> {
        let (git, settings) = (pool.checkout.git(), &pool.checkout.session.settings);
        let Some((_, tree)) = self.steps.last_mut() else {
            return Ok((self.tree == git.tree_of(self.onto).await?).then(|| self.onto.clone()));
        };
        *tree = self.tree;
        let signs = CommitRules::read(git).await?.signs;
        let mut tip = self.onto.clone();
        for (position, (commit, tree)) in self.steps.iter().enumerate() {
            let subject = if position + 1 == self.steps.len() { last } else { GateSubject::Task };
            let candidate = Candidate { parent: tip.clone(), tree: tree.clone().into() };
            let Ok(passed) = gate(pool, &candidate, self.onto, subject).await? else { return Ok(None) };
            if git.tree_of(passed.tree()).await? != *tree {
                return Ok(None);
            }
            tip = if commit.parents == [tip.clone()] && git.tree_of(&commit.id).await? == *tree {
                commit.id.clone()
            } else {
                let author = git.with_environment(history::authorship(git, &commit.id).await?);
                let again = PlainCommit { tree, parents: &[&tip], message: &commit.message, signs };
                again.make(&author, settings.checks.timeout).await?
            };
        }
        Ok(Some(tip))
    }
}
