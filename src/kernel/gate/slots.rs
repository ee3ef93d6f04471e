//! The gate checkouts. No agent enters one: it holds a tree, what the set-up put there, and the gates' own caches.

use std::rc::Rc;
use std::time::SystemTime;

use anyhow::Result;

use super::execution::{GateFolder, base_variable, failure_of};
use super::{Gate, GateFailure, products};
use crate::ecosystems;
use crate::git::{Difference, Git};
use crate::kernel::checkout::UserCheckout;
use crate::kernel::checkout::private::{PrivateRepository, Purpose, setup, warmth};
use crate::kernel::checkout::work::Work;
use crate::kernel::night::blame::Checkout;
use crate::model::event::{EventScope, GateSubject};
use crate::model::ids::{CommitId, TreeId, TreeKey, Treeish};
use crate::places::label::{History, Label};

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
    /// A `New` one is like a fresh clone, and not used, kept or seeded.
    pub checkout: Checkout,
}

impl<'a> Visit<'a> {
    pub fn new(slot: usize, candidate: &'a Candidate, scope: &'a EventScope, subject: GateSubject) -> Self {
        Self { slot, candidate, scope, subject, checkout: Checkout::AsItIs }
    }
}

pub(super) struct GateCheckout {
    pub repository: PrivateRepository,
    /// The tree on which all the project's gates last ran here, and so the tree of what they have built.
    pub built_from: Option<TreeKey>,
    history: History,
    /// When gates began here that have not passed on the tree that it holds.
    pub doubted_since: Option<SystemTime>,
    /// Whether it was made cold for this visit.
    pub is_fresh: bool,
}

impl GateCheckout {
    /// Gives the `used` checkout, or else another, exactly the candidate's tracked files.
    pub async fn load(used: Option<Self>, user: &Rc<UserCheckout>, visit: &Visit<'_>) -> Result<Self> {
        let (Candidate { parent, tree }, purpose) = (visit.candidate, Purpose::GateCheckout(visit.slot));
        let warm = match used {
            _ if visit.checkout == Checkout::New => Ok(None),
            Some(mut checkout) => checkout.reuse_for(user, visit).await.map(|()| Some(checkout)),
            None => {
                let (repository, label) = warmth::open(user, purpose, parent, tree).await?;
                Self::furnish(repository, label, user, visit).await.map(Some)
            }
        };
        match warm {
            Ok(Some(checkout)) => return Ok(checkout),
            Ok(None) => {}
            // A gate can damage its checkout in any way, and there is nothing in it to save.
            Err(error) => tracing::debug!(slot = visit.slot, "making the gate checkout anew: {error:#}"),
        }
        Self::furnish(PrivateRepository::create(user, purpose, parent).await?, None, user, visit).await
    }

    /// `label` tells of the files that the repository has already, if it has any.
    async fn furnish(
        repository: PrivateRepository,
        label: Option<Label>,
        user: &UserCheckout,
        visit: &Visit<'_>,
    ) -> Result<Self> {
        let is_fresh = label.is_none();
        let history = label
            .and_then(|it| it.history)
            .unwrap_or_else(|| History { tree: visit.candidate.tree.clone(), ..History::default() });
        let mut checkout = Self { repository, built_from: None, history, doubted_since: None, is_fresh };
        checkout.reuse_for(user, visit).await?;
        checkout.repository.isolate().await?;
        Ok(checkout)
    }

    fn git(&self) -> Git {
        self.repository.git.with_index(&self.repository.index())
    }

    /// What a later run or a seed would need to know of it. There is none if it is not fit for them.
    pub fn label(&self) -> Option<Label> {
        let label = self.repository.label().filter(|_| self.doubted_since.is_none())?;
        Some(Label { history: Some(self.history.clone()), ..label })
    }

    /// Loads the candidate over an earlier tree, and drops what that has left if it could sway the verdict.
    async fn reuse_for(&mut self, user: &UserCheckout, visit: &Visit<'_>) -> Result<()> {
        self.put(visit.candidate).await?;
        let (git, copied) = (self.git(), user.copied());
        let has_changed = self.follow(user, &visit.candidate.tree).await?;
        let mut has_lost_files = false;
        if let Some(since) = self.doubted_since.take_if(|_| has_changed) {
            has_lost_files |= products::remove_written_since(&git, since).await?;
        }
        // A variant lacks the task's new files as a rule, and no commit rests on its pass.
        if !visit.subject.is_variant() {
            let has_deletions = !std::mem::take(&mut self.history.gone).is_empty();
            if has_deletions && !products::notice_deletions(&Gate::all(&user.session)) {
                has_lost_files |= products::remove(&git, &copied).await?;
            }
            if std::mem::take(&mut self.history.has_changed_manifests) {
                has_lost_files |= products::remove_installs(&git).await?;
            }
        }
        if has_lost_files {
            self.repository.forget_setup();
            self.built_from = None;
        }
        Ok(())
    }

    /// Notes how `tree` differs from the last one, and says whether it does.
    async fn follow(&mut self, user: &UserCheckout, tree: &Treeish) -> Result<bool> {
        let earlier = std::mem::replace(&mut self.history.tree, tree.clone());
        let differences = if earlier == *tree { Vec::new() } else { user.git().differences(&earlier, tree).await? };
        for Difference { path, to, .. } in &differences {
            self.history.has_changed_manifests |= ecosystems::is_a_manifest(path);
            _ = if to.is_some() { self.history.gone.remove(path) } else { self.history.gone.insert(path.clone()) };
        }
        Ok(!differences.is_empty())
    }

    async fn put(&self, candidate: &Candidate) -> Result<()> {
        self.repository.point_at(&candidate.parent)?;
        self.repository.force_tree(&self.git(), &candidate.tree).await?;
        Git::install_index(&self.repository.layout, &self.repository.index()).await?;
        self.repository.follow_submodules().await
    }

    /// Runs the set-up if it is due, and returns its failure if it fails.
    pub async fn prepare(&mut self, visit: &Visit<'_>) -> Result<Option<GateFailure>> {
        if visit.checkout == Checkout::SetUpAgain {
            self.repository.forget_setup();
        }
        setup::bring_files(&mut self.repository).await?;
        let Some(due) = setup::due(&self.repository).await? else { return Ok(None) };
        if let Some(run) = setup::run(&mut self.repository, &due, visit.scope, visit.subject).await? {
            return Ok(Some(failure_of(setup::NAME, None, run)));
        }
        // The gates judge the tree, and not what the set-up made of it.
        self.put(visit.candidate).await?;
        Ok(None)
    }

    pub fn folder(&self, user: &UserCheckout, visit: &Visit<'_>) -> GateFolder {
        // The closing check answers for all that the run has changed.
        let start = user.session.ledger().base.clone().filter(|_| visit.subject == GateSubject::Final);
        let mut environment = self.repository.environment();
        environment.push(base_variable(start.as_ref().unwrap_or(&visit.candidate.parent)));
        GateFolder {
            directory: self.repository.git.directory.clone(),
            environment,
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
