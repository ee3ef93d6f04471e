//! Tells which kind of source a text is, and reads it.

use jiff::Timestamp;

use super::item::Reading;
use super::record::json_records;
use super::task_files::{self, TaskFile};
use super::{beads, issues, plans};
use crate::formats::plan::Mistake;

/// What a file's meaning depends on, besides its text.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// What people call the file.
    pub name: &'a str,
    pub now: Timestamp,
    /// The tag that task-master has in use, if the file is its plan.
    pub tag: Option<&'a str>,
}

/// Reads a file of any kind that can be imported.
pub fn read(text: &str, context: Context<'_>) -> Result<Reading, Mistake> {
    match json_records(text) {
        Some(Ok(records)) if records.is_empty() => Ok(Reading::default()),
        Some(Ok(records)) if records.iter().any(issues::is_issue) => issues::read(records),
        Some(Ok(records)) if beads::are_beads(&records) => beads::read(records, context.now),
        Some(Err(mistake)) => Err(mistake),
        _ if task_files::is_task_file(text) => task_files::link(vec![TaskFile::read(text, context.name, &[])?]),
        _ => plans::read(text, context.name, context.tag),
    }
}
