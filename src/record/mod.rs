//! The record of a branch of the loop's own: what became of each task, and what the branch remembers.
//!
//! The backlog is what people ask for, and stays theirs. The record holds a note on each task that the loop has planned,
//! blocked, done or dropped, and `view` lays those notes over the backlog. Nothing here touches git or a file.

mod branch_record;
mod decisions;
mod note;
#[cfg(test)]
mod tests;
mod view;

pub use self::branch_record::{BranchRecord, FORMAT, family};
pub use self::decisions::{Decision, Decisions};
pub use self::note::{Note, NoteState, Pending, Stage};
pub use self::view::{Asked, View};
