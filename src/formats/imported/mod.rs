//! Tasks that come from elsewhere: issues, plans, and the feedback on a pull request.
//!
//! Each source is read into `Item`s, and `Item::entry` is the one place that writes them into a backlog. It quotes all
//! foreign text, so that none of it can become a task or a field. `selection` chooses the items that are new, and
//! `following` brings the entries of the others up to date.

mod beads;
mod family;
pub mod feedback;
pub mod following;
mod front_matter;
mod in_backlog;
pub mod issues;
mod item;
pub mod known;
mod plans;
mod record;
pub mod selection;
mod source;
pub mod task_files;
#[cfg(test)]
mod tests;
pub mod visible;

pub use self::in_backlog::{append, has_open_github_task, is_on_github, prepend, source_of};
pub use self::item::{Item, LONGEST_TEXT, Reading, State};
pub use self::known::Trace;
pub use self::source::{Context, read};
