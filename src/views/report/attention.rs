//! What a run leaves for a person to do, and the command to type.

use std::collections::BTreeMap;

use serde::Serialize;

use super::chapter::{Chapter, Fate};
use super::story::Story;
use crate::formats::plain_text::{clip, one_line, without_size};
use crate::formats::task_command;
use crate::git;
use crate::model::command_line::{self, CommandLine};
use crate::model::event::{Ending, Event};
use crate::model::proof::{Grade, Proof};
use crate::model::remarks::BlockReason;
use crate::model::task::Task;
use crate::model::workflow::{RunState, Workflow};
use crate::store::runs::RunSummary;
use crate::views::wording::{self, Tone};
use crate::views::{proof, summary};

const MOST_FINDINGS: usize = 50;
/// A question gets more room than other reasons, because it cannot be answered from its start alone.
const LONGEST_QUESTION: usize = 2000;

/// An item under "Needs you".
#[derive(Serialize)]
pub struct Need {
    tone: Tone,
    title: String,
    advice: Option<String>,
    command: Option<String>,
    /// The loop's own commands for the task.
    actions: Vec<String>,
    /// The output of the gate that failed.
    output: Option<String>,
    /// Why a commit is flagged. These lines hold code that an agent wrote.
    findings: Vec<String>,
    /// The index of the chapter that the item links to.
    chapter: Option<usize>,
}

impl Need {
    fn new(tone: Tone, title: String, advice: Option<String>) -> Self {
        Self {
            tone,
            title,
            advice,
            command: None,
            actions: Vec::new(),
            output: None,
            findings: Vec::new(),
            chapter: None,
        }
    }
}

/// An item under "Warnings" or "Not checked".
#[derive(Serialize)]
pub struct Caution {
    text: String,
    times: u64,
}

pub fn needs(run: &RunSummary, story: &Story) -> Vec<Need> {
    let command_line = &run.checkpoint.ledger.command_line();
    let mut needs = Vec::from_iter(of_run(run, story));
    for (index, chapter) in story.chapters.iter().enumerate() {
        for need in of_chapter(chapter, command_line) {
            needs.push(Need { chapter: Some(index), ..need });
        }
    }
    // An earlier night on the branch has blocked these.
    let is_told = |title: &str| {
        story.chapters.iter().any(|it| it.title == title && matches!(it.fate, Fate::Blocked | Fate::GivenUp))
    };
    for task in story.waiting.iter().filter(|task| task.command.is_some() && !is_told(&task.title)) {
        let need =
            Need::new(Tone::Warning, format!("Still blocked: {}", without_size(&task.title)), task.reason.clone());
        needs.push(Need { actions: Vec::from_iter(task.command.clone()), ..need });
    }
    // Flagged commits have landed and hold up nothing, so they come after the tasks that are stuck.
    for (index, chapter) in story.chapters.iter().enumerate().filter(|(_, chapter)| !chapter.is_dropped) {
        for need in chapter.events().filter_map(flagged_commit) {
            let commit = chapter.commits().last().filter(|_| chapter.fate == Fate::Done);
            let actions =
                commit.map_or(Vec::new(), |commit| actions(command_line, &["show", "drop"], git::short(&commit)));
            needs.push(Need { chapter: Some(index), actions, ..need });
        }
    }
    for sentence in story.ending.iter().flat_map(|ending| &ending.not_started) {
        needs.push(Need::new(Tone::Warning, format!("Not started: {sentence}"), None));
    }
    needs
}

fn of_run(run: &RunSummary, story: &Story) -> Option<Need> {
    match run.state() {
        RunState::Paused => Some(paused(run)),
        RunState::Interrupted => Some(interrupted(run, story)),
        _ => story.ending.as_ref().filter(|ending| ending.exit_code != 0).map(ended_early),
    }
}

fn paused(run: &RunSummary) -> Need {
    let mut need = Need::new(Tone::Warning, "The run is paused".into(), Some("To carry on:".into()));
    need.command = Some(run.checkpoint.ledger.command_line().command("resume", &[&run.folder.id]));
    need
}

fn interrupted(run: &RunSummary, story: &Story) -> Need {
    let title = if story.ending.is_some() { "The run was interrupted" } else { "The run's process died" };
    let advice = "The command that started it carries on from where it stopped.";
    let mut need = Need::new(Tone::Warning, title.into(), Some(advice.into()));
    // A watch is known by its task, which has to be given again, so the bare command would not carry it on.
    if run.checkpoint.workflow != Workflow::Watch {
        need.command = Some(run.checkpoint.ledger.command_line().again(run.checkpoint.workflow, &[]));
    }
    need
}

fn ended_early(ending: &Ending) -> Need {
    let (_, tone) = summary::verdict(ending.exit_code);
    let mut need = Need::new(tone, ending.reason.clone(), ending.hint.clone());
    need.command = ending.hint.as_deref().and_then(command_line::first_in).map(str::to_owned);
    need
}

/// For a task, only the latest event counts. A chapter without a task can hold several unrelated ones.
fn of_chapter(chapter: &Chapter, command_line: &CommandLine) -> Vec<Need> {
    let blocked = |event| blocked_task(chapter, event, command_line);
    let parked = |event| parked_work(chapter, event);
    match chapter.fate {
        Fate::Done | Fate::Answered => Vec::new(),
        Fate::Blocked | Fate::GivenUp => Vec::from_iter(chapter.events().rev().find_map(blocked)),
        Fate::Unfinished => {
            let stopped = chapter.events().next_back().and_then(|event| stopped_task(chapter, event, command_line));
            Vec::from_iter(stopped.or_else(|| chapter.events().rev().find_map(parked)))
        }
        Fate::NoTask => chapter.events().filter_map(|event| blocked(event).or_else(|| parked(event))).collect(),
    }
}

fn blocked_task(chapter: &Chapter, event: &Event, command_line: &CommandLine) -> Option<Need> {
    let Event::TaskBlocked { reason, given_up, recover } = event else { return None };
    let tone = if *given_up { Tone::Bad } else { Tone::Warning };
    let (label, advice) = match BlockReason::read(reason) {
        _ if *given_up => ("Given up", wording::blocker(reason)),
        BlockReason::Question(question) => ("Question", clip(&one_line(&question), LONGEST_QUESTION).into_owned()),
        BlockReason::GivenUp(_) => ("Blocked", wording::blocker(reason)),
    };
    let mut need = Need::new(tone, format!("{label}: {}", chapter.heading()), Some(advice));
    need.actions = actions(command_line, &["answer", "show"], &name_of(chapter));
    need.command.clone_from(recover);
    need.output = chapter.last_failing_output().map(str::to_owned);
    Some(need)
}

/// The run's ending gives the reason.
fn stopped_task(chapter: &Chapter, event: &Event, command_line: &CommandLine) -> Option<Need> {
    let Event::TaskStopped { draft, .. } = event else { return None };
    let parked = chapter.events().rev().find_map(|event| parked_work(chapter, event)).filter(|_| draft.is_some());
    let need = parked.unwrap_or_else(|| Need::new(Tone::Warning, format!("Stopped: {}", chapter.heading()), None));
    Some(Need { actions: actions(command_line, &["answer", "show"], &name_of(chapter)), ..need })
}

fn actions(command_line: &CommandLine, verbs: &[&str], name: &str) -> Vec<String> {
    verbs.iter().map(|verb| command_line.on_task(verb, name)).collect()
}

fn name_of(chapter: &Chapter) -> String {
    let asked = chapter.events().rev().find_map(|event| match event {
        Event::TaskStarted { asked, .. } => asked.clone(),
        _ => None,
    });
    task_command::name_of(&asked.unwrap_or_else(|| Task::chore(&chapter.title)))
}

fn flagged_commit(event: &Event) -> Option<Need> {
    let Event::Committed { commit, subject, proof: Some(Proof { grade: Grade::Flagged, findings, .. }), .. } = event
    else {
        return None;
    };
    let advice = "This commit changes earlier tests, or loosens a gate. Check that the task calls for it.";
    let mut need = Need::new(Tone::Warning, format!("Flagged: {}", wording::brief(subject)), Some(advice.into()));
    need.findings = proof::first_few(findings, MOST_FINDINGS);
    need.command = Some(format!("git show {}", git::short(commit)));
    Some(need)
}

fn parked_work(chapter: &Chapter, event: &Event) -> Option<Need> {
    let Event::Parked { reference, recover } = event else { return None };
    let title = format!("Parked work: {}", chapter.heading());
    let mut need = Need::new(Tone::Warning, title, Some(format!("Kept at {reference}")));
    need.command = Some(recover.clone());
    Some(need)
}

/// Returns the troubles that did not stop the run, most frequent first.
pub fn cautions(story: &Story) -> Vec<Caution> {
    let mut counts: BTreeMap<String, u64> = BTreeMap::new();
    for event in story.events() {
        let text = match event {
            Event::Warning { text } => wording::brief(text),
            Event::GateFlaky { gate, entry } => format!("the {} is flaky", wording::gate_name(gate, entry)),
            Event::GateFinished { subject, .. } if subject.is_variant() => continue,
            Event::GateFinished { gate, entry, passed: false, advisory: true, subject, .. } => {
                format!("the advisory {} failed{}", wording::gate_name(gate, entry), wording::gate_subject(*subject))
            }
            Event::Failover { from, to, .. } => format!("switched from {from} to {to}"),
            _ => continue,
        };
        *counts.entry(text).or_default() += 1;
    }
    most_frequent_first(counts)
}

pub fn most_frequent_first(counts: BTreeMap<String, u64>) -> Vec<Caution> {
    let mut cautions: Vec<Caution> = counts.into_iter().map(|(text, times)| Caution { text, times }).collect();
    cautions.sort_by_key(|caution| std::cmp::Reverse(caution.times));
    cautions
}
