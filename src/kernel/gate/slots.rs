//! The gate checkouts. No agent enters one: it holds a tree, what the set-up put there, and the gates' own caches.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::GateFailure;
use super::execution::{GateFolder, failure_of};
use crate::git::{Difference, Git};
use crate::kernel::checkout::UserCheckout;
use crate::kernel::checkout::private::{PrivateRepository, Purpose, setup};
use crate::model::event::{EventScope, GateSubject};
use crate::model::ids::{CommitId, TreeId, TreeKey};

/// A tree to be gated, which the user's repository has.
pub(super) struct Candidate {
    /// HEAD points here, so that the gates find the tree staged on top of it.
    pub parent: CommitId,
    pub tree: TreeId,
    pub scope: EventScope,
    pub subject: GateSubject,
}

/// There are `gates.slots` of these. Each gets its checkout when it is first needed.
#[derive(Default)]
pub(super) struct Slot {
    /// The slot's number, counted from 1.
    number: usize,
    checkout: Option<GateCheckout>,
    /// The tree on which all the project's gates last ran here, and so the tree of what they have built.
    pub built_from: Option<TreeKey>,
}

pub(super) struct Slots {
    turns: Semaphore,
    /// The slot that was used last is at the end, and has the warmest caches.
    free: RefCell<Vec<Slot>>,
}

/// A slot that is in use. It goes back when this is dropped.
pub(super) struct Lease<'a> {
    pub slot: Slot,
    slots: &'a Slots,
    _turn: SemaphorePermit<'a>,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.slots.free.borrow_mut().push(std::mem::take(&mut self.slot));
    }
}

impl Slots {
    pub fn new(count: usize) -> Self {
        let free = (1..=count).rev().map(|number| Slot { number, ..Slot::default() });
        Self { turns: Semaphore::new(count), free: RefCell::new(free.collect()) }
    }

    /// Waits for a slot, first come first served. One that has built this very tree is preferred.
    pub async fn lease(&self, key: &TreeKey) -> Result<Lease<'_>> {
        let turn = self.turns.acquire().await?;
        let mut free = self.free.borrow_mut();
        let position = free.iter().position(|slot| slot.built_from.as_ref() == Some(key)).unwrap_or(free.len() - 1);
        Ok(Lease { slot: free.remove(position), slots: self, _turn: turn })
    }

    /// Gives up the caches: each free slot's next tree gets a brand-new checkout.
    pub fn start_afresh(&self) {
        for slot in self.free.borrow_mut().iter_mut() {
            slot.checkout = None;
            slot.built_from = None;
        }
    }
}

impl Slot {
    /// The slot's checkout, with exactly the candidate's tracked files.
    pub async fn load(&mut self, user: &Rc<UserCheckout>, candidate: &Candidate) -> Result<&mut GateCheckout> {
        if let Some(checkout) = self.checkout.take() {
            match checkout.put(candidate).await {
                Ok(()) => return Ok(self.checkout.insert(checkout)),
                // A gate can damage its checkout in any way, and there is nothing in it to save.
                Err(error) => tracing::debug!(slot = self.number, "making the gate checkout anew: {error:#}"),
            }
        }
        self.built_from = None;
        let repository = PrivateRepository::create(user, Purpose::GateCheckout(self.number), &candidate.parent).await?;
        let mut checkout = GateCheckout { index: repository.sidecar().join("index"), repository };
        checkout.put(candidate).await?;
        checkout.repository.isolate().await?;
        Ok(self.checkout.insert(checkout))
    }
}

pub(super) struct GateCheckout {
    repository: PrivateRepository,
    /// The loop's own index. The gates get a copy, so that nothing they stage or mark can outlast them.
    index: PathBuf,
}

impl GateCheckout {
    fn git(&self) -> Git {
        self.repository.git.with_index(&self.index)
    }

    async fn put(&self, candidate: &Candidate) -> Result<()> {
        self.repository.point_at(&candidate.parent)?;
        self.repository.force_tree(&self.git(), &candidate.tree).await?;
        Git::install_index(&self.repository.layout, &self.index).await?;
        self.repository.follow_submodules().await
    }

    /// Runs the set-up if it is due, and returns its failure if it fails.
    pub async fn prepare(&mut self, candidate: &Candidate) -> Result<Option<GateFailure>> {
        let Some(due) = setup::due(&self.repository).await? else { return Ok(None) };
        if let Some(run) = setup::run(&mut self.repository, due, &candidate.scope, candidate.subject).await? {
            return Ok(Some(failure_of(setup::NAME, None, run)));
        }
        // The gates judge the tree, and not what the set-up made of it.
        self.put(candidate).await?;
        Ok(None)
    }

    pub fn folder(&self, candidate: &Candidate) -> GateFolder {
        GateFolder {
            directory: self.repository.git.directory.clone(),
            environment: self.repository.environment(),
            scope: candidate.scope.clone(),
            subject: candidate.subject,
        }
    }

    /// What the gates did to tracked files. With `is_wanted`, the user's repository gets the new versions.
    pub async fn rewrites(&self, candidate: &Candidate, is_wanted: bool) -> Result<Vec<Difference>> {
        let git = self.git();
        // A gate that has wrecked its checkout, or made commits, has nothing to give to the work.
        let Ok(status) = git.status_of_tracked().await else { return Ok(Vec::new()) };
        let changed = status.changes.into_iter().filter(|change| change.is_unstaged && !change.is_submodule());
        let changed: Vec<String> = changed.map(|change| change.path).collect();
        if changed.is_empty() || status.head != candidate.parent {
            return Ok(Vec::new());
        }
        let rewritten =
            git.tree_with_entries(&candidate.tree, &git.versions_on_disk(&candidate.tree, &changed).await?).await?;
        if is_wanted {
            self.repository.send_tree_home(&rewritten, &candidate.parent, "rewrites").await?;
        }
        git.differences(&candidate.tree, &rewritten).await
    }
}
