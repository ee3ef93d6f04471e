//! Adds up what the readers find, and knows which runs still owe their summary.

use super::results::{TestCase, TestResult, TestResults, name_of_file};
use crate::formats::pattern;
use crate::formats::plain_text::clip;

const MOST_CASES: usize = 200_000;
const MOST_OPEN_RUNS: usize = 256;
const LONGEST_NAME: usize = 300;

/// Picks one test runner's lines out of a gate's output.
///
/// It names a test without its file, module or suite, so that a test which moves keeps its name.
pub trait RunnerReader {
    fn read(&mut self, line: &str, tally: &mut Tally);

    /// Whether the runner is showing what its tests printed. No other reader gets such lines, or they would count twice.
    fn is_echoing(&self) -> bool {
        false
    }

    /// Counts what is still open when the output ends.
    fn finish(self: Box<Self>, _tally: &mut Tally) {}
}

pub fn reader<R: RunnerReader + Default + 'static>() -> Box<dyn RunnerReader> {
    Box::new(R::default())
}

/// A run whose beginning can be told from the output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Run {
    /// It is a run of the runner with this name.
    Of(&'static str),
    /// This one also said how many tests it has, which pairs the beginning with its summary.
    Counted(&'static str, u64),
    /// This one is known to be over, and no summary will come.
    Abandoned,
}

#[derive(Default)]
pub struct Counts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

impl Counts {
    /// Reads a list such as `2 passed, 1 failed`. Words that name no result count as nothing.
    pub fn listed(text: &str) -> Self {
        let mut counts = Self::default();
        for found in pattern!(r"([0-9]+) (timed out|exec failed|[a-z]+)").captures_iter(text) {
            let result = match &found[2] {
                "passed" | "xpassed" => TestResult::Passed,
                "failed" | "error" | "errors" | "timed out" | "exec failed" => TestResult::Failed,
                "skipped" | "ignored" | "todo" | "xfailed" | "expected" => TestResult::Skipped,
                _ => continue,
            };
            counts.add(result, found[1].parse().unwrap_or(0));
        }
        counts
    }

    pub fn add(&mut self, result: TestResult, number: u64) {
        let count = match result {
            TestResult::Passed => &mut self.passed,
            TestResult::Failed => &mut self.failed,
            TestResult::Skipped => &mut self.skipped,
        };
        *count = count.saturating_add(number);
    }

    pub fn total(&self) -> u64 {
        self.passed.saturating_add(self.failed).saturating_add(self.skipped)
    }
}

#[derive(Default)]
pub struct Tally {
    results: TestResults,
    summaries: usize,
    open_runs: Vec<Run>,
    cases_made: usize,
}

impl Tally {
    pub fn begin(&mut self, run: Run) {
        if self.open_runs.len() < MOST_OPEN_RUNS {
            self.open_runs.push(run);
        }
    }

    /// Also ends every run that began later, since a test of this run may have printed it.
    pub fn end(&mut self, run: Run) {
        if let Some(place) = self.open_runs.iter().position(|open| *open == run) {
            self.open_runs.truncate(place);
        }
    }

    pub fn count(&mut self, counts: Counts) {
        self.summaries += 1;
        self.results.passed = self.results.passed.saturating_add(counts.passed);
        self.results.failed = self.results.failed.saturating_add(counts.failed);
        self.results.skipped = self.results.skipped.saturating_add(counts.skipped);
    }

    /// How many summaries there have been. The lines before the last are of runs that are over.
    pub fn summaries(&self) -> usize {
        self.summaries
    }

    /// Makes a case for a reader to hold. All cases are made here, so that one limit bounds them all.
    pub fn make_case(&mut self, name: &str, result: TestResult) -> Option<TestCase> {
        if self.cases_made == MOST_CASES {
            return None;
        }
        self.cases_made += 1;
        // The ellipsis takes one character.
        Some(TestCase { name: clip(name, LONGEST_NAME - 1).into_owned(), result })
    }

    pub fn keep(&mut self, cases: impl IntoIterator<Item = TestCase>) {
        self.results.cases.extend(cases);
    }

    pub fn name(&mut self, name: &str, result: TestResult) {
        let case = self.make_case(name, result);
        self.keep(case);
    }

    /// A file that does not load counts as one failure, since none of its tests has run.
    pub fn fail_file(&mut self, path: &str) {
        self.results.failed = self.results.failed.saturating_add(1);
        self.name(&name_of_file(path), TestResult::Failed);
    }

    pub fn finish(mut self) -> Option<TestResults> {
        self.results.is_unfinished = !self.open_runs.is_empty();
        (self.summaries > 0 || self.results.is_unfinished).then_some(self.results)
    }
}
