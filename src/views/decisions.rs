//! The user's decisions, as `status` lists them.

use serde_json::{Value, json};

use crate::formats::plain_text::{clip, counted, one_line};
use crate::model::command_line::CommandLine;
use crate::record::{Decision, Decisions};

/// Lists those that an agent may be told, and counts the rest.
pub fn lines(decisions: &Decisions, flags: &CommandLine) -> Vec<String> {
    let is_told = |it: &&Decision| decisions.told(true).chain(decisions.told(false)).any(|told| told.id == it.id);
    let (told, older): (Vec<_>, Vec<_>) = decisions.in_force().partition(is_told);
    if told.is_empty() {
        return Vec::new();
    }
    let mut lines =
        vec![format!("What agents are told you decided (`{}` removes one):", flags.command("drop", &["ID"]))];
    for decision in told {
        let origin = if decision.is_foreign { " (from GitHub or another clone)" } else { "" };
        let words = one_line(&decision.words);
        lines.push(format!("  {}  {}: {}{origin}", decision.id, clip(&decision.occasion, 160), clip(&words, 300)));
    }
    if !older.is_empty() {
        lines.push(format!("  and {} with no room in a prompt; --json lists all", counted(older.len(), "older one")));
    }
    lines
}

pub fn json(decisions: &Decisions) -> Value {
    let item =
        |it: &Decision| json!({"id": it.id, "occasion": it.occasion, "words": it.words, "foreign": it.is_foreign});
    decisions.in_force().map(item).collect()
}
