//! Tasks on which the agent only crashed. The next tasks show whether they or the agent is at fault.

use std::cell::RefCell;

use crate::model::halt::Halt;
use crate::model::outcome::Failure;
use crate::model::role::Role;
use crate::model::task::Task;

/// This many tasks in a row may each be at fault themselves.
const MOST_IN_A_ROW: usize = 2;

pub(super) struct SetAside {
    pub task: Task,
    pub failure: Failure,
    /// How many calls of the run had succeeded when the task was set aside.
    pub replies: u64,
}

#[derive(Default)]
pub(super) struct SetAsideTasks(RefCell<Vec<SetAside>>);

impl SetAsideTasks {
    pub fn add(&self, new: SetAside) {
        self.0.borrow_mut().push(new);
    }

    /// How the run ends if several tasks have got nothing but crashes since the last of this many replies.
    pub fn agents_fault(&self, replies: u64) -> Option<Halt> {
        let tasks = self.0.borrow();
        let mut in_a_row = tasks.iter().filter(|task| task.replies == replies);
        in_a_row.nth(MOST_IN_A_ROW).map(|last| last.failure.halt(Role::Executor))
    }

    pub fn titles(&self) -> Vec<String> {
        self.0.borrow().iter().map(|entry| entry.task.title.clone()).collect()
    }

    pub fn take_all(&self) -> Vec<SetAside> {
        self.0.take()
    }
}
