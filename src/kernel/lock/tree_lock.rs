//! The right to work in a tree: one loop at a time, with a reaper that tidies up if it is killed.
//!
//! There are two locks, always taken in this order. `lock` is held by the loop, and makes a second loop exit with 5.
//! `reaper.lock` is held by the loop's reaper until the agents are gone and the tree is handed back, so that a restart
//! never runs beside them. The holder's record outlives both: whoever finds it knows that the hand-back is still due.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::handback::{self, Moment};
use crate::git::IndexLock;
use crate::host::{off_thread, os, process_tree};
use crate::kernel::session::repository::Repository;
use crate::model::command_line::CommandLine;
use crate::model::halt::{Halt, HaltKind};
use crate::store::lock::{self, Lock};
use crate::store::{files, values};

pub const REAPER_COMMAND: &str = "__reap";
const REAPER_PATIENCE: Duration = Duration::from_secs(120);
/// The next run waits for the reaper, so a filter or a hook that hangs must not hold it for as long as that.
const REAPERS_IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// The record exists from when a loop takes the tree until the tree has been handed back.
#[derive(Serialize, Deserialize)]
struct Holder {
    process: u32,
    marker: String,
    /// Where the loop keeps its journal, if that is not the usual place.
    state_dir: Option<String>,
    /// What the reaper has to tell the user.
    #[serde(default)]
    notes: Vec<String>,
}

pub struct TreeLock {
    repository: Repository,
    reaper: tokio::process::Child,
    /// What the user should be told about a crash before this run.
    pub notes: Vec<String>,
    _lock: Lock,
}

fn holder_file(repository: &Repository) -> PathBuf {
    repository.store.tree.join("tenant.json")
}

async fn reaper_lock(repository: &Repository) -> Result<Lock> {
    let lock = Lock::acquire(&repository.store.tree.join("reaper.lock"), REAPER_PATIENCE).await?;
    Ok(lock.ok_or_else(|| {
        Halt::new(HaltKind::Busy, "the clean-up after the last run is still going").hint("try again in a minute")
    })?)
}

fn tree_lock(repository: &Repository) -> PathBuf {
    repository.store.tree.join("lock")
}

impl TreeLock {
    pub(super) fn is_taken(repository: &Repository) -> bool {
        Lock::is_held(&tree_lock(repository))
    }

    /// Fails with exit code 5 while another loop has the tree.
    pub async fn acquire(repository: &Repository, command_line: &CommandLine) -> Result<Self> {
        let Some(lock) = Lock::acquire(&tree_lock(repository), lock::A_MOMENT).await? else {
            return Err(busy(repository, command_line).into());
        };
        // The last loop's reaper holds this until its agents are gone.
        let waited = repository.host.interrupt.guard(reaper_lock(repository)).await??;
        let notes = match values::load::<Holder>(&holder_file(repository))? {
            Some(holder) => [holder.notes, tidy_after(repository, &holder.marker, Moment::Late).await?].concat(),
            None => Vec::new(),
        };
        drop(waited);
        values::save(
            &holder_file(repository),
            &Holder {
                process: std::process::id(),
                marker: repository.host.marker.clone(),
                state_dir: command_line.state_dir.clone(),
                notes: Vec::new(),
            },
        )?;
        let reaper = start_reaper(repository).await.context("cannot start the process that cleans up after a crash")?;
        Ok(Self { repository: repository.clone(), reaper, notes, _lock: lock })
    }

    /// Hands the tree back, and returns what the user should be told. If this fails, the reaper tries again.
    pub async fn release(mut self, is_finished: bool) -> Result<Vec<String>> {
        process_tree::end_marked(&self.repository.host.marker).await;
        let notes =
            handback::hand_back(&self.repository, if is_finished { Moment::Finished } else { Moment::Interrupted })
                .await?;
        files::remove(&holder_file(&self.repository))?;
        if let Some(mut pipe) = self.reaper.stdin.take() {
            let _ = pipe.write_all(b"done").await;
        }
        let _ = self.reaper.wait().await;
        Ok(notes)
    }
}

fn busy(repository: &Repository, command_line: &CommandLine) -> Halt {
    let holder = values::load::<Holder>(&holder_file(repository)).ok().flatten();
    let process = holder.as_ref().map_or(String::new(), |holder| format!(" (process {})", holder.process));
    // These commands are about the other run, which is found in its own state folder.
    let theirs = CommandLine { state_dir: holder.and_then(|holder| holder.state_dir), ..command_line.clone() };
    let [status, stop] = ["status", "stop"].map(|verb| theirs.command(verb, &[]));
    Halt::new(HaltKind::Busy, format!("another run is using this working tree{process}"))
        .hint(format!("see it with `{status}`, and end it with `{stop}`"))
}

async fn start_reaper(repository: &Repository) -> Result<tokio::process::Child> {
    let mut command = tokio::process::Command::new(os::own_program()?);
    command.args([REAPER_COMMAND, &repository.host.marker]).current_dir(&repository.layout.root);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    os::detach(&mut command);
    let mut reaper = command.spawn()?;
    reaper.stdout.take().context("no pipe")?.read_u8().await?;
    Ok(reaper)
}

async fn tidy_after(repository: &Repository, marker: &str, moment: Moment) -> Result<Vec<String>> {
    process_tree::end_with_detached(marker).await;
    let mut notes = remove_stale_locks(repository).await?;
    notes.extend(handback::hand_back(repository, moment).await?);
    Ok(notes)
}

/// With the loop's own git commands gone and no other in the tree, a lock can only be theirs.
async fn remove_stale_locks(repository: &Repository) -> Result<Vec<String>> {
    IndexLock::remove_abandoned(&repository.layout);
    let began = files::modified(&holder_file(repository));
    let found = repository.layout.lock_files().into_iter().map(|lock| (files::modified(&lock), lock));
    let locks: Vec<_> = found.filter(|(modified, _)| *modified >= began).collect();
    let root = repository.layout.root.clone();
    if locks.is_empty() || off_thread(move || process_tree::is_running_in("git", &root)).await {
        return Ok(Vec::new());
    }
    let mut notes = Vec::new();
    // A lock that was taken during that look belongs to a git command that it may have missed.
    for (_, stale) in locks.iter().filter(|(modified, lock)| files::modified(lock) == *modified) {
        files::remove(stale)?;
        notes.push(format!("removed {}, which the interrupted run left", stale.display()));
    }
    Ok(notes)
}

/// The reaper's whole life: wait for the loop's end of a pipe to close, and tidy up unless it said goodbye.
pub async fn reap(marker: &str) -> Result<()> {
    let repository = Repository::open(&std::env::current_dir()?, None).await?;
    repository.host.idle_timeout.set(Some(REAPERS_IDLE_TIMEOUT));
    // A signal to the whole service or terminal must not take the reaper with the loop.
    let _signals = os::Signals::new()?;
    let _lock = reaper_lock(&repository).await?;
    // The loop may be gone already, and there is still tidying to do.
    let _ = std::io::stdout().write_all(b"\n").and_then(|()| std::io::stdout().flush());
    let mut farewell = Vec::new();
    let _ = std::io::stdin().read_to_end(&mut farewell);
    if !farewell.is_empty() {
        return Ok(());
    }
    // A loop that died before this process had the lock may have a successor by now.
    let Some(holder) = values::load::<Holder>(&holder_file(&repository))?.filter(|it| it.marker == marker) else {
        process_tree::end_with_detached(marker).await;
        return Ok(());
    };
    let notes = tidy_after(&repository, marker, Moment::Killed).await?;
    if notes.is_empty() { Ok(()) } else { values::save(&holder_file(&repository), &Holder { notes, ..holder }) }
}
