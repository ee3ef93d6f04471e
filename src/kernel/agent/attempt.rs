//! One process of an agent CLI: started, shown live, charged, and classified.

use std::time::Duration;

use anyhow::Result;

use crate::config::Choice;
use crate::engines::{self, Activity, Conversation, Invocation, Request, Transcript};
use crate::formats::plain_text::{clip, clip_start, one_line};
use crate::host::process::End;
use crate::kernel::agent::guard::Guard;
use crate::kernel::agent::program::{cannot_start, major_version};
use crate::kernel::agent::{Answer, Call};
use crate::kernel::session::Session;
use crate::model::engine::EngineKind;
use crate::model::event::{Event, OutputKind};
use crate::model::outcome::{Failure, FailureKind, Outcome, Usage};
use crate::store::control::Instruction;
use crate::store::files;

/// Marks an agent's commits in the reflog, which tells them from the user's after a power cut.
pub(crate) const REFLOG_ACTION: &str = "agentic-loop agent";

pub(crate) async fn run(session: &Session, call: &Call<'_>, choice: &Choice) -> Result<Answer> {
    let conversation = call.conversation.as_ref().filter(|conversation| conversation.engine == choice.engine);
    let Invocation { mut spec, preamble, is_structured, .. } = prepare(session, call, choice, conversation).await?;
    let instructions = take_instructions(session, call)?;
    let prompt = call
        .prompt
        .clone()
        .list("Instructions from the user, sent during this run", instructions.iter().map(|it| &it.text));
    let prompt = preamble.map_or(String::new(), |preamble| format!("{preamble}\n\n---\n\n")) + prompt.text();
    let (role, engine, model) = (call.role, choice.engine, choice.model.clone());
    session.emit(&call.place, Event::AgentStarted { role, engine, model: model.clone(), prompt_bytes: prompt.len() });
    spec.stdin = Some(prompt.into_bytes());

    let began = session.host().now();
    let mut transcript =
        Transcript::new(engines::engine(engine), is_structured, session.host().local_now(), conversation);
    let mut charged = Usage::default();
    let mut on_line = |stream, line: &str| {
        // A reset such as "in 3 hours" counts from when it was printed.
        if transcript.now.timestamp().as_second() != session.host().now().as_second() {
            transcript.now = session.host().local_now();
        }
        transcript.read(stream, line);
        transcript.activities.drain(..).for_each(|activity| show(session, call, activity));
        // Charged as it comes, so that a call which is killed still counts.
        if transcript.usage != charged {
            let _ = session.update(|checkpoint| checkpoint.ledger.usage += transcript.usage.since(charged));
            charged = transcript.usage;
        }
        transcript.progress
    };
    let guard = Guard::new(session, call);
    let end = tokio::select! {
        end = session.host().run(&spec, &mut on_line) => end,
        never = guard.attend() => match never {},
    };
    guard.settle(Duration::ZERO).await;
    let outcome = match &end {
        Ok(end) => masked(session, transcript.outcome(*end)),
        Err(error) => {
            Err(Failure::new(FailureKind::Misconfigured, cannot_start(&session.settings, engine, error).message))
        }
    };
    let is_interrupted = matches!(end, Ok(End::Interrupted));
    return_instructions(
        session,
        instructions,
        outcome.is_ok() || call.is_settled.is_some_and(|is_settled| is_settled()),
    )?;
    session.update(|checkpoint| {
        checkpoint.ledger.calls += 1;
        checkpoint.ledger.replies += u64::from(outcome.is_ok());
        checkpoint.ledger.calls_without_cost +=
            u64::from(charged.cost_usd.is_none() && (outcome.is_ok() || charged.tokens > 0));
    })?;
    let (failure, message) = match &outcome {
        Ok(reply) => (None, clip_start(reply.text.trim(), 2000).into_owned()),
        Err(failure) => {
            (Some(failure.kind), if is_interrupted { "interrupted".into() } else { failure.message.clone() })
        }
    };
    let (seconds, Usage { tokens, cost_usd }) = (session.host().since(began).as_secs_f64(), charged);
    session
        .emit(&call.place, Event::AgentFinished { role, engine, model, failure, message, seconds, tokens, cost_usd });
    session.report_config_change();
    if is_interrupted {
        session.host().interrupt.check()?;
    }
    if let (Ok(_), Ok(end)) = (&outcome, end)
        && !end.succeeded()
    {
        session
            .emit(&call.place, Event::Warning { text: format!("the {role} gave its reply and then {}", end.words()) });
    }
    let mut spent = conversation.map(|conversation| conversation.spent).unwrap_or_default();
    spent += charged;
    let id = outcome.as_ref().ok().and_then(|reply| reply.conversation.clone());
    Ok(Answer { outcome, conversation: id.map(|id| Conversation { engine, id, spent }) })
}

async fn prepare(
    session: &Session,
    call: &Call<'_>,
    choice: &Choice,
    conversation: Option<&Conversation>,
) -> Result<Invocation> {
    let (agents, major_version) = (&session.settings.agents, major_version(session, choice.engine).await?);
    let guard = Guard::new(session, call).hook_command()?;
    let mut invocation = engines::engine(choice.engine).invocation(&Request {
        role: call.role,
        access: call.access,
        model: choice.model.as_deref(),
        options: agents.options(choice.engine),
        directory: &call.directory,
        backlog: &session.settings.backlog.path,
        role_prompt: call.role_prompt,
        budget_usd: session.money_left(),
        conversation,
        guard: guard.as_deref(),
        major_version,
        scratch: &session.run.scratch(),
    })?;
    for (path, content) in invocation.files.iter().filter(|(path, _)| !path.exists()) {
        files::replace(path, content.as_bytes())?;
    }
    let spec = &mut invocation.spec;
    spec.timeout = *agents.timeouts.get(call.role.tier());
    let is_stated = choice.engine == EngineKind::Command && agents.idle_timeout_is_stated;
    spec.idle_timeout = agents.idle_timeout.filter(|_| invocation.is_structured || is_stated);
    spec.env("AGENTIC_RUN_ID", &session.run.id)
        .env("AGENTIC_ROLE", call.role.name())
        .env("GIT_REFLOG_ACTION", REFLOG_ACTION);
    // Systems limit the size of one variable.
    let title = call.task.as_ref().map(|task| clip(&task.title, 4000).into_owned());
    let id = call.task.as_ref().and_then(|task| task.id.clone());
    let optional = [("AGENTIC_TASK", title), ("AGENTIC_TASK_ID", id), ("AGENTIC_REPLY_TAG", call.reply_tag.clone())];
    spec.env.extend(optional.map(|(name, value)| (name.to_owned(), value.map(Into::into))));
    spec.env.extend(call.env.iter().map(|(name, value)| (name.clone(), Some(value.into()))));
    Ok(invocation)
}

fn take_instructions(session: &Session, call: &Call<'_>) -> Result<Vec<Instruction>> {
    let mut instructions = if call.takes_instructions { session.repository.store.instructions()? } else { Vec::new() };
    instructions.retain(|instruction| session.memory.borrow_mut().instructions_in_use.insert(instruction.path.clone()));
    Ok(instructions)
}

/// An instruction that no agent has acted on goes into the next prompt.
fn return_instructions(session: &Session, instructions: Vec<Instruction>, were_heard: bool) -> Result<()> {
    for instruction in instructions {
        session.memory.borrow_mut().instructions_in_use.remove(&instruction.path);
        if were_heard {
            session.info(format!("passed on: {}", clip(&one_line(&instruction.text), 200)));
            files::remove(&instruction.path)?;
        }
    }
    Ok(())
}

/// Also applies the user's own error patterns.
fn masked(session: &Session, mut outcome: Outcome) -> Outcome {
    match &mut outcome {
        Ok(reply) => reply.text = session.secrets.mask(&reply.text).into_owned(),
        Err(failure) => {
            let patterns = &session.settings.agents.error_patterns;
            if let Some((_, kind)) = patterns.iter().find(|(pattern, _)| pattern.is_match(&failure.message)) {
                let stated = crate::formats::reset_time::find(&failure.message, &session.host().local_now());
                (failure.kind, failure.resets_at) = (*kind, failure.resets_at.or(stated));
            }
            failure.message = clip(&session.secrets.mask(&failure.message), 2000).into_owned();
        }
    }
    outcome
}

fn show(session: &Session, call: &Call<'_>, activity: Activity) {
    let brief = |text: &str, most: usize| clip(&one_line(&session.secrets.mask(text)), most).into_owned();
    let (kind, text) = match activity {
        Activity::Text(text) => (OutputKind::Text, clip(&session.secrets.mask(&text), 8000).into_owned()),
        Activity::Tool { name, detail } => {
            let text = format!("{name} {}", brief(&detail, 160));
            if call.records_commands {
                session.emit(&call.place, Event::CommandRun { tool: name, detail: brief(&detail, 2000) });
            }
            (OutputKind::Tool, text)
        }
        Activity::ToolError(error) => (OutputKind::Text, format!("tool error: {}", brief(&error, 200))),
        Activity::Notice(text) => (OutputKind::Text, format!("({})", brief(&text, 400))),
        Activity::Diagnostic(text) => (OutputKind::Diagnostic, brief(&text, 2000)),
    };
    session.emit(&call.place, Event::Output { kind, text });
}
