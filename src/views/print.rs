//! Prints messages that are not events of a run, such as errors and the output of `status`.

use std::borrow::Cow;
use std::io::{self, Write};

use anyhow::{Context, Result};

use super::background_writer::{Sink, Stream};
use crate::formats::plain_text::printable;
use crate::model::halt::Halt;

/// Prints on stdout, without anything that a terminal or a CI runner would act on.
pub fn say(text: &str) {
    print_lines(Stream::Stdout, text);
}

/// Prints on stderr, without anything that a terminal or a CI runner would act on.
pub fn warn(text: &str) {
    print_lines(Stream::Stderr, text);
}

pub fn report_error(halt: &Halt) {
    match &halt.hint {
        Some(hint) => warn(&format!("error: {}\nhint: {hint}", halt.message)),
        None => warn(&format!("error: {}", halt.message)),
    }
}

pub fn report_warnings(warnings: &[String]) {
    for warning in warnings {
        warn(&format!("warning: {warning}"));
    }
}

/// Prints one of our own scripts or pages, in which `say` would alter the lines that look like commands to a CI runner.
pub fn print_verbatim(bytes: &[u8]) -> Result<()> {
    match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
        // A reader that has had enough, such as `head`, is no error.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(()),
    }
}

fn print_lines(mut stream: Stream, text: &str) {
    let lines: String = printable(text).split('\n').map(|line| format!("{}\n", defused(line))).collect();
    super::screen::take_footer_down();
    Sink::write(&mut stream, lines.as_bytes());
}

/// Breaks up what a CI runner would obey: `::` at the start of a line, and `##[` anywhere in it.
pub fn defused(line: &str) -> Cow<'_, str> {
    let mut line = Cow::Borrowed(line);
    // Every line of a flood of output comes through here, and one quick search clears most of them.
    if memchr::memchr2(b':', b'#', line.as_bytes()).is_none() {
        return line;
    }
    if line.contains("##[") {
        line = Cow::Owned(line.replace("##[", "## ["));
    }
    if line.trim_start().starts_with("::") {
        line = Cow::Owned(line.replacen("::", ": :", 1));
    }
    line
}
