//! Which gates judge a commit.

use super::context::Run;
use crate::kernel::gate::Gate;

/// Returns the gates for a commit that completes no task, and so takes no turn.
pub(super) fn current_gates(run: &Run) -> Vec<Gate> {
    gates_for(run, &run.rotation.current(&run.session))
}

/// Returns the gates that a commit must pass on these entries' turn. Without verification there are none.
pub(super) fn gates_for(run: &Run, entries: &[usize]) -> Vec<Gate> {
    if run.is_verified() { Gate::of_project(&run.session, entries) } else { Vec::new() }
}
