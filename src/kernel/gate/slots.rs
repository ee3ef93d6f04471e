//! The gate checkouts. No agent enters one: it holds a tree, what the set-up put there, and the gates' own caches.

use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;

use super::execution::{GateFolder, failure_of};
use super::{Gate, GateFailure, products};
use crate::git::{Difference, Git};
use crate::kernel::checkout::UserCheckout;
use crate::kernel::checkout::private::{PrivateRepository, Purpose, setup};
use crate::kernel::checkout::work::Work;
use crate::model::event::{EventScope, GateSubject};
use crate::model::ids::{CommitId, TreeId, TreeKey, Treeish};

/// A tree to be gated, which the user's repository has.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// HEAD points here, so that the gates find the tree staged on top of it.
    pub parent: CommitId,
    pub tree: Treeish,
}

impl Candidate {
    pub fn of_work(work: &Work) -> Self {
        Self { parent: work.base.clone(), tree: work.tree.clone().into() }
    }

    pub fn of_commit(commit: &CommitId) -> Self {
        Self { parent: commit.clone(), tree: commit.tree() }
    }
}

/// One use of a slot.
pub(super) struct Visit<'a> {
    pub slot: usize,
    pub candidate: &'a Candidate,
    pub scope: &'a EventScope,
    pub subject: GateSubject,
}

pub(super) struct GateCheckout {
    pub repository: PrivateRepository,
    /// The tree on which all the project's gates last ran here, and so the tree of what they have built.
    pub built_from: Option<TreeKey>,
    /// The loop's own index. The gates get a copy, so that nothing they stage or mark can outlast them.
    index: PathBuf,
    /// The tree that it holds.
    tree: Treeish,
    /// The files that earlier builds here have had, and that this tree lacks.
    gone: HashSet<String>,
}

impl GateCheckout {
    /// Gives the `used` checkout, or else a new one, exactly the candidate's tracked files.
    pub async fn load(used: Option<Self>, user: &Rc<UserCheckout>, visit: &Visit<'_>) -> Result<Self> {
        if let Some(mut checkout) = used {
            match checkout.reuse_for(user, visit).await {
                Ok(()) => return Ok(checkout),
                // A gate can damage its checkout in any way, and there is nothing in it to save.
                Err(error) => tracing::debug!(slot = visit.slot, "making the gate checkout anew: {error:#}"),
            }
        }
        let Candidate { parent, tree } = visit.candidate;
        let repository = PrivateRepository::create(user, Purpose::GateCheckout(visit.slot), parent).await?;
        let index = repository.sidecar().join("index");
        let mut checkout = Self { repository, built_from: None, index, tree: tree.clone(), gone: HashSet::new() };
        checkout.put(visit.candidate).await?;
        checkout.repository.isolate().await?;
        Ok(checkout)
    }

    fn git(&self) -> Git {
        self.repository.git.with_index(&self.index)
    }

    /// Loads the candidate over an earlier tree, and drops the products if a source of theirs may be gone.
    async fn reuse_for(&mut self, user: &UserCheckout, visit: &Visit<'_>) -> Result<()> {
        self.put(visit.candidate).await?;
        let earlier = std::mem::replace(&mut self.tree, visit.candidate.tree.clone());
        if products::notice_deletions(&Gate::all(&user.session)) {
            return Ok(());
        }
        for Difference { path, to, .. } in user.git().differences(&earlier, &self.tree).await? {
            _ = if to.is_some() { self.gone.remove(&path) } else { self.gone.insert(path) };
        }
        // A variant lacks the task's new files as a rule, and no commit rests on its pass.
        if !self.gone.is_empty() && !visit.subject.is_variant() {
            self.gone.clear();
            if products::remove(&self.git(), &user.copied()).await? {
                self.repository.forget_setup();
                self.built_from = None;
            }
        }
        Ok(())
    }

    async fn put(&self, candidate: &Candidate) -> Result<()> {
        self.repository.point_at(&candidate.parent)?;
        self.repository.force_tree(&self.git(), &candidate.tree).await?;
        Git::install_index(&self.repository.layout, &self.index).await?;
        self.repository.follow_submodules().await
    }

    /// Runs the set-up if it is due, and returns its failure if it fails.
    pub async fn prepare(&mut self, visit: &Visit<'_>) -> Result<Option<GateFailure>> {
        setup::bring_files(&mut self.repository).await?;
        let Some(due) = setup::due(&self.repository).await? else { return Ok(None) };
        if let Some(run) = setup::run(&mut self.repository, &due, visit.scope, visit.subject).await? {
            return Ok(Some(failure_of(setup::NAME, None, run)));
        }
        // The gates judge the tree, and not what the set-up made of it.
        self.put(visit.candidate).await?;
        Ok(None)
    }

    pub fn folder(&self, visit: &Visit<'_>) -> GateFolder {
        GateFolder {
            directory: self.repository.git.directory.clone(),
            environment: self.repository.environment(),
            scope: visit.scope.clone(),
            subject: visit.subject,
        }
    }

    /// The tree as the gates have left it, if they have changed tracked files. The user's repository gets it.
    pub async fn rewritten(&self, user: &UserCheckout, visit: &Visit<'_>) -> Result<Option<TreeId>> {
        let (git, Candidate { parent, tree }) = (self.git(), visit.candidate);
        // A gate that has wrecked its checkout, or made commits, has nothing to give to the work.
        let Ok(status) = git.status_of_tracked().await else { return Ok(None) };
        let changed = status.changes.into_iter().filter(|change| change.is_unstaged && !change.is_submodule());
        let changed: Vec<String> = changed.map(|change| change.path).filter(|it| !user.bookkeeping.holds(it)).collect();
        if changed.is_empty() || status.head != *parent {
            return Ok(None);
        }
        let rewritten = git.tree_with_entries(tree, &git.versions_on_disk(tree, &changed).await?).await?;
        self.repository.send_tree_home(&rewritten, parent, &format!("gate-{}", visit.slot)).await?;
        Ok(Some(rewritten))
    }
}
