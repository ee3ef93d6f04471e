//! Colour, and keeping the footer below the scrolling lines.
//!
//! The cursor rests on a blank line above the footer. Erasing the footer is then "clear below",
//! which stays right when the window is resized or something else prints.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;

use super::background_writer::{Sink, Stream};
use super::board::Board;
use super::footer;
use super::wording::Tone;
use crate::host::{os, terminal};

/// The footer is redrawn this often. It must be less than the time that `terminal::confirm` allows for taking the footer down.
const FRAME: Duration = Duration::from_millis(200);
/// This clears from the second column, because tmux takes a clear from the top left corner as a page to keep in its history.
const CLEAR_BELOW: &str = "\r\x1b[K\x1b[C\x1b[J\r";
const CLEAR_RIGHT: &str = "\x1b[K";
const CLEAR_TO_END: &str = "\x1b[J";
/// Wrapping is off while the footer is drawn, in case the terminal thinks a character wider than we do.
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

static IS_FOOTER_UP: AtomicBool = AtomicBool::new(false);

pub fn understands_escapes(stream: Stream) -> bool {
    let is_terminal = match stream {
        Stream::Stdout => io::stdout().is_terminal(),
        Stream::Stderr => io::stderr().is_terminal(),
    };
    is_terminal && std::env::var_os("TERM").is_none_or(|name| name != "dumb") && os::enable_ansi()
}

pub fn take_footer_down() {
    if IS_FOOTER_UP.swap(false, Ordering::Relaxed) {
        Stream::Stdout.write(CLEAR_BELOW.as_bytes());
    }
}

#[derive(Clone, Copy)]
pub struct Palette {
    has_colour: bool,
}

impl Palette {
    pub fn of(stream: Stream) -> Self {
        let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self { has_colour: !is_refused && understands_escapes(stream) }
    }

    pub fn paint(self, tone: Tone, text: &str) -> String {
        if !self.has_colour {
            return text.to_owned();
        }
        let style = match tone {
            Tone::Plain => Style::new(),
            Tone::Heading => Style::new().bold(),
            Tone::Detail => Style::new().dimmed(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Warning => AnsiColor::Yellow.on_default(),
            Tone::Bad => AnsiColor::Red.on_default().bold(),
        };
        format!("{style}{text}{style:#}")
    }
}

/// Writes to stdout when that is a terminal, and draws the footer whenever there is nothing else to write.
pub struct Screen {
    board: Arc<Mutex<Board>>,
    palette: Palette,
    /// The footer as it was last drawn.
    frame: String,
}

impl Screen {
    pub fn new(board: Arc<Mutex<Board>>, palette: Palette) -> Self {
        Self { board, palette, frame: String::new() }
    }

    /// Returns the text that draws the footer and moves the cursor back above it, or `None` for no footer.
    fn compose(&self) -> Option<String> {
        let (width, height) = match terminal_size::terminal_size_of(io::stdout()) {
            Some((width, height)) => (usize::from(width.0), usize::from(height.0)),
            None => (80, 24),
        };
        let board = self.board.lock().unwrap_or_else(PoisonError::into_inner);
        let rows = footer::rows(&board, Timestamp::now(), width.saturating_sub(1), height / 2);
        if rows.is_empty() {
            return None;
        }
        let mut lines = String::new();
        for row in &rows {
            lines += CLEAR_RIGHT;
            lines += "\r\n";
            for (tone, text) in row {
                lines += &self.palette.paint(*tone, text);
            }
        }
        let cursor_up = format!("\x1b[{}A", rows.len());
        Some(format!("\r{WRAP_OFF}{lines}{CLEAR_TO_END}{WRAP_ON}\r{cursor_up}"))
    }
}

impl Sink for Screen {
    fn write(&mut self, lines: &[u8]) {
        take_footer_down();
        Stream::Stdout.write(lines);
    }

    fn on_idle(&mut self) -> Option<Duration> {
        let is_up = IS_FOOTER_UP.load(Ordering::Relaxed);
        match self.compose().filter(|_| !terminal::is_asking()) {
            None => take_footer_down(),
            Some(frame) if is_up && frame == self.frame => {}
            Some(frame) => {
                Stream::Stdout.write(frame.as_bytes());
                IS_FOOTER_UP.store(true, Ordering::Relaxed);
                self.frame = frame;
            }
        }
        Some(FRAME)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        take_footer_down();
    }
}
