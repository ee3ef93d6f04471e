//! Reads Vitest. It turns an exit into a failure, and its benchmarks have no summary, so no run is called unfinished.

use crate::ecosystems::results::TestResult;
use crate::ecosystems::tally::{Counts, RunnerReader, Tally};
use crate::formats::pattern;

#[derive(Default)]
pub(super) struct Reader {
    is_running: bool,
}

impl RunnerReader for Reader {
    fn read(&mut self, line: &str, tally: &mut Tally) {
        if line.starts_with(" RUN  v") {
            self.is_running = true;
        } else if let Some(summary) = line.strip_prefix("      Tests  ") {
            if pattern!(r"^(?:no tests|[0-9]+ [a-z].* \([0-9]+\))$").is_match(summary) {
                self.is_running = false;
                tally.count(Counts::listed(summary));
            }
        } else if line.starts_with("No test files found, exiting with code ") {
            self.is_running = false;
            tally.count(Counts::default());
        } else if let Some(found) = pattern!(r"^ FAIL  .* \[ (.+\.[cm]?[jt]sx?) \]$").captures(line) {
            tally.fail_file(&found[1]);
        } else if self.is_running {
            read_case(line, tally);
        }
    }
}

fn read_case(line: &str, tally: &mut Tally) {
    // The default reporter indents further, and names a passing test only when it is slow, which varies between runs.
    let is_verbose = !line.starts_with("  ") && line.contains(" > ");
    let (result, path) = match line.trim_start().split_once(' ') {
        Some(("✓", path)) if is_verbose => (TestResult::Passed, path),
        Some(("↓" | "□", path)) if is_verbose => (TestResult::Skipped, path),
        Some(("×", path)) => (TestResult::Failed, path),
        _ => return,
    };
    let name = path.rsplit(" > ").next().unwrap_or(path);
    let notes = pattern!(r"(?: [0-9]+ms)?(?: \((?:retry|repeat) x[0-9]+\))*(?: [0-9]+ MB heap used)?$");
    tally.name(&notes.replace(name, ""), result);
}
