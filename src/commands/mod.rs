//! One file for each subcommand: arguments in, wiring, exit code out.

pub mod cli;
mod control;
mod launch;
mod logs;
mod options;
mod report;
mod run;
mod run_preview;
