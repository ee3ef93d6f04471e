//! `--json`: one event a line on stdout.

use std::io;

use super::background_writer::{BackgroundWriter, Stream};
use crate::model::event::Record;

pub struct JsonLines(BackgroundWriter);

impl JsonLines {
    pub fn open() -> io::Result<Self> {
        BackgroundWriter::open(Stream::Stdout).map(Self)
    }

    pub fn show(&self, record: &Record) {
        if let Some(json) = json_line(record) {
            self.0.send(&(json + "\n"));
        }
    }
}

pub fn json_line(record: &Record) -> Option<String> {
    let json = serde_json::to_string(record).ok()?;
    Some(inert(&json))
}

/// Returns the same JSON, with escapes for what a terminal or a CI runner would act on.
fn inert(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            // JSON allows these control codes, line separators and changes of text direction to stay unescaped.
            '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                escaped += &format!("\\u{:04x}", u32::from(character));
            }
            '[' if escaped.ends_with("##") => escaped += "\\u005b",
            _ => escaped.push(character),
        }
    }
    escaped
}
