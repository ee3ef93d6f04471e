//! The plans that `walk` reads: its own template, and the styles that other tools write.

mod check_list;
mod fields;
mod headings;
mod left_out;
mod parts;
mod prd;
mod reading;
mod status;
mod story;
mod story_text;

pub use self::parts::{Mistake, Phase, Plan, PlanEntry, PlanTask, Style};
pub use self::reading::{all_entries, mark_done};
pub use self::status::Progress;
pub use self::story_text::describe;

#[cfg(test)]
mod tests;
