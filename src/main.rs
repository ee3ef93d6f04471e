//! agentic-loop drives coding-agent CLIs overnight. docs/architecture.md explains the layers.

mod commands;
mod config;
mod engines;
mod formats;
mod git;
mod host;
mod kernel;
mod model;
mod store;
mod views;
mod workflows;

use std::process::ExitCode;

fn main() -> ExitCode {
    // One thread: workers take turns only where they wait, so shared state needs no locks.
    match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let code = runtime.block_on(commands::cli::main(std::env::args_os().collect()));
            runtime.shutdown_timeout(std::time::Duration::from_millis(200));
            code.into()
        }
        Err(error) => {
            views::warn(&format!("cannot start: {error}"));
            ExitCode::FAILURE
        }
    }
}
