//! The outside world: time, signals, supervised processes and the terminal.

pub mod batch;
mod clock;
pub mod dialogue;
pub mod github_login;
mod handle;
mod interrupt;
mod lines;
pub mod links;
pub mod menu;
pub mod os;
pub mod process;
mod process_table;
pub mod process_tree;
mod progress;
mod query;
pub mod sandbox;
mod spec;
pub mod terminal;
mod threads;
mod watchdog;

pub use self::handle::{Host, USUAL_IDLE_TIMEOUT, random_tag};
pub use self::os::SIGINT;
pub use self::query::Queried;
pub use self::threads::off_thread;
