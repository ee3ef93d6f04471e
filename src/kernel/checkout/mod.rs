//! The user's checkout: whose each file is, moving its branch, and making private repositories from it.

pub mod artifacts;
pub mod bookkeeping;
pub mod branch;
pub mod fast_forward;
pub mod foreign;
pub mod history;
pub mod ignored;
pub mod keys;
pub mod ownership;
pub mod private;
pub mod remote;
pub mod sandbox;
pub mod shared_branch;
pub mod user_files;

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;

use self::bookkeeping::Bookkeeping;
use self::branch::Branch;
use self::keys::TreeKeys;
use self::ownership::FileOwnership;
use self::user_files::UserFiles;
use super::session::Session;
use crate::git::Git;

/// What all the workspaces and gate checkouts of a run share.
pub struct UserCheckout {
    pub session: Rc<Session>,
    pub branch: Rc<Branch>,
    pub bookkeeping: Bookkeeping,
    pub keys: TreeKeys,
    pub ownership: RefCell<FileOwnership>,
    /// Each set-up command holds this for reading while it runs.
    pub setups: tokio::sync::RwLock<()>,
}

impl UserCheckout {
    pub async fn new(session: Rc<Session>, ownership: FileOwnership) -> Result<Self> {
        let repository = &session.repository;
        let branch = Rc::new(Branch::open(repository, session.settings.commits.branch.as_deref()).await?);
        Ok(Self {
            bookkeeping: Bookkeeping::open(repository, branch.clone(), ownership.bookkeeping.clone()).await?,
            keys: TreeKeys::new(ownership.bookkeeping.clone()),
            ownership: RefCell::new(ownership),
            setups: tokio::sync::RwLock::default(),
            branch,
            session,
        })
    }

    pub fn git(&self) -> &Git {
        &self.session.repository.git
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
