//! The branch that a run lands on, which the user may or may not have checked out.

use std::cell::RefCell;

use anyhow::Result;
use tokio::sync::Mutex;

use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::ids::CommitId;

pub struct Branch {
    repository: Repository,
    /// It is `None` for a run on a detached HEAD.
    name: RefCell<Option<String>>,
    /// It is held while the branch, or the bookkeeping in the user's tree, is being changed.
    pub moving: Mutex<()>,
}

impl Branch {
    pub async fn checked_out(repository: &Repository) -> Result<Self> {
        let name = RefCell::new(repository.current_branch().await?);
        Ok(Self { repository: repository.clone(), name, moving: Mutex::default() })
    }

    pub fn name(&self) -> Option<String> {
        self.name.borrow().clone()
    }

    /// A run in place goes on with whichever branch the user has checked out after a pause.
    pub fn change_to(&self, name: Option<String>) {
        self.name.replace(name);
    }

    pub async fn is_checked_out(&self) -> Result<bool> {
        Ok(self.repository.current_branch().await? == self.name())
    }

    pub async fn tip(&self) -> Result<CommitId> {
        let name = self.name();
        // Once the user has left a detached HEAD, nothing names the run's line of commits.
        if name.is_none() && !self.is_checked_out().await? {
            return Err(self.left_by_the_user().into());
        }
        self.repository.tip_of(name.as_deref()).await
    }

    /// Ends a run that cannot go on unless its branch is checked out.
    pub fn left_by_the_user(&self) -> Halt {
        let name = self.name().unwrap_or("its detached HEAD".into());
        Halt::needs_person(format!("the working tree is no longer on {name}, where the run began"))
            .hint("switch back and run the same command to carry on")
    }
}

/// The ref that moves when something lands on this branch.
pub fn reference(name: Option<&str>) -> String {
    name.map_or("HEAD".into(), |name| format!("refs/heads/{name}"))
}
