//! The one owner of a night: who works where, what is gated when, and in which order work lands.
//!
//! Deciding never waits. `Night::handle` takes an event and returns effects, and touches no file, process or clock.
//! Whatever is slow is an order to the holder of a ticket, who reports back. `coordinator.rs` carries those messages,
//! and `simulation.rs` plays thousands of nights on them.

pub mod blame;
pub mod coordinator;
pub mod drain;
mod pacing;
mod queue;
#[cfg(test)]
mod simulation;
mod state;
pub mod trials;
mod turns;

pub use self::queue::{Arrival, Report, Step};
pub use self::state::Notice;
pub use self::turns::Need;
