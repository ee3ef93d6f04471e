//! Writes the transcript of one attempt as it goes, masked and bounded in size.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use serde_json::Value;

use crate::engines::Activity;
use crate::formats::plain_text::{clip, clip_start, counted};
use crate::host::random_tag;
use crate::kernel::session::Session;
use crate::model::outcome::Outcome;
use crate::model::role::Role;
use crate::store::files;
use crate::store::transcripts::{self, Kind, TranscriptEntry};

const LARGEST_TRANSCRIPT: u64 = 4 << 20;
const LONGEST_PROMPT: usize = 256 << 10;
const LONGEST_REPLY: usize = 64 << 10;
/// An engine cuts its texts before they are masked. This limit is lower, so that no half of a secret is left.
const LONGEST_ENTRY: usize = 12 << 10;

/// A transcript that cannot be written is no reason to stop a call, so nothing here fails.
pub(super) struct Recorder<'a> {
    session: &'a Session,
    path: PathBuf,
    file: Option<File>,
    written: u64,
    most_bytes: u64,
    left_out: u64,
}

impl<'a> Recorder<'a> {
    pub fn begin(session: &'a Session, role: Role, role_prompt: Option<&str>, prompt: &str) -> Self {
        let name = format!("{:06}-{role}-{}.jsonl", session.ledger().calls + 1, &random_tag()[..4]);
        let path = session.run.transcripts().join(name);
        let file = files::open_private(&path).ok();
        let most_bytes = LARGEST_TRANSCRIPT.min(session.settings.logging.max_bytes / 4);
        let mut recorder = Self { session, path, file, written: 0, most_bytes, left_out: 0 };
        if let Some(role_prompt) = role_prompt {
            recorder.write(Kind::RolePrompt, None, role_prompt, LONGEST_PROMPT);
        }
        recorder.write(Kind::Prompt, None, prompt, LONGEST_PROMPT);
        recorder
    }

    pub fn note(&mut self, activity: &Activity) {
        if self.written >= self.most_bytes {
            self.left_out += 1;
            return;
        }
        let (kind, text) = match activity {
            Activity::Tool { name, input, .. } => {
                return self.write(Kind::ToolCall, Some(name), &input_in_words(input), LONGEST_ENTRY);
            }
            Activity::Text(text) => (Kind::Text, text),
            Activity::ToolResult(text) => (Kind::ToolResult, text),
            Activity::ToolError(text) => (Kind::ToolError, text),
            Activity::Notice(text) | Activity::Diagnostic(text) => (Kind::Notice, text),
        };
        self.write(kind, None, text, LONGEST_ENTRY);
    }

    /// The outcome is written however full the transcript is. Returns the file's path, if there is a file.
    pub fn end(mut self, outcome: &Outcome) -> Option<String> {
        if self.left_out > 0 {
            let text = format!("the transcript is full: {} left out", counted(self.left_out, "more item"));
            self.write(Kind::Notice, None, &text, LONGEST_ENTRY);
        }
        match outcome {
            Ok(reply) => self.write(Kind::Reply, None, &clip_start(reply.text.trim(), LONGEST_REPLY), usize::MAX),
            Err(failure) => self.write(Kind::Failure, None, &failure.message, LONGEST_ENTRY),
        }
        self.file.take()?;
        self.make_room();
        Some(self.path.display().to_string())
    }

    fn write(&mut self, kind: Kind, tool: Option<&str>, text: &str, most_characters: usize) {
        let secrets = &self.session.secrets;
        let entry = TranscriptEntry {
            kind,
            tool: tool.map(|tool| secrets.mask(tool).into_owned()),
            text: clip(&secrets.mask(text), most_characters).into_owned(),
        };
        let (Some(file), Ok(line)) = (&mut self.file, serde_json::to_string(&entry)) else { return };
        self.written += line.len() as u64 + 1;
        let _ = file.write_all((line + "\n").as_bytes());
    }

    /// A run's transcripts may take as much room as its log. Beyond that the older half goes, as the log's does.
    fn make_room(&self) {
        let folder = self.session.run.transcripts();
        let most = self.session.settings.logging.max_bytes;
        let known = &mut self.session.caches.borrow_mut().transcript_bytes;
        let total = known.map_or_else(|| transcripts::trim(&folder, u64::MAX), |earlier| earlier + self.written);
        *known = Some(if total > most { transcripts::trim(&folder, self.written.max(most / 2)) } else { total });
    }
}

/// Writes a line for each field. JSON's escapes would make a script hard to read, and a secret hard to find.
fn input_in_words(input: &Value) -> String {
    match input {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(input_in_words).collect::<Vec<_>>().join("\n"),
        Value::Object(fields) => {
            let lines = fields.iter().map(|(name, value)| format!("{name}: {}", input_in_words(value)));
            lines.collect::<Vec<_>>().join("\n")
        }
        other => other.to_string(),
    }
}
