//! The implement step: one call by a role that edits, whether it does a task or repairs one.

use anyhow::Result;

use super::style;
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

/// Makes the call, reconciles what it did, and keeps its notes for later agents and its remarks on the work.
pub async fn implement(workspace: &mut Workspace, call: &Call<'_>, policy: FailurePolicy) -> Result<Outcome> {
    workspace.assignment.remarks.question = None;
    workspace.assignment.remarks.no_change = None;
    let call = &Call { prompt: style::with_request_for_message(call.prompt.clone(), workspace).await?, ..call.clone() };
    let blamed_tree = if workspace.assignment.is_blamed { Some(sealing::key(workspace).await?) } else { None };
    let outcome = agents::with_writers(workspace, async |session| agent::call(session, call).await).await?.outcome;
    if let Some(blamed_tree) = blamed_tree {
        workspace.assignment.is_blamed = sealing::key(workspace).await? == blamed_tree;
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
