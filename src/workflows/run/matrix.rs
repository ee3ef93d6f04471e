//! Which gates judge a commit. Under verification the entries of the build matrix take turns, one task each.

use std::cell::Cell;

use super::Run;
use crate::kernel::gate::Gate;
use crate::kernel::session::Session;

/// Whose turn it is in the build matrix.
pub(super) struct Rotation {
    turns_taken: Cell<u64>,
}

impl Rotation {
    /// A resumed run carries on where it was: every task that was done or given up has had a turn.
    pub fn new(session: &Session) -> Self {
        let ledger = session.ledger();
        Self { turns_taken: Cell::new(ledger.tasks_done + ledger.tasks_given_up) }
    }

    /// Returns the entries whose turn it is.
    pub fn current(&self, session: &Session) -> Vec<usize> {
        self.entries(session, false)
    }

    /// Returns the entries that judge the next task. A sweep takes every entry, so it uses up no turn.
    pub fn take_turn(&self, session: &Session, is_sweep: bool) -> Vec<usize> {
        let entries = self.entries(session, is_sweep);
        if !is_sweep {
            self.turns_taken.set(self.turns_taken.get() + 1);
        }
        entries
    }

    fn entries(&self, session: &Session, is_sweep: bool) -> Vec<usize> {
        session.settings.checks.in_turn(self.turns_taken.get() as usize, is_sweep)
    }
}

/// Returns the gates for a commit that completes no task, and so takes no turn.
pub(super) fn current_gates(run: &Run) -> Vec<Gate> {
    gates_for(run, &run.rotation.current(&run.session))
}

/// Returns the gates that a commit must pass on these entries' turn. Without verification there are none.
pub(super) fn gates_for(run: &Run, entries: &[usize]) -> Vec<Gate> {
    if run.is_verified() { Gate::of_project(&run.session, entries) } else { Vec::new() }
}
