//! Red surroundings, for a workflow that does not mend its branch. They are waited out, and cost the work no repair.

use anyhow::Result;

use super::red_branch;
use super::rejection::{Rejection, RepairReason};
use crate::kernel::agent;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::gate::runner::GateRunner;
use crate::kernel::gate::{Gate, GateFailure, ParentVerdict, surroundings};
use crate::kernel::workspace::Workspace;
use crate::kernel::workspace::agents::{call_for, with_readers};
use crate::model::role::{Access, Role};

/// Returns true if the work is to be judged again, since the gates failed without it too and now pass.
pub async fn is_excused(
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
    rejection: &Rejection,
) -> Result<bool> {
    // A branch that has never been green may be red for want of this very work.
    let Rejection::Red(failure @ GateFailure { parent: ParentVerdict::TurnedRed, .. }) = rejection else {
        return Ok(false);
    };
    let gates = failure.gates_needed(gates);
    let wait = async |workspace: &mut Workspace, failure: GateFailure| {
        if red_branch::wait_out(runner, workspace, &gates, &failure).await? {
            return Ok(());
        }
        // A cap or an outage must not hide that the gates are red.
        let diagnosis = diagnose(workspace, &failure.transcript()).await.unwrap_or_default();
        Err(surroundings::not_recovered(&failure, &diagnosis).into())
    };
    red_branch::is_at_fault(runner, workspace, &gates, failure, wait).await
}

async fn diagnose(workspace: &mut Workspace, output: &str) -> Result<String> {
    let prompt = Prompt::new(include_str!("../../../prompts/roles/diagnose.md")).quoted("Output", output);
    let mut call = call_for(workspace, Role::Fixer, Access::Inspect, prompt).await?;
    call.env.push(RepairReason::Gate.variable());
    let reading = with_readers(workspace, async |session| agent::call(session, &call).await).await?;
    Ok(reading.result.outcome.map(|reply| reply.text).unwrap_or_default())
}
