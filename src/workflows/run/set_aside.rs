//! Tasks on which the agent only crashed. The next task shows whether the task or the agent is at fault.

use std::cell::RefCell;

use crate::model::halt::Halt;
use crate::model::outcome::Failure;
use crate::model::role::Role;
use crate::model::task::Task;

pub(super) struct SetAside {
    pub task: Task,
    pub failure: Failure,
    /// How many calls of the run had succeeded when the task was set aside.
    pub replies: u64,
}

#[derive(Default)]
pub(super) struct SetAsideTasks(RefCell<Vec<SetAside>>);

impl SetAsideTasks {
    /// Ends the run when two tasks in a row got nothing but crashes, since the agent is then at fault.
    pub fn add(&self, new: SetAside) -> Result<(), Halt> {
        let mut tasks = self.0.borrow_mut();
        if tasks.iter().any(|earlier| earlier.replies == new.replies) {
            return Err(new.failure.halt(Role::Executor));
        }
        tasks.push(new);
        Ok(())
    }

    pub fn titles(&self) -> Vec<String> {
        self.0.borrow().iter().map(|entry| entry.task.title.clone()).collect()
    }

    pub fn take_all(&self) -> Vec<SetAside> {
        self.0.take()
    }
}
