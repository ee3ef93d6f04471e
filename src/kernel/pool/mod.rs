//! Hands tasks to workspaces, one or many at a time, and takes up what an earlier process left.

mod lacking;
pub mod network;
mod rehearsal;
mod takeover;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;

use super::checkout::ownership::FileOwnership;
use super::checkout::private::{registry, warmth};
use super::checkout::{UserCheckout, absence, remote};
use super::gate::runner::{Candidate, GateRunner};
use super::gate::{Gate, GateFailure, seeding};
use super::landing::Lander;
use super::night::coordinator::Turn;
use super::night::drain::drain;
use super::session::{Session, budget, waiting};
use super::workspace::parked::Parked;
use super::workspace::{LandingRecord, Repositories, Workspace, lifecycle, reconcile, rollback, sealing, shelf};
use crate::config::Site;
use crate::kernel::checkout::sandbox::network::learning_from;
use crate::model::ids::CommitId;
use crate::model::task::Task;
use crate::store::assignment::{Assignment, Location};

/// How often an idle worker looks for tasks that were added meanwhile.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

pub struct PoolOptions {
    pub site: Site,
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
    repositories: Rc<Repositories>,
    /// The workspaces that have no assignment. A borrowed tree is the only one of its run.
    idle: RefCell<Vec<Workspace>>,
    made: Cell<usize>,
    /// The assignments that an earlier process of this workflow did not finish.
    pending: RefCell<Vec<Assignment>>,
    /// What the rehearsal has found, once it has taken place.
    rehearsed: OnceCell<Option<GateFailure>>,
    /// The commit from which a closed network learns its hosts.
    untouched: Option<CommitId>,
}

impl WorkerPool {
    /// The caller holds the lock on the working tree.
    pub async fn open(session: Rc<Session>, options: PoolOptions) -> Result<Self> {
        session.update(|checkpoint| checkpoint.ledger.bookkeeping.clone_from(&options.bookkeeping))?;
        let mut ownership = FileOwnership::load(session.store())?;
        ownership.bookkeeping = options.bookkeeping;
        ownership.generated = [session.own_files(), options.generated].concat();
        ownership.leaves_work = !session.settings.commits.enabled;
        session.repository.exclude(&ownership.generated)?;
        let checkout = Rc::new(UserCheckout::new(session.clone(), ownership, options.jobs).await?);
        let takeover = takeover::take_over(&checkout, options.site).await?;
        let site = if takeover.here.is_some() { Site::Borrowed } else { Site::Private };
        if site == Site::Borrowed {
            absence::watch(&checkout);
        } else {
            lacking::recall(&checkout).await?;
            let (repository, most_bytes) = (&session.repository, session.settings.cache.most_bytes);
            warmth::unless_it_fails(registry::cache(repository).claim(&repository.layout.git_directory, most_bytes))?;
        }
        remote::check(&checkout).await?;
        let runner = Rc::new(GateRunner::new(checkout.clone(), site));
        Ok(Self {
            untouched: Box::pin(network::settle(&runner)).await?,
            lander: Lander::new(runner.clone()).await?,
            runner,
            checkout,
            repositories: Rc::default(),
            idle: RefCell::new(Vec::from_iter(takeover.here)),
            made: Cell::new(0),
            pending: RefCell::new(takeover.pending),
            rehearsed: OnceCell::new(),
        })
    }

    pub fn is_private(&self) -> bool {
        self.runner.site == Site::Private
    }

    /// Tries the set-up, the gates of these matrix entries and the hooks on the untouched base, once in a process.
    ///
    /// This comes before any agent is paid. Returns the failure of a base that is really broken, which a fixer could mend.
    pub async fn rehearse(&self, entries: &[usize]) -> Result<Option<GateFailure>> {
        // Unfinished work in a borrowed tree shows that an earlier process has got past this.
        let is_occupied = !self.is_private() && !self.pending.borrow().is_empty();
        if self.rehearsed.get().is_none() && !is_occupied {
            let rehearse = async |workspace: &mut Workspace| {
                let is_untouched = self.untouched.as_ref() == Some(&workspace.assignment.base);
                let rehearsal = Box::pin(self.rehearse_and_seed(workspace, entries));
                if is_untouched { learning_from(&self.checkout.session, rehearsal).await } else { rehearsal.await }
            };
            let failure = self.work(Task::chore("Rehearse"), true, rehearse).await?;
            self.rehearsed.get_or_init(|| failure);
        }
        Ok(self.rehearsed.get().cloned().flatten())
    }

    async fn rehearse_and_seed(&self, workspace: &mut Workspace, entries: &[usize]) -> Result<Option<GateFailure>> {
        let (base, gates) = (workspace.assignment.base.clone(), Gate::of_project(&self.checkout.session, entries));
        let mut wanted = None;
        if self.is_private() && !gates.is_empty() {
            wanted = warmth::seed_wanted(&self.checkout, &base.tree()).await?;
        }
        if wanted.is_some() {
            seeding::build(&self.runner, &base, &gates).await?;
        }
        let failure = rehearsal::rehearse(&self.runner, workspace, &gates).await?;
        if let Some(wanted) = wanted.filter(|_| failure.is_none()) {
            seeding::take(&self.runner, &base, wanted).await?;
        }
        Ok(failure)
    }

    /// Says whether `gates`, which fail on the work, pass with ignored files of the user's that are brought from here on.
    ///
    /// A task's own commands cannot be rehearsed, since they fail until it is done.
    pub async fn bring_files_for(&self, workspace: &mut Workspace, gates: &[Gate], what: &str) -> Result<bool> {
        if !self.is_private() {
            return Ok(false);
        }
        let candidate = Candidate::of_work(&sealing::seal(workspace).await?);
        lacking::RedGates { runner: &self.runner, candidate, gates }.bring_small_files(what).await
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
        let mut workspace = self.take_workspace();
        shelf::adopt(&mut workspace, assignment).await?;
        let parked = rollback::give_up(&mut workspace, "not resumed").await?;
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
        let mut workspace = self.take_workspace();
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

    fn take_workspace(&self) -> Workspace {
        self.idle.borrow_mut().pop().unwrap_or_else(|| {
            self.made.update(|count| count + 1);
            Workspace::private(&self.checkout, &self.repositories, self.made.get().to_string())
        })
    }

    /// Runs `work` on `task`, while no other work is in hand.
    ///
    /// The assignment ends when `work` succeeds. Otherwise it stays open, for this process or a later one.
    pub async fn work<T>(
        &self,
        task: Task,
        is_verified: bool,
        work: impl AsyncFnOnce(&mut Workspace) -> Result<T>,
    ) -> Result<T> {
        self.work_as(None, task, is_verified, work).await
    }

    /// Runs `work` on each task that `next` gives, with as many at once as there are jobs. `next` is told those in hand.
    pub async fn drain(
        &self,
        is_verified: bool,
        mut next: impl AsyncFnMut(&[Task]) -> Result<Option<Task>>,
        work: impl AsyncFn(&mut Workspace) -> Result<()>,
    ) -> Result<()> {
        let next_allowed = async |busy: &[Task]| {
            let session = &self.checkout.session;
            if busy.is_empty() {
                waiting::proceed(session).await?;
            }
            let Some(task) = next(busy).await? else { return Ok(None) };
            // Finished work that only has to land needs no budget.
            let is_pending = self.pending.borrow().iter().any(|assignment| assignment.task.is_same(&task));
            match budget::check_tasks(session, busy.len()).and(if is_pending { Ok(()) } else { budget::check(session) })
            {
                Ok(()) => Ok(Some(task)),
                Err(cap) if busy.is_empty() => Err(cap.into()),
                // A task in hand may yet fail, and leave room under the cap.
                Err(_) => Ok(None),
            }
        };
        let work_as = async |task, worker| self.work_as(Some(worker), task, is_verified, &work).await;
        drain(&self.checkout.coordinator, next_allowed, work_as, async || tokio::time::sleep(LOOK_AGAIN).await).await
    }

    async fn work_as<T>(
        &self,
        worker: Option<Turn>,
        task: Task,
        is_verified: bool,
        work: impl AsyncFnOnce(&mut Workspace) -> Result<T>,
    ) -> Result<T> {
        let earlier = self.pending.borrow_mut().extract_if(.., |it| it.task.is_same(&task)).next();
        // The user's tree has room for one piece of work.
        self.abandon(|other| other.location == Location::Here).await?;
        let mut workspace = self.take_workspace();
        worker.into_iter().for_each(|worker| workspace.reserve(worker));
        let assigned = async {
            match earlier {
                Some(assignment) => shelf::adopt(&mut workspace, Assignment { is_verified, ..assignment }).await?,
                None => lifecycle::begin(&mut workspace, task, is_verified).await?,
            }
            let result = work(&mut workspace).await?;
            lifecycle::close(&mut workspace).await?;
            Ok(result)
        };
        let result: Result<T> = assigned.await;
        workspace.record = LandingRecord::default();
        if result.is_err() && workspace.is_private() {
            // Its work stays where it is, and is shelved when the run ends.
            return result;
        }
        if result.is_err() && Assignment::is_open(self.checkout.session.store(), &workspace.assignment.step) {
            self.pending.borrow_mut().push(workspace.assignment.clone());
        }
        self.idle.borrow_mut().push(workspace);
        result
    }
}
