//! Everything that the templates show, already in words.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde::Serialize;

use super::attention::{self, Caution, Need};
use super::chapter::{Chapter, Fate};
use super::costs::{self, Table};
use super::grades::{self, Badge};
use super::story::Story;
use super::timeline::Chart;
use crate::formats::duration::seconds_in_words;
use crate::formats::plain_text::{counted, without_size};
use crate::git::{self, Patch};
use crate::model::event::{Event, Record, Said};
use crate::model::ledger::Ledger;
use crate::model::proof::grades_in_words;
use crate::model::workflow::{RunState, Workflow};
use crate::store::runs::RunSummary;
use crate::views::waiting::WaitingTask;
use crate::views::wording::{self, Tone};
use crate::views::{quota, sentences, summary};

/// An entry shows at most this many steps, and keeps the latest.
const MOST_STEPS: usize = 300;
const GATES_RAN_IN_PLACE: &str = "verified, but the gates ran in your working tree and not in a clean checkout; \
    to cure that, set parallel.setup and parallel.copy in the config";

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
    /// The focus and whether it is met.
    focus: Option<String>,
    focus_evidence: Option<String>,
    closing: Vec<String>,
    figures: Vec<Figure>,
    /// The command that lists the run's commits.
    git_log: Option<String>,
    /// The command that goes through the run's tasks, if it has any.
    review: Option<String>,
    /// The command that shows the events which an entry leaves out.
    logs: String,
    needs: Vec<Need>,
    cautions: Vec<Caution>,
    /// What agents assumed where a task left them a choice.
    assumed: Vec<Said>,
    /// What reviewers noted on work that they approved.
    reviewer_notes: Vec<Said>,
    /// What could not be checked when the commits were graded.
    unchecked: Vec<Caution>,
    timeline: Option<Chart>,
    costs: Vec<Table>,
    entries: Vec<WorkRow>,
    /// The tasks that were ticked with no change. They are not among `entries`.
    unchanged: Vec<WorkRow>,
    /// The planned and answered tasks that wait for the next run on the branch.
    waiting: Vec<WaitingTask>,
}

#[derive(Serialize)]
struct Status {
    word: &'static str,
    tone: Tone,
    reason: String,
}

/// One of the numbers at the top of the report.
#[derive(Serialize)]
struct Figure {
    label: String,
    value: String,
    note: String,
}

impl Figure {
    fn new(label: &str, value: String, notes: &[String]) -> Self {
        Self { label: label.to_owned(), value, note: notes.join(", ") }
    }
}

/// A chapter of the story, as the list under "Work" shows it.
#[derive(Serialize)]
struct WorkRow {
    id: usize,
    title: String,
    state: &'static str,
    tone: Tone,
    grades: Vec<Badge>,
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
    /// This is `None` when the repository no longer has the commit.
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
        let command_line = run.checkpoint.ledger.command_line();
        let by_commit = patches.iter().map(|patch| (patch.commit.as_str(), patch)).collect();
        let mut entries = Vec::new();
        let mut unchanged = Vec::new();
        for (id, chapter) in story.chapters.iter().enumerate() {
            let list = if grades::has_changed_nothing(chapter) { &mut unchanged } else { &mut entries };
            list.push(entry(id, chapter, run, &by_commit));
        }
        entries.sort_by_key(|entry| entry.title == Story::BETWEEN_TASKS);
        Self {
            project: project.to_owned(),
            name: if story.name == project { String::new() } else { wording::brief(&story.name) },
            run: run.folder.id.clone(),
            workflow: run.checkpoint.workflow,
            started: wording::local(run.checkpoint.started, "%a %-d %b %Y, %H:%M"),
            written: wording::local(now, "%a %-d %b %Y, %H:%M %Z"),
            log: story.log.clone(),
            status: status(run, story, now),
            focus: story.ending.as_ref().and_then(summary::focus),
            focus_evidence: story.ending.as_ref().and_then(|ending| ending.focus_evidence.clone()),
            closing: story.ending.as_ref().map(|ending| ending.closing.clone()).unwrap_or_default(),
            figures: figures(run, story, patches, now),
            git_log: range_to_list(run, story).map(|range| summary::git_log_command(&range)),
            review: story
                .chapters
                .iter()
                .any(|chapter| chapter.fate != Fate::NoTask)
                .then(|| command_line.command("review", &[&run.folder.id])),
            logs: command_line.command("logs", &[&run.folder.id]),
            needs: attention::needs(run, story),
            cautions: attention::cautions(story),
            assumed: said(story, assumptions),
            reviewer_notes: said(story, Event::reviewer_notes),
            unchecked: grades::unchecked(story),
            timeline: story.timeline.chart(&story.chapters),
            costs: costs::tables(story),
            entries,
            unchanged,
            waiting: story
                .waiting
                .iter()
                .filter(|task| task.command.is_none())
                .map(|task| WaitingTask { title: without_size(&task.title), ..task.clone() })
                .collect(),
        }
    }
}

fn assumptions(event: &Event) -> &[String] {
    if let Event::Committed { assumed, .. } = event { assumed } else { &[] }
}

/// What `pick` finds in the events of each chapter, with no repeats.
fn said(story: &Story, pick: fn(&Event) -> &[String]) -> Vec<Said> {
    let mut all = Vec::new();
    for chapter in &story.chapters {
        let (task, mut seen) = (wording::brief(&chapter.heading()), HashSet::new());
        let texts = chapter.events().flat_map(pick).filter(|text| seen.insert(*text));
        all.extend(texts.map(|text| Said { task: task.clone(), text: text.clone() }));
    }
    all
}

fn range_to_list(run: &RunSummary, story: &Story) -> Option<String> {
    if let Some(ending) = &story.ending
        && ending.range.is_some()
    {
        return ending.range.clone();
    }
    let base = run.checkpoint.ledger.base.as_ref()?;
    let last = story.last_commit.as_ref()?;
    Some(format!("{}..{}", git::short(base), git::short(last)))
}

fn status(run: &RunSummary, story: &Story, now: Timestamp) -> Status {
    if let Some(ending) = &story.ending {
        let (word, tone) = summary::verdict(ending.exit_code);
        return Status { word, tone, reason: ending.reason.clone() };
    }
    match (run.state(), run.checkpoint.ledger.waiting_until) {
        (RunState::Waiting, Some(until)) => {
            let reason = format!("carries on at {}", wording::moment(until, now));
            Status { word: "Waiting", tone: Tone::Heading, reason }
        }
        (RunState::Paused, _) => Status { word: "Paused", tone: Tone::Warning, reason: "no new work starts".into() },
        _ if run.is_alive => {
            let reason = format!("as of {}", wording::clock(now));
            Status { word: "Running", tone: Tone::Heading, reason }
        }
        _ => {
            let reason = format!("last heard from at {}", wording::moment(run.checkpoint.time, now));
            Status { word: "Crashed", tone: Tone::Bad, reason }
        }
    }
}

fn figures(run: &RunSummary, story: &Story, patches: &[Patch], now: Timestamp) -> Vec<Figure> {
    let ledger = &run.checkpoint.ledger;
    let mut figures = vec![
        work_figure(ledger, story),
        commits_figure(ledger, story, patches),
        time_figure(ledger),
        cost_figure(ledger, story),
    ];
    for window in ledger.windows(now) {
        figures.push(Figure::new(&quota::name(&window), quota::used(&window), &quota::details(&window, "this run")));
    }
    figures
}

fn work_figure(ledger: &Ledger, story: &Story) -> Figure {
    if let Some(iteration) = story.iteration {
        return Figure::new("Iterations", iteration.to_string(), &[]);
    }
    let unchanged = ledger.tasks_only_ticked;
    let mut notes = Vec::new();
    if unchanged > 0 {
        notes.push(format!("{unchanged} more ticked with no change"));
    }
    if ledger.tasks_blocked > 0 {
        notes.push(format!("{} blocked", ledger.tasks_blocked));
    }
    if ledger.tasks_given_up > 0 {
        notes.push(format!("{} given up", ledger.tasks_given_up));
    }
    Figure::new("Tasks done", ledger.tasks_done.saturating_sub(unchanged).to_string(), &notes)
}

fn commits_figure(ledger: &Ledger, story: &Story, patches: &[Patch]) -> Figure {
    let added: u64 = patches.iter().map(|patch| patch.added).sum();
    let removed: u64 = patches.iter().map(|patch| patch.removed).sum();
    let mut notes = vec![format!("+{added} −{removed} lines")];
    if !ledger.grades.is_empty() {
        notes.push(grades_in_words(&ledger.grades));
    }
    if !story.is_verified && !patches.is_empty() {
        notes.push("not verified".into());
    }
    if story.is_verified && ledger.gates_fell_back_in_place {
        notes.push(GATES_RAN_IN_PLACE.into());
    }
    Figure::new("Commits", patches.len().to_string(), &notes)
}

fn time_figure(ledger: &Ledger) -> Figure {
    let time = seconds_in_words(ledger.active_ms as f64 / 1000.0);
    Figure::new("Time", time, &[counted(ledger.calls, "agent call")])
}

fn cost_figure(ledger: &Ledger, story: &Story) -> Figure {
    let has_unpriced_calls = ledger.calls_without_cost > 0;
    let cost = match ledger.usage.cost_usd {
        Some(cost) => wording::dollars(cost),
        None if has_unpriced_calls => "Not reported".into(),
        None => "–".into(),
    };
    let mut notes = Vec::new();
    if let Some(budget) = story.max_cost_usd {
        notes.push(format!("budget {}", wording::dollars(budget)));
    }
    if ledger.usage.tokens > 0 {
        notes.push(wording::tokens(ledger.usage.tokens));
    }
    if ledger.is_usage_lower_bound {
        notes.push(wording::LOWER_BOUND.into());
    }
    if has_unpriced_calls && ledger.usage.cost_usd.is_some() {
        notes.push(format!("no cost reported for {}", counted(ledger.calls_without_cost, "call")));
    }
    Figure::new("Cost", cost, &notes)
}

fn entry(id: usize, chapter: &Chapter, run: &RunSummary, patches: &HashMap<&str, &Patch>) -> WorkRow {
    let (state, tone) = match chapter.fate {
        Fate::Done if chapter.is_dropped => ("dropped", Tone::Plain),
        Fate::Done if grades::has_changed_nothing(chapter) => ("ticked", Tone::Plain),
        Fate::Done => ("done", Tone::Good),
        Fate::Answered => ("answered", Tone::Plain),
        Fate::Blocked => ("blocked", Tone::Warning),
        Fate::GivenUp => ("given up", Tone::Bad),
        Fate::Unfinished if run.is_alive => ("working", Tone::Heading),
        Fate::Unfinished => ("unfinished", Tone::Warning),
        Fate::NoTask => ("", Tone::Plain),
    };
    let seconds = chapter.seconds_worked();
    let own_patches: Vec<&Patch> = chapter.commits().filter_map(|id| patches.get(id.as_str()).copied()).collect();
    let mut steps: Vec<Step> = chapter.records.iter().filter_map(step).collect();
    let steps_left_out = steps.len().saturating_sub(MOST_STEPS);
    steps.drain(..steps_left_out);
    WorkRow {
        id,
        title: wording::brief(&chapter.heading()),
        state,
        tone,
        grades: grades::badges(chapter),
        time: if seconds > 0.0 { seconds_in_words(seconds) } else { String::new() },
        cost: chapter.usage().cost_usd.map(wording::dollars),
        added: own_patches.iter().map(|patch| patch.added).sum(),
        removed: own_patches.iter().map(|patch| patch.removed).sum(),
        steps,
        steps_left_out,
        commits: chapter.commits().map(|id| commit(&id, patches.get(id.as_str()).copied())).collect(),
    }
}

fn step(record: &Record) -> Option<Step> {
    let sentence = sentences::sentence(record)?;
    let mut step = Step {
        time: wording::clock(record.time),
        tone: sentence.tone,
        text: sentence.text,
        details: sentence.details,
        reply: None,
        output: None,
    };
    match &record.event {
        // The entry's heading and the gate's result say all that these would.
        Event::TaskStarted { .. } | Event::TaskDone { .. } | Event::GateStarted { .. } => return None,
        Event::AgentFinished { failure: None, message, .. } => step.reply = Some(message.clone()),
        Event::Committed { proof: Some(proof), .. } => {
            for gap in &proof.unchecked {
                step.details.push(format!("not checked: {}", wording::brief(gap)));
            }
        }
        Event::GateFinished { output, subject, .. } if !subject.is_variant() => {
            // The details are only the last lines of the same output.
            step.details.clear();
            step.output.clone_from(output);
        }
        _ => {}
    }
    Some(step)
}

fn commit(id: &str, patch: Option<&Patch>) -> Commit {
    Commit {
        id: git::short(id).to_owned(),
        subject: patch.map(|patch| patch.subject.clone()),
        diff: patch.map(stretches).unwrap_or_default(),
        lines_left_out: patch.map_or(0, |patch| patch.lines_left_out),
    }
}

fn stretches(patch: &Patch) -> Vec<Stretch> {
    let mut stretches: Vec<Stretch> = Vec::new();
    let mut is_in_hunk = false;
    for line in &patch.lines {
        if line.starts_with("@@") {
            is_in_hunk = true;
        } else if line.starts_with("diff ") {
            is_in_hunk = false;
        }
        let Some(kind) = kind_of_line(line, is_in_hunk) else { continue };
        let text = if is_in_hunk { line } else { file_name(line) };
        match stretches.last_mut() {
            Some(stretch) if stretch.kind == kind => stretch.text.extend(["\n", text]),
            _ => stretches.push(Stretch { kind, text: text.to_owned() }),
        }
    }
    stretches
}

/// Returns the line's class in the style sheet, or `None` for a header that tells the reader nothing new.
fn kind_of_line(line: &str, is_in_hunk: bool) -> Option<&'static str> {
    if !is_in_hunk {
        let is_noise = ["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start));
        return if is_noise { None } else { Some("file") };
    }
    Some(match line.chars().next() {
        Some('@') => "hunk",
        Some('+') => "added",
        Some('-') => "removed",
        _ => "same",
    })
}

/// Returns `x` for `diff --git x x`, and any other header as it is, but for the usual mode of a file.
fn file_name(header: &str) -> &str {
    if let Some(change @ ("new file" | "deleted file")) = header.strip_suffix(" mode 100644") {
        return change;
    }
    // A name can hold spaces, so the two are split in the middle.
    if let Some(names) = header.strip_prefix("diff --git ")
        && let Some((old, new)) = names.split_at_checked(names.len() / 2)
        && new.strip_prefix(' ') == Some(old)
    {
        return old;
    }
    header
}
