//! `pause`, `resume`, `stop` and `tell`: a run from another terminal.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::options::Common;
use super::which::Which;
use crate::kernel::workspace::assignment::Assignment;
use crate::model::halt::Halt;
use crate::model::workflow::RunState;
use crate::store::lock::Lock;
use crate::store::runs::RunSummary;
use crate::views;
use crate::workflows::watch::Order;

/// Put an instruction into the next prompt
#[derive(clap::Args)]
#[command(after_help = "Example:\n  agentic-loop tell \"Keep the public API as it is\"")]
pub struct TellArgs {
    #[arg(required = true, allow_hyphen_values = true)]
    text: String,
}

fn confirm(common: &Common, run: Option<&RunSummary>, words: &str) -> Result<u8> {
    let id = run.map(|run| &run.folder.id);
    views::say(&if common.json { json!({"run": id, "message": words}).to_string() } else { words.to_owned() });
    Ok(0)
}

/// A `watch` whose process is gone, and which `resume` can start again.
fn is_stored_loop(run: &RunSummary) -> bool {
    run.is_resumable() && !matches!(Order::stored_in(run), Ok(None))
}

pub async fn pause(common: &Common, which: &Which) -> Result<u8> {
    let is_going = |run: &RunSummary| run.is_alive && !run.folder.is_paused();
    let store = common.repository().await?.store;
    let run = which.candidate(&store, "pause", &[is_going, |run| run.is_alive, is_stored_loop])?;
    run.folder.set_paused(true)?;
    let calls = if run.is_alive { " Calls in flight finish first." } else { "" };
    let caution = Assignment::caution(&store, run.checkpoint.workflow)?.map(|caution| format!("\nNote: {caution}."));
    confirm(common, Some(&run), &format!("Run {} is paused.{calls}{}", run.folder.id, caution.unwrap_or_default()))
}

pub async fn resume(common: &Common, which: &Which) -> Result<u8> {
    let is_paused = |run: &RunSummary| run.state() == RunState::Paused;
    let run = which.candidate(
        &common.repository().await?.store,
        "resume",
        &[is_paused, is_stored_loop, |run| run.is_alive],
    )?;
    if let Some(order) = Order::stored_in(&run)?.filter(|_| !run.is_alive) {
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
