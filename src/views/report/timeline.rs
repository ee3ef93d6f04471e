//! Where the time went: what each worker was doing, from when to when.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::story::Chapter;
use crate::formats::duration::seconds_in_words;
use crate::formats::plain_text::clip;
use crate::model::event::{Event, Record};
use crate::views::wording;

const TICKS: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Agent,
    Gate,
    Failed,
    Dropped,
    Wait,
    Pause,
}

impl Kind {
    fn words(self) -> &'static str {
        match self {
            Self::Agent => "Agents",
            Self::Gate => "Gates",
            Self::Failed => "Failed calls and gates",
            Self::Dropped => "Gates called off",
            Self::Wait => "Waiting",
            Self::Pause => "Paused",
        }
    }
}

struct Span {
    kind: Kind,
    name: String,
    worker: usize,
    chapter: Option<usize>,
    start: Timestamp,
    /// `Timestamp::MAX` while it goes on.
    end: Timestamp,
}

impl Span {
    fn seconds(&self) -> f64 {
        self.end.duration_since(self.start).as_secs_f64().max(0.0)
    }
}

#[derive(Default)]
pub struct Timeline {
    spans: Vec<Span>,
    /// The spans of the present process that may not be over.
    open: Vec<usize>,
    /// The first and the latest event.
    extent: Option<(Timestamp, Timestamp)>,
}

#[derive(Serialize)]
pub struct Chart {
    lanes: Vec<Lane>,
    ticks: Vec<String>,
    totals: Vec<Total>,
}

#[derive(Serialize)]
struct Lane {
    name: String,
    bars: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    kind: Kind,
    /// Percentages of the chart's width.
    left: String,
    width: String,
    tip: String,
    chapter: Option<usize>,
}

#[derive(Serialize)]
struct Total {
    kind: Kind,
    name: &'static str,
    time: String,
}

impl Timeline {
    pub fn note(&mut self, record: &Record, chapter: Option<usize>) {
        let (time, worker) = (record.time, record.place.worker.unwrap_or(0));
        let span = |kind, name: String, end| Span { kind, name, worker, chapter, start: time, end };
        let (first, latest) = self.extent.unwrap_or((time, time));
        match &record.event {
            // What a crashed process was doing ended with its last event, for all we know.
            Event::RunStarted { .. } => self.close_all(latest),
            Event::RunFinished(_) => self.close_all(time),
            Event::AgentStarted { role, .. } => self.begin(span(Kind::Agent, role.to_string(), Timestamp::MAX)),
            Event::GateStarted { gate, entry } => {
                self.begin(span(Kind::Gate, wording::gate_name(gate, entry), Timestamp::MAX));
            }
            Event::Waiting { until, reason, .. } | Event::WaitJoined { until, reason } => {
                self.begin(span(Kind::Wait, format!("waiting: {reason}"), *until));
            }
            Event::Paused => self.begin(span(Kind::Pause, "paused".into(), Timestamp::MAX)),
            Event::AgentFinished { role, failure, .. } => self.finish(worker, role.name(), time, failure.is_none()),
            Event::GateFinished { gate, entry, passed, .. } => {
                self.finish(worker, &wording::gate_name(gate, entry), time, *passed);
            }
            Event::Resumed => self.finish(worker, "paused", time, true),
            _ => {}
        }
        self.extent = Some((first.min(time), latest.max(time)));
    }

    fn begin(&mut self, span: Span) {
        // A gate that the merge queue calls off never reports that it finished.
        self.open.retain(|index| {
            let earlier = &mut self.spans[*index];
            if earlier.kind == Kind::Gate && earlier.worker == span.worker && span.kind != Kind::Pause {
                (earlier.end, earlier.kind) = (span.start, Kind::Dropped);
            }
            earlier.end > span.start
        });
        self.open.push(self.spans.len());
        self.spans.push(span);
    }

    fn finish(&mut self, worker: usize, name: &str, time: Timestamp, succeeded: bool) {
        let is_it = |index: &usize| self.spans[*index].worker == worker && self.spans[*index].name == name;
        let Some(position) = self.open.iter().position(is_it) else { return };
        let span = &mut self.spans[self.open.remove(position)];
        (span.end, span.kind) = (time, if succeeded { span.kind } else { Kind::Failed });
    }

    fn close_all(&mut self, time: Timestamp) {
        for index in self.open.drain(..) {
            self.spans[index].end = self.spans[index].end.min(time);
        }
    }

    /// Ends what is still open at `time`, the last that is known of the run.
    pub fn cut_off(&mut self, time: Timestamp) {
        if let Some((_, latest)) = self.extent.as_mut().filter(|_| !self.open.is_empty()) {
            *latest = time.max(*latest);
            let latest = *latest;
            self.close_all(latest);
        }
    }

    pub fn chart(&self, chapters: &[Chapter]) -> Option<Chart> {
        let (first, last) = self.extent.filter(|_| !self.spans.is_empty())?;
        let length = last.duration_since(first);
        let percent = |seconds: f64| format!("{:.3}", 100.0 * seconds / length.as_secs_f64().max(1e-3));
        let mut lanes: BTreeMap<usize, Vec<Bar>> = BTreeMap::new();
        let mut totals: BTreeMap<Kind, f64> = BTreeMap::new();
        let has_crew = self.spans.iter().any(|span| span.worker > 1);
        for span in &self.spans {
            *totals.entry(span.kind).or_default() += span.seconds();
            let title = span.chapter.and_then(|index| chapters.get(index)).map_or("", |chapter| &chapter.title);
            let (start, took) = (wording::clock(span.start), seconds_in_words(span.seconds()));
            lanes.entry(if has_crew { span.worker } else { 0 }).or_default().push(Bar {
                kind: span.kind,
                left: percent(span.start.duration_since(first).as_secs_f64()),
                width: percent(span.seconds()),
                tip: format!("{start} {} ({took})\n{}", clip(&span.name, 120), clip(title, 80)),
                chapter: span.chapter,
            });
        }
        let format = match length.as_secs() {
            ..600 => "%H:%M:%S",
            600..86_400 => "%H:%M",
            _ => "%b %-d %H:%M",
        };
        let tick =
            |number: u32| first.checked_add(length.mul_f64(f64::from(number) / f64::from(TICKS))).unwrap_or(last);
        let name = |worker| if worker == 0 { "Loop".into() } else { format!("Worker {worker}") };
        let total = |(kind, seconds): (Kind, f64)| Total { kind, name: kind.words(), time: seconds_in_words(seconds) };
        Some(Chart {
            lanes: lanes.into_iter().map(|(worker, bars)| Lane { name: name(worker), bars }).collect(),
            ticks: (0..=TICKS).map(|number| wording::local(tick(number), format)).collect(),
            totals: totals.into_iter().map(total).collect(),
        })
    }
}
