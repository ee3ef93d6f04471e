//! Reads Jest, which names the tests with `--verbose` or when there is only one file, and otherwise those that fail.

use std::collections::HashSet;

use crate::ecosystems::results::{TestCase, TestResult};
use crate::ecosystems::tally::{Counts, Run, RunnerReader, Tally};
use crate::formats::pattern;

const RUN: Run = Run::Of("jest");

#[derive(Default)]
pub(super) struct Reader {
    /// The list of tests runs from a file's heading to the next blank line.
    is_in_list: bool,
    cases: Vec<TestCase>,
    /// The names of the failures among the cases. Jest reports each up to three times.
    failed: HashSet<String>,
    has_summary: bool,
    /// The path in the latest heading of a file that has failed.
    failed_file: Option<String>,
}

impl RunnerReader for Reader {
    fn read(&mut self, line: &str, tally: &mut Tally) {
        let text = line.trim_start();
        if line.is_empty() {
            self.is_in_list = false;
        } else if text.starts_with("PASS ") || text.starts_with("FAIL ") {
            self.is_in_list = true;
            self.failed_file =
                pattern!(r"^FAIL .*?(\S+\.[cm]?[jt]sx?)(?: \(.*\))?$").captures(text).map(|it| it[1].into());
        } else if line.starts_with("Tests: ") && line.ends_with(" total") {
            self.has_summary = true;
            tally.count(Counts::listed(line));
            tally.keep(self.cases.drain(..));
            self.failed.clear();
            tally.end(RUN);
        } else if line.starts_with("No tests found, exiting with code ") {
            tally.count(Counts::default());
        } else if text.starts_with("●  process.exit called with ") && !self.has_summary {
            // Jest prints nothing when it begins, so this is the only sign of an early end.
            tally.begin(RUN);
        } else if let Some(path) = line.strip_prefix("  ● ") {
            let name = path.rsplit(" › ").next().unwrap_or(path);
            if name == "Test suite failed to run" {
                if let Some(file) = self.failed_file.take().filter(|file| self.failed.insert(file.clone())) {
                    tally.fail_file(&file);
                }
            } else if name != "Console" && !self.failed.contains(name) {
                self.add(name, TestResult::Failed, tally);
            }
        } else if self.is_in_list {
            self.read_case(text, tally);
        }
    }
}

impl Reader {
    fn read_case(&mut self, text: &str, tally: &mut Tally) {
        let (result, name) = match text.split_once(' ') {
            Some(("✓" | "√", name)) => (TestResult::Passed, name),
            Some(("✕" | "×", name)) => (TestResult::Failed, name),
            Some(("○", rest)) => (TestResult::Skipped, rest.strip_prefix("skipped ").unwrap_or(rest)),
            Some(("✎", rest)) => (TestResult::Skipped, rest.strip_prefix("todo ").unwrap_or(rest)),
            _ => return,
        };
        let name = pattern!(r" \([0-9.]+ ?m?s\)$").replace(name, "");
        self.add(&name, result, tally);
    }

    fn add(&mut self, name: &str, result: TestResult, tally: &mut Tally) {
        let Some(case) = tally.make_case(name, result) else { return };
        if result == TestResult::Failed {
            self.failed.insert(case.name.clone());
        }
        self.cases.push(case);
    }
}
