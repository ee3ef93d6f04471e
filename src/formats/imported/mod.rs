//! Tasks that come from elsewhere: issues, plans, and the feedback on a pull request.
//!
//! Each source is read into `Item`s, and `Item::entry` is the one place that writes them into a backlog. It quotes all
//! foreign text, so that none of it can become a task or a field.

mod beads;
pub mod feedback;
mod in_backlog;
pub mod issues;
mod item;
pub mod known;
mod plans;
mod record;
pub mod selection;
mod source;
#[cfg(test)]
mod tests;
pub mod visible;

pub use self::in_backlog::{append, has_open_github_task, is_on_github, prepend, source_of};
pub use self::item::{Item, Reading, State};
pub use self::known::Trace;
pub use self::source::read;
