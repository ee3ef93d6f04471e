//! The closing lines of a run.

use super::wording::{self, Tone};
use crate::formats::duration::seconds_in_words;
use crate::formats::plain_text::{counted, printable};
use crate::model::event::Ending;

/// One word for how a run ended.
pub fn verdict(exit_code: u8) -> (&'static str, Tone) {
    match exit_code {
        0 => ("Finished", Tone::Good),
        3 => ("Needs you", Tone::Warning),
        4 => ("Stopped", Tone::Warning),
        128.. => ("Interrupted", Tone::Warning),
        _ => ("Failed", Tone::Bad),
    }
}

pub fn headline(ending: &Ending) -> String {
    format!("{}: {}", verdict(ending.exit_code).0, printable(&ending.reason))
}

pub fn review_command(range: &str) -> String {
    format!("git log --stat {range}")
}

fn tally(ending: &Ending) -> String {
    let mut parts = vec![format!("{} done", counted(ending.tasks_done, "task"))];
    parts.extend((ending.tasks_blocked > 0).then(|| format!("{} blocked", ending.tasks_blocked)));
    parts.extend((ending.tasks_given_up > 0).then(|| format!("{} given up", ending.tasks_given_up)));
    parts.join(", ")
}

/// Where the rest of the story is.
pub struct Pointers<'a> {
    pub run: &'a str,
    pub log: Option<&'a str>,
}

pub fn lines(ending: &Ending, pointers: Option<Pointers<'_>>) -> Vec<String> {
    let lines = if ending.closing.is_empty() { usual_lines(ending, pointers) } else { ending.closing.clone() };
    printable(&lines.join("\n")).lines().map(str::to_owned).collect()
}

fn usual_lines(ending: &Ending, pointers: Option<Pointers<'_>>) -> Vec<String> {
    let mut spent = vec![seconds_in_words(ending.seconds)];
    spent.extend(wording::spend(ending.cost_usd, ending.calls_without_cost));
    spent.extend((ending.tokens > 0).then(|| wording::tokens(ending.tokens)));
    let rows = [
        ("Tasks", Some(tally(ending))),
        ("Spent", Some(spent.join(", "))),
        ("Review", ending.range.as_ref().map(|range| review_command(range))),
        ("Report", pointers.as_ref().map(|pointers| format!("agentic-loop report {}", pointers.run))),
        ("Log", pointers.and_then(|pointers| pointers.log).map(str::to_owned)),
        ("Next", ending.hint.clone()),
    ];
    let rows = rows.into_iter().filter_map(|(label, value)| Some(format!("  {label:<7} {}", value?)));
    std::iter::once(headline(ending)).chain(rows).collect()
}
