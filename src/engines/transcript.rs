//! Follows what one call prints, and decides from that how the call ended.
//!
//! The caller passes each line to `read`, and asks for the `outcome` once the process is gone. In between, the engine's
//! adapter reports what each event means, through methods such as `said`, `troubled` and `completed`.

use anyhow::Result;
use jiff::{Timestamp, ZonedDateTime};
use serde_json::Value;

use super::request::Conversation;
use crate::formats::plain_text::{Tail, clip, clip_start, one_line};
use crate::formats::{error_text, reset_time};
use crate::host::process::{End, Progress, Stream};
use crate::model::outcome::{Failure, FailureKind, Outcome, Reply, Usage};
use crate::model::quota::Reading;

const LONGEST_REPLY: usize = 256 << 10;
/// This limit is generous, so that a secret is masked before any cut that people see.
const LONGEST_ACTIVITY: usize = 16 << 10;
const LONGEST_TOOL_NAME: usize = 80;
const MOST_DENIED_TOOLS: usize = 32;

/// Something to show while the agent works.
#[derive(Debug, PartialEq)]
pub enum Activity {
    Text(String),
    Tool { name: String, detail: String, input: Value },
    ToolResult(String),
    ToolError(String),
    Notice(String),
    Diagnostic(String),
}

/// The part of an adapter that knows what its CLI's output means.
pub trait Decoder: Sync {
    /// Takes in one event from stdout. It is not called for plain output, or where the invocation has a `client`.
    fn decode(&self, _event: &Value, _transcript: &mut Transcript) {}

    /// Takes in one line from stderr.
    fn diagnose(&self, line: &str, transcript: &mut Transcript) {
        transcript.diagnostic(line);
    }
}

pub struct Transcript {
    engine: &'static dyn Decoder,
    is_structured: bool,
    pub now: ZonedDateTime,
    pub progress: Progress,
    /// What this call has spent, by its events.
    pub(super) usage: Usage,
    recorded_usage: Usage,
    pub activities: Vec<Activity>,
    /// What the engine has told of the subscription, until the caller takes it.
    pub readings: Vec<Reading>,
    /// Whether the call may go on once its requests are billed on top of the subscription.
    pub allows_overage: bool,
    /// What the conversation had used before this call.
    pub(super) earlier_usage: Usage,
    pub(super) reply: Reply,
    /// Whether the model has said anything or called a tool.
    has_worked: bool,
    /// What the final event said, once there has been one. `Ok` means that the reply is complete.
    ending: Option<Result<(), Failure>>,
    /// An error that the engine may still recover from.
    trouble: Option<Failure>,
    /// The kind of error that the engine's own fields have announced. `explain` weighs it against the wording.
    pub(super) stated_kind: Option<FailureKind>,
    /// The reset time that those fields have announced.
    pub(super) resets_at: Option<Timestamp>,
    pub(super) tools_running: usize,
    /// Whether the engine may work on in silence, although it has given a reply or reported an error.
    pub(super) may_go_on: bool,
    /// Whether something has spent tokens that the events do not count, such as a sub-agent.
    pub(super) has_uncounted_work: bool,
    /// How many tokens the model's context held at its last message.
    pub(super) context_tokens: u64,
    pub(super) last_message_id: String,
    /// The lines on stdout that were not events.
    plain_stdout: Tail,
    stderr: Tail,
}

impl Transcript {
    pub fn new(
        engine: &'static dyn Decoder,
        is_structured: bool,
        now: ZonedDateTime,
        continued: Option<&Conversation>,
    ) -> Self {
        Self {
            engine,
            is_structured,
            now,
            progress: Progress::Working,
            usage: Usage::default(),
            recorded_usage: Usage::default(),
            activities: Vec::new(),
            readings: Vec::new(),
            allows_overage: false,
            earlier_usage: continued.map(|conversation| conversation.spent).unwrap_or_default(),
            reply: Reply::default(),
            has_worked: false,
            ending: None,
            trouble: None,
            stated_kind: None,
            resets_at: None,
            tools_running: 0,
            may_go_on: false,
            has_uncounted_work: false,
            context_tokens: 0,
            last_message_id: String::new(),
            plain_stdout: Tail::new(usize::from(u16::MAX), LONGEST_REPLY),
            stderr: Tail::new(10, 4000),
        }
    }

    pub fn read(&mut self, stream: Stream, line: &str) {
        if stream == Stream::Stderr {
            self.engine.diagnose(line, self);
        } else if self.is_structured && line.trim_start().starts_with('{') {
            self.read_event(line);
        } else {
            self.read_plain_line(line);
        }
        self.update_progress();
    }

    pub(super) fn update_progress(&mut self) {
        self.progress = self.current_progress();
    }

    fn read_event(&mut self, line: &str) {
        match serde_json::from_str::<Value>(line) {
            Ok(event) if event["type"].is_string() => self.engine.decode(&event, self),
            Ok(_) => self.read_plain_line(line),
            // Half an event may hold tool output, which must never be read as an error.
            Err(_) => self.show(Activity::Diagnostic(clip(line, 200).into_owned())),
        }
    }

    fn read_plain_line(&mut self, line: &str) {
        self.plain_stdout.push(line);
        self.show(Activity::Text(clip(line, LONGEST_ACTIVITY).into_owned()));
    }

    fn current_progress(&self) -> Progress {
        if self.progress == Progress::Hopeless {
            Progress::Hopeless
        } else if self.ending.as_ref().is_some_and(|ending| ending.is_err() || !self.may_go_on) {
            Progress::Finished
        } else if self.trouble.is_some() && !self.may_go_on {
            Progress::InTrouble
        } else if self.tools_running > 0 {
            Progress::InTool
        } else {
            Progress::Working
        }
    }

    pub(super) fn show(&mut self, activity: Activity) {
        self.activities.push(activity);
    }

    pub(super) fn diagnostic(&mut self, line: &str) {
        if !line.trim().is_empty() {
            self.stderr.push(line);
            self.show(Activity::Diagnostic(clip(line, LONGEST_ACTIVITY).into_owned()));
        }
    }

    /// Takes in a line from the stderr of a CLI in which a script of ours announces each long wait.
    pub(super) fn diagnostic_or_wait(&mut self, line: &str) {
        let announced = line.strip_prefix("agentic-loop-wait: ").and_then(|rest| rest.split_once(' '));
        let Some((seconds, error)) = announced else { return self.diagnostic(line) };
        self.resets_at = seconds.parse().ok().and_then(|seconds| reset_time::after_seconds(&self.now, seconds));
        self.gave_up(self.explain(error, None));
    }

    /// The model wrote `text`; the last such text is its reply.
    pub(super) fn said(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.has_worked = true;
            self.reply.text = clip_start(text, LONGEST_REPLY).into_owned();
            self.show(Activity::Text(clip(text.trim(), LONGEST_ACTIVITY).into_owned()));
        }
    }

    /// The model called a tool. The most telling field of its input is shown with it.
    pub(super) fn called(&mut self, tool: &str, input: &Value) {
        self.has_worked = true;
        let keys = ["file_path", "filePath", "path", "command", "pattern", "description", "prompt"];
        let detail = keys.iter().find_map(|key| input[key].as_str()).unwrap_or_default();
        self.show(Activity::Tool {
            name: clip(tool, LONGEST_TOOL_NAME).into_owned(),
            detail: clip(detail, LONGEST_ACTIVITY).into_owned(),
            input: input.clone(),
        });
    }

    pub(super) fn tool_ended(&mut self) {
        self.tools_running = self.tools_running.saturating_sub(1);
    }

    /// A tool has succeeded. Its result is text, or a list of blocks of which some hold text.
    pub(super) fn tool_returned(&mut self, result: &Value) {
        let blocks = || super::fields::items(result).map(|block| block["text"].as_str().unwrap_or("(not text)"));
        let text = result.as_str().map_or_else(|| blocks().collect::<Vec<_>>().join("\n"), str::to_owned);
        self.show(Activity::ToolResult(clip(&text, LONGEST_ACTIVITY).into_owned()));
    }

    pub(super) fn tool_failed(&mut self, error: &str) {
        self.show(Activity::ToolError(clip(error, LONGEST_ACTIVITY).into_owned()));
    }

    pub(super) fn denied(&mut self, tool: &str) {
        let denied = &mut self.reply.denied_tools;
        if denied.len() < MOST_DENIED_TOOLS && !denied.iter().any(|known| known == tool) {
            denied.push(clip(tool, LONGEST_TOOL_NAME).into_owned());
        }
    }

    pub(super) fn in_conversation(&mut self, id: &Value) {
        if self.reply.conversation.is_none() {
            self.reply.conversation = id.as_str().map(str::to_owned);
        }
    }

    pub fn conversation(&self) -> Option<String> {
        self.reply.conversation.clone()
    }

    /// Takes in the conversation's total by the engine's record. Says whether that covers all that the events count.
    pub fn take_recorded_usage(&mut self, total: Usage) -> bool {
        let recorded = total.since(self.earlier_usage);
        let is_current = recorded.tokens >= self.usage.tokens;
        self.recorded_usage = self.recorded_usage.larger(recorded);
        is_current
    }

    /// Paid extra usage that is not allowed ends the call as a usage limit does.
    pub fn told_of_subscription(&mut self, reading: Reading) {
        if reading.overage.is_some() && !self.allows_overage && self.progress != Progress::Finished {
            self.gave_up(Failure::new(FailureKind::UsageLimit, "it would go on with paid extra usage"));
        }
        if reading != Reading::default() {
            self.readings.push(reading);
        }
    }

    /// What this call has spent, as far as the events and the record tell.
    pub fn spent(&self) -> Usage {
        self.usage.larger(self.recorded_usage)
    }

    /// Whether the events leave out some of what was spent.
    pub fn is_usage_incomplete(&self) -> bool {
        let was_cut_off = self.is_structured && self.has_worked && self.ending.is_none();
        was_cut_off || self.has_uncounted_work
    }

    pub(super) fn has_worked(&self) -> bool {
        self.has_worked
    }

    /// The conversation's id, once it holds something that a fresh attempt would pay for again.
    pub fn conversation_with_work(&self) -> Option<String> {
        self.reply.conversation.clone().filter(|_| self.has_worked)
    }

    /// The engine is at work again, whatever it said before.
    pub(super) fn went_on(&mut self) {
        // The two pipes are not in order, so an event can be read after the error that followed it.
        if self.progress != Progress::Hopeless {
            self.ending = None;
            self.trouble = None;
        }
    }

    pub(super) fn forget_stated_error(&mut self) {
        self.stated_kind = None;
        self.resets_at = None;
    }

    pub(super) fn completed(&mut self) {
        self.ending = Some(Ok(()));
    }

    pub(super) fn failed(&mut self, failure: Failure) {
        self.ending = Some(Err(failure));
    }

    /// The engine met an error, and may yet recover from it.
    pub(super) fn troubled(&mut self, failure: Failure) {
        self.trouble = Some(failure);
    }

    pub(super) fn trouble(&self) -> Option<&Failure> {
        self.trouble.as_ref()
    }

    /// Ends the call, because the engine would only wait.
    pub(super) fn gave_up(&mut self, failure: Failure) {
        self.trouble = Some(failure);
        self.progress = Progress::Hopeless;
    }

    /// Reads an error's wording, then lets the engine's own fields overrule it.
    pub(super) fn explain(&self, message: &str, status: Option<u64>) -> Failure {
        let mut failure = error_text::classify(message, &self.now);
        let worded = failure.kind;
        failure.kind = match self.stated_kind {
            // These two kinds are broad, and the wording can be more exact.
            Some(FailureKind::RateLimit | FailureKind::Overloaded) if worded != FailureKind::Unknown => worded,
            Some(stated) => stated,
            None if worded == FailureKind::Unknown => kind_of_status(status),
            None => worded,
        };
        failure.resets_at = self.resets_at.or(failure.resets_at).filter(|_| failure.kind.is_outage());
        failure
    }

    /// The final event decides, then the exit and the engine's own error text. What the model wrote never does.
    pub fn outcome(mut self, end: End) -> Outcome {
        match (self.ending.take(), self.trouble.take(), end) {
            (Some(Ok(())), _, _) => Ok(self.reply),
            // We stopped the engine because of this trouble, so whatever it printed while dying does not count.
            (_, Some(trouble), End::Dismissed) => Err(trouble),
            (Some(Err(failure)), _, _) => Err(failure),
            // An engine that falls silent after an error was waiting for that error to pass.
            (None, Some(trouble), End::Silent(_)) => Err(trouble),
            (None, _, End::TimedOut(_) | End::Silent(_)) => {
                Err(Failure::new(FailureKind::TimedOut, format!("the agent {}", end.words())))
            }
            (None, trouble, _) => self.outcome_without_final_event(end, trouble),
        }
    }

    fn outcome_without_final_event(mut self, end: End, trouble: Option<Failure>) -> Outcome {
        let stdout = self.plain_stdout.text();
        let stderr = self.stderr.text();
        if end.succeeded() && !self.is_structured {
            // Plain output is the model's reply, unless all that the engine printed is a banner of its own.
            let output = if stdout.trim().is_empty() { &stderr } else { &stdout };
            let banner = if error_text::is_banner(output) { self.known_failure(output) } else { None };
            if let Some(failure) = banner.or(trouble) {
                return Err(failure);
            }
            self.reply.text = stdout;
            return Ok(self.reply);
        }
        // In a stream of events the model's words come as events, so bare text is the engine's own.
        let last_words = last_words(&stdout);
        let known = self.known_failure(&stderr).or_else(|| self.known_failure(&last_words)).or(trouble);
        Err(known.unwrap_or_else(|| self.unexplained_failure(end, &format!("{stderr} {last_words}"))))
    }

    fn known_failure(&self, text: &str) -> Option<Failure> {
        if text.trim().is_empty() {
            return None;
        }
        let failure = self.explain(text, None);
        (failure.kind != FailureKind::Unknown).then_some(failure)
    }

    fn unexplained_failure(&self, end: End, output: &str) -> Failure {
        if end.succeeded() && !self.reply.denied_tools.is_empty() {
            let tools = self.reply.denied_tools.join(", ");
            return Failure::new(FailureKind::Denied, format!("the agent stopped when it was denied {tools}"));
        }
        let mut message = format!("the agent {}", end.words());
        if self.is_structured {
            message += " without a final event";
        }
        let output = one_line(output);
        if !output.is_empty() {
            message += &format!(": {output}");
        }
        // There is no wording to read, but the engine's own fields may have announced a kind and a reset time.
        Failure { message, ..self.explain("", None) }
    }
}

fn kind_of_status(http_status: Option<u64>) -> FailureKind {
    match http_status {
        Some(401) => FailureKind::Auth,
        Some(402) => FailureKind::Credit,
        Some(429) => FailureKind::RateLimit,
        Some(500..) => FailureKind::Overloaded,
        _ => FailureKind::Unknown,
    }
}

/// Returns the last three lines that are not blank, which is where a failing program says why.
fn last_words(output: &str) -> String {
    let mut lines: Vec<&str> = output.lines().rev().filter(|line| !line.trim().is_empty()).take(3).collect();
    lines.reverse();
    clip_start(&lines.join("\n"), 2000).into_owned()
}
