//! Tells which kind of source a text is, and reads it.

use super::item::Reading;
use super::record::json_records;
use super::{beads, issues, plans};
use crate::formats::plan::Mistake;

/// Reads a file of any kind that can be imported. `name` is what people call it.
pub fn read(text: &str, name: &str) -> Result<Reading, Mistake> {
    match json_records(text) {
        Some(Ok(records)) if records.is_empty() => Ok(Reading::default()),
        Some(Ok(records)) if records.iter().any(issues::is_issue) => issues::read(records),
        Some(Ok(records)) if beads::are_beads(&records) => beads::read(records),
        Some(Err(mistake)) => Err(mistake),
        _ => plans::read(text, name),
    }
}
