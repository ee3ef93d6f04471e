//! The command line, the variables and the files with which an agent CLI is started.

use anyhow::{Context, Result};

use super::call::Call;
use super::confinement;
use super::guard::Guard;
use super::program::major_version;
use crate::config::Choice;
use crate::engines::{self, Conversation, Invocation, OwnEdit, Request, project_trust};
use crate::formats::plain_text::clip;
use crate::git::OWN_REFLOG_ACTION;
use crate::host::sandbox::login;
use crate::kernel::session::{Session, budget};
use crate::store::files;

pub(super) async fn prepare(
    session: &Session,
    call: &Call<'_>,
    choice: &Choice,
    conversation: Option<&Conversation>,
    guard: &Guard<'_>,
) -> Result<Invocation> {
    let agents = &session.settings.agents;
    let major_version = major_version(session, choice.engine).await?;
    let hook = guard.hook_command()?;
    let request = Request {
        role: call.role,
        access: call.access,
        model: choice.model.as_deref(),
        effort: choice.effort.as_deref(),
        options: agents.options(choice.engine),
        directory: &call.directory,
        backlog: &session.settings.backlog.path,
        role_prompt: call.role_prompt,
        budget_usd: budget::money_left(session),
        conversation,
        guard: hook.as_deref(),
        major_version,
        scratch: &session.run.scratch(),
    };
    let mut invocation = engines::engine(choice.engine).invocation(&request);
    project_trust::carry_over(choice.engine, &session.settings.root, &request, &mut invocation);
    for (path, content) in invocation.files.iter().filter(|(path, _)| !path.exists()) {
        files::replace(path, content.as_bytes())?;
    }
    let spec = &mut invocation.spec;
    spec.timeout = *agents.timeouts.get(call.role.tier());
    let is_stated = engines::engine(choice.engine).may_work_in_silence() && agents.idle_timeout_is_stated;
    spec.idle_timeout = agents.idle_timeout.filter(|_| invocation.is_structured || is_stated);
    spec.works_through_descendants = true;
    if session.settings.sandbox.is_on {
        // As root, claude works without asking only when it is told this.
        spec.env("IS_SANDBOX", "1");
    }
    spec.needs = confinement::needs(session, call, choice, guard.mailbox.clone());
    if let Some(sandbox) = session.host().sandbox() {
        login::lend(&sandbox, &call.directory, &spec.needs).context("cannot give the agent its login")?;
    }
    spec.env("AGENTIC_RUN_ID", &session.run.id);
    spec.env("AGENTIC_ROLE", call.role.name());
    // The reflog then tells the agent's commits from the user's.
    spec.env("GIT_REFLOG_ACTION", format!("{OWN_REFLOG_ACTION} agent"));
    let task = call.task.as_ref();
    let optional = [
        // Systems limit the size of one variable.
        ("AGENTIC_TASK", task.map(|task| clip(&task.title, 4000).into_owned())),
        ("AGENTIC_TASK_ID", task.and_then(|task| task.id.clone())),
        ("AGENTIC_REPLY_TAG", call.reply_tag.clone()),
        // A fixer's call sets it below, and no other may inherit one from a loop that started this one.
        ("AGENTIC_REASON", None),
    ];
    for (name, value) in optional {
        spec.env.push((name.to_owned(), value.map(Into::into)));
    }
    for (name, value) in &call.env {
        spec.env(name, value);
    }
    Ok(invocation)
}

/// What the CLI wrote into its own config files is no work of the agent's.
pub(super) fn take_out(session: &Session, edits: &[OwnEdit]) -> Result<()> {
    for edit in edits {
        let file = &session.host().reachable(&edit.file, &edit.file);
        if let Some(text) = std::fs::read_to_string(file).ok().and_then(|after| edit.undone(&after)) {
            files::replace(file, text.as_bytes())?;
        }
    }
    Ok(())
}
