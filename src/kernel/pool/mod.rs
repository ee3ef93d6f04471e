//! Hands tasks to workspaces, one or many at a time, and takes up what an earlier process left.

pub mod takeover;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::formats::plain_text::listed;
use crate::kernel::checkout::UserCheckout;
use crate::kernel::checkout::ownership::FileOwnership;
use crate::kernel::checkout::remote;
use crate::kernel::pool::takeover::Takeover;
use crate::kernel::session::Session;
use crate::kernel::workspace::Workspace;
use crate::kernel::workspace::assignment::{Assignment, Location};
use crate::kernel::workspace::rollback::Parked;
use crate::kernel::workspace::shelf;
use crate::model::halt::Halt;
use crate::model::task::Task;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    /// In the user's tree, around the user's uncommitted files.
    InPlace,
    /// In the user's tree unless it has uncommitted files, which must not take part in a verdict.
    AsNeeded,
    Private,
}

pub struct Layout {
    pub isolation: Isolation,
    pub jobs: usize,
    /// The files that only the loop commits and that no verdict depends on.
    pub bookkeeping: Vec<String>,
    /// Prefixes of files that the workflow writes and that are never committed.
    pub generated: Vec<String>,
}

pub struct WorkerPool {
    pub site: Rc<UserCheckout>,
    jobs: usize,
    isolation: Isolation,
    is_private: Cell<bool>,
    idle: RefCell<Vec<Workspace>>,
    hired: Cell<usize>,
    /// Assignments that an earlier process of this workflow did not finish.
    pending: RefCell<Vec<Assignment>>,
}

impl WorkerPool {
    /// The caller holds the tenancy of the working tree.
    pub async fn open(session: Rc<Session>, layout: Layout) -> Result<Self> {
        let (repository, settings) = (&session.repository, &session.settings);
        let mut custody = FileOwnership::load(&repository.store)?;
        custody.bookkeeping = layout.bookkeeping;
        custody.generated = [session.own_files(), layout.generated].concat();
        custody.leaves_work = !settings.commits.enabled;
        repository.exclude(&custody.generated)?;
        let site = Rc::new(UserCheckout::new(session.clone(), custody).await?);
        let is_shared = layout.jobs > 1 || settings.commits.push_to.is_some();
        let isolation = if is_shared { Isolation::Private } else { layout.isolation };
        let Takeover { here, pending } = takeover::take_over(&site, isolation).await?;
        remote::check(&site).await?;
        Ok(Self {
            site,
            jobs: layout.jobs,
            isolation,
            is_private: Cell::new(here.is_none()),
            idle: RefCell::new(here.into_iter().collect()),
            hired: Cell::new(0),
            pending: RefCell::new(pending),
        })
    }

    /// What the user changed during a pause or a wait between tasks is theirs, like what they had changed before.
    async fn take_over_again(&self) -> Result<()> {
        let has_idled = std::mem::take(&mut self.site.session.memory.borrow_mut().has_idled);
        let is_between_tasks =
            self.pending.borrow().is_empty() && self.idle.borrow().iter().any(|here| !here.has_leftovers);
        if has_idled && is_between_tasks && !self.is_private() {
            let here = takeover::take_over(&self.site, self.isolation).await?.here;
            self.is_private.set(here.is_none());
            self.idle.replace(here.into_iter().collect());
        }
        Ok(())
    }

    pub fn is_private(&self) -> bool {
        self.is_private.get()
    }

    /// The unfinished assignments of an earlier process. `work` takes one up when given its task.
    pub fn pending(&self) -> Vec<Assignment> {
        self.pending.borrow().clone()
    }

    /// Parks and forgets the pending assignments that `is_stale` picks.
    pub async fn abandon(&self, is_stale: impl Fn(&Assignment) -> bool) -> Result<()> {
        let session = &self.site.session;
        let stale: Vec<Assignment> = self.pending.borrow_mut().extract_if(.., |it| is_stale(it)).collect();
        for assignment in stale {
            let (git, title) = (&session.repository.git, assignment.task.title.clone());
            let parked = if let Location::Shelf(tree) = &assignment.location {
                let parked =
                    Parked::new(git, tree, &assignment.base, &format!("Parked: {title} (not resumed)")).await?;
                assignment.remove(&session.repository.store)?;
                git.delete_reference(&shelf::reference(&assignment)).await?;
                parked
            } else {
                let mut here = self.hire().await?;
                here.adopt(assignment).await?;
                let parked = here.park("not resumed").await?;
                here.restore().await?;
                here.close().await?;
                self.idle.borrow_mut().push(here);
                parked
            };
            if let Some(parked) = parked {
                session
                    .warn(format!("unfinished work on \"{title}\" is parked; recover it with `{}`", parked.recover()));
            }
        }
        Ok(())
    }

    /// Shelves the pending work in the user's tree, so that other steps can have it. False when earlier
    /// work lies uncommitted beneath it, which would go too.
    pub async fn make_room(&self) -> Result<bool> {
        let here = self.pending.borrow().iter().position(|assignment| assignment.location == Location::Here);
        let Some((index, assignment)) = here.map(|index| (index, self.pending.borrow()[index].clone())) else {
            return Ok(true);
        };
        if assignment.start.is_some() {
            return Ok(false);
        }
        let mut workspace = self.hire().await?;
        workspace.adopt(assignment).await?;
        let work = listed(workspace.reconcile().await?.work.iter().map(|change| &change.path));
        let shelved = workspace.suspend().await?;
        if !work.is_empty() {
            workspace.warn(format!("unfinished work in {work} is shelved; the next run takes it up"));
        }
        self.pending.borrow_mut()[index] = shelved;
        self.idle.borrow_mut().push(workspace);
        Ok(true)
    }

    async fn hire(&self) -> Result<Workspace> {
        let idle = self.idle.borrow_mut().pop();
        match idle {
            Some(workspace) => Ok(workspace),
            None => Workspace::in_new_worktree(self.site.clone(), self.hired.replace(self.hired.get() + 1) + 1).await,
        }
    }

    /// Runs `work` on `task` in a free workspace. The assignment ends when `work` succeeds; otherwise it stays
    /// pending, for this process or a later one.
    pub async fn work<T>(
        &self,
        task: Task,
        is_verified: bool,
        work: impl AsyncFnOnce(&mut Workspace) -> Result<T>,
    ) -> Result<T> {
        self.take_over_again().await?;
        let earlier = self.pending.borrow_mut().extract_if(.., |it| it.task.is_same(&task)).next();
        // The user's tree has room for one piece of work.
        self.abandon(|other| other.location == Location::Here).await?;
        let mut workspace = self.hire().await?;
        let result = async {
            match earlier {
                Some(assignment) => workspace.adopt(Assignment { is_verified, ..assignment }).await?,
                None => workspace.begin(task, is_verified).await?,
            }
            let result = work(&mut workspace).await?;
            workspace.close().await?;
            Ok(result)
        }
        .await;
        workspace.right_of_way = None;
        if result.is_err() && !self.is_private() && Assignment::is_open(workspace.store(), &workspace.assignment.step) {
            self.pending.borrow_mut().push(workspace.assignment.clone());
        }
        // A worktree that holds unfinished work is shelved when the run ends.
        if result.is_ok() || !self.is_private() {
            self.idle.borrow_mut().push(workspace);
        }
        result
    }

    /// Works on tasks until `next`, which is told those in hand, has no more. Pending tasks are not implied.
    ///
    /// After an error no task is handed out, and those in hand go on as far as they can.
    pub async fn drain(
        &self,
        is_verified: bool,
        mut next: impl FnMut(&[Task]) -> Result<Option<Task>>,
        work: impl AsyncFn(&mut Workspace) -> Result<()>,
    ) -> Result<()> {
        let session = &self.site.session;
        let (mut running, mut busy, mut first_error) = (FuturesUnordered::new(), Vec::<Task>::new(), None);
        loop {
            while first_error.is_none() && busy.len() < self.jobs {
                if busy.is_empty() {
                    session.proceed().await?;
                }
                let task = match next(&busy) {
                    Ok(Some(task)) => task,
                    other => {
                        first_error = other.err();
                        break;
                    }
                };
                // Finished work that only has to land needs no budget.
                let is_pending = self.pending.borrow().iter().any(|assignment| assignment.task.is_same(&task));
                let allowed = session
                    .check_task_cap(busy.len())
                    .and_then(|()| if is_pending { Ok(()) } else { session.check_budget() });
                if let Err(cap) = allowed {
                    first_error = busy.is_empty().then(|| cap.into());
                    break;
                }
                busy.push(task.clone());
                let work = &work;
                running.push(async move { (task.clone(), self.work(task, is_verified, work).await) });
            }
            let Some((ended, result)) = running.next().await else { return first_error.map_or(Ok(()), Err) };
            busy.iter().position(|task| *task == ended).map(|at| busy.remove(at));
            if let Err(error) = result
                && first_error.as_ref().is_none_or(Halt::is_cap)
            {
                first_error = Some(error);
            }
        }
    }
}
