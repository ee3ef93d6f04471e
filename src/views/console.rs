//! The scrolling lines that a person watches.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use super::actions::{self, Actions};
use super::background_writer::{BackgroundWriter, Stream};
use super::board::Board;
use super::held_output::HeldOutput;
use super::print::defused;
use super::proof;
use super::screen::{self, Palette, Screen};
use super::sentences::{self, Sentence};
use super::summary::{self, Pointers};
use super::wording::{self, TIME_MARGIN, Tone};
use crate::config::Settings;
use crate::model::command_line::CommandLine;
use crate::model::event::{Ending, Event, Record};
use crate::model::workflow::Workflow;

/// This goes before the output of agents and gates, to set it apart from our own lines.
const GUTTER: &str = "         | ";

/// Each level shows all that those before it show.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Summary,
    Trouble,
    Milestones,
    Progress,
    /// What agents print, and the gates that fail.
    Output,
    Everything,
}

pub struct Console {
    writer: BackgroundWriter,
    level: Level,
    palette: Palette,
    /// There is a board only when there is a footer to draw from it.
    board: Option<Arc<Mutex<Board>>>,
    actions: Option<Actions>,
    held: HeldOutput,
    has_several_workers: bool,
    /// The path of the log, which the closing lines name.
    log: Option<String>,
    command_line: CommandLine,
}

impl Console {
    pub fn open(settings: &Settings, options: Options) -> io::Result<Self> {
        let stream = if options.json { Stream::Stderr } else { Stream::Stdout };
        let is_live = !options.json && screen::understands_escapes(stream);
        let level = match options.verbosity {
            Verbosity::Verbose => Level::Everything,
            _ if !settings.logging.to_console => Level::Summary,
            Verbosity::Quiet => Level::Trouble,
            Verbosity::Normal if options.workflow == Workflow::Walk => Level::Milestones,
            Verbosity::Normal if options.json || is_live => Level::Progress,
            Verbosity::Normal => Level::Output,
        };
        let palette = Palette::of(stream);
        let board = (is_live && level >= Level::Milestones).then(Arc::default);
        let writer = match &board {
            Some(board) => BackgroundWriter::open(Screen::new(Arc::clone(board), palette))?,
            None => BackgroundWriter::open(stream)?,
        };
        Ok(Self {
            writer,
            level,
            palette,
            board,
            actions: Actions::detect(),
            held: HeldOutput::default(),
            has_several_workers: false,
            log: None,
            command_line: settings.command_line(),
        })
    }

    pub fn update_board(&self, update: impl FnOnce(&mut Board)) {
        if let Some(board) = &self.board {
            update(&mut board.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }

    pub fn show(&mut self, record: &Record) {
        self.update_board(|board| board.note(record));
        if let Event::RunStarted { log, .. } = &record.event {
            self.log.clone_from(log);
        }
        self.has_several_workers |= wording::shows_several_workers(record);
        let mut has_shown_output = self.level == Level::Everything;
        if self.level == Level::Output
            && let Some(lines) = self.held.note(record)
        {
            has_shown_output = true;
            for line in lines {
                self.send_output(record, &line);
            }
        }
        let Some(mut sentence) = sentences::sentence(record) else { return };
        // The details of a failed gate are the end of its output.
        if has_shown_output && matches!(record.event, Event::GateFinished { .. }) {
            sentence.details.clear();
        }
        let is_shown = self.level >= level_of(&record.event, &sentence);
        let mut text = String::new();
        if let Some(actions) = &mut self.actions {
            actions.note(&record.event, self.has_several_workers);
            // Our own lines stay outside the groups, and each gate gets a group of its own.
            let ends_group = is_shown || matches!(record.event, Event::GateStarted { .. });
            if ends_group && let Some(closing) = actions.close_group() {
                text += &closing;
            }
        }
        if is_shown {
            for line in self.lines(record, &sentence) {
                text += &line;
                text.push('\n');
            }
        }
        if self.actions.is_some()
            && let Some(annotation) = actions::annotation(&record.event, &sentence)
        {
            text += &annotation;
        }
        if !text.is_empty() {
            self.writer.send(&text);
        }
    }

    pub fn show_output(&mut self, record: &Record, printable: &str) {
        self.update_board(|board| board.note(record));
        if self.level >= Level::Output && !self.held.hold(record, printable) {
            self.send_output(record, printable);
        }
    }

    fn send_output(&mut self, record: &Record, printable: &str) {
        if let Some(opening) = self.actions.as_mut().and_then(Actions::open_group) {
            self.writer.send(&opening);
        }
        self.writer.send_output(|lines| {
            let worker = wording::worker_tag(&record.place, self.has_several_workers);
            for line in printable.split('\n') {
                lines.extend([GUTTER, &worker, &defused(line), "\n"]);
            }
        });
    }

    fn lines(&self, record: &Record, sentence: &Sentence) -> Vec<String> {
        match &record.event {
            Event::RunFinished(ending) => self.closing_lines(&record.run, ending, sentence.tone),
            // When milestones are all that is shown, they read as plain text and need no times.
            Event::Milestone { .. } if self.level == Level::Milestones => {
                sentence.text.lines().map(|line| self.paint(Tone::Plain, line)).collect()
            }
            _ => self.timed_lines(record, sentence),
        }
    }

    fn closing_lines(&self, run: &str, ending: &Ending, headline_tone: Tone) -> Vec<String> {
        let mut lines = Vec::new();
        if self.level >= Level::Progress {
            lines.push(String::new());
        }
        let pointers = Pointers { run, command_line: &self.command_line, log: self.log.as_deref() };
        for (index, line) in summary::lines(ending, Some(pointers)).iter().enumerate() {
            let tone = if index == 0 { headline_tone } else { Tone::Plain };
            lines.push(self.paint(tone, line));
        }
        lines
    }

    fn timed_lines(&self, record: &Record, sentence: &Sentence) -> Vec<String> {
        let time = self.paint(Tone::Detail, &wording::clock(record.time));
        let opening = format!("{time} {}", wording::worker_tag(&record.place, self.has_several_workers));
        let mut lines = Vec::new();
        for (index, line) in sentence.text.lines().enumerate() {
            let margin = if index == 0 { &opening } else { TIME_MARGIN };
            lines.push(format!("{margin}{}", self.paint(sentence.tone, line)));
        }
        for detail in &sentence.details {
            lines.push(format!("{TIME_MARGIN}  {}", defused(detail)));
        }
        lines
    }

    fn paint(&self, tone: Tone, line: &str) -> String {
        self.palette.paint(tone, &defused(line))
    }
}

/// Returns the lowest level that shows this event.
fn level_of(event: &Event, sentence: &Sentence) -> Level {
    match event {
        Event::RunFinished(_) => Level::Summary,
        Event::Warning { .. }
        | Event::TaskBlocked { .. }
        | Event::Parked { .. }
        | Event::Paused
        | Event::Waiting { limit: true, .. }
        | Event::Failover { .. } => Level::Trouble,
        _ if proof::is_flagged_commit(event) => Level::Trouble,
        Event::Milestone { .. } => Level::Milestones,
        _ if sentence.tone == Tone::Detail => Level::Everything,
        _ => Level::Progress,
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub json: bool,
    pub verbosity: Verbosity,
    pub workflow: Workflow,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verbosity {
    Quiet,
    #[default]
    Normal,
    Verbose,
}
