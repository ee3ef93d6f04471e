//! Where the time went: what each worker was doing, from when to when.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::chapter::Chapter;
use crate::formats::duration::seconds_in_words;
use crate::formats::plain_text::clip;
use crate::model::event::{Event, Record};
use crate::views::wording;

/// The time axis is labelled at both ends of this many equal parts.
const AXIS_PARTS: u32 = 4;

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
    /// This is `Timestamp::MAX` while the end is not known.
    end: Timestamp,
}

/// A worker, and which of its tasks.
type Owner = (usize, Option<usize>);

impl Span {
    fn owner(&self) -> Owner {
        (self.worker, self.chapter)
    }

    fn seconds(&self) -> f64 {
        self.end.duration_since(self.start).as_secs_f64().max(0.0)
    }
}

#[derive(Default)]
pub struct Timeline {
    spans: Vec<Span>,
    /// The indexes of the present process's spans that may not be over.
    open: Vec<usize>,
    /// The times of the first event and of the latest.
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
    /// `left` and `width` are percentages of the chart's width.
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
        let time = record.time;
        let worker = record.place.worker.unwrap_or(0);
        let span = |kind, name: String, end| Span { kind, name, worker, chapter, start: time, end };
        let (first, latest) = self.extent.unwrap_or((time, time));
        match &record.event {
            // What a crashed process was doing ended with its last event, for all we know.
            Event::RunStarted { .. } => self.close_all(latest),
            Event::RunFinished(_) => self.close_all(time),
            Event::AgentStarted { role, .. } => self.begin(span(Kind::Agent, role.to_string(), Timestamp::MAX)),
            Event::GateStarted { gate, entry, .. } => {
                self.begin(span(Kind::Gate, wording::gate_name(gate, entry), Timestamp::MAX));
            }
            Event::Waiting { until, reason, .. } | Event::WaitJoined { until, reason } => {
                self.begin(span(Kind::Wait, format!("waiting: {reason}"), *until));
            }
            Event::Paused => self.begin(span(Kind::Pause, "paused".into(), Timestamp::MAX)),
            Event::AgentFinished { role, failure, .. } => {
                self.finish((worker, chapter), role.name(), time, failure.is_none());
            }
            Event::GateFinished { gate, entry, passed, subject, .. } => {
                let name = wording::gate_name(gate, entry);
                let succeeded = *passed || subject.is_variant();
                if let Some(span) = self.finish((worker, chapter), &name, time, succeeded) {
                    span.name += wording::gate_subject(*subject);
                }
            }
            Event::Resumed => {
                self.finish((worker, chapter), "paused", time, true);
            }
            _ => {}
        }
        self.extent = Some((first.min(time), latest.max(time)));
    }

    fn begin(&mut self, span: Span) {
        // A gate that the merge queue calls off never reports that it finished. It ends when its task moves on.
        for index in &self.open {
            let earlier = &mut self.spans[*index];
            if earlier.kind == Kind::Gate && earlier.owner() == span.owner() && span.kind != Kind::Pause {
                earlier.end = span.start;
                earlier.kind = Kind::Dropped;
            }
        }
        self.open.retain(|index| self.spans[*index].end > span.start);
        self.open.push(self.spans.len());
        self.spans.push(span);
    }

    /// Ends the owner's open span of this name, and returns it.
    fn finish(&mut self, owner: Owner, name: &str, time: Timestamp, succeeded: bool) -> Option<&mut Span> {
        let is_it = |index: &usize| self.spans[*index].owner() == owner && self.spans[*index].name == name;
        let position = self.open.iter().position(is_it)?;
        let span = &mut self.spans[self.open.remove(position)];
        span.end = time;
        if !succeeded {
            span.kind = Kind::Failed;
        }
        Some(span)
    }

    fn close_all(&mut self, time: Timestamp) {
        for index in self.open.drain(..) {
            self.spans[index].end = self.spans[index].end.min(time);
        }
    }

    /// Ends what is still open at `time`, the last that is known of the run.
    pub fn cut_off(&mut self, time: Timestamp) {
        let Some((first, latest)) = self.extent else { return };
        if !self.open.is_empty() {
            let end = time.max(latest);
            self.extent = Some((first, end));
            self.close_all(end);
        }
    }

    /// Returns `None` when there is nothing to draw.
    pub fn chart(&self, chapters: &[Chapter]) -> Option<Chart> {
        let (first, last) = self.extent?;
        if self.spans.is_empty() {
            return None;
        }
        Some(Chart { lanes: self.lanes(chapters, first, last), ticks: ticks(first, last), totals: self.totals() })
    }

    fn lanes(&self, chapters: &[Chapter], first: Timestamp, last: Timestamp) -> Vec<Lane> {
        let whole_seconds = last.duration_since(first).as_secs_f64().max(1e-3);
        let percent = |seconds: f64| format!("{:.3}", 100.0 * seconds / whole_seconds);
        // A single worker shares the loop's own lane, which has the number 0.
        let has_several_workers = self.spans.iter().any(|span| span.worker > 1);
        let mut bars_by_lane: BTreeMap<(usize, usize), Vec<Bar>> = BTreeMap::new();
        let rows = self.rows();
        for span in &self.spans {
            let lane = if has_several_workers { (span.worker, rows[&span.owner()]) } else { (0, 0) };
            bars_by_lane.entry(lane).or_default().push(Bar {
                kind: span.kind,
                left: percent(span.start.duration_since(first).as_secs_f64()),
                width: percent(span.seconds()),
                tip: tip(span, chapters),
                chapter: span.chapter,
            });
        }
        let mut lanes = Vec::new();
        for ((worker, row), bars) in bars_by_lane {
            let name = match (worker, row) {
                (0, _) => "Loop".into(),
                (_, 0) => format!("Worker {worker}"),
                _ => String::new(),
            };
            lanes.push(Lane { name, bars });
        }
        lanes
    }

    /// Tasks that one worker had in hand at the same time get rows of their own, so that their bars do not overlap.
    fn rows(&self) -> BTreeMap<Owner, usize> {
        let mut ends: BTreeMap<Owner, Timestamp> = BTreeMap::new();
        for span in &self.spans {
            let end = ends.entry(span.owner()).or_insert(span.end);
            *end = span.end.max(*end);
        }
        // Work that belongs to no task comes and goes all night, and shares the first row.
        let mut rows: BTreeMap<Owner, usize> = ends.keys().filter(|it| it.1.is_none()).map(|it| (*it, 0)).collect();
        let mut busy_until: BTreeMap<(usize, usize), Timestamp> = BTreeMap::new();
        for span in &self.spans {
            rows.entry(span.owner()).or_insert_with(|| {
                let mut row = 0;
                while busy_until.get(&(span.worker, row)).is_some_and(|end| *end > span.start) {
                    row += 1;
                }
                busy_until.insert((span.worker, row), ends[&span.owner()]);
                row
            });
        }
        rows
    }

    fn totals(&self) -> Vec<Total> {
        let mut seconds_by_kind: BTreeMap<Kind, f64> = BTreeMap::new();
        for span in &self.spans {
            *seconds_by_kind.entry(span.kind).or_default() += span.seconds();
        }
        let total = |(kind, seconds): (Kind, f64)| Total { kind, name: kind.words(), time: seconds_in_words(seconds) };
        seconds_by_kind.into_iter().map(total).collect()
    }
}

/// Returns the text that appears when the pointer rests on a bar.
fn tip(span: &Span, chapters: &[Chapter]) -> String {
    let title = span.chapter.and_then(|index| chapters.get(index)).map(Chapter::heading).unwrap_or_default();
    let start = wording::clock(span.start);
    let took = seconds_in_words(span.seconds());
    format!("{start} {} ({took})\n{}", clip(&span.name, 120), clip(&title, 80))
}

/// Returns the labels of the time axis.
fn ticks(first: Timestamp, last: Timestamp) -> Vec<String> {
    let length = last.duration_since(first);
    let format = match length.as_secs() {
        ..600 => "%H:%M:%S",
        600..86_400 => "%H:%M",
        _ => "%b %-d %H:%M",
    };
    let mut ticks = Vec::new();
    for number in 0..=AXIS_PARTS {
        let offset = length.mul_f64(f64::from(number) / f64::from(AXIS_PARTS));
        ticks.push(wording::local(first.checked_add(offset).unwrap_or(last), format));
    }
    ticks
}
