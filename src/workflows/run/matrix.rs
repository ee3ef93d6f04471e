//! Which gates judge a commit.

use super::context::Run;
use crate::kernel::gate::Gate;

/// Returns the gates for a commit that completes no task, and so takes no turn.
pub(super) fn current_gates(run: &Run) -> Vec<Gate> {
    gates_for(run, &run.rotation.current(&run.session))
}

/// Returns the gates that a verified commit must pass on these entries' turn.
pub(super) fn gates_for(run: &Run, entries: &[usize]) -> Vec<Gate> {
    Gate::of_project(&run.session, entries)
}
