//! Reads `go test`. Subtests are named but not counted. Without `-v`, a package that passes counts as one test.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::ecosystems::results::TestResult;
use crate::ecosystems::tally::{Counts, Run, RunnerReader, Tally};
use crate::formats::pattern;

const MOST_OPEN_PACKAGES: usize = 256;

/// Whether this is a line that only `go test -v` adds for a test that starts or passes.
pub(super) fn is_progress(line: &str) -> bool {
    let starts = ["=== RUN ", "=== PAUSE ", "=== CONT ", "=== NAME ", "--- PASS: "];
    starts.iter().any(|start| line.trim_start().starts_with(start))
}

#[derive(Default)]
pub(super) struct Reader {
    package: Package,
    /// With `-json`, the lines of several packages are mixed.
    json_packages: BTreeMap<String, Package>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    package: String,
    output: String,
}

impl RunnerReader for Reader {
    fn read(&mut self, line: &str, tally: &mut Tally) {
        if !line.starts_with(r#"{"Time":"#) {
            self.package.read(line, tally);
            return;
        }
        let Ok(event) = serde_json::from_str::<Event>(line) else { return };
        let mut package = self.json_packages.remove(&event.package).unwrap_or_default();
        package.read(event.output.trim_end(), tally);
        if package.started > 0 && self.json_packages.len() < MOST_OPEN_PACKAGES {
            self.json_packages.insert(event.package, package);
        }
    }

    /// A test binary that is run directly prints no line for its package.
    fn finish(self: Box<Self>, tally: &mut Tally) {
        for package in self.json_packages.into_values().chain([self.package]) {
            if package.has_verdict && package.started > 0 {
                tally.count(package.counts);
            }
        }
    }
}

#[derive(Default)]
struct Package {
    started: u64,
    counts: Counts,
    /// The test binary printed the `PASS` or `FAIL` that it ends with.
    has_verdict: bool,
}

impl Package {
    fn read(&mut self, line: &str, tally: &mut Tally) {
        if let Some(name) = line.strip_prefix("=== RUN ") {
            self.started += u64::from(!name.contains('/'));
            self.has_verdict = false;
        } else if matches!(line, "PASS" | "FAIL") {
            self.has_verdict = true;
        } else if ["ok  \t", "FAIL\t", "?   \t"].iter().any(|start| line.starts_with(start)) {
            self.end(line, tally);
        } else if line.ends_with("s)") {
            self.read_result(line, tally);
        }
    }

    fn read_result(&mut self, line: &str, tally: &mut Tally) {
        // A test that prints no final newline pushes its result along the line.
        let Some(found) = pattern!(r"--- (PASS|FAIL|SKIP): (\S+) \([0-9.]+s\)$").captures(line) else { return };
        let result = match &found[1] {
            "PASS" => TestResult::Passed,
            "FAIL" => TestResult::Failed,
            _ => TestResult::Skipped,
        };
        tally.name(&found[2], result);
        if !found[2].contains('/') {
            self.counts.add(result, 1);
        }
    }

    fn end(&mut self, line: &str, tally: &mut Tally) {
        let ending = pattern!(r"^(ok|FAIL|\?) *\t(\S+)(?:\t[0-9.]+s|\t\(cached\)|[\t ]\[.*\])");
        let Some(found) = ending.captures(line) else { return };
        let Self { started, mut counts, has_verdict } = std::mem::take(self);
        if started > counts.total() && !has_verdict {
            tally.begin(Run::Abandoned);
        }
        let is_silent = started == 0 && counts.total() == 0 && !line.ends_with("[no tests to run]");
        let result = match &found[1] {
            "ok" if is_silent => Some(TestResult::Passed),
            "FAIL" if counts.failed == 0 => Some(TestResult::Failed),
            _ => None,
        };
        if let Some(result) = result {
            tally.name(&format!("package {}", &found[2]), result);
            counts.add(result, 1);
        }
        tally.count(counts);
    }
}
