//! What every step of one run shares. Unlike `State`, none of it is stored.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::Result;

use super::alike::FailureStreak;
use super::prompts::RolePrompts;
use super::rotation::Rotation;
use super::set_aside::SetAsideTasks;
use crate::formats::backlog::Backlog;
use crate::formats::imported::has_open_github_task;
use crate::git::drops::Dropped;
use crate::kernel::gate::Gate;
use crate::kernel::pool::WorkerPool;
use crate::kernel::session::Session;
use crate::model::halt::Halt;
use crate::model::task::{Task, TaskState};
use crate::workflows::own_branch;

pub(super) struct Run {
    pub session: Rc<Session>,
    pub pool: WorkerPool,
    /// Whether a flag or a variable has set the cap on iterations.
    pub is_iteration_cap_stated: bool,
    pub role_prompts: RolePrompts,
    pub rotation: Rotation,
    pub set_aside: SetAsideTasks,
    pub streak: RefCell<FailureStreak>,
    /// Finished tasks were pruned from the backlog, or dropped ones blocked, and no commit holds that yet.
    pub has_pruned: Cell<bool>,
    /// The tasks that the user has dropped, newest first.
    pub dropped: Vec<Dropped>,
    /// Those of them that have not been done after all.
    pub still_out: RefCell<Vec<Task>>,
}

impl Run {
    pub fn is_verified(&self) -> bool {
        self.session.settings.verify.enabled
    }

    /// This comes before any agent is paid.
    pub async fn rehearse(&self) -> Result<()> {
        if self.is_verified() {
            self.pool.rehearse(&self.rotation.current(&self.session)).await?;
        }
        Ok(())
    }

    /// The gates for a commit that completes no task, and so takes no turn in the matrix.
    pub fn current_gates(&self) -> Vec<Gate> {
        Gate::of_project(&self.session, &self.rotation.current(&self.session))
    }

    /// Anyone can write an issue, so a task from GitHub reaches an agent only in the sandbox, unless the config file
    /// declines that.
    pub fn check_outside_tasks(&self, backlog: &str) -> Result<(), Halt> {
        if self.session.may_hear_outsiders() || !has_open_github_task(backlog) {
            return Ok(());
        }
        Err(own_branch::unconfined(&format!("{} has tasks from GitHub", self.backlog_path())))
    }

    pub fn backlog_path(&self) -> &str {
        &self.session.settings.backlog.path
    }

    pub async fn backlog_text(&self) -> Result<String> {
        Ok(self.pool.checkout.bookkeeping.read(self.backlog_path()).await?.unwrap_or_default().text)
    }

    pub async fn open_tasks(&self) -> Result<usize> {
        Ok(Backlog::parse(&self.backlog_text().await?).count(TaskState::Open))
    }

    /// Returns the backlog tasks that an earlier process left unfinished.
    pub fn pending_tasks(&self) -> Vec<Task> {
        self.pool.pending().into_iter().map(|assignment| assignment.task).filter(|task| !task.is_chore()).collect()
    }
}
