//! The gates on the branch without any task's work. What is red there is no task's fault.

use anyhow::Result;

use super::rejection::{Rejection, RepairReason};
use crate::kernel::agent;
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::checkout::private::setup;
use crate::kernel::checkout::remote;
use crate::kernel::gate::judging::Request;
use crate::kernel::gate::passes::CachePolicy;
use crate::kernel::gate::runner::{Candidate, GateRunner};
use crate::kernel::gate::{Gate, GateFailure, ParentVerdict, QUALITY, surroundings};
use crate::kernel::night::Need;
use crate::kernel::night::blame::Risk;
use crate::kernel::session::Session;
use crate::kernel::session::patience::Patience;
use crate::kernel::workspace::agents::{call_for, with_readers};
use crate::kernel::workspace::gating::with_gates;
use crate::kernel::workspace::{Workspace, lifecycle, private, shelf};
use crate::model::event::GateSubject;
use crate::model::halt::Halt;
use crate::model::role::{Access, Role};

/// The title of the assignment in which the bare branch is looked at and mended.
pub const MENDING: &str = "Make the gates pass";
/// Work whose every run is followed by a red parent may well be what takes the surroundings down.
const MOST_EXCUSES: u32 = 4;

/// Gates the base of a workspace that holds no work.
async fn gate_base(
    runner: &GateRunner,
    workspace: &mut Workspace,
    request: Request<'_>,
) -> Result<Option<GateFailure>> {
    let failure = with_gates(runner, workspace, async |gates, work| {
        Ok(gates.judge(&Candidate::of_commit(&work.base), request).await?.failure)
    })
    .await?;
    let base = workspace.assignment.base.clone();
    if !workspace.is_private() {
        lifecycle::replace_work(workspace, &base, &base.tree()).await?;
    }
    Ok(failure)
}

/// Gates the base, and returns a failure that a fixer could mend.
pub async fn examine(
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
    cache: CachePolicy,
) -> Result<Option<GateFailure>> {
    let request = Request { cache, ..Request::new(gates, GateSubject::Parent, Risk::Branch) };
    match binding_failure(runner, workspace, request).await? {
        Some(failure) if failure.gate == setup::NAME && !runner.has_passed_tonight(&failure) => {
            Err(setup::failed(&failure.output).into())
        }
        failure => Ok(failure),
    }
}

/// Whether the gate is a linter that nobody chose. It must not hold up the night for warnings that were there already.
pub fn is_detected_linter(session: &Session, gate: &str) -> bool {
    gate == QUALITY && session.settings.checks.quality_is_detected
}

/// Gates the base, and returns a failure that counts. A detected linter that fails there only advises from now on.
pub async fn binding_failure(
    runner: &GateRunner,
    workspace: &mut Workspace,
    request: Request<'_>,
) -> Result<Option<GateFailure>> {
    let session = runner.session();
    let mut failure = gate_base(runner, workspace, request).await?;
    if failure.take_if(|it| is_detected_linter(session, &it.gate)).is_some() && !session.ledger().quality_is_advisory {
        demote_linter(session)?;
    }
    failure.iter().try_for_each(GateFailure::halt_if_refused)?;
    Ok(failure)
}

pub fn demote_linter(session: &Session) -> Result<()> {
    session.warn("the detected linter fails before any change, so it only advises in this run");
    session.update(|checkpoint| checkpoint.ledger.quality_is_advisory = true)
}

/// Says whether work that has this failure is to be judged again, at no cost to it, since its parent is red too.
///
/// If the tip of the branch is still red, it goes to `mend`.
pub async fn is_at_fault(
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
    failure: &GateFailure,
    mend: impl AsyncFnOnce(&mut Workspace, GateFailure) -> Result<()>,
) -> Result<bool> {
    if failure.parent == ParentVerdict::NotRed {
        return Ok(false);
    }
    // Whoever has the turn may need this worker, and the queue.
    workspace.record.resolution = None;
    private::release(workspace).await?;
    let _turn = runner.checkout.coordinator.turn(Need::Mending).await;
    if let Some(halt) = runner.red_ending.get() {
        return Err(halt.clone().into());
    }
    let look_at_the_tip =
        async |chore: &mut Workspace| match examine(runner, chore, gates, CachePolicy::ThisProcess).await? {
            Some(failure) => mend(chore, failure).await,
            None => Ok(()),
        };
    let mended = shelf::without_the_work(workspace, MENDING, look_at_the_tip).await;
    mended.inspect_err(|error| _ = runner.red_ending.set(Halt::of(error)))?;
    // The branch is green now, and its failures must not excuse the work again.
    runner.checkout.coordinator.forget_failures();
    lifecycle::rebase(workspace).await?;
    workspace.record.excuses += 1;
    Ok(workspace.record.excuses <= MOST_EXCUSES)
}

/// Whether the gate that fails on the workspace's base has worked here: tonight on any tree, or on this one at any time.
pub async fn has_worked_before(
    runner: &GateRunner,
    workspace: &Workspace,
    gates: &[Gate],
    failure: &GateFailure,
) -> Result<bool> {
    let base = workspace.assignment.base.tree();
    Ok(runner.has_passed_tonight(failure) || runner.have_ever_passed(&failure.gates_needed(gates), &base).await?)
}

/// Gates the tip of the branch after each pause, in a workspace that holds no work. Says whether it has turned green.
pub async fn wait_out(
    runner: &GateRunner,
    workspace: &mut Workspace,
    gates: &[Gate],
    failure: &GateFailure,
) -> Result<bool> {
    let mut patience = Patience::of(runner.session());
    let reason = format!("{} fails without any task's work", failure.name());
    private::release(workspace).await?;
    while surroundings::pause(&runner.checkout, &mut patience, &workspace.scope(), &reason).await? {
        // The user or another machine may have mended it.
        remote::catch_up(&runner.checkout).await?;
        if !workspace.is_private() {
            workspace.forget_changes();
        }
        lifecycle::rebase(workspace).await?;
        let request = Request { cache: CachePolicy::Never, ..Request::new(gates, GateSubject::Parent, Risk::Little) };
        let Some(still) = gate_base(runner, workspace, request).await? else {
            workspace.info(format!("{} passes again", failure.name()));
            return Ok(true);
        };
        still.halt_if_refused()?;
    }
    Ok(false)
}

/// For a workflow that does not mend its branch, waits until red surroundings pass. Says whether the work is to be
/// judged again, at no cost to it.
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
        if wait_out(runner, workspace, &gates, &failure).await? {
            return Ok(());
        }
        // A cap or an outage must not hide that the gates are red.
        let diagnosis = diagnose(workspace, &failure.transcript()).await.unwrap_or_default();
        Err(surroundings::not_recovered(&failure, &diagnosis).into())
    };
    is_at_fault(runner, workspace, &gates, failure, wait).await
}

async fn diagnose(workspace: &mut Workspace, output: &str) -> Result<String> {
    let prompt = Prompt::new(include_str!("../../../prompts/roles/diagnose.md")).quoted("Output", output);
    let mut call = call_for(workspace, Role::Fixer, Access::Inspect, prompt).await?;
    call.env.push(RepairReason::Gate.variable());
    let reading = with_readers(workspace, async |session| agent::call(session, &call).await).await?;
    Ok(reading.result.outcome.map(|reply| reply.text).unwrap_or_default())
}
