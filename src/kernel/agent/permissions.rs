//! Puts the tool calls of an agent that speaks the Agent Client Protocol before the guard.

use std::cell::RefCell;
use std::convert::Infallible;
use std::path::PathBuf;

use tokio::sync::Notify;

use super::call::Call;
use super::guard::Guard;
use super::guard_hook::{Hook, refusal};
use crate::engines::Transcript;
use crate::engines::acp::{Client, GuardQuestion};
use crate::host::process::{End, Stream};
use crate::host::terminal;
use crate::kernel::session::Session;
use crate::model::outcome::{Failure, FailureKind};

/// For an engine that has no client, this only passes lines on to the transcript.
pub(super) struct Permissions<'a> {
    client: RefCell<Option<Client>>,
    pub guard: Guard<'a>,
    hook: Hook,
    has_question: Notify,
}

impl<'a> Permissions<'a> {
    pub fn new(session: &Session, call: &Call<'_>, guard: Guard<'a>, client: Option<Client>) -> Self {
        let allow = session.settings.guard.allow.clone();
        Self {
            client: RefCell::new(client),
            guard,
            hook: Hook { project: call.directory.clone(), mailbox: PathBuf::new(), is_attended: false, allow },
            has_question: Notify::new(),
        }
    }

    pub fn read(&self, stream: Stream, line: &str, transcript: &mut Transcript) {
        let mut client = self.client.borrow_mut();
        let Some(client) = client.as_mut() else { return transcript.read(stream, line) };
        client.read(stream, line, transcript);
        if client.has_questions() {
            self.has_question.notify_one();
        }
    }

    /// Runs beside the agent, and answers its questions in turn.
    pub async fn attend(&self, transcript: &RefCell<Transcript>) -> Infallible {
        loop {
            let Some(question) = self.next_question() else {
                self.has_question.notified().await;
                continue;
            };
            if !question.is_awaited() {
                self.judge_afterwards(&question, &mut transcript.borrow_mut());
                continue;
            }
            let mut objection = self.objection(&question);
            if let Some(raised) = &objection
                && self.guard.decide(raised, terminal::BRIEFLY).await
            {
                objection = None;
            }
            if let Some(client) = self.client.borrow_mut().as_mut() {
                client.answer(question, objection.as_deref().map(refusal));
            }
        }
    }

    /// The process has ended, perhaps before all that it did was judged.
    pub fn close(&self, end: End, transcript: &mut Transcript) {
        if let Some(client) = self.client.borrow_mut().as_mut() {
            client.close(end, transcript);
        }
        while let Some(question) = self.next_question() {
            if !question.is_awaited() {
                self.judge_afterwards(&question, transcript);
            }
        }
    }

    fn next_question(&self) -> Option<GuardQuestion> {
        self.client.borrow_mut().as_mut()?.next_question()
    }

    fn objection(&self, question: &GuardQuestion) -> Option<String> {
        let unchecked = |error| Some(format!("a call that it could not check ({error})"));
        question.descriptions.iter().find_map(|call| self.hook.objection_to(call).unwrap_or_else(unchecked))
    }

    /// The guard cannot hold back an agent that does not ask, so such an agent gets no second chance to do harm.
    fn judge_afterwards(&self, question: &GuardQuestion, transcript: &mut Transcript) {
        if let Some(objection) = self.objection(question)
            && let Some(client) = self.client.borrow_mut().as_mut()
        {
            let message = format!(
                "the agent did not ask first, so the guard could not block {objection}; \
                 make it ask, in its own settings or with `permissionMode`"
            );
            client.abort(Failure::new(FailureKind::Misconfigured, message), transcript);
        }
    }
}
