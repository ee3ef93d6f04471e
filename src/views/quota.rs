//! The windows of a subscription, in words.

use jiff::Timestamp;

use super::wording;
use crate::formats::plain_text::one_line;
use crate::model::quota::WindowUse;
use crate::store::runs::RunSummary;

/// The windows of each engine, from the run that last heard something new of them.
pub fn latest(runs: &[RunSummary], now: Timestamp) -> Vec<(&RunSummary, WindowUse)> {
    let mut known: Vec<_> = runs
        .iter()
        .flat_map(|run| run.checkpoint.ledger.quota.iter().map(move |(engine, quota)| (run, *engine, quota)))
        .filter(|(.., quota)| !quota.windows.is_empty())
        .collect();
    // A run that has only taken the figures over comes after the one that heard them.
    known.sort_by_key(|(run, engine, quota)| (*engine, std::cmp::Reverse(quota.changed), run.checkpoint.started));
    known.dedup_by_key(|(_, engine, _)| *engine);
    known.into_iter().flat_map(|(run, engine, quota)| quota.uses(engine, now).map(move |it| (run, it))).collect()
}

pub(super) fn name(window: &WindowUse) -> String {
    format!("{} {}", window.engine, one_line(&window.window))
}

pub(super) fn used(window: &WindowUse) -> String {
    window.used_percent.map_or("reset".into(), |percent| format!("{percent:.0}% used"))
}

/// `run` is what to call the run that took its part.
pub(super) fn details(window: &WindowUse, run: &str) -> Vec<String> {
    let reset = window.resets_at.map(|at| format!("resets {}", wording::local(at, "%a %-d %b %H:%M")));
    reset.into_iter().chain([format!("{run} took {:.0}%", window.taken_percent)]).collect()
}

pub fn line(window: &WindowUse, run: &str) -> String {
    format!("{}: {}, {}", name(window), used(window), details(window, run).join(", "))
}
