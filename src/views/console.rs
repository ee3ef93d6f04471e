//! The scrolling lines that a person watches.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use super::actions::{self, Actions};
use super::board::Board;
use super::outlet::{Outlet, Stream};
use super::screen::{self, Palette, Screen};
use super::speech::defused;
use super::summary::{self, Pointers};
use super::wording::{self, Sentence, Tone};
use super::{Options, Verbosity};
use crate::config::Settings;
use crate::model::event::{Event, Record};
use crate::model::workflow::Workflow;

/// Sets other programs' words apart from ours.
const GUTTER: &str = "         | ";

/// Each level shows all that those before it show.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Summary,
    Trouble,
    Milestones,
    Progress,
    Output,
    Everything,
}

pub struct Console {
    outlet: Outlet,
    level: Level,
    palette: Palette,
    /// Present when there is a footer to draw from it.
    board: Option<Arc<Mutex<Board>>>,
    actions: Option<Actions>,
    has_crew: bool,
    log: Option<String>,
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
        let outlet = match &board {
            Some(board) => Outlet::open(Screen::new(Arc::clone(board), palette))?,
            None => Outlet::open(stream)?,
        };
        Ok(Self { outlet, level, palette, board, actions: Actions::detect(), has_crew: false, log: None })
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
        self.has_crew |= wording::shows_a_crew(record);
        let Some(sentence) = wording::sentence(record) else { return };
        let is_shown = self.level >= level_of(&record.event, &sentence);
        let mut text = String::new();
        if let Some(actions) = &mut self.actions {
            actions.note(&record.event, self.has_crew);
            if is_shown || matches!(record.event, Event::GateStarted { .. }) {
                text.extend(actions.close_group());
            }
        }
        if is_shown {
            text += &self.lines(record, &sentence);
        }
        text.extend(self.actions.as_ref().and_then(|_| actions::annotation(&record.event, &sentence)));
        if !text.is_empty() {
            self.outlet.send(&text);
        }
    }

    pub fn show_output(&mut self, record: &Record, printable: &str) {
        self.update_board(|board| board.note(record));
        if self.level < Level::Output {
            return;
        }
        if let Some(opening) = self.actions.as_mut().and_then(Actions::open_group) {
            self.outlet.send(&opening);
        }
        self.outlet.send_output(|lines| {
            let worker = wording::worker_tag(&record.place, self.has_crew);
            printable.split('\n').for_each(|line| lines.extend([GUTTER, &worker, &defused(line), "\n"]));
        });
    }

    fn lines(&self, record: &Record, sentence: &Sentence) -> String {
        let paint = |tone, line: &str| self.palette.paint(tone, &defused(line));
        let mut lines: Vec<String> = Vec::new();
        match &record.event {
            Event::RunFinished(ending) => {
                let summary = summary::lines(ending, Some(Pointers { run: &record.run, log: self.log.as_deref() }));
                let tones = std::iter::once(sentence.tone).chain(std::iter::repeat(Tone::Plain));
                lines.extend((self.level >= Level::Progress).then(String::new));
                lines.extend(tones.zip(&summary).map(|(tone, line)| paint(tone, line)));
            }
            Event::Milestone { .. } if self.level == Level::Milestones => {
                lines.extend(sentence.text.lines().map(|line| paint(Tone::Plain, line)));
            }
            event => {
                let time = paint(Tone::Detail, &wording::clock(record.time));
                let mut margin = format!("{time} {}", wording::worker_tag(&record.place, self.has_crew));
                for line in sentence.text.lines() {
                    lines.push(std::mem::replace(&mut margin, " ".repeat(9)) + &paint(sentence.tone, line));
                }
                // A failed gate's output has just scrolled by.
                if self.level < Level::Output || !matches!(event, Event::GateFinished { .. }) {
                    lines.extend(sentence.details.iter().map(|line| format!("{:11}{}", "", defused(line))));
                }
            }
        }
        lines.into_iter().map(|line| line + "\n").collect()
    }
}

fn level_of(event: &Event, sentence: &Sentence) -> Level {
    match (event, sentence.tone) {
        (Event::RunFinished(_), _) => Level::Summary,
        (Event::Warning { .. } | Event::TaskBlocked { .. } | Event::Parked { .. } | Event::Paused, _) => Level::Trouble,
        (Event::Waiting { limit: true, .. } | Event::Failover { .. }, _) => Level::Trouble,
        (Event::Milestone { .. }, _) => Level::Milestones,
        (_, Tone::Detail) => Level::Everything,
        _ => Level::Progress,
    }
}
