//! Hands each line of a gate's output to the readers of all the runners.

use std::collections::BTreeMap;

use crate::ecosystems;
use crate::ecosystems::results::TestResults;
use crate::ecosystems::tally::{RunnerReader, Tally};
use crate::formats::plain_text::printable;

/// No runner's own line is longer than this many bytes.
const LONGEST_LINE: usize = 16 * 1024;

const MOST_LABELS: usize = 512;

/// Takes a command's output a line at a time, in bounded memory.
#[derive(Default)]
pub struct OutputReader {
    tally: Tally,
    unlabelled: Readers,
    /// The packages of a workspace run side by side, so each needs readers of its own.
    labelled: BTreeMap<String, Readers>,
}

impl OutputReader {
    pub fn read(&mut self, line: &str) {
        if line.len() > LONGEST_LINE {
            return;
        }
        let line = printable(line);
        let Some((label, rest)) = split_label(&line) else {
            return self.unlabelled.read(line.trim_end(), &mut self.tally);
        };
        if self.labelled.len() < MOST_LABELS || self.labelled.contains_key(label) {
            let readers = self.labelled.entry(label.to_owned()).or_default();
            readers.read(rest.trim_end(), &mut self.tally);
        }
    }

    /// Returns `None` when no known runner was seen.
    pub fn finish(mut self) -> Option<TestResults> {
        self.unlabelled.finish(&mut self.tally);
        for readers in self.labelled.into_values() {
            readers.finish(&mut self.tally);
        }
        self.tally.finish()
    }
}

/// Splits off the `FOLDER test: ` that `pnpm -r` puts before each line.
fn split_label(line: &str) -> Option<(&str, &str)> {
    let (folder, rest) = line.split_once(' ')?;
    let is_folder = folder.starts_with(|first: char| first.is_alphanumeric() || first == '.');
    if !is_folder || !rest.starts_with("test") {
        return None;
    }
    let (script, rest) = rest.split_once(' ')?;
    script.ends_with(':').then_some((folder, rest))
}

struct Readers(Vec<Box<dyn RunnerReader>>);

impl Default for Readers {
    fn default() -> Self {
        Self(ecosystems::each(|it| it.tests.readers).map(|make| make()).collect())
    }
}

impl Readers {
    fn read(&mut self, line: &str, tally: &mut Tally) {
        match self.0.iter_mut().find(|reader| reader.is_echoing()) {
            Some(echoing) => echoing.read(line, tally),
            None => self.0.iter_mut().for_each(|reader| reader.read(line, tally)),
        }
    }

    fn finish(self, tally: &mut Tally) {
        self.0.into_iter().for_each(|reader| reader.finish(tally));
    }
}
