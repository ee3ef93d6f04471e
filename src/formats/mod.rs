//! The parsers and writers of every text format. Nothing here touches a file, a process or the clock.

pub mod backlog;
pub mod backlog_edit;
pub mod book_merge;
pub mod conflict_markers;
pub mod digest;
pub mod document;
pub mod duration;
pub mod error_text;
pub mod goal_file;
pub mod goal_plan;
pub mod goal_trigger;
pub mod imported;
#[cfg(test)]
mod invariants;
pub mod markdown;
pub mod markdown_note;
pub mod plain_text;
pub mod plan;
#[cfg(test)]
pub mod properties;
pub mod reopening;
pub mod reply;
pub mod reset_time;
#[cfg(test)]
pub mod scaling;
pub mod shell;
pub mod task_command;
pub mod task_fields;
pub mod task_graph;
pub mod verification;

/// Gives a regular expression that is compiled on first use.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a literal pattern is valid"));
        &*PATTERN
    }};
}
pub(crate) use pattern;
