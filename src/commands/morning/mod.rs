//! The commands for the morning after a run: `show`, `answer`, `drop` and `review`.

pub mod answer;
pub mod drop;
mod known;
pub mod review;
pub mod show;
