//! Under verification the entries of the build matrix take turns, one task each.

use std::cell::Cell;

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
