//! The user's checkout: whose each file is, moving its branch, and making private repositories from it.

pub mod absence;
pub mod artifacts;
pub mod base;
pub mod bookkeeping;
pub mod branch;
pub mod fast_forward;
pub mod foreign;
pub mod history;
pub mod ignored;
pub mod keys;
pub mod own_backlog;
pub mod ownership;
pub mod private;
pub mod remote;
pub mod sandbox;
pub mod shared_branch;
pub mod user_files;
pub mod work;

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;

use self::bookkeeping::Bookkeeping;
use self::branch::Branch;
use self::ownership::FileOwnership;
use self::user_files::UserFiles;
use super::night::coordinator::Coordinator;
use super::session::Session;
use crate::git::Git;
use crate::model::ids::{CommitId, TreeKey, Treeish};

/// What all the workspaces and gate checkouts of a run share.
pub struct UserCheckout {
    pub session: Rc<Session>,
    pub branch: Rc<Branch>,
    pub bookkeeping: Bookkeeping,
    pub coordinator: Coordinator,
    pub ownership: RefCell<FileOwnership>,
    /// The ignored files that the rehearsal found the gates to need. Every private repository gets a copy.
    pub brought: RefCell<Vec<String>>,
    /// The files of the work in a borrowed tree that the user has edited too.
    pub shared: RefCell<Vec<String>>,
    /// The last commit that others pushed and that a landing has tried to merge. If that failed, it waits for the fixer.
    pub unmergeable: RefCell<Option<CommitId>>,
}

impl UserCheckout {
    pub async fn new(session: Rc<Session>, ownership: FileOwnership, jobs: usize) -> Result<Self> {
        let repository = &session.repository;
        let branch = Rc::new(Branch::open(repository, session.settings.commits.branch.as_deref()).await?);
        let coordinator = Coordinator::new(jobs, session.settings.parallel.slots);
        let paths = ownership.bookkeeping.clone();
        Ok(Self {
            bookkeeping: Bookkeeping::of_run(&session, branch.clone(), paths, &coordinator).await?,
            ownership: RefCell::new(ownership),
            brought: RefCell::default(),
            shared: RefCell::default(),
            unmergeable: RefCell::default(),
            coordinator,
            branch,
            session,
        })
    }

    pub fn git(&self) -> &Git {
        &self.session.repository.git
    }

    pub async fn key_of(&self, tree: &Treeish) -> Result<TreeKey> {
        keys::key_of(self.git(), tree, &self.bookkeeping.paths).await
    }

    /// The paths that private repositories get from the user's tree.
    pub fn copied(&self) -> Vec<String> {
        [self.session.settings.parallel.copy.as_slice(), &self.brought.borrow()].concat()
    }

    /// Works on the copies of the user's files, off the async thread.
    ///
    /// The ownership is taken along meanwhile. Only a run in place has such files, and it has one worker.
    pub async fn with_user_files<T: Send + 'static>(
        &self,
        work: impl FnOnce(&UserFiles, &mut FileOwnership) -> T + Send + 'static,
    ) -> T {
        let mut ownership = self.ownership.take();
        let result = user_files::off_thread(&self.session.repository, &mut ownership, work).await;
        self.ownership.replace(ownership);
        result
    }
}
