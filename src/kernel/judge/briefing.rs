//! What every agent that edits is told, in any workflow: the checks that will judge it, and the standing rules.

use std::path::Path;

use crate::git::drops::{self, Dropped};
use crate::kernel::agent::prompt::Prompt;
use crate::kernel::gate::Gate;
use crate::kernel::session::Session;

/// Opens the prompt of a role that edits and has no role prompt to give it the standing rules.
pub fn for_editing(instructions: &str, session: &Session) -> Prompt {
    let rules = include_str!("../../../prompts/roles/standing-rules.md");
    with_way_out(with_checks(Prompt::new(instructions).section("Standing rules", rules).with_project_rules(), session))
}

/// Some models cheat far less when they are offered an honest way to stop.
pub fn with_way_out(prompt: Prompt) -> Prompt {
    prompt.section("An honest way out", include_str!("../../../prompts/roles/way-out.md"))
}

/// Tells a planner what the user has rejected.
pub fn with_drops(prompt: Prompt, dropped: &[Dropped]) -> Prompt {
    prompt.list(
        "Work that the user dropped, and why. Plan none of it again, and heed the reasons",
        drops::reasons(dropped),
    )
}

pub fn with_checks(prompt: Prompt, session: &Session) -> Prompt {
    prompt.list("Checks that the loop runs", Gate::all(session).iter().map(describe))
}

fn describe(gate: &Gate) -> String {
    let preset = gate.entry.as_ref().map_or(String::new(), |entry| format!(" (preset {entry})"));
    let remark = if gate.is_advisory { " (it failed before any change, so it only advises)" } else { "" };
    format!("{}{preset}: `{}`{remark}", gate.name, gate.display(Path::new(".")))
}
