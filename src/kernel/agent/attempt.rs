//! One process of an agent CLI: started, shown live, charged, and classified.

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::call::{Answer, Call};
use super::confinement;
use super::guard::Guard;
use super::meter::{self, Meter};
use super::permissions::Permissions;
use super::program::{cannot_start, major_version};
use super::prompt::Prompt;
use super::recorder::Recorder;
use crate::config::Choice;
use crate::engines::{self, Activity, Conversation, Invocation, Request, Transcript};
use crate::formats::plain_text::{clip, clip_start, one_line};
use crate::formats::reset_time;
use crate::git::OWN_REFLOG_ACTION;
use crate::host::process::{End, Spec};
use crate::kernel::session::{Session, budget};
use crate::model::engine::EngineKind;
use crate::model::event::{Event, OutputKind};
use crate::model::outcome::{Failure, FailureKind, Outcome, Usage};
use crate::store::control::Instruction;
use crate::store::files;

/// What became of the process.
struct Ended {
    /// It is `None` if the program could not be started.
    end: Option<End>,
    outcome: Outcome,
    usage: Usage,
    /// The id of the conversation, if the model did anything in it.
    worked_in: Option<String>,
    /// The id of the conversation in any case.
    conversation: Option<String>,
    /// The path of the transcript.
    transcript: Option<String>,
}

pub(super) struct Attempt {
    pub answer: Answer,
    /// The conversation to go on with, if a limit or an outage ended it after the model had done some work.
    pub cut_short: Option<Conversation>,
}

/// With `resumed`, the agent is only told to go on, since that conversation has the call's prompt already.
pub(super) async fn run(
    session: &Session,
    call: &Call<'_>,
    choice: &Choice,
    resumed: Option<&Conversation>,
) -> Result<Attempt> {
    let engine = choice.engine;
    let conversation = match resumed.or(call.conversation.as_ref()) {
        Some(conversation) if conversation.engine == engine => {
            Some(&meter::up_to_date(session, call, conversation).await)
        }
        _ => None,
    };
    let Invocation { mut spec, preamble, is_structured, own_insertions, mut client, .. } =
        prepare(session, call, choice, conversation).await?;
    let instructions = take_instructions(session, call)?;
    // A preamble puts the role into the prompt itself.
    let role_prompt = call.role_prompt.filter(|_| preamble.is_none());
    let prompt = match resumed {
        Some(_) => whole_prompt(Prompt::new(include_str!("../../../prompts/roles/continue.md")), None, &instructions),
        None => whole_prompt(call.prompt.clone(), preamble, &instructions),
    };
    let model = choice.model.clone();
    session.emit(&call.scope, Event::AgentStarted { role: call.role, engine, model, prompt_bytes: prompt.len() });
    let recorder = Recorder::begin(session, call.role, role_prompt, &prompt);

    let began = session.host().now();
    let mut transcript =
        Transcript::new(engines::engine(engine), is_structured, session.host().local_now(), conversation);
    match &mut client {
        Some(client) => client.start(Some(prompt), &mut transcript),
        None => spec.stdin = Some(prompt.into_bytes()),
    }
    let permissions = Permissions::new(session, call, client);
    let ended = supervise(session, call, engine, &spec, &permissions, transcript, recorder).await;
    take_out(session, &own_insertions)?;
    let were_heard = ended.outcome.is_ok() || call.is_settled.is_some_and(|is_settled| is_settled());
    return_instructions(session, instructions, were_heard)?;
    report(session, call, choice, &ended, session.host().since(began))?;

    let mut spent = conversation.map(|conversation| conversation.spent).unwrap_or_default();
    spent += ended.usage;
    if let Some(conversation) = conversation {
        session.caches.borrow_mut().spent_in_conversation.insert(conversation.id.clone(), spent);
    }
    let with_id = |id: String| Conversation { engine, id, spent };
    let (finished, cut_short) = match &ended.outcome {
        Ok(reply) => (reply.conversation.clone(), None),
        Err(failure) if failure.kind.is_outage() => (None, ended.worked_in.or(resumed.map(|it| it.id.clone()))),
        Err(_) => (None, None),
    };
    let answer = Answer { outcome: ended.outcome, conversation: finished.map(with_id) };
    Ok(Attempt { answer, cut_short: cut_short.map(with_id) })
}

async fn prepare(
    session: &Session,
    call: &Call<'_>,
    choice: &Choice,
    conversation: Option<&Conversation>,
) -> Result<Invocation> {
    let agents = &session.settings.agents;
    let major_version = major_version(session, choice.engine).await?;
    let guard = Guard::new(session, call).hook_command()?;
    let mut invocation = engines::engine(choice.engine).invocation(&Request {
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
    spec.works_through_descendants = true;
    if session.settings.sandbox.is_on {
        // As root, claude works without asking only when it is told this.
        spec.env("IS_SANDBOX", "1");
    }
    spec.needs = confinement::needs(session, call, choice, Guard::new(session, call).mailbox()?);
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
fn take_out(session: &Session, insertions: &[(PathBuf, &str)]) -> Result<()> {
    for (file, insertion) in insertions {
        let file = &session.host().reachable(file, file);
        if let Some(text) = std::fs::read_to_string(file).ok().filter(|text| text.contains(insertion)) {
            files::replace(file, text.replacen(insertion, "", 1).as_bytes())?;
        }
    }
    Ok(())
}

fn whole_prompt(prompt: Prompt, preamble: Option<String>, instructions: &[Instruction]) -> String {
    let texts = instructions.iter().map(|instruction| &instruction.text);
    let prompt = prompt.list("Instructions from the user, sent during this run", texts);
    match preamble {
        Some(preamble) => format!("{preamble}\n\n---\n\n{}", prompt.text()),
        None => prompt.text().to_owned(),
    }
}

async fn supervise(
    session: &Session,
    call: &Call<'_>,
    engine: EngineKind,
    spec: &Spec,
    permissions: &Permissions<'_>,
    transcript: Transcript,
    mut recorder: Recorder<'_>,
) -> Ended {
    let shared_transcript = RefCell::new(transcript);
    let meter = Meter::new(session, call, engine, &shared_transcript);
    let mut pass_on = |transcript: &mut Transcript| {
        for activity in transcript.activities.drain(..) {
            recorder.note(&activity);
            show(session, call, activity);
        }
    };
    let mut on_line = |stream, line: &str| {
        let mut transcript = shared_transcript.borrow_mut();
        // A reset such as "in 3 hours" counts from when it was printed.
        if transcript.now.timestamp().as_second() != session.host().now().as_second() {
            transcript.now = session.host().local_now();
        }
        permissions.read(stream, line, &mut transcript);
        pass_on(&mut transcript);
        let progress = transcript.progress;
        drop(transcript);
        meter.charge();
        progress
    };
    let guard = Guard::new(session, call);
    let end = tokio::select! {
        end = session.host().run(spec, &mut on_line) => end,
        never = guard.attend() => match never {},
        never = permissions.attend(&shared_transcript) => match never {},
        never = meter.attend(spec) => match never {},
        never = confinement::attend(session, call) => match never {},
    };
    confinement::close(session, call);
    if let Ok(end) = end {
        permissions.close(end, &mut shared_transcript.borrow_mut());
        pass_on(&mut shared_transcript.borrow_mut());
    }
    guard.settle(Duration::ZERO).await;
    let usage = meter.close().await;
    let transcript = shared_transcript.into_inner();
    let conversation = transcript.conversation();
    let worked_in = transcript.conversation_with_work();
    let outcome = match &end {
        Ok(end) => masked(session, transcript.outcome(*end)),
        Err(error) => {
            Err(Failure::new(FailureKind::Misconfigured, cannot_start(&session.settings, engine, error).message))
        }
    };
    let transcript = recorder.end(&outcome);
    Ended { end: end.ok(), outcome, usage, worked_in, conversation, transcript }
}

/// Counts and announces the call. It fails if the call was interrupted.
fn report(session: &Session, call: &Call<'_>, choice: &Choice, ended: &Ended, took: Duration) -> Result<()> {
    let Usage { tokens, cost_usd } = ended.usage;
    let has_replied = ended.outcome.is_ok();
    session.update(|checkpoint| {
        checkpoint.ledger.calls += 1;
        checkpoint.ledger.replies += u64::from(has_replied);
        checkpoint.ledger.calls_without_cost += u64::from(cost_usd.is_none() && (has_replied || tokens > 0));
    })?;
    let is_interrupted = ended.end == Some(End::Interrupted);
    let message = match &ended.outcome {
        Ok(reply) => clip_start(reply.text.trim(), 2000).into_owned(),
        Err(_) if is_interrupted => "interrupted".into(),
        Err(failure) => failure.message.clone(),
    };
    let finished = Event::AgentFinished {
        role: call.role,
        engine: choice.engine,
        model: choice.model.clone(),
        failure: ended.outcome.as_ref().err().map(|failure| failure.kind),
        message,
        seconds: took.as_secs_f64(),
        tokens,
        cost_usd,
        session: ended.conversation.clone(),
        transcript: ended.transcript.clone(),
    };
    session.emit(&call.scope, finished);
    report_config_change(session);
    if is_interrupted {
        session.host().interrupt.check()?;
    }
    if let Some(end) = ended.end.filter(|end| has_replied && !end.succeeded()) {
        let text = format!("the {} gave its reply and then {}", call.role, end.words());
        session.emit(&call.scope, Event::Warning { text });
    }
    Ok(())
}

/// The config is read once, so that no agent can change the rules in mid-run.
fn report_config_change(session: &Session) {
    let Some(file) = &session.settings.file else { return };
    let fingerprint = files::fingerprint(file);
    if session.caches.borrow().config_fingerprint != fingerprint {
        session.caches.borrow_mut().config_fingerprint = fingerprint;
        session.warn(format!("{} has changed; this run keeps the settings that it started with", file.display()));
    }
}

/// The instructions from `tell` that no other call in flight has taken.
fn take_instructions(session: &Session, call: &Call<'_>) -> Result<Vec<Instruction>> {
    if !call.takes_instructions {
        return Ok(Vec::new());
    }
    let mut instructions = session.store().instructions()?;
    let in_use = &mut session.caches.borrow_mut().instructions_in_use;
    instructions.retain(|instruction| in_use.insert(instruction.path.clone()));
    Ok(instructions)
}

/// An instruction that no agent has acted on goes into the next prompt.
fn return_instructions(session: &Session, instructions: Vec<Instruction>, were_heard: bool) -> Result<()> {
    for instruction in instructions {
        session.caches.borrow_mut().instructions_in_use.remove(&instruction.path);
        if were_heard {
            session.info(format!("passed on: {}", clip(&one_line(&instruction.text), 200)));
            files::remove(&instruction.path)?;
        }
    }
    Ok(())
}

/// Masks secrets in the outcome, and applies the user's own error patterns.
fn masked(session: &Session, mut outcome: Outcome) -> Outcome {
    match &mut outcome {
        Ok(reply) => reply.text = session.secrets.mask(&reply.text).into_owned(),
        Err(failure) => {
            let patterns = &session.settings.agents.error_patterns;
            if let Some((_, kind)) = patterns.iter().find(|(pattern, _)| pattern.is_match(&failure.message)) {
                failure.kind = *kind;
                failure.resets_at =
                    failure.resets_at.or(reset_time::find(&failure.message, &session.host().local_now()));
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
        Activity::Tool { name, detail, .. } => {
            let text = format!("{name} {}", brief(&detail, 160));
            if call.records_commands {
                session.emit(&call.scope, Event::CommandRun { tool: name, detail: brief(&detail, 2000) });
            }
            (OutputKind::Tool, text)
        }
        Activity::ToolResult(_) => return,
        Activity::ToolError(error) => (OutputKind::Text, format!("tool error: {}", brief(&error, 200))),
        Activity::Notice(text) => (OutputKind::Text, format!("({})", brief(&text, 400))),
        Activity::Diagnostic(text) => (OutputKind::Diagnostic, brief(&text, 2000)),
    };
    session.emit(&call.scope, Event::Output { kind, text });
}
