//! The words for each event, shared by the console, the log, `logs` and the report.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::summary;
use crate::formats::duration::seconds_in_words;
use crate::formats::plain_text::{clip, counted, one_line, printable};
use crate::git;
use crate::model::engine::EngineKind;
use crate::model::event::{Event, EventScope, Record};

const LONGEST_MESSAGE: usize = 400;
const GATE_LINES_SHOWN: usize = 20;

static ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Heading,
    Plain,
    /// Of interest in the log and with `--verbose`.
    Detail,
    Good,
    Warning,
    Bad,
}

/// Printable text. `text` may have several lines; each of `details` is one.
pub struct Sentence {
    pub tone: Tone,
    pub text: String,
    pub details: Vec<String>,
}

/// An event as plain text with its time, or `None` when it has nothing to say.
pub fn line(record: &Record) -> Option<String> {
    let Sentence { text, details, .. } = sentence(record)?;
    let text = match &record.event {
        Event::RunFinished(ending) => summary::lines(ending, None).join("\n"),
        _ => [vec![text], details].concat().join("\n  "),
    };
    let worker = worker_tag(&record.place, shows_a_crew(record));
    Some(format!("{} {worker}{}", clock(record.time), text.replace('\n', "\n         ")))
}

pub(super) fn sentence(record: &Record) -> Option<Sentence> {
    let (tone, text) = headline(record)?;
    let details = printable(&details(&record.event).join("\n")).lines().map(str::to_owned).collect();
    Some(Sentence { tone, text: printable(text.trim_end()).into_owned(), details })
}

fn headline(record: &Record) -> Option<(Tone, String)> {
    let task = record.place.task.as_deref().map_or("the task".into(), brief);
    Some(match &record.event {
        Event::RunStarted { workflow, name, engine, resumed, verify, jobs, max_cost_usd, .. } => {
            let mut facts = vec![format!("engine {engine}")];
            facts.extend(verify.then(|| "verified commits".into()));
            facts.extend((*jobs > 1).then(|| format!("{jobs} jobs")));
            facts.extend(max_cost_usd.map(|cost| format!("budget {}", dollars(cost))));
            let name = if name.is_empty() { name.clone() } else { format!(": {}", brief(name)) };
            let verb = if *resumed { "Resuming" } else { "Starting" };
            (Tone::Heading, format!("{verb} {workflow} {}{name} ({})", record.run, facts.join(", ")))
        }
        Event::IterationStarted { iteration } => (Tone::Heading, format!("Iteration {iteration}")),
        Event::TaskStarted { open: 0 } => (Tone::Heading, format!("Task: {task}")),
        Event::TaskStarted { open } => (Tone::Heading, format!("Task: {task} ({open} open)")),
        Event::AgentStarted { role, engine, model, .. } => {
            (Tone::Plain, format!("{role} started ({})", agent(*engine, model.as_deref())))
        }
        Event::AgentFinished { role, failure: Some(failure), message, seconds, .. } => {
            let after = seconds_in_words(*seconds);
            (Tone::Warning, format!("{role} stopped after {after} ({}): {}", failure.words(), brief(message)))
        }
        Event::AgentFinished { role, seconds, tokens: used, cost_usd, .. } => {
            let mut facts = vec![seconds_in_words(*seconds)];
            facts.extend(cost_usd.map(dollars));
            facts.extend((*used > 0).then(|| tokens(*used)));
            (Tone::Plain, format!("{role} finished in {}", facts.join(", ")))
        }
        Event::CommandRun { tool, detail } => (Tone::Detail, format!("ran {tool}: {detail}")),
        Event::GateStarted { gate, entry } => (Tone::Detail, format!("{} started", gate_name(gate, entry))),
        Event::GateFinished { gate, entry, passed, advisory, seconds, .. } => {
            let (tone, result, note) = match (passed, advisory) {
                (true, _) => (Tone::Good, "passed", ""),
                (false, true) => (Tone::Warning, "failed", " (advisory)"),
                (false, false) => (Tone::Bad, "failed", ""),
            };
            (tone, format!("{} {result} in {}{note}", gate_name(gate, entry), seconds_in_words(*seconds)))
        }
        Event::GateFlaky { gate, entry } => {
            (Tone::Warning, format!("{} is flaky: it failed, then passed on the same files", gate_name(gate, entry)))
        }
        Event::Verdict { role, passed, summary, .. } => {
            (if *passed { Tone::Good } else { Tone::Warning }, format!("{role}: {}", brief(summary)))
        }
        Event::Committed { commit, subject } => {
            (Tone::Good, format!("Committed {} {}", git::short(commit), brief(subject)))
        }
        Event::TaskDone { tasks_done } => (Tone::Good, format!("Done: {task} ({tasks_done} so far)")),
        Event::TaskBlocked { reason, given_up: true, .. } => {
            (Tone::Bad, format!("Gave up on {task}: {}", brief(reason)))
        }
        Event::TaskBlocked { reason, .. } => (Tone::Warning, format!("Blocked: {task}: {}", blocker(reason))),
        Event::Parked { reference, .. } => (Tone::Warning, format!("Parked unfinished work at {reference}")),
        Event::Waiting { until, reason, limit } => {
            let length = seconds_in_words(until.duration_since(record.time).as_secs_f64().round());
            let text = format!("Waiting until {} ({length}): {}", moment(*until, record.time), brief(reason));
            (if *limit { Tone::Warning } else { Tone::Plain }, text)
        }
        Event::WaitJoined { until, .. } => {
            (Tone::Detail, format!("Waiting too, until {}", moment(*until, record.time)))
        }
        Event::WaitEnded => (Tone::Detail, "The wait is over".into()),
        Event::Failover { from, to, reason } => {
            (Tone::Warning, format!("Switching from {from} to {to}: {}", brief(reason)))
        }
        Event::Paused => (Tone::Warning, "Paused; `agentic-loop resume` carries on".into()),
        Event::Resumed => (Tone::Plain, "Resumed".into()),
        Event::Milestone { text } => (Tone::Heading, text.clone()),
        Event::Info { text } => (Tone::Plain, text.clone()),
        Event::Warning { text } => (Tone::Warning, format!("warning: {text}")),
        Event::RunFinished(ending) => (summary::verdict(ending.exit_code).1, summary::headline(ending)),
        Event::Output { .. } | Event::Unknown => return None,
    })
}

fn details(event: &Event) -> Vec<String> {
    match event {
        Event::GateFinished { passed: false, output: Some(output), .. } => {
            let lines: Vec<&str> = output.trim_end().lines().collect();
            let last = &lines[lines.len().saturating_sub(GATE_LINES_SHOWN)..];
            last.iter().map(|line| clip(line, LONGEST_MESSAGE).into_owned()).collect()
        }
        Event::Verdict { details, .. } => details.iter().map(|detail| brief(detail)).collect(),
        Event::Parked { recover, .. } => {
            vec![format!("to get the work back: {recover}")]
        }
        _ => Vec::new(),
    }
}

pub(super) fn brief(text: &str) -> String {
    clip(&one_line(text), LONGEST_MESSAGE).into_owned()
}

/// Without the label that a note in the backlog tends to start with.
pub(super) fn blocker(reason: &str) -> String {
    brief(reason.strip_prefix("Blocked:").unwrap_or(reason))
}

pub(super) fn agent(engine: EngineKind, model: Option<&str>) -> String {
    model.map_or(engine.to_string(), |model| format!("{engine}, {}", one_line(model)))
}

pub(super) fn gate_name(gate: &str, entry: &Option<String>) -> String {
    one_line(&entry.as_ref().map_or(format!("{gate} gate"), |entry| format!("{gate} gate [{entry}]")))
}

/// Whether workers need telling apart from here on.
pub(super) fn shows_a_crew(record: &Record) -> bool {
    matches!(record.event, Event::RunStarted { jobs: 2.., .. }) || record.place.worker > Some(1)
}

pub(super) fn worker_tag(place: &EventScope, has_crew: bool) -> String {
    place.worker.filter(|_| has_crew).map(|worker| format!("[w{worker}] ")).unwrap_or_default()
}

pub(super) fn local(time: Timestamp, format: &str) -> String {
    time.to_zoned_datetime(ZONE.clone()).strftime(format).to_string()
}

pub(super) fn clock(time: Timestamp) -> String {
    local(time, "%H:%M:%S")
}

/// With the date, unless it is the same day as `now`.
pub fn moment(time: Timestamp, now: Timestamp) -> String {
    if local(time, "%F") == local(now, "%F") { clock(time) } else { local(time, "%F %H:%M") }
}

pub fn dollars(cost: f64) -> String {
    if cost > 0.0 && cost < 0.01 { format!("${cost:.4}") } else { format!("${cost:.2}") }
}

/// A cost that was not reported is not zero. `None` when no agent was called.
pub fn spend(cost_usd: Option<f64>, calls_without_cost: u64) -> Option<String> {
    match (cost_usd, calls_without_cost) {
        (None, 0) => None,
        (None, _) => Some("cost not reported by the engine".into()),
        (Some(cost), 0) => Some(dollars(cost)),
        (Some(cost), calls) => Some(format!("{} plus {} with no reported cost", dollars(cost), counted(calls, "call"))),
    }
}

pub fn tokens(count: u64) -> String {
    format!("{} tokens", rounded(count))
}

pub(super) fn rounded(count: u64) -> String {
    match count {
        0..10_000 => count.to_string(),
        10_000..1_000_000 => format!("{}k", count / 1000),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

/// Whether an agent did work for which its engine named no price.
pub(super) fn is_unpriced(event: &Event) -> bool {
    matches!(event, Event::AgentFinished { cost_usd: None, failure, tokens, .. } if failure.is_none() || *tokens > 0)
}
