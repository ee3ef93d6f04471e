//! Reads Python's unittest, which names every test with `-v` and otherwise only those that fail.

use crate::ecosystems::results::TestResult;
use crate::ecosystems::tally::{Counts, Run, RunnerReader, Tally};
use crate::formats::pattern;

const RUN: Run = Run::Of("unittest");

#[derive(Default)]
pub(super) struct Reader {
    /// A docstring, or what the test prints, comes between its name and its result.
    waiting: Option<String>,
    /// Each subtest that fails repeats the name of its test.
    last_failure: String,
    /// The number of tests comes two lines before the verdict.
    ran: Option<u64>,
}

impl RunnerReader for Reader {
    fn read(&mut self, line: &str, tally: &mut Tally) {
        if line.starts_with("Ran ") {
            if let Some(found) = pattern!(r"^Ran ([0-9]+) tests? in [0-9.]+s$").captures(line) {
                *self = Self { ran: found[1].parse().ok(), ..Self::default() };
                tally.end(RUN);
            }
        } else if line.starts_with("FAIL: ") || line.starts_with("ERROR: ") {
            self.read_failure(line, tally);
        } else if let Some(ran) = self.ran.take_if(|_| is_verdict(line)) {
            tally.count(counts_of(ran, line));
        } else {
            self.read_progress(line, tally);
        }
    }
}

impl Reader {
    fn read_failure(&mut self, line: &str, tally: &mut Tally) {
        self.waiting = None;
        if let Some(module) = pattern!(r"(\w+) \(unittest\.loader\._FailedTest\b").captures(line) {
            return tally.name(&format!("file {}.py", &module[1]), TestResult::Failed);
        }
        let Some(found) = pattern!(r"^[A-Z]+: (\w+) \([\w.]+\)").captures(line) else { return };
        if self.last_failure != found[0] {
            self.last_failure = found[0].to_owned();
            tally.name(&found[1], TestResult::Failed);
        }
    }

    fn read_progress(&mut self, line: &str, tally: &mut Tally) {
        if line.starts_with("test")
            && let Some(found) = pattern!(r"^(\w+) \(\w+\.[\w.]+\)( \.\.\.|$)").captures(line)
        {
            self.waiting = Some(found[1].to_owned());
            if !found[2].is_empty() {
                tally.begin(RUN);
            }
        }
        let Some(name) = &self.waiting else { return };
        match line.split_once(" ... ").map_or(line, |(_, outcome)| outcome) {
            "ok" => tally.name(name, TestResult::Passed),
            "expected failure" => tally.name(name, TestResult::Skipped),
            "unexpected success" => tally.name(name, TestResult::Failed),
            outcome if outcome.starts_with("skipped ") => tally.name(name, TestResult::Skipped),
            // The report at the end names these.
            "FAIL" | "ERROR" => {}
            _ => return,
        }
        self.waiting = None;
    }
}

fn is_verdict(line: &str) -> bool {
    line == "OK" || ["OK (", "FAILED (", "NO TESTS RAN"].iter().any(|start| line.starts_with(start))
}

fn counts_of(ran: u64, verdict: &str) -> Counts {
    let mut counts = Counts::default();
    for found in pattern!(r"([a-z][a-z ]*)=([0-9]+)").captures_iter(verdict) {
        let result = match &found[1] {
            "failures" | "errors" | "unexpected successes" => TestResult::Failed,
            "skipped" | "expected failures" => TestResult::Skipped,
            _ => continue,
        };
        counts.add(result, found[2].parse().unwrap_or(0));
    }
    counts.passed = ran.saturating_sub(counts.total());
    counts
}
