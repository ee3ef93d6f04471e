//! One file for each subcommand: arguments in, wiring, exit code out.

pub mod cli;
mod completions;
mod control;
mod doctor;
mod goal;
mod guard_hook;
mod init;
mod launch;
mod logs;
mod man;
mod options;
mod report;
mod run;
mod run_preview;
mod trust;
mod walk;
mod watch;
