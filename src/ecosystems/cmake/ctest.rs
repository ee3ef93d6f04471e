//! Reads CMake's `ctest`. Its summary counts a skipped test as passed, so the counts come from each test's line.

use std::collections::BTreeMap;

use crate::ecosystems::results::{TestCase, TestResult};
use crate::ecosystems::tally::{Counts, Run, RunnerReader, Tally};
use crate::formats::pattern;

const RUN: Run = Run::Of("ctest");

#[derive(Default)]
pub(super) struct Reader {
    has_header: bool,
    is_running: bool,
    /// The key is the test's number, so that a repeated test keeps only its last result.
    cases: BTreeMap<u64, TestCase>,
}

impl RunnerReader for Reader {
    fn is_echoing(&self) -> bool {
        self.is_running
    }

    fn read(&mut self, line: &str, tally: &mut Tally) {
        if line.starts_with("Test project ") {
            self.has_header = true;
        } else if line == "No tests were found!!!" {
            self.end(tally);
        } else if self.is_running {
            self.read_result(line, tally);
        } else if self.has_header && line.trim_start().starts_with("Start ") {
            // The header alone begins nothing, because `ctest -N` prints it too.
            if pattern!(r"^ +Start +[0-9]+: ").is_match(line) {
                self.is_running = true;
                tally.begin(RUN);
            }
        }
    }
}

impl Reader {
    fn read_result(&mut self, line: &str, tally: &mut Tally) {
        if pattern!(r"^[0-9]+% tests passed").is_match(line) {
            return self.end(tally);
        }
        let status = pattern!(r"^[ 0-9/]*Test +#([0-9]+): (.+?) \.*(?:   |\*\*\*)([A-Z].*) sec$");
        let Some(found) = status.captures(line) else { return };
        let result = match found[3].split(' ').next() {
            Some("Passed") => TestResult::Passed,
            Some("Skipped" | "Not") => TestResult::Skipped,
            _ => TestResult::Failed,
        };
        if let (Ok(number), Some(case)) = (found[1].parse(), tally.make_case(&found[2], result)) {
            self.cases.insert(number, case);
        }
    }

    fn end(&mut self, tally: &mut Tally) {
        let cases = std::mem::take(self).cases;
        let mut counts = Counts::default();
        for case in cases.values() {
            counts.add(case.result, 1);
        }
        tally.count(counts);
        tally.keep(cases.into_values());
        tally.end(RUN);
    }
}
