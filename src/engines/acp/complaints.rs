//! What an agent's program says outside the model's words. The protocol has no place for a limit, so agents state
//! one on stderr, in a notice, among the details of a response, or as the text of a turn that never reached a model.

use serde_json::Value;

use crate::engines::transcript::Transcript;
use crate::formats::error_text::is_banner;
use crate::formats::plain_text::Tail;
use crate::model::outcome::{Failure, FailureKind};

/// All that the program has said since the agent last showed that it works.
pub(super) struct Complaints {
    words: Tail,
    /// The last of them that was nothing but a well-known message.
    banner: Option<String>,
    /// Whether the agent itself has called one of them an error.
    pub has_error: bool,
}

impl Default for Complaints {
    fn default() -> Self {
        Self { words: Tail::new(40, 3900), banner: None, has_error: false }
    }
}

impl Complaints {
    pub fn add(&mut self, words: &str) {
        if is_banner(words) {
            self.banner = Some(words.to_owned());
        }
        if !words.trim().is_empty() {
            self.words.push(words);
        }
    }

    /// Adds every text in a value whose form is the agent's own.
    pub fn add_texts_in(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.add(text),
            Value::Array(items) => items.iter().for_each(|item| self.add_texts_in(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.add_texts_in(field)),
            _ => {}
        }
    }

    pub fn text(&self) -> String {
        self.words.text()
    }

    /// The failure that they state. A log has many stray words, so only a banner can end the run as a missing login.
    pub fn failure(&self, transcript: &Transcript) -> Option<Failure> {
        let whole = transcript.explain(&self.text(), None);
        if whole.kind.is_outage() || whole.kind == FailureKind::Credit {
            return Some(whole);
        }
        Some(transcript.explain(self.banner.as_ref()?, None)).filter(|failure| failure.kind != FailureKind::Unknown)
    }
}
