//! The scrolling lines that a person watches.

use std::io;

use super::outlet::{Outlet, Stream};
use super::speech::defused;
use super::summary::{self, Pointers};
use super::wording::{self, Sentence, Tone};
use super::{Options, Verbosity};
use crate::config::Settings;
use crate::formats::plain_text::printable;
use crate::model::event::{Event, Record};
use crate::model::workflow::Workflow;

/// Sets other programs' words apart from ours.
const GUTTER: &str = "         | ";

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
    log: Option<String>,
}

impl Console {
    pub fn open(settings: &Settings, options: Options) -> io::Result<Self> {
        let stream = if options.json { Stream::Stderr } else { Stream::Stdout };
        let level = match options.verbosity {
            Verbosity::Verbose => Level::Everything,
            _ if !settings.logging.to_console => Level::Summary,
            Verbosity::Quiet => Level::Trouble,
            Verbosity::Normal if options.workflow == Workflow::Walk => Level::Milestones,
            Verbosity::Normal if options.json => Level::Progress,
            Verbosity::Normal => Level::Output,
        };
        Ok(Self { outlet: Outlet::open(stream)?, level, log: None })
    }

    pub fn show(&mut self, record: &Record) {
        match &record.event {
            Event::Output { text, .. } if self.level >= Level::Output => self.outlet.send_output(|lines| {
                let worker = wording::worker_tag(&record.place);
                printable(text).split('\n').for_each(|line| lines.extend([GUTTER, &worker, &defused(line), "\n"]));
            }),
            Event::RunFinished(ending) => {
                let lines = summary::lines(ending, Some(Pointers { run: &record.run, log: self.log.as_deref() }));
                self.outlet.send(&lines.iter().map(|line| format!("{}\n", defused(line))).collect::<String>());
            }
            event => {
                if let Event::RunStarted { log, .. } = event {
                    self.log.clone_from(log);
                }
                if let Some(sentence) = wording::sentence(record)
                    && self.level >= level_of(event, &sentence)
                    && let Some(text) = wording::line(record)
                {
                    self.outlet.send(&text.lines().map(|line| format!("{}\n", defused(line))).collect::<String>());
                }
            }
        }
    }
}

fn level_of(event: &Event, sentence: &Sentence) -> Level {
    match (event, sentence.tone) {
        (Event::Warning { .. } | Event::TaskBlocked { .. } | Event::Parked { .. } | Event::Paused, _) => Level::Trouble,
        (Event::Waiting { limit: true, .. } | Event::Failover { .. }, _) => Level::Trouble,
        (Event::Milestone { .. }, _) => Level::Milestones,
        (_, Tone::Detail) => Level::Everything,
        _ => Level::Progress,
    }
}
