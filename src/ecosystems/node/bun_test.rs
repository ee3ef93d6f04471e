//! Reads `bun test`. Its output names the tests, and no variable asks for a report of the tests alone.

use crate::ecosystems::results::{TestCase, TestResult};
use crate::ecosystems::tally::{Counts, Run, RunnerReader, Tally};
use crate::formats::pattern;

/// How the lines begin that take the place of a summary.
const NO_TESTS: [&str; 4] =
    ["No tests found!", "The following filters did not match", "error: 0 test files matching ", "error: regex \""];

#[derive(Default)]
pub(super) struct Reader {
    /// The first line goes to another stream than the summary, so they may arrive in either order.
    open_runs: i64,
    cases: Vec<TestCase>,
    /// A long run lists its skips and failures again before the summary.
    is_repeating: bool,
    counts: Option<Counts>,
}

impl RunnerReader for Reader {
    fn read(&mut self, line: &str, tally: &mut Tally) {
        if line.starts_with("bun test v") {
            self.open_runs += 1;
        } else if line.starts_with("Ran ") && pattern!(r"^Ran [0-9]+ tests? across [0-9]+ files?\.").is_match(line) {
            tally.count(self.counts.take().unwrap_or_default());
            tally.keep(self.cases.drain(..));
            *self = Self { open_runs: self.open_runs - 1, ..Self::default() };
        } else if NO_TESTS.iter().any(|start| line.starts_with(start)) && self.cases.is_empty() {
            tally.count(Counts::default());
            self.open_runs -= 1;
        } else if let Some((first, rest)) = line.trim_start().split_once(' ') {
            match first.parse() {
                Ok(number) => self.read_total(number, rest),
                Err(_) if !line.starts_with(' ') && !self.is_repeating => self.read_case(first, rest, tally),
                Err(_) => {}
            }
        }
    }

    fn finish(self: Box<Self>, tally: &mut Tally) {
        if self.open_runs > 0 {
            tally.begin(Run::Abandoned);
        }
    }
}

impl Reader {
    fn read_total(&mut self, number: u64, words: &str) {
        match (words, &mut self.counts) {
            ("pass", _) => self.counts = Some(Counts { passed: number, ..Counts::default() }),
            ("fail", Some(counts)) => counts.add(TestResult::Failed, number),
            ("skip" | "todo", Some(counts)) => counts.add(TestResult::Skipped, number),
            ("tests skipped:" | "tests todo:" | "tests failed:", _) => self.is_repeating = true,
            _ => {}
        }
    }

    /// The signs take the place of the words when the output has colour.
    fn read_case(&mut self, sign: &str, path: &str, tally: &mut Tally) {
        let result = match sign {
            "(pass)" | "✓" => TestResult::Passed,
            "(fail)" | "✗" => TestResult::Failed,
            "(skip)" | "(todo)" | "»" | "✎" => TestResult::Skipped,
            _ => return,
        };
        let name = path.rsplit(" > ").next().unwrap_or(path);
        let notes = pattern!(r"(?: \(attempt [0-9]+\))?(?: \[[0-9.]+m?s\])?$");
        self.cases.extend(tally.make_case(&notes.replace(name, ""), result));
    }
}
