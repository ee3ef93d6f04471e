//! Hands tasks to workspaces, one or many at a time, and takes up what an earlier process left.

pub mod drain;
pub mod takeover;
mod workers;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::Result;

use self::takeover::Isolation;
use super::checkout::ownership::FileOwnership;
use super::checkout::{UserCheckout, remote};
use super::gate::runner::{GateRunner, Placement};
use super::landing::Lander;
use super::session::Session;
use super::workspace::parked::Parked;
use super::workspace::seat::Seat;
use super::workspace::{Home, InPlace, Workspace, lifecycle, private, reconcile, rollback, shelf};
use crate::config::GatePlacement;
use crate::model::task::Task;
use crate::store::assignment::{Assignment, Location};

pub struct PoolOptions {
    pub isolation: Isolation,
    pub jobs: usize,
    /// The files that only the loop commits and that no verdict depends on.
    pub bookkeeping: Vec<String>,
    /// The prefixes of files that the workflow writes and that are never committed.
    pub generated: Vec<String>,
}

pub struct WorkerPool {
    pub checkout: Rc<UserCheckout>,
    pub runner: Rc<GateRunner>,
    pub lander: Lander,
    jobs: usize,
    isolation: Isolation,
    is_private: Cell<bool>,
    idle: RefCell<Vec<Workspace>>,
    /// How many private workspaces have been made.
    made: Cell<usize>,
    /// The assignments that an earlier process of this workflow did not finish.
    pending: RefCell<Vec<Assignment>>,
}

impl WorkerPool {
    /// The caller holds the lock on the working tree.
    pub async fn open(session: Rc<Session>, options: PoolOptions) -> Result<Self> {
        let commits = &session.settings.commits;
        session.update(|checkpoint| checkpoint.ledger.bookkeeping.clone_from(&options.bookkeeping))?;
        let mut ownership = FileOwnership::load(session.store())?;
        ownership.bookkeeping = options.bookkeeping;
        ownership.generated = [session.own_files(), options.generated].concat();
        ownership.leaves_work = !commits.enabled;
        session.repository.exclude(&ownership.generated)?;
        let is_branch_shared = options.jobs > 1 || commits.push_to.is_some();
        let checkout = Rc::new(UserCheckout::new(session.clone(), ownership).await?);
        let runner = Rc::new(GateRunner::new(checkout.clone()));
        let pool = Self {
            lander: Lander::new(runner.clone()),
            runner,
            checkout,
            jobs: options.jobs,
            isolation: if is_branch_shared || session.settings.sandbox.is_on {
                Isolation::Private
            } else {
                options.isolation
            },
            is_private: Cell::new(true),
            idle: RefCell::default(),
            made: Cell::new(0),
            pending: RefCell::default(),
        };
        pool.take_over().await?;
        remote::check(&pool.checkout).await?;
        Ok(pool)
    }

    async fn take_over(&self) -> Result<()> {
        let session = &self.checkout.session;
        let takeover = takeover::take_over(&self.checkout, self.isolation).await?;
        self.is_private.set(takeover.here.is_none());
        self.idle.replace(Vec::from_iter(takeover.here));
        self.pending.replace(takeover.pending);
        if session.ledger().gates_fell_back_in_place
            && session.settings.verify.checkout == GatePlacement::CleanIfPossible
        {
            self.runner.place(if self.is_private() { Placement::GateCheckout } else { Placement::Workspace });
        }
        Ok(())
    }

    /// What the user changed during a pause or a wait between tasks is theirs, like what they had changed before.
    async fn take_over_after_idling(&self) -> Result<()> {
        let has_idled = self.checkout.session.has_idled.take();
        let is_free =
            |workspace: &Workspace| matches!(workspace.home, Home::InPlace(InPlace { has_leftovers: false, .. }));
        if has_idled && self.pending.borrow().is_empty() && self.idle.borrow().iter().any(is_free) {
            self.take_over().await?;
        }
        Ok(())
    }

    pub fn is_private(&self) -> bool {
        self.is_private.get()
    }

    /// The unfinished assignments of an earlier process. `work` takes one up when it is given its task.
    pub fn pending(&self) -> Vec<Assignment> {
        self.pending.borrow().clone()
    }

    /// Parks and forgets the pending assignments that `is_stale` picks.
    pub async fn abandon(&self, is_stale: impl Fn(&Assignment) -> bool) -> Result<()> {
        let stale: Vec<Assignment> = self.pending.borrow_mut().extract_if(.., |it| is_stale(it)).collect();
        for assignment in stale {
            let title = assignment.task.title.clone();
            if let Some(parked) = self.park(assignment).await? {
                let recover = parked.recover();
                self.checkout
                    .session
                    .warn(format!("unfinished work on \"{title}\" is parked; recover it with `{recover}`"));
            }
        }
        Ok(())
    }

    async fn park(&self, assignment: Assignment) -> Result<Option<Parked>> {
        if let Location::Shelf(tree) = &assignment.location {
            let git = self.checkout.git();
            let message = format!("Parked: {} (not resumed)", assignment.task.title);
            let parked = Parked::new(git, git, tree, &assignment.base, &message).await?;
            assignment.remove(self.checkout.session.store())?;
            git.delete_reference(&assignment.shelf_reference()).await?;
            return Ok(parked);
        }
        let mut workspace = self.acquire(self.any_worker()).await?;
        shelf::adopt(&mut workspace, assignment).await?;
        let parked = rollback::park(&mut workspace, "not resumed").await?;
        rollback::restore(&mut workspace).await?;
        lifecycle::close(&mut workspace).await?;
        self.idle.borrow_mut().push(workspace);
        Ok(parked)
    }

    /// Shelves the pending work in the user's tree, so that other steps can have the tree.
    /// Returns false when earlier work lies uncommitted beneath it, which would go too.
    pub async fn make_room(&self) -> Result<bool> {
        let here = self.pending().into_iter().enumerate().find(|(_, assignment)| assignment.location == Location::Here);
        let Some((index, assignment)) = here else { return Ok(true) };
        if assignment.start.is_some() {
            return Ok(false);
        }
        let mut workspace = self.acquire(self.any_worker()).await?;
        shelf::adopt(&mut workspace, assignment).await?;
        let work = reconcile::reconcile(&mut workspace).await?.work_in_words();
        let shelved = shelf::suspend(&mut workspace).await?;
        if !work.is_empty() {
            workspace.warn(format!("unfinished work in {work} is shelved; the next run takes it up"));
        }
        self.pending.borrow_mut()[index] = shelved;
        self.idle.borrow_mut().push(workspace);
        Ok(true)
    }

    /// A worker that needs no new workspace, if there is one.
    fn any_worker(&self) -> usize {
        self.idle.borrow().iter().map(|workspace| workspace.worker).min().unwrap_or(1)
    }

    async fn acquire(&self, worker: usize) -> Result<Workspace> {
        let position = self.idle.borrow().iter().rposition(|workspace| workspace.worker == worker);
        if let Some(position) = position {
            return Ok(self.idle.borrow_mut().remove(position));
        }
        self.made.update(|count| count + 1);
        private::create(&self.checkout, self.made.get(), worker).await
    }

    /// Runs `work` on `task` in a free workspace, while no other work is in hand.
    ///
    /// The assignment ends when `work` succeeds. Otherwise it stays open, for this process or a later one.
    pub async fn work<T>(
        &self,
        task: Task,
        is_verified: bool,
        work: impl AsyncFnOnce(&mut Workspace) -> Result<T>,
    ) -> Result<T> {
        self.work_as(self.any_worker(), Seat::default(), task, is_verified, work).await
    }

    /// The same for one of several workers, whose seat has been taken for the task.
    async fn work_as<T>(
        &self,
        worker: usize,
        seat: Seat,
        task: Task,
        is_verified: bool,
        work: impl AsyncFnOnce(&mut Workspace) -> Result<T>,
    ) -> Result<T> {
        self.take_over_after_idling().await?;
        let earlier = self.pending.borrow_mut().extract_if(.., |it| it.task.is_same(&task)).next();
        // The user's tree has room for one piece of work.
        self.abandon(|other| other.location == Location::Here).await?;
        let mut workspace = self.acquire(worker).await?;
        workspace.seat = seat;
        let assigned = async {
            match earlier {
                Some(assignment) => shelf::adopt(&mut workspace, Assignment { is_verified, ..assignment }).await?,
                None => lifecycle::begin(&mut workspace, task, is_verified).await?,
            }
            let result = work(&mut workspace).await?;
            lifecycle::close(&mut workspace).await?;
            Ok(result)
        };
        let result = assigned.await;
        self.release(workspace, result.is_ok());
        result
    }

    fn release(&self, mut workspace: Workspace, is_finished: bool) {
        self.lander.release(&workspace);
        workspace.seat = Seat::default();
        if !is_finished && workspace.is_private() {
            // Its work stays in it, and is shelved when the run ends.
            return;
        }
        if !is_finished && Assignment::is_open(self.checkout.session.store(), &workspace.assignment.step) {
            self.pending.borrow_mut().push(workspace.assignment.clone());
        }
        self.idle.borrow_mut().push(workspace);
    }
}
