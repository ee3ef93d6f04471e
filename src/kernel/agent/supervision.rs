//! Follows an agent's process to its end: shows and records what it prints, answers it, and charges what it spends.

use std::cell::RefCell;
use std::time::Duration;

use super::call::Call;
use super::confinement::{self, Records};
use super::meter::Meter;
use super::permissions::Permissions;
use super::program::cannot_start;
use super::recorder::Recorder;
use crate::engines::{self, Activity, Transcript};
use crate::formats::plain_text::{clip, one_line};
use crate::formats::reset_time;
use crate::host::off_thread;
use crate::host::process::{End, Spec};
use crate::kernel::session::Session;
use crate::model::engine::EngineKind;
use crate::model::event::{Event, OutputKind};
use crate::model::outcome::{Failure, FailureKind, Outcome, Usage};

/// What became of the process.
pub(super) struct Ended {
    /// It is `None` if the program could not be started.
    pub end: Option<End>,
    pub outcome: Outcome,
    pub usage: Usage,
    /// The id of the conversation, if the model did anything in it.
    pub worked_in: Option<String>,
    /// The id of the conversation in any case.
    pub conversation: Option<String>,
    /// The path of the transcript.
    pub transcript: Option<String>,
}

pub(super) async fn supervise(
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
    let end = tokio::select! {
        end = session.host().run(spec, &mut on_line) => end,
        never = permissions.guard.attend() => match never {},
        never = permissions.attend(&shared_transcript) => match never {},
        never = meter.attend(spec) => match never {},
        never = confinement::attend(session, call) => match never {},
    };
    confinement::close(session, call);
    if let Ok(end) = end {
        permissions.close(end, &mut shared_transcript.borrow_mut());
        pass_on(&mut shared_transcript.borrow_mut());
    }
    permissions.guard.settle(Duration::ZERO).await;
    let usage = meter.close().await;
    let transcript = shared_transcript.into_inner();
    let conversation = transcript.conversation();
    let worked_in = transcript.conversation_with_work();
    let mut outcome = match &end {
        Ok(end) => masked(session, confinement::explain(session, spec, worked_in.is_some(), transcript.outcome(*end))),
        Err(error) => {
            Err(Failure::new(FailureKind::Misconfigured, cannot_start(&session.settings, engine, error).message))
        }
    };
    if let Ok(reply) = &mut outcome
        && call.keeps_conversation
        && reply.context_used.is_none()
    {
        reply.context_used = recorded_context(session, call, engine, conversation.clone()).await;
    }
    let transcript = recorder.end(&outcome);
    Ended { end: end.ok(), outcome, usage, worked_in, conversation, transcript }
}

async fn recorded_context(session: &Session, call: &Call<'_>, engine: EngineKind, id: Option<String>) -> Option<f64> {
    let (records, id) = (Records::of(session, call, engine)?, id?);
    off_thread(move || records.read(|path| engines::engine(engine).recorded_context(path, &id))).await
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
