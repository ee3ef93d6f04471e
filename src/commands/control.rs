//! `pause`, `resume`, `stop` and `tell`, which control a run from another terminal.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::options::Common;
use super::watch_launch;
use super::which::Which;
use crate::model::halt::Halt;
use crate::model::workflow::RunState;
use crate::store::assignment::Assignment;
use crate::store::lock::Lock;
use crate::store::runs::RunSummary;
use crate::views;
use crate::workflows::watch::Order;

/// `stop` waits this long. Most runs end within it, and then the next command finds the tree free.
const STOP_WAIT: Duration = Duration::from_millis(700);
const LONGEST_INSTRUCTION: usize = 64 << 10;

/// Put an instruction into the next prompt
#[derive(clap::Args)]
#[command(after_help = "Example:\n  agentic-loop tell \"Keep the public API as it is\"")]
pub struct TellArgs {
    #[arg(required = true, allow_hyphen_values = true)]
    text: String,
}

/// Tells the user what was done, and returns the exit code for success.
fn acknowledge(common: &Common, run: Option<&RunSummary>, message: &str) -> Result<u8> {
    if common.json {
        let id = run.map(|run| &run.folder.id);
        views::say(&json!({"run": id, "message": message}).to_string());
    } else {
        views::say(message);
    }
    Ok(0)
}

fn is_alive(run: &RunSummary) -> bool {
    run.is_alive
}

fn is_working(run: &RunSummary) -> bool {
    run.is_alive && !run.folder.is_paused()
}

fn is_paused(run: &RunSummary) -> bool {
    run.state() == RunState::Paused
}

/// Whether this is a `watch` whose process is gone, and which `resume` can start again. One whose order cannot be
/// read counts too, so that `resume` reports the damage and `stop` can retire it.
fn is_stored_loop(run: &RunSummary) -> bool {
    run.is_resumable() && !matches!(Order::stored_in(run), Ok(None))
}

pub async fn pause(common: &Common, which: &Which) -> Result<u8> {
    let store = common.repository().await?.store;
    let run = which.candidate(common, &store, "pause", &[is_working, is_alive, is_stored_loop])?;
    run.folder.set_paused(true)?;
    let mut message = format!("Run {} is paused.", run.folder.id);
    if run.is_alive {
        message += " Calls in flight finish first.";
    }
    message += &format!(" `{}` carries on.", common.command_line().command("resume", &[&run.folder.id]));
    if let Some(caution) = Assignment::caution(&store, run.checkpoint.workflow)? {
        message += &format!("\nNote: {caution}.");
    }
    acknowledge(common, Some(&run), &message)
}

pub async fn resume(common: &Common, which: &Which) -> Result<u8> {
    let store = common.repository().await?.store;
    let run = which.candidate(common, &store, "resume", &[is_paused, is_stored_loop, is_alive])?;
    if let Some(order) = Order::stored_in(&run)?
        && !run.is_alive
    {
        return watch_launch::restart(common, run, order).await;
    }
    run.folder.set_paused(false)?;
    acknowledge(common, Some(&run), &format!("Run {} carries on.", run.folder.id))
}

pub async fn stop(common: &Common, which: &Which) -> Result<u8> {
    let store = common.repository().await?.store;
    let run = which.candidate(common, &store, "stop", &[is_alive, is_stored_loop])?;
    let id = &run.folder.id;
    if !run.is_alive {
        run.retire()?;
        return acknowledge(common, Some(&run), &format!("Run {id} is over, and can no longer be resumed."));
    }
    run.folder.set_asked_to_stop(true)?;
    run.folder.set_paused(false)?;
    // The run holds this lock for as long as its process lives.
    let has_ended = Lock::acquire(&run.folder.alive_lock(), STOP_WAIT).await?.is_some();
    let state = if has_ended { "has stopped" } else { "is stopping" };
    acknowledge(common, Some(&run), &format!("Run {id} {state}."))
}

pub async fn tell(common: &Common, args: &TellArgs) -> Result<u8> {
    if args.text.trim().is_empty() || args.text.len() > LONGEST_INSTRUCTION {
        let halt = Halt::bad_input("an instruction must be between 1 byte and 64 KiB");
        return Err(halt.hint("put long material in a file and name it").into());
    }
    let repository = common.repository().await?;
    let text = repository.git.secrets().await?.mask(args.text.trim()).into_owned();
    repository.store.tell(&text, repository.host.now())?;
    match repository.store.runs()?.into_iter().find(is_alive) {
        Some(run) => acknowledge(common, Some(&run), "It goes into the next prompt."),
        None => acknowledge(common, None, "No run is going; it is kept for the next one."),
    }
}
