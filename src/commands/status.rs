//! `agentic-loop status`.

use super::options::Common;
use super::which::Which;
use crate::formats::plain_text::{clip, counted};
use crate::store::runs::RunSummary;
use crate::views;
use crate::workflows::watch::Order;
use anyhow::Result;
use serde_json::{Value, json};

pub async fn run(common: &Common, which: &Which) -> Result<u8> {
    let runs = which.runs(&common.repository().await?.store)?;
    let describe = |run: &RunSummary| {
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
    };
    match &runs[..] {
        _ if common.json => views::say(&json!({"runs": runs.iter().map(describe).collect::<Value>()}).to_string()),
        [] => views::say("No runs yet. Start one with `agentic-loop run`."),
        runs => runs.iter().for_each(|run| views::say(&row(run))),
    }
    Ok(0)
}

pub fn row(run: &RunSummary) -> String {
    let ledger = &run.checkpoint.ledger;
    let cost = ledger.usage.cost_usd.map_or("cost not reported".into(), |cost| format!("${cost:.2}"));
    let local = |until: jiff::Timestamp| {
        until.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime(", until %a %H:%M:%S").to_string()
    };
    let blocked =
        Some(ledger.tasks_blocked + ledger.tasks_given_up).filter(|it| *it > 0).map(|it| format!(", {it} blocked"));
    format!(
        "{}  {:<5}  {:<11}  {} done{}, {cost}{}{}",
        run.folder.id,
        run.checkpoint.workflow,
        run.state(),
        counted(ledger.tasks_done, "task"),
        blocked.unwrap_or_default(),
        waiting_until(run).map(local).unwrap_or_default(),
        Order::of(run).map(|order| format!("  {}", clip(&order.title(), 60))).unwrap_or_default()
    )
}

fn waiting_until(run: &RunSummary) -> Option<jiff::Timestamp> {
    run.checkpoint.ledger.waiting_until.filter(|_| run.is_alive)
}
