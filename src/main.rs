//! agentic-loop drives coding-agent CLIs overnight. docs/architecture.md explains the layers.

mod commands;
mod config;
mod engines;
mod formats;
mod git;
mod github;
mod host;
mod kernel;
mod model;
mod store;
mod views;
mod workflows;

use std::process::ExitCode;
use std::time::Duration;

/// How long the exit waits for work that is still running on other threads.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(200);

fn main() -> ExitCode {
    // The runtime has one thread. Workers take turns only where they wait, so shared state needs no locks.
    let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime,
        Err(error) => {
            views::warn(&format!("cannot start: {error}"));
            return ExitCode::FAILURE;
        }
    };
    let code = runtime.block_on(commands::cli::main(std::env::args_os().collect()));
    runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
    code.into()
}
