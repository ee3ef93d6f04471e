//! Log groups and annotations for GitHub Actions.

use super::speech::defused;
use super::summary;
use super::wording::{self, Sentence, Tone};
use crate::model::event::Event;

pub struct Actions {
    /// What the next group will be called.
    title: String,
    is_in_group: bool,
}

impl Actions {
    pub fn detect() -> Option<Self> {
        let is_there = std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
        is_there.then(|| Self { title: "output".into(), is_in_group: false })
    }

    pub fn note(&mut self, event: &Event, has_crew: bool) {
        self.title = match event {
            Event::AgentStarted { .. } | Event::GateStarted { .. } if has_crew => "output of the workers".into(),
            Event::AgentStarted { role, .. } => format!("output of the {role}"),
            Event::GateStarted { gate, entry } => format!("output of the {}", wording::gate_name(gate, entry)),
            _ => return,
        };
    }

    /// Only live output is folded away, so that the course of the run stays in sight.
    pub fn open_group(&mut self) -> Option<String> {
        (!std::mem::replace(&mut self.is_in_group, true)).then(|| command("group", &self.title))
    }

    pub fn close_group(&mut self) -> Option<String> {
        std::mem::take(&mut self.is_in_group).then(|| command("endgroup", ""))
    }
}

/// For what a person should see on the job's page without opening the log.
pub fn annotation(event: &Event, sentence: &Sentence) -> Option<String> {
    let message = match event {
        Event::Warning { text } => wording::brief(text),
        Event::TaskBlocked { .. } | Event::GateFlaky { .. } => sentence.text.clone(),
        Event::RunFinished(ending) => summary::lines(ending, None).join("\n"),
        _ => return None,
    };
    let level = match sentence.tone {
        Tone::Bad => "error",
        Tone::Warning => "warning",
        _ => "notice",
    };
    Some(command(&format!("{level} title=agentic-loop"), &message))
}

fn command(name: &str, message: &str) -> String {
    format!("::{name}::{}\n", defused(message).replace('%', "%25").replace('\n', "%0A"))
}
