//! agentic-loop drives coding-agent CLIs overnight. docs/architecture.md explains the layers.

mod commands;
mod config;
mod ecosystems;
mod engines;
mod formats;
mod git;
mod github;
mod guard;
mod host;
mod kernel;
mod model;
mod places;
mod proof;
mod record;
mod secrets;
mod store;
mod views;
mod workflows;

use std::process::ExitCode;
use std::time::Duration;
use std::{io, thread};

/// How long the exit waits for work that is still running on other threads.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(200);

/// A workflow's nested futures take up to 6 MiB of stack in a debug build, and Windows gives the main thread 1 MiB.
/// Only the pages that are used take memory.
const STACK_BYTES: usize = 32 << 20;

fn main() -> ExitCode {
    let thread = thread::Builder::new().name("agentic-loop".into()).stack_size(STACK_BYTES).spawn(run);
    let result = thread.and_then(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    match result {
        Ok(code) => code.into(),
        Err(error) => {
            views::warn(&format!("cannot start: {error}"));
            ExitCode::FAILURE
        }
    }
}

fn run() -> io::Result<u8> {
    // The runtime has one thread. Workers take turns only where they wait, so shared state needs no locks.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let code = runtime.block_on(commands::cli::main(std::env::args_os().collect()));
    runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
    Ok(code)
}
