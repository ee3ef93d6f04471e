//! `agentic-loop status`.

use anyhow::Result;
use serde_json::{Value, json};

use super::options::Common;
use super::which::{Which, row, waiting_until};
use crate::formats::plain_text::counted;
use crate::kernel::checkout::private::registry;
use crate::record::Decisions;
use crate::store::runs::RunSummary;
use crate::store::totals::Totals;
use crate::views::{self, decisions, quota, waiting, wording};
use crate::workflows::watch::Order;

const SMALLEST_CACHE_SHOWN: u64 = 1_000_000;

pub async fn run(common: &Common, which: &Which) -> Result<u8> {
    let repository = common.repository().await?;
    let cache_bytes = registry::cache(&repository).bytes();
    let store = repository.store.clone();
    // A broken backlog is when the status is needed most.
    let branches = waiting::read(&repository, &common.command_line()).await.unwrap_or_else(|error| {
        views::report_warnings(&[format!("cannot tell which tasks wait: {error:#}")]);
        Vec::new()
    });
    let decided = repository.decisions().await.unwrap_or_else(|error| {
        views::report_warnings(&[format!("cannot tell what you have decided: {error:#}")]);
        Decisions::default()
    });
    let runs = which.runs(common, &store)?;
    let totals = store.totals(&store.runs()?)?;
    let windows = quota::latest(&runs, repository.host.now());
    if common.json {
        let runs: Value = runs.iter().map(run_json).collect();
        let status = json!({
            "runs": runs,
            "branches": branches,
            "decisions": decisions::json(&decided),
            "totals": totals_json(&totals),
            "quota": windows.iter().map(|(_, window)| window).collect::<Vec<_>>(),
            "cacheBytes": cache_bytes,
        });
        views::say(&status.to_string());
    } else if runs.is_empty() {
        views::say(&format!("No runs yet. Start one with `{}`.", common.command_line().command("run", &[])));
    } else {
        for run in &runs {
            views::say(&row(run));
        }
        if which.id.is_none() {
            views::say(&totals_row(&totals));
        }
        for (run, window) in &windows {
            views::say(&format!("Quota of {}", quota::line(window, &format!("run {}", run.folder.id))));
        }
    }
    if !common.json && which.id.is_none() && cache_bytes >= SMALLEST_CACHE_SHOWN {
        let clean = common.command_line().command("clean", &[]);
        views::say(&format!("Warm checkouts take {}; `{clean}` frees that.", wording::size(cache_bytes)));
    }
    if !common.json && which.id.is_none() {
        branches.iter().flat_map(waiting::WaitingBranch::lines).for_each(|line| views::say(&line));
        decisions::lines(&decided, &common.command_line()).iter().for_each(|line| views::say(line));
    }
    Ok(0)
}

fn totals_json(totals: &Totals) -> Value {
    json!({
        "costUsd": totals.cost_usd,
        "tasksDone": totals.tasks_done,
        "tasksUnchanged": totals.tasks_unchanged,
        "tasksDropped": totals.tasks_dropped,
        "costPerTaskKeptUsd": totals.cost_per_task_kept(),
    })
}

fn totals_row(totals: &Totals) -> String {
    let mut parts = vec![format!("{} landed", counted(totals.tasks_landed(), "task"))];
    parts.push(format!("{} dropped", totals.tasks_dropped));
    parts.extend(wording::spend(totals.cost_usd, totals.calls_without_cost));
    parts.extend(totals.cost_per_task_kept().map(|cost| format!("{} for each task kept", wording::dollars(cost))));
    format!("In all: {}", parts.join(", "))
}

fn run_json(run: &RunSummary) -> Value {
    let ledger = &run.checkpoint.ledger;
    json!({
        "id": run.folder.id,
        "workflow": run.checkpoint.workflow,
        "state": run.state(),
        "task": Order::of(run).map(|order| order.task),
        "started": run.checkpoint.started,
        "waitingUntil": waiting_until(run),
        "tasksDone": ledger.tasks_done,
        "tasksBlocked": ledger.tasks_blocked,
        "tasksGivenUp": ledger.tasks_given_up,
        "costUsd": ledger.usage.cost_usd,
        "tokens": ledger.usage.tokens,
    })
}
