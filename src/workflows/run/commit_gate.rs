//! `git.commitGate` without verification: a command that must pass before any work is committed.

use anyhow::Result;

use super::context::Run;
use super::fixer;
use super::job::Fault;
use crate::formats::plain_text::counted;
use crate::kernel::gate::Gate;
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::workspace::sealing::has_work;
use crate::kernel::workspace::{Workspace, gating};
use crate::model::event::GateSubject;
use crate::model::halt::Halt;

/// Returns once the gate passes, with a fixer between two tries. Too many failures end the run, and the work stays.
pub(super) async fn pass(run: &Run, workspace: &mut Workspace, executors_reply: &str) -> Result<()> {
    let settings = &run.session.settings;
    // Under verification it runs with the other gates.
    let is_due = !run.is_verified() && settings.commits.enabled && !workspace.has_landed();
    let Some(gate) = Gate::before_commit(&settings.checks).filter(|_| is_due) else { return Ok(()) };
    let most = settings.cadence.max_commit_gate_failures;
    let mut failures = 0;
    while has_work(workspace).await? {
        let folder = gating::folder(workspace, GateSubject::Task).await?;
        let Some(failure) = folder.run_gates(&run.session, std::slice::from_ref(&gate)).await?.failure else { break };
        let rejection = Rejection::Red(failure);
        failures += 1;
        if failures == most {
            return Err(ending(&rejection, failures).into());
        }
        workspace.warn(format!("not committed: {}", rejection.summary()));
        let is_idle = !settings.cadence.fixes_failures
            || fixer::fix_unverified(run, workspace, &Fault::of(&rejection), executors_reply).await?.is_idle;
        // With no limit, only a repair that changes nothing shows that trying on is no use.
        if most == 0 && is_idle {
            return Err(ending(&rejection, failures).into());
        }
    }
    Ok(())
}

fn ending(rejection: &Rejection, failures: u32) -> Halt {
    let halt = rejection.halt();
    Halt {
        message: format!("`git.commitGate` failed {} in a row, so {}", counted(failures, "time"), halt.message),
        ..halt
    }
}
