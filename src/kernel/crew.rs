//! Hands tasks to workspaces, one or many at a time, and takes up what an earlier process left.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::assignment::{Assignment, Location};
use super::custody::{self, Custody};
use super::rollback::Parked;
use super::session::Session;
use super::site::Site;
use super::workspace::Workspace;
use super::{branch, leaving};
use crate::formats::plain_text::listed;
use crate::model::halt::Halt;
use crate::model::task::Task;
use crate::store::files;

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

pub struct Crew {
    pub site: Rc<Site>,
    jobs: usize,
    is_private: bool,
    idle: RefCell<Vec<Workspace>>,
    hired: Cell<usize>,
    /// Assignments that an earlier process of this workflow did not finish.
    pending: RefCell<Vec<Assignment>>,
}

impl Crew {
    /// The caller holds the tenancy of the working tree.
    pub async fn open(session: Rc<Session>, layout: Layout) -> Result<Self> {
        let (repository, settings) = (&session.repository, &session.settings);
        let mut custody = Custody::load(&repository.store)?;
        custody.bookkeeping = layout.bookkeeping;
        custody.generated = [session.own_files(), layout.generated].concat();
        repository.exclude(&custody.generated)?;
        let site = Rc::new(Site::new(session.clone(), custody).await?);
        let mut shared: Vec<String> = site.custody.borrow().left.keys().cloned().collect();
        let mut here = hold_users_tree(&site, false).await?;
        shared.retain(|path| site.custody.borrow().user.contains_key(path));

        let config = settings.config_in_tree();
        let dirty: Vec<String> =
            site.custody.borrow().user.keys().filter(|path| Some(*path) != config.as_ref()).cloned().collect();
        let is_shared = layout.jobs > 1 || settings.commits.push_to.is_some();
        let is_private = layout.isolation == Isolation::Private
            || is_shared
            || (layout.isolation == Isolation::AsNeeded && !dirty.is_empty());
        if !dirty.is_empty() {
            let handling =
                if is_private { "work happens in a private worktree" } else { "they stay out of every commit" };
            session.info(format!("you have uncommitted changes in {}; {handling}", listed(&dirty)));
        }
        let mut pending = Assignment::all(&repository.store)?;
        // A file that holds both the agent's edits and the user's later ones can neither be committed nor left out.
        if let Some(assignment) = pending.iter_mut().find(|it| it.location == Location::Here && !shared.is_empty()) {
            assignment.user_files.extend(repository.git.versions_on_disk("HEAD", &shared).await?);
            assignment.save(&repository.store)?;
        }
        let has_left = !site.custody.borrow().left.is_empty();
        let is_owned = pending.iter().any(|assignment| assignment.location == Location::Here);
        for assignment in pending
            .iter_mut()
            .filter(|it| it.location == Location::Here && (is_private || it.workflow != session.workflow))
        {
            here.adopt(assignment.clone()).await?;
            *assignment = here.suspend().await?;
        }
        if has_left && !is_owned && layout.isolation != Isolation::InPlace {
            here.assignment.base = repository.head().await?;
            here.revert_to(&here.assignment.base.clone(), "left by an interrupted run").await?;
        }
        here.has_leftovers = has_left && !is_owned && layout.isolation == Isolation::InPlace;
        pending.retain(|assignment| assignment.workflow == session.workflow);
        if is_private {
            site.custody.borrow_mut().release(&repository.store, Default::default())?;
        } else {
            site.custody.borrow_mut().hold(repository)?;
        }
        check_remote(&site).await?;
        let idle = RefCell::new(if is_private { Vec::new() } else { vec![here] });
        Ok(Self { site, jobs: layout.jobs, is_private, idle, hired: Cell::new(0), pending: RefCell::new(pending) })
    }

    pub fn is_private(&self) -> bool {
        self.is_private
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
                git.delete_reference(&leaving::shelf_reference(&assignment)).await?;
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
        let earlier =
            self.pending.borrow_mut().extract_if(.., |it| it.task.title == task.title && it.task.id == task.id).next();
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
        if result.is_err() && !self.is_private && Assignment::is_open(workspace.store(), &workspace.assignment.step) {
            self.pending.borrow_mut().push(workspace.assignment.clone());
        }
        // A worktree that holds unfinished work is shelved when the run ends.
        if result.is_ok() || !self.is_private {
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
                let is_pending = self.pending.borrow().iter().any(|assignment| assignment.task.title == task.title);
                let allowed = session
                    .check_task_cap(busy.len())
                    .and_then(|()| if is_pending { Ok(()) } else { session.check_budget() });
                if let Err(cap) = allowed {
                    first_error = busy.is_empty().then(|| cap.into());
                    break;
                }
                busy.push(task.clone());
                let work = &work;
                running.push(async move { (task.title.clone(), self.work(task, is_verified, work).await) });
            }
            let Some((title, result)) = running.next().await else { return first_error.map_or(Ok(()), Err) };
            busy.iter().position(|task| task.title == title).map(|at| busy.remove(at));
            if let Err(error) = result
                && first_error.as_ref().is_none_or(Halt::is_cap)
            {
                first_error = Some(error);
            }
        }
    }

    /// Lets commands run in the user's tree while work is private, and undoes what they change there.
    pub(super) async fn in_users_tree<T>(&self, commands: impl AsyncFnOnce(&mut Workspace) -> Result<T>) -> Result<T> {
        let repository = &self.site.session.repository;
        let _moving = self.site.moving.lock().await;
        let mut here = hold_users_tree(&self.site, true).await?;
        here.assignment.base = repository.head().await?;
        let result = commands(&mut here).await;
        here.revert_to(&here.assignment.base.clone(), "changed by a gate").await?;
        self.site.custody.borrow_mut().release(&repository.store, Default::default())?;
        result
    }
}

async fn hold_users_tree(site: &Rc<Site>, keeps_copies: bool) -> Result<Workspace> {
    let (repository, settings) = (&site.session.repository, &site.session.settings);
    let products = files::load(&custody::products_file(&repository.store, None))?.unwrap_or_default();
    let status = repository.git.status().await?;
    // An ignored config never shows as a change, and still must not be rewritten.
    let mut config = settings.config_in_tree();
    if let Some(path) = &config
        && !repository.git.is_ignored(path).await?
    {
        config = None;
    }
    site.custody.borrow_mut().sort(&repository.git, &status, &products, config);
    if keeps_copies {
        site.custody.borrow_mut().hold(repository)?;
    }
    Ok(Workspace::new(site.clone(), repository.git.clone(), repository.layout.clone(), 1, products))
}

async fn check_remote(site: &Site) -> Result<()> {
    let is_detached = site.custody.borrow().branch.is_none();
    let Some(remote) = &site.session.settings.commits.push_to else {
        if is_detached {
            site.session.warn("HEAD is detached, so the commits will be on no branch");
        }
        return Ok(());
    };
    if is_detached {
        return Err(Halt::bad_input("HEAD is detached, so there is no branch to push")
            .hint("check out a branch")
            .into());
    }
    if !site.session.repository.git.has_remote(remote).await? {
        let halt = Halt::bad_input(format!("there is no git remote named {remote} to push to"));
        return Err(halt.hint("add it with `git remote add`, or correct `git.remote`").into());
    }
    branch::catch_up(site).await.map(drop)
}

impl Session {
    /// Prefixes of the logs and the state, where they are inside the working tree.
    pub fn own_files(&self) -> Vec<String> {
        let logs = self.settings.in_tree(&self.settings.logging.directory.join("agentic-loop_"));
        let state = self
            .settings
            .in_tree(&self.repository.store.state)
            .filter(|path| !path.starts_with(".git/") && !path.is_empty());
        logs.into_iter().chain(state.map(|path| path + "/")).collect()
    }
}
