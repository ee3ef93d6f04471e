//! Opens a session with an agent that speaks the Agent Client Protocol, and sends no prompt.

use anyhow::Result;

use super::check::{Check, PROBE_TIMEOUT};
use crate::config::{Choice, Settings};
use crate::engines::{self, Invocation, Request, Transcript};
use crate::formats::plain_text::clip;
use crate::host::Host;
use crate::model::engine::EngineKind;
use crate::model::outcome::{FailureKind, Outcome};
use crate::model::role::{Access, Role};
use crate::secrets::Secrets;
use crate::store::files;

/// Tries each model and effort that a role would ask of the engine.
pub(super) async fn examine(host: &Host, settings: &Settings, kind: EngineKind) -> Result<Check> {
    let name = format!("{kind} session");
    let mut tried: Vec<Choice> = Vec::new();
    for choice in Role::ALL.into_iter().flat_map(|role| settings.agents.every_choice(role)) {
        if choice.engine != kind || tried.contains(&choice) {
            continue;
        }
        if let Err(failure) = open_session(host, settings, &choice).await? {
            let fix = match failure.kind {
                FailureKind::Auth => engines::engine(kind).login_advice().to_owned(),
                _ => format!("check `engines.{kind}` in the config, and the agent's own settings"),
            };
            let message = Secrets::from_environment().mask(&failure.message).into_owned();
            return Ok(Check::failed(&name, clip(&message, 600), fix));
        }
        tried.push(choice);
    }
    Ok(Check::passed(&name, "it opens a session through the Agent Client Protocol"))
}

async fn open_session(host: &Host, settings: &Settings, choice: &Choice) -> Result<Outcome> {
    let scratch = tempfile::tempdir()?;
    let engine = engines::engine(choice.engine);
    let request = Request {
        role: Role::Reviewer,
        access: Access::ReadOnly,
        model: choice.model.as_deref(),
        effort: choice.effort.as_deref(),
        options: settings.agents.options(choice.engine),
        directory: &settings.root,
        backlog: &settings.backlog.path,
        role_prompt: None,
        budget_usd: None,
        conversation: None,
        guard: None,
        major_version: None,
        scratch: scratch.path(),
    };
    let mut invocation = engine.invocation(&request);
    engines::project_trust::carry_over(choice.engine, &settings.root, &request, &mut invocation);
    let Invocation { mut spec, files, client, .. } = invocation;
    let mut client = client.ok_or_else(|| anyhow::anyhow!("{} does not speak the protocol", choice.engine))?;
    for (path, content) in &files {
        files::replace(path, content.as_bytes())?;
    }
    spec.timeout = Some(PROBE_TIMEOUT);
    let mut transcript = Transcript::new(engine, true, host.local_now(), None);
    client.start(None, &mut transcript);
    let mut on_line = |stream, line: &str| {
        client.read(stream, line, &mut transcript);
        transcript.activities.clear();
        transcript.progress
    };
    let end = host.run(&spec, &mut on_line).await?;
    host.interrupt.check()?;
    client.close(end, &mut transcript);
    Ok(transcript.outcome(end))
}
