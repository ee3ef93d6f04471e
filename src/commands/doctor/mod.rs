//! `agentic-loop doctor`: all that can spoil a night and can be known without a model call.

mod acp;
mod check;
mod command;
mod engines;
mod gates;
mod message;
mod reach;
mod rehearsal;
mod sandbox;

pub use self::command::{Args, run};
