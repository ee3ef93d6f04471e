//! The branch that a run lands on, which the user may or may not have checked out.

use std::cell::RefCell;
use std::path::PathBuf;

use anyhow::Result;

use crate::formats::digest::hex_digest;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::ids::CommitId;

/// The file among a branch's records that holds the uncommitted edits to its bookkeeping.
pub(super) const HELD_EDITS: &str = "held-edits.json";

pub struct Branch {
    repository: Repository,
    /// It is `None` for a run on a detached HEAD.
    name: RefCell<Option<String>>,
    /// Whether it is the loop's own, and not the one that the user had checked out.
    pub is_own: bool,
}

impl Branch {
    /// The loop's own branch of this name, or else the one that is checked out.
    pub async fn open(repository: &Repository, own: Option<&str>) -> Result<Self> {
        let name = match own {
            Some(name) => Some(name.to_owned()),
            None => repository.current_branch().await?,
        };
        Ok(Self { repository: repository.clone(), name: RefCell::new(name), is_own: own.is_some() })
    }

    /// Where the records about this branch's bookkeeping are kept.
    pub fn records(&self) -> PathBuf {
        match self.name().filter(|_| self.is_own) {
            Some(name) => records_of(&self.repository, &name),
            None => self.repository.store.tree.clone(),
        }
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

/// The folder of what only this clone knows about a branch of the loop's own.
pub fn records_of(repository: &Repository, name: &str) -> PathBuf {
    repository.store.tree.join("branches").join(hex_digest(name.as_bytes()))
}

/// Refuses a name that cannot be a branch of the loop's own.
pub async fn check_own(repository: &Repository, name: &str) -> Result<()> {
    if !repository.git.is_branch_name(name).await? {
        return Err(Halt::bad_input(format!("\"{name}\" cannot be a branch's name")).hint("choose another").into());
    }
    if let Some(folder) = repository.git.worktree_on(name).await? {
        let halt = Halt::bad_input(format!("the branch {name} is checked out in {}", folder.display()));
        return Err(halt.hint("the loop leaves checkouts alone, so switch away from it or name another").into());
    }
    Ok(())
}
