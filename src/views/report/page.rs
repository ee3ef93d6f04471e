//! Everything that the templates show, already in words.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Serialize;

use super::attention::{self, Caution, Need};
use super::costs::{self, Table};
use super::story::{Chapter, Fate, Story};
use super::timeline::Chart;
use crate::formats::duration::seconds_in_words;
use crate::formats::plain_text::counted;
use crate::git::{self, Patch};
use crate::model::event::{Event, Record};
use crate::model::workflow::{RunState, Workflow};
use crate::store::runs::RunSummary;
use crate::views::summary;
use crate::views::wording::{self, Tone};

/// Of one chapter. The latest are kept.
const MOST_STEPS: usize = 300;

#[derive(Serialize)]
pub struct Page {
    project: String,
    name: String,
    run: String,
    workflow: Workflow,
    started: String,
    written: String,
    log: Option<String>,
    status: Status,
    closing: Vec<String>,
    figures: Vec<Figure>,
    review: Option<String>,
    needs: Vec<Need>,
    cautions: Vec<Caution>,
    timeline: Option<Chart>,
    costs: Vec<Table>,
    entries: Vec<Entry>,
}

#[derive(Serialize)]
struct Status {
    word: &'static str,
    tone: Tone,
    reason: String,
}

#[derive(Serialize)]
struct Figure {
    label: &'static str,
    value: String,
    note: String,
}

#[derive(Serialize)]
struct Entry {
    id: usize,
    title: String,
    state: &'static str,
    tone: Tone,
    time: String,
    cost: Option<String>,
    added: u64,
    removed: u64,
    steps: Vec<Step>,
    steps_left_out: usize,
    commits: Vec<Commit>,
}

#[derive(Serialize)]
struct Step {
    time: String,
    tone: Tone,
    text: String,
    details: Vec<String>,
    reply: Option<String>,
    output: Option<String>,
}

#[derive(Serialize)]
struct Commit {
    id: String,
    /// `None` when the repository no longer has the commit.
    subject: Option<String>,
    diff: Vec<Stretch>,
    lines_left_out: u64,
}

/// Lines of a diff that follow each other and are of one kind.
#[derive(Serialize)]
struct Stretch {
    kind: &'static str,
    text: String,
}

impl Page {
    pub fn new(project: &str, run: &RunSummary, story: &Story, patches: &[Patch], now: Timestamp) -> Self {
        let by_commit = patches.iter().map(|patch| (patch.commit.as_str(), patch)).collect();
        let chapters = story.chapters.iter().enumerate();
        let mut entries: Vec<Entry> = chapters.map(|(id, chapter)| entry(id, chapter, run, &by_commit)).collect();
        entries.sort_by_key(|entry| entry.title == Story::BETWEEN_TASKS);
        let range = story.ending.as_ref().and_then(|ending| ending.range.clone()).or_else(|| {
            let (base, last) = run.checkpoint.ledger.base.as_ref().zip(story.last_commit.as_ref())?;
            Some(format!("{}..{}", git::short(base), git::short(last)))
        });
        Self {
            project: project.to_owned(),
            name: if story.name == project { String::new() } else { wording::brief(&story.name) },
            run: run.folder.id.clone(),
            workflow: run.checkpoint.workflow,
            started: wording::local(run.checkpoint.started, "%a %-d %b %Y, %H:%M"),
            written: wording::local(now, "%a %-d %b %Y, %H:%M %Z"),
            log: story.log.clone(),
            status: status(run, story, now),
            closing: story.ending.as_ref().map(|ending| ending.closing.clone()).unwrap_or_default(),
            figures: figures(run, story, patches),
            review: range.map(|range| summary::review_command(&range)),
            needs: attention::needs(run, story),
            cautions: attention::cautions(story),
            timeline: story.timeline.chart(&story.chapters),
            costs: costs::tables(story),
            entries,
        }
    }
}

fn status(run: &RunSummary, story: &Story, now: Timestamp) -> Status {
    let ((word, tone), reason) = match (&story.ending, run.state(), run.checkpoint.ledger.waiting_until) {
        (Some(ending), ..) => (summary::verdict(ending.exit_code), ending.reason.clone()),
        (None, RunState::Waiting, Some(until)) => {
            (("Waiting", Tone::Heading), format!("carries on at {}", wording::moment(until, now)))
        }
        (None, RunState::Paused, _) => (("Paused", Tone::Warning), "no new work starts".into()),
        (None, ..) if run.is_alive => (("Running", Tone::Heading), format!("as of {}", wording::clock(now))),
        (None, ..) => {
            (("Crashed", Tone::Bad), format!("last heard from at {}", wording::moment(run.checkpoint.time, now)))
        }
    };
    Status { word, tone, reason }
}

fn figures(run: &RunSummary, story: &Story, patches: &[Patch]) -> Vec<Figure> {
    let ledger = &run.checkpoint.ledger;
    let figure = |label, value: String, notes: Vec<Option<String>>| Figure {
        label,
        value,
        note: notes.into_iter().flatten().collect::<Vec<_>>().join(", "),
    };
    let some = |count: u64, words: &str| (count > 0).then(|| format!("{count} {words}"));
    let sum = |of: fn(&Patch) -> u64| patches.iter().map(of).sum::<u64>();
    let changes = format!("+{} −{} lines", sum(|patch| patch.added), sum(|patch| patch.removed));
    let is_unverified = !story.is_verified && !patches.is_empty();
    let unpriced = (ledger.calls_without_cost > 0)
        .then(|| format!("no cost reported for {}", counted(ledger.calls_without_cost, "call")));
    let work = match story.iteration {
        Some(iteration) => figure("Iterations", iteration.to_string(), Vec::new()),
        None => figure(
            "Tasks done",
            ledger.tasks_done.to_string(),
            vec![some(ledger.tasks_blocked, "blocked"), some(ledger.tasks_given_up, "given up")],
        ),
    };
    let cost = match (ledger.usage.cost_usd, &unpriced) {
        (Some(cost), _) => wording::dollars(cost),
        (None, Some(_)) => "Not reported".into(),
        (None, None) => "–".into(),
    };
    let budget = story.max_cost_usd.map(|most| format!("budget {}", wording::dollars(most)));
    let tokens = (ledger.usage.tokens > 0).then(|| wording::tokens(ledger.usage.tokens));
    vec![
        work,
        figure("Commits", patches.len().to_string(), vec![Some(changes), is_unverified.then(|| "not verified".into())]),
        figure(
            "Time",
            seconds_in_words(ledger.active_ms as f64 / 1000.0),
            vec![Some(counted(ledger.calls, "agent call"))],
        ),
        figure("Cost", cost, vec![budget, tokens, unpriced.filter(|_| ledger.usage.cost_usd.is_some())]),
    ]
}

fn entry(id: usize, chapter: &Chapter, run: &RunSummary, patches: &HashMap<&str, &Patch>) -> Entry {
    let (state, tone) = match chapter.fate {
        Fate::Done => ("done", Tone::Good),
        Fate::Blocked => ("blocked", Tone::Warning),
        Fate::GivenUp => ("given up", Tone::Bad),
        Fate::Unfinished if run.is_alive => ("working", Tone::Heading),
        Fate::Unfinished => ("unfinished", Tone::Warning),
        Fate::NoTask => ("", Tone::Plain),
    };
    let (seconds, usage) = chapter.effort();
    let found = || chapter.commits().filter_map(|commit| patches.get(commit.as_str()).copied());
    let mut steps: Vec<Step> = chapter.records.iter().filter_map(step).collect();
    let steps_left_out = steps.drain(..steps.len().saturating_sub(MOST_STEPS)).count();
    Entry {
        id,
        title: wording::brief(&chapter.title),
        state,
        tone,
        time: if seconds > 0.0 { seconds_in_words(seconds) } else { String::new() },
        cost: usage.cost_usd.map(wording::dollars),
        added: found().map(|patch| patch.added).sum(),
        removed: found().map(|patch| patch.removed).sum(),
        steps,
        steps_left_out,
        commits: chapter.commits().map(|id| commit(&id, patches.get(id.as_str()).copied())).collect(),
    }
}

fn step(record: &Record) -> Option<Step> {
    let sentence = wording::sentence(record)?;
    let (mut details, mut reply, mut output) = (sentence.details, None, None);
    match &record.event {
        Event::TaskStarted { .. } | Event::TaskDone { .. } | Event::GateStarted { .. } => return None,
        Event::AgentFinished { failure: None, message, .. } => reply = Some(message.clone()),
        Event::GateFinished { output: whole, .. } => (details, output) = (Vec::new(), whole.clone()),
        _ => {}
    }
    Some(Step { time: wording::clock(record.time), tone: sentence.tone, text: sentence.text, details, reply, output })
}

fn commit(id: &str, patch: Option<&Patch>) -> Commit {
    let (mut diff, mut is_in_hunk) = (Vec::<Stretch>::new(), false);
    for line in patch.iter().flat_map(|patch| &patch.lines) {
        is_in_hunk = line.starts_with("@@") || (is_in_hunk && !line.starts_with("diff "));
        let kind = match line.chars().next() {
            _ if !is_in_hunk && ["index ", "--- ", "+++ "].iter().any(|noise| line.starts_with(noise)) => continue,
            _ if !is_in_hunk => "file",
            Some('@') => "hunk",
            Some('+') => "added",
            Some('-') => "removed",
            _ => "same",
        };
        let line = if kind == "file" { file_name(line) } else { line };
        match diff.last_mut().filter(|stretch| stretch.kind == kind) {
            Some(stretch) => stretch.text.extend(["\n", line]),
            None => diff.push(Stretch { kind, text: line.to_owned() }),
        }
    }
    Commit {
        id: git::short(id).to_owned(),
        subject: patch.map(|patch| patch.subject.clone()),
        diff,
        lines_left_out: patch.map_or(0, |patch| patch.lines_left_out),
    }
}

/// `x` for `diff --git x x`; any other header as it is.
fn file_name(header: &str) -> &str {
    let names = header.strip_prefix("diff --git ").and_then(|names| names.split_at_checked(names.len() / 2));
    names.filter(|(old, new)| new.strip_prefix(' ') == Some(old)).map_or(header, |(old, _)| old)
}
