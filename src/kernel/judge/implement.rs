//! The implement step: one call by a role that edits, whether it does a task or repairs one.

use anyhow::Result;

use super::briefing;
use crate::formats::plain_text::listed;
use crate::formats::reply;
use crate::kernel::agent;
use crate::kernel::agent::call::Call;
use crate::kernel::workspace::{Workspace, agents, sealing};
use crate::model::outcome::{FailureKind, Outcome};

/// Which failures of such a call end the run, once its retries are spent. Any other leaves the work to be judged.
#[derive(Clone, Copy, Debug)]
pub enum FailurePolicy {
    /// The executor of `run` may have ticked its task before it failed, so the backlog is read first.
    CallerDecides,
    /// The provider is at fault, so no task may be blamed.
    Outage,
    /// A denied tool would stop every later task too.
    OutageOrDenial,
    /// What an agent did before it ran out of room may well be enough.
    AllButRunningOut,
}

impl FailurePolicy {
    pub fn ends_the_run(self, kind: FailureKind) -> bool {
        match self {
            Self::CallerDecides => false,
            Self::Outage => kind.is_outage(),
            Self::OutageOrDenial => kind.is_outage() || kind == FailureKind::Denied,
            Self::AllButRunningOut => !matches!(kind, FailureKind::Context | FailureKind::EngineCap),
        }
    }
}

pub struct Repair {
    pub outcome: Outcome,
    /// Whether the agent left the work as it was.
    pub is_idle: bool,
}

/// Makes the call, reconciles what it did, and keeps its notes for later agents and its remarks on the work.
pub async fn implement(workspace: &mut Workspace, call: &Call<'_>, policy: FailurePolicy) -> Result<Outcome> {
    if workspace.assignment.is_blamed {
        return Ok(repair(workspace, call, policy).await?.outcome);
    }
    call_writer(workspace, call, policy).await
}

/// Implements, and finds out whether that changed the work. Work that has changed is no longer blamed for a red gate.
pub async fn repair(workspace: &mut Workspace, call: &Call<'_>, policy: FailurePolicy) -> Result<Repair> {
    let before = sealing::key(workspace).await?;
    let outcome = call_writer(workspace, call, policy).await?;
    let is_idle = sealing::key(workspace).await? == before;
    workspace.assignment.is_blamed &= is_idle;
    Ok(Repair { outcome, is_idle })
}

async fn call_writer(workspace: &mut Workspace, call: &Call<'_>, policy: FailurePolicy) -> Result<Outcome> {
    workspace.assignment.remarks.question = None;
    workspace.assignment.remarks.no_change = None;
    let call =
        &Call { prompt: briefing::with_request_for_message(call.prompt.clone(), workspace).await?, ..call.clone() };
    let outcome = agents::with_writers(workspace, async |session| agent::call(session, call).await).await?.outcome;
    if !outcome.as_ref().is_err_and(|failure| failure.kind.is_outage()) {
        *workspace.assignment.finished_calls.entry(call.role).or_default() += 1;
    }
    match &outcome {
        Ok(reply) => {
            let text = workspace.session().secrets.mask(&reply.text);
            workspace.session().store().add_notes(reply::notes(&text))?;
            workspace.assignment.remarks.add(reply::remarks(&text));
        }
        Err(failure) if policy.ends_the_run(failure.kind) => return Err(failure.halt(call.role).into()),
        Err(_) => {}
    }
    Ok(outcome)
}

/// The files in which an earlier attempt left edits, for the next one's prompt.
pub async fn earlier_edits(workspace: &mut Workspace) -> Result<Option<String>> {
    Ok(Some(listed(sealing::changed_paths(workspace).await?)).filter(|paths| !paths.is_empty()))
}
