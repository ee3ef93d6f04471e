//! Reads `cargo nextest run`. Its count of skipped tests includes those that a filter left out.

use crate::ecosystems::results::{TestResult, last_segment};
use crate::ecosystems::tally::{Counts, Run, RunnerReader, Tally};
use crate::formats::pattern;

const RUN: Run = Run::Of("nextest");

#[derive(Default)]
pub(super) struct Reader {
    is_running: bool,
}

impl RunnerReader for Reader {
    fn is_echoing(&self) -> bool {
        self.is_running
    }

    fn read(&mut self, line: &str, tally: &mut Tally) {
        if line.starts_with("    Starting ") && pattern!(r"^ +Starting [0-9]+ tests? across ").is_match(line) {
            self.is_running = true;
            tally.begin(RUN);
        } else if line.starts_with("     Summary [") {
            let Some((_, counts)) = line.split_once(" run: ") else { return };
            // A note such as `(1 slow, 2 flaky)` is about tests that are already counted.
            tally.count(Counts::listed(&pattern!(r"\(.*?\)").replace_all(counts, "")));
            tally.end(RUN);
            self.is_running = false;
        } else if self.is_running {
            read_status(line, tally);
        }
    }
}

fn read_status(line: &str, tally: &mut Tally) {
    let status = pattern!(r"^ *(?:TRY [0-9]+ )?([A-Z][A-Z +-]*) \[[ 0-9.s]+\] (?:\((.*?)\) )?\S+ (.+)$");
    let Some(found) = status.captures(line) else { return };
    let result = match &found[1] {
        "PASS" | "LEAK" => TestResult::Passed,
        "SKIP" => TestResult::Skipped,
        // An attempt that will be repeated has a rule in place of its number.
        _ if found.get(2).is_some_and(|number| number.as_str().starts_with(['─', '-'])) => return,
        "TIMEOUT" | "TMT" | "ABORT" => TestResult::Failed,
        word if word.contains("FAIL") || word.starts_with("SIG") => TestResult::Failed,
        _ => return,
    };
    tally.name(last_segment(&found[3]), result);
}
