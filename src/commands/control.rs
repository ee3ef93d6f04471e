//! `status`, `pause`, `resume`, `stop` and `tell`: a run from another terminal.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::options::Common;
use crate::formats::plain_text::{clip, counted};
use crate::model::halt::Halt;
use crate::model::workflow::RunState;
use crate::store::Store;
use crate::store::lock::Lock;
use crate::store::runs::RunSummary;
use crate::views;
use crate::workflows::watch::Order;

#[derive(clap::Args)]
pub struct Which {
    /// A run's id, or enough of its start or end
    pub id: Option<String>,
}

/// Put an instruction into the next prompt
#[derive(clap::Args)]
#[command(after_help = "Example:\n  agentic-loop tell \"Keep the public API as it is\"")]
pub struct TellArgs {
    #[arg(required = true, allow_hyphen_values = true)]
    text: String,
}

impl Which {
    /// Newest first. An id that matches none is an error.
    pub fn runs(&self, store: &Store) -> Result<Vec<RunSummary>> {
        let mut runs = store.runs()?;
        if let Some(id) = &self.id {
            runs.retain(|run| run.folder.id.starts_with(id) || run.folder.id.ends_with(id));
            if runs.is_empty() {
                return Err(Halt::bad_input(format!("there is no run {id}"))
                    .hint("list them with `agentic-loop status`")
                    .into());
            }
        }
        Ok(runs)
    }

    pub fn newest(&self, store: &Store) -> Result<RunSummary> {
        let none = || Halt::bad_input("this repository has no run yet").hint("start one with `agentic-loop run`");
        Ok(self.runs(store)?.into_iter().next().ok_or_else(none)?)
    }

    /// The one run that the command can mean, among those of the first kind that there are any of.
    fn candidate(&self, store: &Store, verb: &str, kinds: &[fn(&RunSummary) -> bool]) -> Result<RunSummary> {
        let mut runs = self.runs(store)?;
        let kind = kinds.iter().find(|is_of_kind| runs.iter().any(is_of_kind));
        runs.retain(|run| kind.is_some_and(|is_of_kind| is_of_kind(run)));
        match <[RunSummary; 1]>::try_from(runs) {
            Ok([run]) => Ok(run),
            Err(runs) if runs.is_empty() => {
                let hint = "see `agentic-loop status`; an interrupted run carries on when you run its command again";
                Err(Halt::failed(format!("there is no run to {verb}")).hint(hint).into())
            }
            Err(runs) => {
                let choices: Vec<String> = runs.iter().map(row).collect();
                let halt = Halt::bad_input(format!("there are several runs to {verb}:\n{}", choices.join("\n")));
                Err(halt.hint(format!("name one: agentic-loop {verb} ID")).into())
            }
        }
    }
}

fn waiting_until(run: &RunSummary) -> Option<jiff::Timestamp> {
    run.checkpoint.ledger.waiting_until.filter(|_| run.is_alive)
}

fn row(run: &RunSummary) -> String {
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

pub async fn status(common: &Common, which: &Which) -> Result<u8> {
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

fn confirm(common: &Common, run: Option<&RunSummary>, words: &str) -> Result<u8> {
    let id = run.map(|run| &run.folder.id);
    views::say(&if common.json { json!({"run": id, "message": words}).to_string() } else { words.to_owned() });
    Ok(0)
}

/// A `watch` whose process is gone, and which `resume` can start again.
fn is_stored_loop(run: &RunSummary) -> bool {
    run.is_resumable() && Order::of(run).is_some()
}

pub async fn pause(common: &Common, which: &Which) -> Result<u8> {
    let is_going = |run: &RunSummary| run.is_alive && !run.folder.is_paused();
    let run =
        which.candidate(&common.repository().await?.store, "pause", &[is_going, |run| run.is_alive, is_stored_loop])?;
    run.folder.set_paused(true)?;
    confirm(common, Some(&run), &format!("Run {} is paused. Calls in flight finish first.", run.folder.id))
}

pub async fn resume(common: &Common, which: &Which) -> Result<u8> {
    let is_paused = |run: &RunSummary| run.state() == RunState::Paused;
    let run = which.candidate(
        &common.repository().await?.store,
        "resume",
        &[is_paused, is_stored_loop, |run| run.is_alive],
    )?;
    if let Some(order) = Order::of(&run).filter(|_| !run.is_alive) {
        return super::watch::restart(common, run, order).await;
    }
    run.folder.set_paused(false)?;
    confirm(common, Some(&run), &format!("Run {} carries on.", run.folder.id))
}

pub async fn stop(common: &Common, which: &Which) -> Result<u8> {
    let run = which.candidate(&common.repository().await?.store, "stop", &[|run| run.is_alive, is_stored_loop])?;
    if !run.is_alive {
        run.retire()?;
        return confirm(common, Some(&run), &format!("Run {} is over, and can no longer be resumed.", run.folder.id));
    }
    run.folder.set_asked_to_stop(true)?;
    run.folder.set_paused(false)?;
    // Most runs end within this time, and then the next command finds the tree free.
    let has_ended = Lock::acquire(&run.folder.alive_lock(), Duration::from_millis(700)).await?.is_some();
    confirm(
        common,
        Some(&run),
        &format!("Run {} {}.", run.folder.id, if has_ended { "has stopped" } else { "is stopping" }),
    )
}

pub async fn tell(common: &Common, args: &TellArgs) -> Result<u8> {
    const LONGEST: usize = 64 << 10;
    if args.text.trim().is_empty() || args.text.len() > LONGEST {
        return Err(Halt::bad_input("an instruction must be between 1 byte and 64 KiB")
            .hint("put long material in a file and name it")
            .into());
    }
    let repository = common.repository().await?;
    let text = crate::formats::secrets::Secrets::from_environment().mask(args.text.trim()).into_owned();
    repository.store.tell(&text, repository.host.now())?;
    let run = repository.store.runs()?.into_iter().find(|run| run.is_alive);
    confirm(
        common,
        run.as_ref(),
        if run.is_some() { "It goes into the next prompt." } else { "No run is going; it is kept for the next one." },
    )
}
