//! The gate checkouts. No agent enters one: it holds a tree, what the set-up put there, and the gates' own caches.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::execution::{GateFolder, failure_of};
use super::{Gate, GateFailure, products};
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
    pub number: usize,
    checkout: Option<GateCheckout>,
    /// The tree on which all the project's gates last ran here, and so the tree of what they have built.
    pub built_from: Option<TreeKey>,
}

pub(super) struct Slots {
    pub count: usize,
    /// How many may be in use at once. It falls below `count` when gates pass only alone.
    pub most_at_once: Cell<usize>,
    /// It has `count` permits. A lease takes more than one of them to keep others out.
    turns: Semaphore,
    /// The slot that was used last is at the end, and has the warmest caches.
    free: RefCell<Vec<Slot>>,
    leases_given: Cell<u64>,
}

/// A slot that is in use. It goes back when this is dropped.
pub(super) struct Lease<'a> {
    pub slot: Slot,
    slots: &'a Slots,
    turn: SemaphorePermit<'a>,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.slots.free.borrow_mut().push(std::mem::take(&mut self.slot));
    }
}

impl Lease<'_> {
    /// Gives the slot back, and takes it again once no other is in use. Nobody else gets one meanwhile.
    pub async fn alone(self) -> Result<Self> {
        let slots = self.slots;
        if self.turn.num_permits() == slots.count {
            return Ok(self);
        }
        let number = self.slot.number;
        drop(self);
        slots.take(slots.count, |slot| slot.number == number).await
    }
}

impl Slots {
    pub fn new(count: usize) -> Self {
        let free = (1..=count).rev().map(|number| Slot { number, ..Slot::default() });
        Self {
            count,
            most_at_once: Cell::new(count),
            turns: Semaphore::new(count),
            free: RefCell::new(free.collect()),
            leases_given: Cell::new(0),
        }
    }

    /// Waits for a slot, first come first served. One that has built this very tree is preferred.
    pub async fn lease(&self, key: &TreeKey) -> Result<Lease<'_>> {
        let permits = self.count.div_ceil(self.most_at_once.get());
        self.take(permits, |slot| slot.built_from.as_ref() == Some(key)).await
    }

    async fn take(&self, permits: usize, is_preferred: impl Fn(&Slot) -> bool) -> Result<Lease<'_>> {
        let turn = self.turns.acquire_many(permits.try_into()?).await?;
        self.leases_given.update(|count| count + 1);
        let mut free = self.free.borrow_mut();
        let position = free.iter().position(is_preferred).unwrap_or(free.len() - 1);
        Ok(Lease { slot: free.remove(position), slots: self, turn })
    }

    /// Awaits the work of one who holds a lease, and says whether another slot was in use at any time during it.
    pub async fn noting_company<T>(&self, work: impl Future<Output = T>) -> (T, bool) {
        let began_in_company = self.free.borrow().len() + 1 < self.count;
        let leases_before = self.leases_given.get();
        let result = work.await;
        (result, began_in_company || self.leases_given.get() != leases_before)
    }

    /// Gives up the caches of each free slot.
    pub fn start_afresh(&self) {
        self.free.borrow_mut().iter_mut().for_each(Slot::start_afresh);
    }
}

impl Slot {
    /// The next tree gets a brand-new checkout.
    pub fn start_afresh(&mut self) {
        *self = Self { number: self.number, ..Self::default() };
    }

    pub fn is_new(&self) -> bool {
        self.checkout.is_none()
    }

    /// The set-up runs again before the next tree.
    pub fn forget_setup(&mut self) {
        if let Some(checkout) = &mut self.checkout {
            checkout.repository.forget_setup();
        }
    }

    /// What the gates did to tracked files. With `is_wanted`, the user's repository gets the new versions.
    pub async fn rewrites(&self, candidate: &Candidate, is_wanted: bool) -> Result<Vec<Difference>> {
        match &self.checkout {
            Some(checkout) => checkout.rewrites(candidate, is_wanted).await,
            None => Ok(Vec::new()),
        }
    }

    /// The slot's checkout, with exactly the candidate's tracked files.
    pub async fn load(&mut self, user: &Rc<UserCheckout>, candidate: &Candidate) -> Result<&mut GateCheckout> {
        if let Some(mut checkout) = self.checkout.take() {
            match checkout.reuse_for(user, candidate).await {
                Ok(()) => return Ok(self.checkout.insert(checkout)),
                // A gate can damage its checkout in any way, and there is nothing in it to save.
                Err(error) => tracing::debug!(slot = self.number, "making the gate checkout anew: {error:#}"),
            }
        }
        self.built_from = None;
        let repository = PrivateRepository::create(user, Purpose::GateCheckout(self.number), &candidate.parent).await?;
        let index = repository.sidecar().join("index");
        let mut checkout = GateCheckout { index, repository, tree: candidate.tree.clone(), gone: HashSet::new() };
        checkout.put(candidate).await?;
        checkout.repository.isolate().await?;
        Ok(self.checkout.insert(checkout))
    }
}

pub(super) struct GateCheckout {
    repository: PrivateRepository,
    /// The loop's own index. The gates get a copy, so that nothing they stage or mark can outlast them.
    index: PathBuf,
    /// The tree that it holds.
    tree: TreeId,
    /// The files that earlier builds here have had, and that this tree lacks.
    gone: HashSet<String>,
}

impl GateCheckout {
    fn git(&self) -> Git {
        self.repository.git.with_index(&self.index)
    }

    /// Loads the candidate over an earlier tree, and drops the products if a source of theirs may be gone.
    async fn reuse_for(&mut self, user: &UserCheckout, candidate: &Candidate) -> Result<()> {
        self.put(candidate).await?;
        let earlier = std::mem::replace(&mut self.tree, candidate.tree.clone());
        if products::notice_deletions(&Gate::all(&user.session)) {
            return Ok(());
        }
        for Difference { path, to, .. } in user.git().differences(&earlier, &candidate.tree).await? {
            _ = if to.is_some() { self.gone.remove(&path) } else { self.gone.insert(path) };
        }
        // A variant lacks the task's new files as a rule, and no commit rests on its pass.
        if !self.gone.is_empty() && !candidate.subject.is_variant() {
            self.gone.clear();
            if products::remove(&self.git(), &user.session.settings.parallel.copy).await? {
                self.repository.forget_setup();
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
    pub async fn prepare(&mut self, candidate: &Candidate) -> Result<Option<GateFailure>> {
        let Some(due) = setup::due(&self.repository).await? else { return Ok(None) };
        if let Some(run) = setup::run(&mut self.repository, &due, &candidate.scope, candidate.subject).await? {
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

    async fn rewrites(&self, candidate: &Candidate, is_wanted: bool) -> Result<Vec<Difference>> {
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
