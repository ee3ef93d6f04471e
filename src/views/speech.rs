//! Single lines for a person, outside the stream of events.

use std::borrow::Cow;
use std::io::{self, Write};

use anyhow::{Context, Result};

use super::outlet::{Sink, Stream};
use crate::formats::plain_text::printable;
use crate::model::halt::Halt;

pub fn say(text: &str) {
    speak(Stream::Stdout, text);
}

pub fn warn(text: &str) {
    speak(Stream::Stderr, text);
}

pub fn report_error(halt: &Halt) {
    let hint = halt.hint.as_ref().map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
    warn(&format!("error: {}{hint}", halt.message));
}

pub fn report_warnings(warnings: &[String]) {
    warnings.iter().for_each(|warning| warn(&format!("warning: {warning}")));
}

/// For our own scripts and pages, where `say` would alter the lines that look like commands to a CI runner.
pub fn print_verbatim(bytes: &[u8]) -> Result<()> {
    match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(()),
    }
}

fn speak(mut stream: Stream, text: &str) {
    let lines: String = printable(text).split('\n').map(|line| format!("{}\n", defused(line))).collect();
    super::screen::take_footer_down();
    Sink::write(&mut stream, lines.as_bytes());
}

/// A CI runner obeys a line that starts with `::`, and `##[` anywhere in a line.
pub fn defused(line: &str) -> Cow<'_, str> {
    if memchr::memchr2(b':', b'#', line.as_bytes()).is_none() {
        return Cow::Borrowed(line);
    }
    let line = if line.contains("##[") { Cow::Owned(line.replace("##[", "## [")) } else { Cow::Borrowed(line) };
    if line.trim_start().starts_with("::") { Cow::Owned(line.replacen("::", ": :", 1)) } else { line }
}
