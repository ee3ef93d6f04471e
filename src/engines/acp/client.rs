//! Leads one agent through one call. It reads lines and sends lines, and never waits.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AuthenticateRequest, CancelNotification, ClientCapabilities, ClientSessionCapabilities, Implementation,
    InitializeRequest, InitializeResponse, LoadSessionRequest, NewSessionRequest, NewSessionResponse, Notice,
    NoticeCapabilities, NoticeSeverity, PromptRequest, PromptResponse, RequestPermissionOutcome,
    RequestPermissionRequest, RequestPermissionResponse, ResumeSessionRequest, SessionId, SessionNotification,
    SessionUpdate, SetSessionConfigOptionRequest, SetSessionModeRequest, StopReason,
};
use agent_client_protocol::{
    Error, ErrorCode, JsonRpcMessage, RawJsonRpcError, RawJsonRpcMessage, RawJsonRpcParams, RawJsonRpcRequest,
    RawJsonRpcResponse, UntypedMessage,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::choices::{Choices, Step, Wishes};
use super::complaints::Complaints;
use super::login::Login;
use super::permission::{self, GuardQuestion, OpenRequest, Rules};
use super::turn::{self, Turn};
use super::wire::{Wire, id_of_damaged_request};
use crate::engines::fields::text;
use crate::engines::opencode_errors;
use crate::engines::request::Request;
use crate::engines::transcript::{Activity, Transcript};
use crate::formats::error_text::is_banner;
use crate::formats::plain_text::{clip, clip_start, one_line};
use crate::host::dialogue::Dialogue;
use crate::host::process::{End, Progress, Stream};
use crate::model::outcome::{Failure, FailureKind};

/// How often in one call an agent that stops at a refusal is told to go on.
const MOST_REMINDERS: u32 = 10;
/// These are the names that agents give themselves in answer to `initialize`.
const OPENCODE: &str = "OpenCode";
const GEMINI: &str = "gemini-cli";
const QWEN: &str = "qwen-code";

/// The response that the client is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Stage {
    Initializing,
    LoggingIn,
    OpeningSession,
    Choosing,
    Prompting,
    Ended,
}

pub struct Client {
    wire: Wire,
    stage: Stage,
    directory: PathBuf,
    /// Without a prompt, the call ends as soon as a session is ready.
    prompt: Option<String>,
    /// From the start this is the session to continue, if there is one.
    session: Option<SessionId>,
    agent_name: String,
    can_resume: bool,
    can_continue: bool,
    login: Login,
    choices: Choices,
    rules: Rules,
    turn: Turn,
    questions: VecDeque<GuardQuestion>,
    /// Why the last tool call was refused, for as long as the agent has not spoken since.
    unheeded_refusal: Option<String>,
    reminders: u32,
    complaints: Complaints,
    /// The kind of failure with which the agent has answered the prompt.
    failed_with: Option<FailureKind>,
    /// Whether the session may lack the prompt, so that it is no use to continue it.
    is_prompt_lost: bool,
}

impl Client {
    pub(super) fn new(request: &Request<'_>, wishes: Wishes, dialogue: Arc<Dialogue>) -> Self {
        Self {
            wire: Wire::new(dialogue),
            stage: Stage::Initializing,
            directory: request.directory.to_owned(),
            prompt: None,
            session: request.conversation.map(|conversation| conversation.id.clone().into()),
            agent_name: String::new(),
            can_resume: false,
            can_continue: false,
            login: Login::new(request.options.auth_method.clone()),
            choices: Choices::new(wishes),
            rules: Rules::of(request),
            turn: Turn::default(),
            questions: VecDeque::new(),
            unheeded_refusal: None,
            reminders: 0,
            complaints: Complaints::default(),
            failed_with: None,
            is_prompt_lost: false,
        }
    }

    pub fn start(&mut self, prompt: Option<String>, transcript: &mut Transcript) {
        self.prompt = prompt;
        let us = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        // Without notices, an agent mixes its own news into the model's words.
        let session = ClientSessionCapabilities::new().notices(NoticeCapabilities::new());
        let abilities = ClientCapabilities::new().session(session);
        self.wire.request(&InitializeRequest::new(ProtocolVersion::V1).client_info(us).client_capabilities(abilities));
        // This shortens the wait for a program that does not speak the protocol.
        transcript.troubled(self.silence());
        self.report(transcript);
    }

    pub fn read(&mut self, stream: Stream, line: &str, transcript: &mut Transcript) {
        match stream {
            Stream::Stderr if self.agent_name == OPENCODE => opencode_errors::diagnose(line, transcript),
            Stream::Stderr => {
                transcript.read(stream, line);
                self.hear(line, transcript);
            }
            Stream::Stdout => self.read_message(line, transcript),
        }
        transcript.update_progress();
    }

    pub fn next_question(&mut self) -> Option<GuardQuestion> {
        self.questions.pop_front()
    }

    pub fn has_questions(&self) -> bool {
        !self.questions.is_empty()
    }

    /// Lets the call of `question` run, unless there is a `refusal`, which is in words for the agent.
    pub fn answer(&mut self, question: GuardQuestion, refusal: Option<String>) {
        if let Some(request) = question.request {
            self.answer_request(request, refusal);
        }
    }

    /// Ends the call for a reason of the caller's, whatever the agent has replied.
    pub fn abort(&mut self, failure: Failure, transcript: &mut Transcript) {
        self.failed_with = Some(failure.kind);
        transcript.failed(failure.clone());
        transcript.gave_up(failure);
        self.stage = Stage::Ended;
        self.report(transcript);
    }

    /// Takes in that the process has ended. Only now has all that it wrote to stderr been read.
    pub fn close(&mut self, end: End, transcript: &mut Transcript) {
        self.turn.end_message(transcript);
        if self.stage < Stage::Prompting {
            let failure = self.failure_to_start(end, transcript);
            return self.fail(failure, transcript);
        }
        let Some(stated) = self.complaints.failure(transcript) else { return };
        let explains_more = match self.failed_with {
            Some(FailureKind::Unknown) => true,
            Some(FailureKind::RateLimit) => stated.kind == FailureKind::UsageLimit,
            Some(_) => false,
            None => self.stage == Stage::Prompting && matches!(end, End::Silent(_)),
        };
        if explains_more {
            transcript.failed(stated);
            transcript.reply.conversation.take_if(|_| self.is_prompt_lost);
        }
    }

    fn failure_to_start(&self, end: End, transcript: &Transcript) -> Failure {
        if matches!(end, End::TimedOut(_) | End::Silent(_)) {
            let limit = self.complaints.failure(transcript).filter(|stated| stated.kind == FailureKind::UsageLimit);
            return limit.unwrap_or_else(|| self.silence());
        }
        let words = one_line(&self.complaints.text());
        let failure = transcript.explain(&words, None);
        if failure.kind != FailureKind::Unknown {
            return failure;
        }
        let message = format!("the agent {} before it took the prompt: {}", end.words(), clip_start(&words, 1000));
        Failure { message: message.trim_end_matches([':', ' ']).to_owned(), ..failure }
    }

    /// What it means if the agent never answers at this stage, before the prompt.
    fn silence(&self) -> Failure {
        let (kind, message) = match self.stage {
            Stage::Initializing => (
                FailureKind::NotStarted,
                "the agent did not answer `initialize`; its arguments must make it speak the Agent Client Protocol",
            ),
            Stage::LoggingIn => {
                (FailureKind::Auth, "the agent did not answer `authenticate`, and may wait for a person")
            }
            _ => (FailureKind::NotStarted, "the agent did not open its session"),
        };
        Failure::new(kind, message)
    }

    /// Ends the call. An agent that has not seen the prompt cannot have failed because of the task.
    fn fail(&mut self, mut failure: Failure, transcript: &mut Transcript) {
        use FailureKind::{Auth, Credit, Misconfigured, NotStarted, Unknown};
        let is_explained = matches!(failure.kind, Auth | Credit | Misconfigured)
            || (failure.kind.is_outage() && failure.kind != NotStarted);
        if self.stage == Stage::Prompting {
            self.failed_with = Some(failure.kind);
        } else if !is_explained {
            // The earlier session may be what fails, and after this kind the caller tries a new one.
            let is_continuing = self.stage == Stage::OpeningSession && self.session.is_some();
            failure.kind = if is_continuing { Unknown } else { NotStarted };
        }
        transcript.failed(failure);
        self.end();
    }

    /// Takes in words of the program's own. After a usage limit it may wait in silence for hours.
    fn hear(&mut self, words: &str, transcript: &mut Transcript) {
        self.complaints.add(words);
        let may_be_waiting = self.stage == Stage::Prompting && transcript.progress == Progress::Working;
        if may_be_waiting && transcript.explain(words, None).kind == FailureKind::UsageLimit {
            transcript.troubled(transcript.explain(words, None));
        }
    }

    /// The agent is at work, so what it has complained of is past. What it says once it is cancelled is no work.
    fn went_on(&mut self, transcript: &mut Transcript) {
        if !self.wire.dialogue.was_asked_to_stop() {
            self.complaints = Complaints::default();
            transcript.went_on();
        }
    }

    fn report(&self, transcript: &mut Transcript) {
        transcript.update_progress();
        self.wire.dialogue.report(transcript.progress);
    }

    fn read_message(&mut self, line: &str, transcript: &mut Transcript) {
        match serde_json::from_str(line) {
            Ok(RawJsonRpcMessage::Request(request)) => self.read_request(request, transcript),
            Ok(RawJsonRpcMessage::Response(response)) => self.read_response(response, transcript),
            Ok(RawJsonRpcMessage::Notification(notification)) => {
                if SessionNotification::matches_method(&notification.method)
                    && let Some(notification) = parameters(notification.params)
                {
                    self.read_update(notification, transcript);
                }
            }
            // Half a message may hold tool output, which must never be read as an error.
            Err(_) if line.trim_start().starts_with('{') => {
                transcript.show(Activity::Diagnostic(clip(line, 200).into_owned()));
                if let Some(id) = id_of_damaged_request(line) {
                    self.wire.refuse(id, Error::invalid_request());
                }
            }
            Err(_) => {
                transcript.diagnostic(line);
                self.hear(line, transcript);
            }
        }
    }

    fn read_response(&mut self, response: RawJsonRpcResponse, transcript: &mut Transcript) {
        let (id, answer) = match response {
            RawJsonRpcResponse::Result { id, result } => (id, Ok(result)),
            RawJsonRpcResponse::Error { id, error } => (id, Err(error)),
        };
        if !self.wire.is_awaited(&id) {
            return;
        }
        if self.stage == Stage::Prompting {
            self.turn.end(answer.as_ref().unwrap_or(&Value::Null), transcript);
        }
        // Whatever an agent answers once it has been cancelled, the call ends for the reason that we had.
        if self.stage == Stage::Ended || self.wire.dialogue.was_asked_to_stop() {
            return self.wire.dialogue.close();
        }
        transcript.went_on();
        let advanced = match answer {
            Ok(result) => self.advance(result, transcript),
            Err(error) => self.read_error(&error, transcript),
        };
        if let Err(failure) = advanced {
            self.fail(failure, transcript);
        }
    }

    fn advance(&mut self, result: Value, transcript: &mut Transcript) -> Result<(), Failure> {
        match self.stage {
            Stage::Initializing => {
                self.meet(understand(result, "initialize")?)?;
                self.open_session()
            }
            Stage::LoggingIn => self.open_session(),
            Stage::OpeningSession | Stage::Choosing => {
                self.choices.note(&result);
                let session = match self.session.clone() {
                    Some(session) => session,
                    None => understand::<NewSessionResponse>(result, "session/new")?.session_id,
                };
                if self.can_continue {
                    transcript.in_conversation(&json!(session));
                }
                self.session = Some(session.clone());
                self.choose_or_prompt(session, transcript)
            }
            Stage::Prompting => {
                let response: PromptResponse = understand(json!({"stopReason": result["stopReason"]}), "the prompt")?;
                self.complaints.add_texts_in(&result["_meta"]);
                self.end_turn(response.stop_reason, transcript)
            }
            Stage::Ended => Ok(()),
        }
    }

    fn meet(&mut self, agent: InitializeResponse) -> Result<(), Failure> {
        if agent.protocol_version != ProtocolVersion::V1 {
            let message = format!("the agent speaks version {} of the protocol, not 1", agent.protocol_version);
            return Err(Failure::new(FailureKind::Misconfigured, message));
        }
        self.agent_name = agent.agent_info.map(|info| info.name).unwrap_or_default();
        self.can_resume = agent.agent_capabilities.session_capabilities.resume.is_some();
        self.can_continue = self.can_resume || agent.agent_capabilities.load_session;
        self.login.note(&agent.auth_methods);
        Ok(())
    }

    fn open_session(&mut self) -> Result<(), Failure> {
        self.stage = Stage::OpeningSession;
        match self.session.clone() {
            None => self.wire.request(&NewSessionRequest::new(&self.directory)),
            // Loading does the same, but replays the whole session first.
            Some(session) if self.can_resume => self.wire.request(&ResumeSessionRequest::new(session, &self.directory)),
            Some(session) if self.can_continue => self.wire.request(&LoadSessionRequest::new(session, &self.directory)),
            Some(_) => return Err(Failure::new(FailureKind::Unknown, "the agent can no longer continue a session")),
        }
        Ok(())
    }

    fn choose_or_prompt(&mut self, session: SessionId, transcript: &mut Transcript) -> Result<(), Failure> {
        self.stage = Stage::Choosing;
        match self.choices.next_step()? {
            Some(Step::SetOption { id, value }) => {
                self.wire.request(&SetSessionConfigOptionRequest::new(session, id, value.as_str()));
            }
            Some(Step::SetMode(mode)) => self.wire.request(&SetSessionModeRequest::new(session, mode)),
            Some(Step::SetModel(model)) => {
                let params = json!({"sessionId": session, "modelId": model});
                self.wire.request(&UntypedMessage { method: "session/set_model".into(), params });
            }
            Some(Step::Notice(notice)) => {
                transcript.show(Activity::Notice(notice));
                return self.choose_or_prompt(session, transcript);
            }
            None => match self.prompt.take() {
                Some(prompt) => self.send_prompt(session, prompt),
                None => self.complete(transcript),
            },
        }
        Ok(())
    }

    fn send_prompt(&mut self, session: SessionId, prompt: String) {
        self.stage = Stage::Prompting;
        self.complaints = Complaints::default();
        self.wire.set_stop_request(&CancelNotification::new(session.clone()));
        self.wire.request(&PromptRequest::new(session, vec![prompt.into()]));
    }

    fn end_turn(&mut self, reason: StopReason, transcript: &mut Transcript) -> Result<(), Failure> {
        // Some agents take a refusal for an order to stop.
        if matches!(reason, StopReason::EndTurn | StopReason::Cancelled)
            && let Some((refusal, session)) = self.unheeded_refusal.take().zip(self.session.clone())
        {
            if self.reminders == MOST_REMINDERS {
                return Err(Failure::new(FailureKind::Denied, "the agent kept stopping at calls that were refused"));
            }
            self.reminders += 1;
            self.send_prompt(session, format!("{refusal}\n\n{}", include_str!("../../../prompts/roles/refused.md")));
            return Ok(());
        }
        let (kind, message) = match reason {
            StopReason::EndTurn => return self.finish(transcript),
            StopReason::Refusal => return Err(self.refusal(transcript)),
            StopReason::MaxTokens => (FailureKind::Truncated, "the reply reached the output limit"),
            StopReason::MaxTurnRequests => (FailureKind::EngineCap, "the agent reached its own limit on requests"),
            _ => (FailureKind::Unknown, "the agent cancelled its own work"),
        };
        Err(Failure::new(kind, message))
    }

    /// The text of the turn, if nothing shows that a model was reached: no tool was called, and no token was spent.
    fn programs_text(&self, transcript: &Transcript) -> Option<String> {
        (!self.turn.has_called_a_tool && transcript.usage.tokens == 0).then(|| transcript.reply.text.clone())
    }

    /// Some agents end their turn as usual when they could not work at all.
    fn finish(&mut self, transcript: &mut Transcript) -> Result<(), Failure> {
        let banner = self.programs_text(transcript).filter(|text| is_banner(text));
        if let Some(failure) = banner.map(|text| transcript.explain(&text, None)) {
            transcript.reply.conversation = None;
            return Err(failure);
        }
        if !transcript.has_worked() {
            return Err(Failure::new(FailureKind::Unknown, "the agent ended its turn without a word or a tool call"));
        }
        if let Some(failure) = self.complaints.failure(transcript).filter(|_| self.complaints.has_error) {
            return Err(failure);
        }
        self.complete(transcript);
        Ok(())
    }

    fn refusal(&mut self, transcript: &Transcript) -> Failure {
        // The protocol lets an agent drop a refused prompt from its session.
        self.is_prompt_lost = true;
        let banner = || Some(transcript.reply.text.clone()).filter(|text| is_banner(text));
        let Some(text) = self.programs_text(transcript).or_else(banner).filter(|text| !text.is_empty()) else {
            return Failure::new(FailureKind::Unknown, "the model refused to go on");
        };
        self.complaints.add(&text);
        Failure::new(FailureKind::Unknown, format!("the agent refused: {}", one_line(&clip(&text, 1000))))
    }

    fn complete(&mut self, transcript: &mut Transcript) {
        transcript.completed();
        self.end();
    }

    /// An agent exits at the end of its input.
    fn end(&mut self) {
        self.stage = Stage::Ended;
        self.wire.dialogue.close();
    }

    fn read_error(&mut self, error: &RawJsonRpcError, transcript: &mut Transcript) -> Result<(), Failure> {
        let data = error.data.value().unwrap_or(&Value::Null);
        let details = [data, &data["details"], &data["message"]].into_iter().find_map(Value::as_str);
        let message = match details.filter(|details| !error.message.contains(details)) {
            Some(details) => format!("{}: {details}", error.message),
            None => error.message.clone(),
        };
        let message = message.strip_prefix("Internal error: ").unwrap_or(&message);
        if self.stage == Stage::Prompting && self.agent_name == OPENCODE && data["errorName"].is_string() {
            opencode_errors::read_error(&json!({"type": text(&data["errorName"]), "message": message}), transcript);
            self.end();
            return Ok(());
        }
        self.complaints.add_texts_in(data);
        // gemini passes on the provider's HTTP status as the code, and gives 500 to any error that has none.
        let http_status = u64::try_from(error.code).ok().filter(|code| (400..600).contains(code) && *code != 500);
        let mut failure = transcript.explain(message, http_status);
        if failure.kind == FailureKind::Unknown && ErrorCode::from(error.code) == ErrorCode::AUTH_REQUIRED {
            failure.kind = FailureKind::Auth;
        }
        match self.stage {
            Stage::OpeningSession if failure.kind == FailureKind::Auth => self.log_in(failure, transcript),
            Stage::LoggingIn if !failure.kind.is_outage() => Err(Failure { kind: FailureKind::Auth, ..failure }),
            _ => Err(failure),
        }
    }

    /// It is done only on demand, since a needless login can open a browser.
    fn log_in(&mut self, mut demand: Failure, transcript: &mut Transcript) -> Result<(), Failure> {
        let Some(method) = self.login.method() else {
            demand.message.extend(self.login.advice().map(|advice| format!(" ({advice})")));
            return Err(demand);
        };
        self.wire.request(&AuthenticateRequest::new(method.to_owned()));
        self.login.is_tried = true;
        self.stage = Stage::LoggingIn;
        transcript.troubled(self.silence());
        Ok(())
    }

    fn read_notice(&mut self, notice: &Notice, transcript: &mut Transcript) {
        let words = format!("{} {}", notice.title, notice.description.as_deref().unwrap_or_default());
        transcript.show(Activity::Notice(words.trim_end().to_owned()));
        self.complaints.has_error |= notice.severity == NoticeSeverity::Error;
        if notice.severity != NoticeSeverity::Info {
            self.hear(&words, transcript);
        }
    }

    fn read_update(&mut self, notification: SessionNotification, transcript: &mut Transcript) {
        // What comes before the prompt is the replay of an earlier call.
        if self.stage != Stage::Prompting || self.session.as_ref() != Some(&notification.session_id) {
            return;
        }
        let tool = match notification.update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                if self.turn.read_chunk(&chunk, transcript) {
                    self.unheeded_refusal = None;
                    self.went_on(transcript);
                }
                return;
            }
            SessionUpdate::AgentThoughtChunk(chunk) if self.agent_name == GEMINI => {
                turn::read_gemini_thought(turn::text_of(&chunk.content).unwrap_or_default(), transcript);
                // gemini erases a cancelled turn from its session, and this one is to be continued after the limit.
                if transcript.progress == Progress::Hopeless {
                    self.wire.dialogue.set_stop_request(None);
                }
                return;
            }
            SessionUpdate::Notice(notice) => return self.read_notice(&notice, transcript),
            SessionUpdate::UsageUpdate(usage) => return turn::read_usage(&usage, transcript),
            SessionUpdate::ToolCall(call) => call.into(),
            SessionUpdate::ToolCallUpdate(update) => update,
            _ => return,
        };
        self.went_on(transcript);
        if let Some(unasked) = self.turn.read_tool(tool, transcript)
            && self.needs_our_guard()
        {
            self.questions.push_back(GuardQuestion { descriptions: permission::describe(&unasked), request: None });
        }
    }

    fn needs_our_guard(&self) -> bool {
        self.rules.is_guarded && !self.choices.runs_the_guard()
    }

    fn read_request(&mut self, request: RawJsonRpcRequest, transcript: &mut Transcript) {
        if !RequestPermissionRequest::matches_method(&request.method) {
            return self.wire.refuse(request.id, Error::method_not_found());
        }
        let Some(asked) = parameters::<RequestPermissionRequest>(request.params) else {
            return self.wire.refuse(request.id, Error::invalid_params());
        };
        let call = self.turn.read_request(asked.tool_call, transcript);
        let request = OpenRequest { id: request.id, options: asked.options };
        let refusal = self.rules.refusal(&call);
        if refusal.is_some() || self.rules.consent(&request.options).is_none() {
            transcript.denied(&permission::kind_name(&call));
        } else if self.needs_our_guard() {
            let descriptions = permission::describe(&call);
            return self.questions.push_back(GuardQuestion { descriptions, request: Some(request) });
        }
        self.answer_request(request, refusal);
    }

    fn answer_request(&mut self, request: OpenRequest, refusal: Option<String>) {
        let outcome = if self.stage != Stage::Prompting || self.wire.dialogue.was_asked_to_stop() {
            RequestPermissionOutcome::Cancelled
        } else if let Some(consent) = self.rules.consent(&request.options).filter(|_| refusal.is_none()) {
            consent
        } else {
            let refusal = refusal.unwrap_or_else(|| "Your tool call was refused.".into());
            self.unheeded_refusal = Some(refusal.clone());
            // A rejection has no place for a reason. qwen takes an error as one, and shows its text to the model.
            if self.agent_name == QWEN {
                return self.wire.refuse(request.id, Error::new(ErrorCode::INTERNAL_ERROR, refusal));
            }
            permission::rejection(&request.options)
        };
        self.wire.respond(request.id, &RequestPermissionResponse::new(outcome));
    }
}

fn parameters<T: DeserializeOwned>(params: Option<RawJsonRpcParams>) -> Option<T> {
    serde_json::from_value(params?.into_value()).ok()
}

fn understand<T: DeserializeOwned>(result: Value, request: &str) -> Result<T, Failure> {
    serde_json::from_value(result).map_err(|error| {
        let reason = one_line(&clip(&error.to_string(), 300));
        Failure::new(FailureKind::Unknown, format!("the agent's answer to {request} breaks the protocol: {reason}"))
    })
}
