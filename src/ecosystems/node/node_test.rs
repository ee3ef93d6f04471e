//! Reads `node --test`, as TAP and from the spec reporter. Cases wait for the summary, which shows they are node's.

use crate::ecosystems::results::{TestCase, TestResult, file_or_test};
use crate::ecosystems::tally::{Counts, Run, RunnerReader, Tally};
use crate::formats::pattern;

const RUN: Run = Run::Of("node");

const DEEPEST_GROUP: usize = 64;

#[derive(Default)]
pub(super) struct Reader {
    is_tap: bool,
    cases: Vec<TestCase>,
    /// TAP says only after a result whether it was that of a suite.
    last_case: Option<TestCase>,
    /// The indents of the open groups. The spec reporter shows a suite and a test with subtests alike.
    groups: Vec<usize>,
    /// The spec reporter repeats each failure after the summary, under its place.
    is_repeat_next: bool,
    counts: Option<Counts>,
}

impl RunnerReader for Reader {
    fn read(&mut self, line: &str, tally: &mut Tally) {
        let text = line.trim_start();
        if line == "TAP version 13" {
            *self = Self { is_tap: true, ..Self::default() };
        } else if let Some(total) = line.strip_prefix("# ").or_else(|| line.strip_prefix("ℹ ")) {
            self.read_total(total, tally);
        } else if !self.is_tap && pattern!(r"^  [0-9]+ passing \(").is_match(line) {
            // Mocha shows a slow test as the spec reporter shows any.
            self.cases.clear();
        } else if line.starts_with("test at ") {
            self.is_repeat_next = true;
        } else if text.starts_with(['▶', '✔', '✖', '﹣', '⚠']) {
            self.read_spec(text, line.len() - text.len(), tally);
        } else if self.is_tap {
            self.read_tap(text, tally);
        }
    }
}

impl Reader {
    fn read_total(&mut self, total: &str, tally: &mut Tally) {
        let Some((word, number)) = total.split_once(' ') else { return };
        if word == "duration_ms" {
            return self.end(tally);
        }
        let Ok(number) = number.parse() else { return };
        match (word, &mut self.counts) {
            ("tests", _) => self.counts = Some(Counts::default()),
            ("pass", Some(counts)) => counts.add(TestResult::Passed, number),
            ("fail" | "cancelled", Some(counts)) => counts.add(TestResult::Failed, number),
            ("skipped" | "todo", Some(counts)) => counts.add(TestResult::Skipped, number),
            _ => {}
        }
    }

    fn end(&mut self, tally: &mut Tally) {
        let Some(counts) = self.counts.take() else { return };
        let run = std::mem::take(self);
        tally.count(counts);
        tally.keep(run.cases.into_iter().chain(run.last_case));
        tally.end(RUN);
    }

    fn read_tap(&mut self, text: &str, tally: &mut Tally) {
        if text == "type: 'suite'" {
            self.last_case = None;
        } else if text.starts_with("duration_ms: ") {
            // Other programs write TAP too, and end it differently. This key is node's.
            tally.begin(RUN);
        } else if text.starts_with("ok ") || text.starts_with("not ok ") {
            let point = pattern!(r"^(not )?ok [0-9]+ - (.*?)( # (?:SKIP|TODO).*)?$");
            let Some(found) = point.captures(text) else { return };
            let result = match (found.get(1), found.get(3)) {
                (_, Some(_)) => TestResult::Skipped,
                (Some(_), None) => TestResult::Failed,
                (None, None) => TestResult::Passed,
            };
            let name = pattern!(r"\\([#\\])").replace_all(&found[2], "$1");
            self.cases.extend(self.last_case.take());
            self.last_case = tally.make_case(&file_or_test(&name), result);
        }
    }

    fn read_spec(&mut self, text: &str, indent: usize, tally: &mut Tally) {
        let Some(found) = pattern!(r"^(.) (.*) \([0-9.]+ms\)( # .*)?$").captures(text) else {
            if text.starts_with('▶') && self.groups.len() < DEEPEST_GROUP {
                self.groups.push(indent);
            }
            return;
        };
        let ends_group = self.groups.pop_if(|group| *group == indent).is_some();
        if std::mem::take(&mut self.is_repeat_next) || ends_group {
            return;
        }
        let result = match (&found[1], found.get(3)) {
            ("✔", None) => TestResult::Passed,
            ("✖", None) => TestResult::Failed,
            _ => TestResult::Skipped,
        };
        self.cases.extend(tally.make_case(&file_or_test(&found[2]), result));
    }
}
