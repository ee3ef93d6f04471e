//! Hands each line of a gate's output to the readers of all the runners.

use std::collections::BTreeMap;

use super::results::TestResults;
use super::tally::Tally;
use super::{ctest, go, jest, libtest, nextest, node, pytest, unittest, vitest};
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

#[derive(Default)]
struct Readers {
    ctest: ctest::Reader,
    nextest: nextest::Reader,
    libtest: libtest::Reader,
    pytest: pytest::Reader,
    unittest: unittest::Reader,
    go: go::Reader,
    node: node::Reader,
    jest: jest::Reader,
    vitest: vitest::Reader,
}

impl Readers {
    /// A runner that is showing what its tests printed keeps the line to itself, or it would be counted twice.
    fn read(&mut self, line: &str, tally: &mut Tally) {
        if self.libtest.is_echoing() {
            return self.libtest.read(line, tally);
        }
        if self.pytest.is_echoing() {
            return self.pytest.read(line, tally);
        }
        self.ctest.read(line, tally);
        if self.ctest.is_echoing() {
            return;
        }
        self.nextest.read(line, tally);
        if self.nextest.is_echoing() {
            return;
        }
        self.libtest.read(line, tally);
        self.pytest.read(line, tally);
        self.unittest.read(line, tally);
        self.go.read(line, tally);
        self.node.read(line, tally);
        self.jest.read(line, tally);
        self.vitest.read(line, tally);
    }

    fn finish(mut self, tally: &mut Tally) {
        self.pytest.count_marks(tally);
        self.go.finish(tally);
    }
}
