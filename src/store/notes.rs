//! What earlier agents learned, kept short enough to send with every task.

use anyhow::Result;

use super::{Store, values};
use crate::formats::plain_text::{clip, one_line};

const LONGEST_NOTE: usize = 240;
const MOST_NEW_NOTES: usize = 3;
const MOST_BYTES: usize = 2000;

impl Store {
    pub fn notes(&self) -> Result<Vec<String>> {
        Ok(values::load(&self.state.join("notes.json"))?.unwrap_or_default())
    }

    /// Adds the first few of `new`, and drops the oldest notes to make room.
    pub fn add_notes<'a>(&self, new: impl Iterator<Item = &'a str>) -> Result<()> {
        let new: Vec<String> =
            new.take(MOST_NEW_NOTES).map(|note| clip(&one_line(note), LONGEST_NOTE).into_owned()).collect();
        if new.is_empty() {
            return Ok(());
        }
        let mut notes = self.notes()?;
        notes.retain(|note| !new.contains(note));
        notes.extend(new);
        while notes.iter().map(String::len).sum::<usize>() > MOST_BYTES {
            notes.remove(0);
        }
        values::save(&self.state.join("notes.json"), &notes)
    }
}
