//! What a run leaves for a person to do, and the command to type.

use std::collections::BTreeMap;

use serde::Serialize;

use super::story::{Chapter, Fate, Story};
use crate::model::event::Event;
use crate::model::workflow::{RunState, Workflow};
use crate::store::runs::RunSummary;
use crate::views::summary;
use crate::views::wording::{self, Tone};

#[derive(Serialize)]
pub struct Need {
    tone: Tone,
    title: String,
    advice: Option<String>,
    command: Option<String>,
    output: Option<String>,
    chapter: Option<usize>,
}

impl Need {
    fn new(tone: Tone, title: String, advice: Option<String>) -> Self {
        Self { tone, title, advice, command: None, output: None, chapter: None }
    }
}

#[derive(Serialize)]
pub struct Caution {
    text: String,
    times: u64,
}

pub fn needs(run: &RunSummary, story: &Story) -> Vec<Need> {
    let of_chapters = story.chapters.iter().enumerate().flat_map(|(index, chapter)| {
        of_chapter(chapter).into_iter().map(move |need| Need { chapter: Some(index), ..need })
    });
    of_run(run, story).into_iter().chain(of_chapters).collect()
}

fn of_run(run: &RunSummary, story: &Story) -> Option<Need> {
    let warning = |title: &str, advice: &str, command: String| Need {
        command: Some(command),
        ..Need::new(Tone::Warning, title.into(), Some(advice.into()))
    };
    let (id, workflow) = (&run.folder.id, run.checkpoint.workflow);
    let again = format!("agentic-loop {workflow}");
    match (run.state(), &story.ending) {
        (RunState::Paused, _) => {
            Some(warning("The run is paused", "To carry on:", format!("agentic-loop resume {id}")))
        }
        (RunState::Interrupted, ending) => {
            let title = if ending.is_some() { "The run was interrupted" } else { "The run's process died" };
            let mut need = warning(title, "The command that started it carries on from where it stopped.", again);
            // A watch is known by its task, which has to be given again.
            need.command.take_if(|_| workflow == Workflow::Watch);
            Some(need)
        }
        (_, Some(ending)) if ending.exit_code != 0 => {
            let (hint, tone) = (ending.hint.clone(), summary::verdict(ending.exit_code).1);
            let command = hint.as_deref().and_then(command_in);
            Some(Need { command, ..Need::new(tone, ending.reason.clone(), hint) })
        }
        _ => None,
    }
}

/// Hints quote the commands that they name.
fn command_in(hint: &str) -> Option<String> {
    let mut quoted = hint.split('`').skip(1).step_by(2);
    quoted.find(|words| words.starts_with("agentic-loop ") || words.starts_with("git ")).map(str::to_owned)
}

fn of_chapter(chapter: &Chapter) -> Vec<Need> {
    let blocked = |event: &Event| {
        let Event::TaskBlocked { reason, given_up, recover } = event else { return None };
        let (tone, verb) = if *given_up { (Tone::Bad, "Given up") } else { (Tone::Warning, "Blocked") };
        let need = Need::new(tone, format!("{verb}: {}", chapter.title), Some(wording::blocker(reason)));
        Some(Need { command: recover.clone(), output: chapter.last_failing_output().map(str::to_owned), ..need })
    };
    let parked = |event: &Event| {
        let Event::Parked { reference, recover } = event else { return None };
        let need =
            Need::new(Tone::Warning, format!("Parked work: {}", chapter.title), Some(format!("Kept at {reference}")));
        Some(Need { command: Some(recover.clone()), ..need })
    };
    match chapter.fate {
        Fate::Done => Vec::new(),
        Fate::Blocked | Fate::GivenUp => chapter.events().rev().find_map(blocked).into_iter().collect(),
        Fate::Unfinished => chapter.events().rev().find_map(parked).into_iter().collect(),
        Fate::NoTask => chapter.events().filter_map(|event| blocked(event).or_else(|| parked(event))).collect(),
    }
}

/// Things that did not stop the run, most frequent first.
pub fn cautions(story: &Story) -> Vec<Caution> {
    let mut counts: BTreeMap<String, u64> = BTreeMap::new();
    for event in story.events() {
        let text = match event {
            Event::Warning { text } => wording::brief(text),
            Event::GateFlaky { gate, entry } => format!("the {} is flaky", wording::gate_name(gate, entry)),
            Event::GateFinished { gate, entry, passed: false, advisory: true, .. } => {
                format!("the advisory {} failed", wording::gate_name(gate, entry))
            }
            Event::Failover { from, to, .. } => format!("switched from {from} to {to}"),
            _ => continue,
        };
        *counts.entry(text).or_default() += 1;
    }
    let mut cautions: Vec<Caution> = counts.into_iter().map(|(text, times)| Caution { text, times }).collect();
    cautions.sort_by_key(|caution| std::cmp::Reverse(caution.times));
    cautions
}
