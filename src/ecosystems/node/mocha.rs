//! Reads Mocha. It has one reporter at a time, so a report would take the place of the failures that the fixer needs.

use crate::ecosystems::results::{TestCase, TestResult};
use crate::ecosystems::tally::{Counts, RunnerReader, Tally};
use crate::formats::pattern;

#[derive(Default)]
pub(super) struct Reader {
    /// The lines that look like tests. Nothing marks where a run begins, so they wait for its summary.
    cases: Vec<TestCase>,
    summaries_seen: usize,
    is_in_summary: bool,
    /// After the summary, each failure is shown again under its number.
    repeats_due: u64,
}

impl RunnerReader for Reader {
    fn read(&mut self, line: &str, tally: &mut Tally) {
        let total = line.strip_prefix("  ").filter(|text| text.starts_with(|first: char| first.is_ascii_digit()));
        let total =
            total.and_then(|it| pattern!(r"^([0-9]+) (passing \([0-9]+[a-z]+\)|pending|failing)$").captures(it));
        let total = total.filter(|found| self.is_in_summary || found[2].starts_with("passing"));
        let has_run_ended = self.is_in_summary && total.is_none();
        if has_run_ended || self.summaries_seen != tally.summaries() {
            self.cases.clear();
        }
        self.is_in_summary = total.is_some();
        match total {
            Some(found) => self.read_total(found[1].parse().unwrap_or(0), &found[2], tally),
            None if line.starts_with("  ") => self.read_case(line.trim_start(), tally),
            None => {}
        }
        self.summaries_seen = tally.summaries();
    }
}

impl Reader {
    fn read_total(&mut self, number: u64, word: &str, tally: &mut Tally) {
        let result = match word {
            "pending" => TestResult::Skipped,
            "failing" => TestResult::Failed,
            _ => TestResult::Passed,
        };
        self.repeats_due = if result == TestResult::Failed { number } else { 0 };
        let mut counts = Counts::default();
        counts.add(result, number);
        tally.count(counts);
        let named: Vec<TestCase> = self.cases.extract_if(.., |case| case.result == result).collect();
        // If the tests have printed such lines too, only the number can be trusted.
        if named.len() as u64 == number {
            tally.keep(named);
        }
    }

    fn read_case(&mut self, text: &str, tally: &mut Tally) {
        let Some((sign, name)) = text.split_once(' ') else { return };
        let result = match sign {
            "✔" | "✓" | "√" => TestResult::Passed,
            "-" => TestResult::Skipped,
            _ if sign.strip_suffix(')').is_some_and(|it| it.parse::<u32>().is_ok()) => TestResult::Failed,
            _ => return,
        };
        if result == TestResult::Failed && self.repeats_due > 0 {
            self.repeats_due -= 1;
            return;
        }
        self.cases.extend(tally.make_case(&pattern!(r"(?: \([0-9]+ms\)|: [0-9]+ms)$").replace(name, ""), result));
    }
}
