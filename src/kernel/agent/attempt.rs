//! One attempt at a call: its prompt, its process, and what is counted and announced afterwards.

use std::time::Duration;

use anyhow::Result;

use super::call::{Answer, Call};
use super::guard::Guard;
use super::meter;
use super::permissions::Permissions;
use super::preparation::{prepare, take_out};
use super::prompt::Prompt;
use super::recorder::Recorder;
use super::supervision::{Ended, supervise};
use crate::config::Choice;
use crate::engines::{self, Conversation, Invocation, Transcript};
use crate::formats::plain_text::{clip, clip_start, one_line};
use crate::host::process::End;
use crate::kernel::session::Session;
use crate::model::event::Event;
use crate::model::outcome::Usage;
use crate::store::control::Instruction;
use crate::store::files;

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
    let guard = Guard::open(session, call)?;
    let Invocation { mut spec, preamble, is_structured, own_edits, mut client, .. } =
        prepare(session, call, choice, conversation, &guard).await?;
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
    let permissions = Permissions::new(session, call, guard, client);
    let ended = supervise(session, call, engine, &spec, &permissions, transcript, recorder).await;
    take_out(session, &own_edits)?;
    let were_heard = ended.outcome.is_ok() || call.is_settled();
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

fn whole_prompt(prompt: Prompt, preamble: Option<String>, instructions: &[Instruction]) -> String {
    let texts = instructions.iter().map(|instruction| &instruction.text);
    let prompt = prompt.list("Instructions from the user, sent during this run", texts);
    match preamble {
        Some(preamble) => format!("{preamble}\n\n---\n\n{}", prompt.text()),
        None => prompt.text(),
    }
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
