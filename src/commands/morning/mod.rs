//! The commands for the morning after a run: `show`, `answer`, `drop`, `review` and `merge`.

pub mod answer;
mod decisions;
pub mod drop;
mod errand;
mod known;
pub mod merge;
pub mod review;
pub mod show;
