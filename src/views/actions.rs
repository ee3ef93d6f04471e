//! Log groups and annotations for GitHub Actions.

use super::print::defused;
use super::sentences::Sentence;
use super::wording::{self, Tone};
use super::{proof, summary};
use crate::model::event::Event;

pub struct Actions {
    /// What the next group will be called.
    title: String,
    is_in_group: bool,
}

impl Actions {
    /// Returns `None` unless this program runs in GitHub Actions.
    pub fn detect() -> Option<Self> {
        let is_in_actions = std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
        is_in_actions.then(|| Self { title: "output".into(), is_in_group: false })
    }

    /// Names the next group after the agent or the gate that is starting.
    pub fn note(&mut self, event: &Event, has_several_workers: bool) {
        self.title = match event {
            Event::AgentStarted { .. } | Event::GateStarted { .. } if has_several_workers => {
                "output of the workers".into()
            }
            Event::AgentStarted { role, .. } => format!("output of the {role}"),
            Event::GateStarted { gate, entry, .. } => format!("output of the {}", wording::gate_name(gate, entry)),
            _ => return,
        };
    }

    /// Returns the line that opens a group, unless one is open. Only live output goes into groups, which are folded
    /// away, so that the course of the run stays in sight.
    pub fn open_group(&mut self) -> Option<String> {
        if self.is_in_group {
            return None;
        }
        self.is_in_group = true;
        Some(command("group", &self.title))
    }

    /// Returns the line that closes the group, if one is open.
    pub fn close_group(&mut self) -> Option<String> {
        if !self.is_in_group {
            return None;
        }
        self.is_in_group = false;
        Some(command("endgroup", ""))
    }
}

/// Returns an annotation for an event that a person should see on the job's page without opening the log.
pub fn annotation(event: &Event, sentence: &Sentence) -> Option<String> {
    let message = match event {
        Event::Warning { text } => wording::brief(text),
        Event::TaskBlocked { .. } | Event::GateFlaky { .. } => sentence.text.clone(),
        Event::RunFinished(ending) => summary::lines(ending, None).join("\n"),
        _ if proof::is_flagged_commit(event) => sentence.with_details(),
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
    let escaped = defused(message).replace('%', "%25").replace('\n', "%0A");
    format!("::{name}::{escaped}\n")
}
