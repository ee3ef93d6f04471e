//! Reads pytest, which names every test with `-v` and otherwise only those that fail.

use crate::ecosystems::results::{TestResult, last_segment};
use crate::ecosystems::tally::{Counts, Run, RunnerReader, Tally};
use crate::formats::pattern;

const RUN: Run = Run::Of("pytest");

#[derive(Default)]
pub(super) struct Reader {
    has_header: bool,
    is_verbose: bool,
    section: Section,
    /// With `-s`, what a test prints comes between its name and its result.
    waiting: Option<String>,
    /// With `-qq` there is no summary, only a mark for each test.
    marks: Counts,
    has_all_marks: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Section {
    #[default]
    Progress,
    Reports,
    ShortSummary,
}

impl RunnerReader for Reader {
    /// Without a header there may be no summary either, and nothing would end the echo.
    fn is_echoing(&self) -> bool {
        self.has_header && self.section == Section::Reports
    }

    fn read(&mut self, line: &str, tally: &mut Tally) {
        if line.starts_with('=') && line.ends_with('=') {
            self.read_banner(line.trim_matches(['=', ' ']), tally);
        } else if self.is_echoing() {
            // Only a banner ends what the tests printed.
        } else if !self.has_header && is_quiet_summary(line) {
            self.end(line, tally);
        } else if !self.has_header && line.ends_with("%]") {
            self.read_marks(line, tally);
        } else if self.section == Section::ShortSummary && !self.is_verbose {
            read_short_summary(line, tally);
        } else if self.has_header && self.section == Section::Progress {
            self.read_progress(line, tally);
        }
    }

    fn finish(mut self: Box<Self>, tally: &mut Tally) {
        self.count_marks(tally);
    }
}

impl Reader {
    fn read_banner(&mut self, title: &str, tally: &mut Tally) {
        match title {
            "test session starts" if !self.is_echoing() => {
                self.count_marks(tally);
                *self = Self { has_header: true, ..Self::default() };
                tally.begin(RUN);
            }
            "FAILURES" | "ERRORS" | "PASSES" => self.section = Section::Reports,
            "short test summary info" => self.section = Section::ShortSummary,
            _ if pattern!(r"^(?:[0-9]|no tests ).* in [0-9.]+ ?s").is_match(title) => self.end(title, tally),
            _ => {}
        }
    }

    fn end(&mut self, summary: &str, tally: &mut Tally) {
        tally.count(Counts::listed(summary));
        tally.end(RUN);
        *self = Self::default();
    }

    fn read_progress(&mut self, line: &str, tally: &mut Tally) {
        let mut outcome = line;
        if line.starts_with("[gw") {
            // A worker of xdist puts the result first.
            let Some(found) = pattern!(r"^\[gw[0-9]+\] (?:\[.*?\] )?([A-Z]+) (.+)$").captures(line) else { return };
            self.waiting = Some(last_segment(&found[2]).to_owned());
            outcome = found.get(1).map_or("", |word| word.as_str());
        } else if line.contains("::") {
            let test = pattern!(r"^\S+?::([^\s\[]+(?:\[.*?\])?)(?: <- \S+)?(?: (.*))?$");
            let Some(found) = test.captures(line) else { return };
            self.waiting = Some(last_segment(&found[1]).to_owned());
            outcome = found.get(2).map_or("", |rest| rest.as_str());
        }
        let Some(result) = outcome.split(' ').next().and_then(result_of) else { return };
        if let Some(name) = self.waiting.take() {
            self.is_verbose = true;
            tally.name(&name, result);
        }
    }

    fn read_marks(&mut self, line: &str, tally: &mut Tally) {
        let Some(found) = pattern!(r"^([.FEsxX]+) +\[ *([0-9]+)%\]$").captures(line) else { return };
        self.count_marks(tally);
        for mark in found[1].chars() {
            let result = match mark {
                '.' | 'X' => TestResult::Passed,
                's' | 'x' => TestResult::Skipped,
                _ => TestResult::Failed,
            };
            self.marks.add(result, 1);
        }
        self.has_all_marks = &found[2] == "100";
    }

    /// Counts the marks of an earlier run that reached its end and gave no summary.
    fn count_marks(&mut self, tally: &mut Tally) {
        if self.has_all_marks {
            tally.count(std::mem::take(self).marks);
        }
    }
}

fn is_quiet_summary(line: &str) -> bool {
    let may_be = line.starts_with(|first: char| first.is_ascii_digit()) || line.starts_with("no tests ran");
    let summary = pattern!(concat!(
        r"^(?:no tests ran|[0-9]+ (?:x?passed|x?failed|skipped|deselected|warnings?|errors?)(?:, [0-9]+ [a-z ]+)*)",
        r" in [0-9]+\.[0-9]{2}s(?: \(.*\))?$"
    ));
    may_be && summary.is_match(line)
}

fn read_short_summary(line: &str, tally: &mut Tally) {
    let Some((word, rest)) = line.split_once(' ') else { return };
    let Some(result) = result_of(word) else { return };
    if let Some(found) = pattern!(r"^\S+?::([^\s\[]+(?:\[.*?\])?)(?: |$)").captures(rest) {
        tally.name(last_segment(&found[1]), result);
    }
}

fn result_of(word: &str) -> Option<TestResult> {
    match word {
        "PASSED" | "XPASS" => Some(TestResult::Passed),
        "FAILED" | "ERROR" => Some(TestResult::Failed),
        "SKIPPED" | "XFAIL" => Some(TestResult::Skipped),
        _ => None,
    }
}
