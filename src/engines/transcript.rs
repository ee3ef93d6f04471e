//! What one call has printed so far, and what that says about how it ended.

use jiff::{Timestamp, ZonedDateTime};
use serde_json::Value;

use super::{Conversation, Engine};
use crate::formats::error_text;
use crate::formats::plain_text::{Tail, clip, clip_start};
use crate::host::process::{End, Progress, Stream};
use crate::model::outcome::{Failure, FailureKind, Outcome, Reply, Usage};

const LONGEST_REPLY: usize = 256 << 10;
/// Generous, so that a secret is masked before any cut that people see.
const LONGEST_ACTIVITY: usize = 16 << 10;

/// Something to show while the agent works.
#[derive(Debug, PartialEq)]
pub enum Activity {
    Text(String),
    Tool { name: String, detail: String },
    ToolError(String),
    Notice(String),
    Diagnostic(String),
}

pub struct Transcript {
    engine: &'static dyn Engine,
    is_structured: bool,
    pub now: ZonedDateTime,
    pub progress: Progress,
    pub usage: Usage,
    pub activities: Vec<Activity>,
    /// What the conversation had used before this call.
    pub(super) earlier: Usage,
    pub(super) reply: Reply,
    /// `Ok` once the engine has said that the reply is complete.
    ending: Option<Result<(), Failure>>,
    /// An error that the engine may still recover from.
    trouble: Option<Failure>,
    /// What the engine's own fields say about the error to come.
    pub(super) class: Option<FailureKind>,
    pub(super) resets_at: Option<Timestamp>,
    pub(super) tools_running: usize,
    pub(super) context_tokens: u64,
    pub(super) last_message: String,
    plain_stdout: Tail,
    stderr: Tail,
}

impl Transcript {
    pub fn new(
        engine: &'static dyn Engine,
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
            activities: Vec::new(),
            earlier: continued.map(|conversation| conversation.spent).unwrap_or_default(),
            reply: Reply::default(),
            ending: None,
            trouble: None,
            class: None,
            resets_at: None,
            tools_running: 0,
            context_tokens: 0,
            last_message: String::new(),
            plain_stdout: Tail::new(usize::from(u16::MAX), LONGEST_REPLY),
            stderr: Tail::new(10, 4000),
        }
    }

    pub fn read(&mut self, stream: Stream, line: &str) {
        let is_event = self.is_structured && stream == Stream::Stdout && line.trim_start().starts_with('{');
        match is_event.then(|| serde_json::from_str::<Value>(line)) {
            Some(Ok(event)) if event["type"].is_string() => self.engine.decode(&event, self),
            // Half an event may hold tool output, which must never be read as an error.
            Some(Err(_)) => self.show(Activity::Diagnostic(clip(line, 200).into_owned())),
            _ if stream == Stream::Stderr => self.engine.diagnose(line, self),
            _ => {
                self.plain_stdout.push(line);
                self.show(Activity::Text(clip(line, LONGEST_ACTIVITY).into_owned()));
            }
        }
        self.progress = match (&self.ending, &self.trouble) {
            _ if self.progress == Progress::Hopeless => Progress::Hopeless,
            (Some(_), _) => Progress::Finished,
            (None, Some(_)) => Progress::InTrouble,
            _ if self.tools_running > 0 => Progress::InTool,
            _ => Progress::Working,
        };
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

    /// The model wrote `text`; the last such text is its reply.
    pub(super) fn said(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.set_reply(text);
            self.show(Activity::Text(clip(text.trim(), LONGEST_ACTIVITY).into_owned()));
        }
    }

    pub(super) fn set_reply(&mut self, text: &str) {
        self.reply.text = clip_start(text, LONGEST_REPLY).into_owned();
    }

    pub(super) fn called(&mut self, tool: &str, input: &Value) {
        let keys = ["file_path", "filePath", "path", "command", "pattern", "description", "prompt"];
        let detail = keys.iter().find_map(|key| input[key].as_str()).unwrap_or_default();
        self.show(Activity::Tool {
            name: clip(tool, 80).into_owned(),
            detail: clip(detail, LONGEST_ACTIVITY).into_owned(),
        });
    }

    pub(super) fn tool_failed(&mut self, error: &str) {
        self.show(Activity::ToolError(clip(error, LONGEST_ACTIVITY).into_owned()));
    }

    pub(super) fn denied(&mut self, tool: &str) {
        let denied = &mut self.reply.denied_tools;
        if denied.len() < 32 && !denied.iter().any(|known| known == tool) {
            denied.push(clip(tool, 80).into_owned());
        }
    }

    pub(super) fn in_conversation(&mut self, id: &Value) {
        if self.reply.conversation.is_none() {
            self.reply.conversation = id.as_str().map(str::to_owned);
        }
    }

    /// The engine is at work again, whatever it said before.
    pub(super) fn went_on(&mut self) {
        (self.ending, self.trouble) = (None, None);
    }

    pub(super) fn completed(&mut self) {
        self.ending = Some(Ok(()));
    }

    pub(super) fn failed(&mut self, failure: Failure) {
        self.ending = Some(Err(failure));
    }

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
        let by_status = status.and_then(|status| match status {
            401 => Some(FailureKind::Auth),
            402 => Some(FailureKind::Credit),
            429 => Some(FailureKind::RateLimit),
            500.. => Some(FailureKind::Overloaded),
            _ => None,
        });
        failure.kind = match (self.class, failure.kind) {
            // These two classes are broad, and the wording can be more exact.
            (Some(class @ (FailureKind::RateLimit | FailureKind::Overloaded)), FailureKind::Unknown) => class,
            (None, FailureKind::Unknown) => by_status.unwrap_or(FailureKind::Unknown),
            (None | Some(FailureKind::RateLimit | FailureKind::Overloaded), worded) => worded,
            (Some(class), _) => class,
        };
        failure.resets_at = self.resets_at.or(failure.resets_at).filter(|_| failure.kind.is_outage());
        failure
    }

    /// The final event decides, then the exit and the engine's own error text. What the model wrote never does.
    pub fn outcome(mut self, end: End) -> Outcome {
        match (self.ending.take(), self.trouble.take(), end) {
            (Some(Ok(())), _, _) => Ok(self.reply),
            (_, Some(failure), End::Dismissed) | (Some(Err(failure)), _, _) | (None, Some(failure), End::Silent(_)) => {
                Err(failure)
            }
            (None, _, End::TimedOut(_) | End::Silent(_)) => {
                Err(Failure::new(FailureKind::TimedOut, format!("the agent {}", end.words())))
            }
            (None, trouble, _) => self.outcome_without_final_event(end, trouble),
        }
    }

    fn outcome_without_final_event(mut self, end: End, trouble: Option<Failure>) -> Outcome {
        let (stdout, stderr) = (self.plain_stdout.text(), self.stderr.text());
        let mut last_lines: Vec<&str> = stdout.lines().rev().filter(|line| !line.trim().is_empty()).take(3).collect();
        last_lines.reverse();
        let last_words = clip_start(&last_lines.join("\n"), 2000).into_owned();
        let only_output = if stdout.trim().is_empty() { &stderr } else { &stdout };
        let is_banner = |output: &str| !output.trim().is_empty() && error_text::is_banner(output);
        // In a stream of events the model's words come as events, so bare text is the engine's own.
        let suspects = match end.succeeded() && !self.is_structured {
            true if is_banner(only_output) => vec![only_output.as_str()],
            true => Vec::new(),
            false => vec![stderr.as_str(), last_words.as_str()],
        };
        let mut readings =
            suspects.into_iter().filter(|text| !text.trim().is_empty()).map(|text| self.explain(text, None));
        if let Some(failure) = readings.find(|failure| failure.kind != FailureKind::Unknown).or(trouble) {
            return Err(failure);
        }
        if end.succeeded() && !self.is_structured {
            self.reply.text = stdout;
            return Ok(self.reply);
        }
        let missing = if self.is_structured { " without a final event" } else { "" };
        let said = crate::formats::plain_text::one_line(&format!("{stderr} {last_words}"));
        let mut failure = self.explain("", None);
        failure.message =
            format!("the agent {}{missing}{}{said}", end.words(), if said.is_empty() { "" } else { ": " });
        if end.succeeded() && !self.reply.denied_tools.is_empty() {
            failure = Failure::new(
                FailureKind::Denied,
                format!("the agent stopped when it was denied {}", self.reply.denied_tools.join(", ")),
            );
        }
        Err(failure)
    }
}
