//! Reads Rust's own test harness, which `cargo test` runs once for each binary and for the doc-tests.

use crate::ecosystems::results::{TestResult, last_segment};
use crate::ecosystems::tally::{Counts, Run, RunnerReader, Tally};
use crate::formats::pattern;

#[derive(Default)]
pub(super) struct Reader {
    binary: Option<Binary>,
    previous: Previous,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Previous {
    Blank,
    Header,
    Summary,
    #[default]
    Other,
}

#[derive(Default)]
struct Binary {
    size: u64,
    reported: u64,
    /// With `--nocapture`, what a test prints comes between its name and its result.
    waiting: Option<String>,
    is_echoing: bool,
}

impl RunnerReader for Reader {
    fn is_echoing(&self) -> bool {
        self.binary.as_ref().is_some_and(|binary| binary.is_echoing)
    }

    fn read(&mut self, line: &str, tally: &mut Tally) {
        let previous = std::mem::take(&mut self.previous);
        if line.is_empty() {
            // The blank line after a summary belongs to that summary.
            if previous != Previous::Summary {
                self.previous = Previous::Blank;
            }
        } else if let Some(binary) = self.binary.as_mut().filter(|binary| binary.is_echoing) {
            // A list of names follows what the tests printed.
            binary.is_echoing = !matches!(line, "failures:" | "successes:");
        } else if let Some(summary) = line.strip_prefix("test result: ") {
            self.read_summary(summary, tally);
        } else if let Some(size) = announced_size(line) {
            // A harness of the project's own may say the same, and owes no summary. Libtest leaves a blank line first.
            if previous == Previous::Blank {
                tally.begin(Run::Counted("libtest", size));
            }
            self.binary = Some(Binary { size, ..Binary::default() });
            self.previous = Previous::Header;
        } else if let Some(binary) = &mut self.binary {
            binary.read(line, tally);
            let is_own_harness = previous == Previous::Header && !may_follow_header(line);
            if is_own_harness || binary.reported == binary.size {
                tally.end(Run::Counted("libtest", binary.size));
            }
        }
    }
}

impl Reader {
    fn read_summary(&mut self, summary: &str, tally: &mut Tally) {
        let counts = Counts::listed(summary);
        let benchmarks = pattern!(r"([0-9]+) measured").captures(summary).and_then(|found| found[1].parse().ok());
        let size = counts.total().saturating_add(benchmarks.unwrap_or(0));
        // A run that stops at its first failure sums up fewer tests than it announced.
        if let Some(binary) = self.binary.take() {
            tally.end(Run::Counted("libtest", binary.size));
        }
        tally.end(Run::Counted("libtest", size));
        tally.count(counts);
        self.previous = Previous::Summary;
    }
}

impl Binary {
    fn read(&mut self, line: &str, tally: &mut Tally) {
        let mut outcome = line;
        if let Some((name, rest)) = line.strip_prefix("test ").and_then(|rest| rest.split_once(" ...")) {
            self.waiting = Some(own_name(name));
            outcome = rest.trim_start();
        } else if let Some(name) = line.strip_suffix(" --- FAILED") {
            self.waiting = Some(own_name(name));
            outcome = "FAILED";
        } else if line.starts_with("---- ") && line.ends_with(" stdout ----") {
            self.is_echoing = true;
        }
        let result = match outcome {
            "ok" => TestResult::Passed,
            "FAILED" => TestResult::Failed,
            "ignored" => TestResult::Skipped,
            _ if outcome.starts_with("ignored, ") => TestResult::Skipped,
            _ => return,
        };
        if let Some(name) = self.waiting.take() {
            self.reported += 1;
            tally.name(&name, result);
        }
    }
}

fn announced_size(line: &str) -> Option<u64> {
    let (size, noun) = line.strip_prefix("running ")?.split_once(' ')?;
    size.parse().ok().filter(|_| matches!(noun, "test" | "tests"))
}

/// Whether libtest, or cargo going on to the next binary, would print this right after `running N tests`.
fn may_follow_header(line: &str) -> bool {
    pattern!(r"^(?:test |[.i]+(?:$| )| +(?:Finished|Running|Doc-tests) |error: )").is_match(line)
}

fn own_name(name: &str) -> String {
    if let Some((place, _)) = name.rsplit_once("(line ") {
        let item = place.split_once(" - ").map_or("", |(_, item)| item.trim());
        let item = if item.is_empty() { "crate" } else { last_segment(item) };
        return format!("doc {item}");
    }
    last_segment(name.trim_end().trim_end_matches(" - should panic")).to_owned()
}
