//! The subcommands: arguments in, wiring, exit code out.

pub mod cli;
mod confinement;
mod consent;
mod control;
mod delivery;
mod diagnostics;
mod doctor;
mod goal;
mod guard_hook;
mod import;
mod init;
mod launch;
mod logs;
mod manuals;
mod morning;
mod options;
mod powershell;
mod pull_request;
mod report;
mod run;
mod run_preview;
mod status;
mod walk;
mod watch;
mod watch_launch;
mod watch_words;
mod which;
