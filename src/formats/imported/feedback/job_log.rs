//! Finds the first failure in the log of a job of GitHub Actions, and tells whether two jobs fail alike.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use crate::formats::pattern;
use crate::formats::plain_text::{Tail, one_line, printable};

const MOST_LINES: usize = 80;
const MOST_BYTES: usize = 8000;
/// So many lines are kept on each side of a step's first error, if its end is far below.
const AROUND: usize = 10;
const STEP: &str = "##[group]Run ";
const ERROR: &str = "##[error]";
const EXIT: &str = "##[error]Process completed with exit code";

/// The lines of one step, without their times.
struct Step<'a> {
    began: Option<Timestamp>,
    lines: Vec<&'a str>,
}

fn steps(log: &str) -> Vec<Step<'_>> {
    let mut steps: Vec<Step<'_>> = Vec::new();
    let mut has_ended = true;
    for line in log.lines() {
        let (time, text) = line.split_at(pattern!(r"^[0-9-]{10}T[0-9:.]+Z ?").find(line).map_or(0, |time| time.end()));
        match steps.last_mut().filter(|_| !has_ended && !text.starts_with(STEP)) {
            Some(step) => step.lines.push(text),
            None => steps.push(Step { began: time.trim_end().parse().ok(), lines: vec![text] }),
        }
        has_ended = text.starts_with(EXIT);
    }
    steps
}

/// What the first step that failed has printed, up to its last error. A log with no error gives its end.
///
/// `began` is when that step began, if GitHub tells. An earlier one may have had errors and been allowed to fail.
pub fn first_failure(log: &str, began: Option<Timestamp>) -> String {
    let log = printable(log.trim_start_matches('\u{feff}'));
    let steps = steps(&log);
    let is_error = |line: &&str| line.starts_with(ERROR);
    // GitHub gives that time in whole seconds.
    let is_in_time = |step: &&Step<'_>| {
        step.began.zip(began).is_none_or(|(own, wanted)| wanted.duration_since(own) < SignedDuration::from_secs(1))
    };
    let mut failed = steps.iter().filter(|step| step.lines.iter().any(is_error));
    let Some(step) = failed.clone().find(is_in_time).or(failed.next()) else {
        return end_of(&steps.iter().flat_map(|step| step.lines.iter().copied()).collect::<Vec<_>>());
    };
    let lines = &step.lines[..=step.lines.iter().rposition(is_error).unwrap_or_default()];
    let first = lines.iter().position(is_error).unwrap_or_default();
    if lines.len() - first <= MOST_LINES {
        return end_of(lines);
    }
    let (start, rest) = lines.split_at(first + AROUND);
    format!("{}\n…\n{}", end_of(&start[first.saturating_sub(AROUND)..]), end_of(rest))
}

fn end_of(lines: &[&str]) -> String {
    let mut tail = Tail::new(MOST_LINES, MOST_BYTES);
    lines[lines.len().saturating_sub(MOST_LINES)..].iter().for_each(|line| tail.push(line));
    tail.text()
}

/// The messages of the errors in a part of a log.
pub fn errors(excerpt: &str) -> impl Iterator<Item = &str> {
    excerpt.lines().filter_map(|line| line.strip_prefix(ERROR))
}

/// Whether a part of a log is from the step that fetches the repository.
pub fn is_of_checkout(excerpt: &str) -> bool {
    excerpt.strip_prefix(STEP).is_some_and(|action| action.starts_with("actions/checkout@"))
}

/// Whether a job has had the project's code, or something that was built from it.
pub fn has_the_code(log: &str) -> bool {
    pattern!("checkout|download-artifact|actions/cache|git (?:clone|fetch)|docker (?:pull|run)").is_match(log)
}

/// A failure without what differs from one machine to the next.
pub struct Likeness {
    /// The job's name without the values of its matrix.
    job: String,
    output: Vec<String>,
    /// The lines of the output that speak of a failure.
    complaints: BTreeSet<String>,
}

impl Likeness {
    pub fn of(name: &str, excerpt: &str) -> Self {
        let (job, matrix) = name.strip_suffix(')').and_then(|name| name.split_once(" (")).unwrap_or((name, ""));
        let plain = |line: &str| {
            let varying = pattern!(r"\S*[/\\]|[0-9]+(?:[.:][0-9]+)+|0x[[:xdigit:]]+|[0-9]{4,}|[0-9]+ ?(?:ms|s|m)\b");
            // A short value, such as a shard's number, is also a part of other words.
            let values = matrix.split(", ").filter(|value| value.len() > 2);
            one_line(&varying.replace_all(&values.fold(line.to_owned(), |line, value| line.replace(value, "")), ""))
        };
        // A step begins with its command and its variables.
        let printed =
            excerpt.split_once("##[endgroup]").filter(|_| excerpt.starts_with(STEP)).map_or(excerpt, |it| it.1);
        let lines = printed.lines().filter(|line| !line.starts_with(EXIT)).map(plain);
        let mut output: Vec<String> = lines.filter(|line| !line.is_empty()).collect();
        let is_complaint = |line: &&String| pattern!("(?i)err|fail|panic|assert|exception|expected").is_match(line);
        let complaints = output.iter().filter(is_complaint).cloned().collect();
        if output.is_empty() {
            output.extend(excerpt.lines().take(1).map(plain));
        }
        Self { job: job.to_owned(), output, complaints }
    }

    /// The jobs of one matrix print different things around the same complaints.
    pub fn is_like(&self, other: &Self) -> bool {
        self.output == other.output
            || (self.job == other.job && !self.complaints.is_empty() && self.complaints == other.complaints)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A step that begins in this second of the job and fails.
    fn step(second: u32, command: &str, output: &str) -> String {
        let text = format!("{STEP}{command}\n{command}\n##[endgroup]\n{output}\n{EXIT} 1.");
        text.lines().map(|line| format!("2030-01-01T22:00:{second:02}.5000000Z {line}\r\n")).collect()
    }

    #[test]
    fn the_first_step_that_fails_the_job_is_quoted() {
        let log = [step(1, "lint", "allowed"), step(5, "test", "the cause"), step(9, "report", "no file")].concat();
        let quoted =
            |began: Option<&str>| first_failure(&format!("\u{feff}{log}"), began.map(|it| it.parse().unwrap()));
        assert_eq!(
            quoted(Some("2030-01-01T22:00:05Z")),
            format!("{STEP}test\ntest\n##[endgroup]\nthe cause\n{EXIT} 1.")
        );
        assert!(quoted(None).contains("allowed") && !quoted(None).contains("the cause"));
        assert_eq!(first_failure("one\ntwo", None), "one\ntwo");
        assert_eq!(first_failure("", None), "");
    }

    #[test]
    fn a_first_error_far_above_the_end_of_its_step_is_kept() {
        let quoted =
            first_failure(&step(1, "make", &format!("{ERROR}the cause\n{}the end", "noise\n".repeat(500))), None);
        assert!(quoted.contains("the cause") && quoted.contains("the end"), "{quoted}");
        assert!(quoted.lines().count() <= MOST_LINES + 2 * AROUND + 1);
    }

    #[test]
    fn jobs_fail_alike_whatever_their_machines_paths_and_times() {
        let of = |name, command, output| Likeness::of(name, &first_failure(&step(1, command, output), None));
        let linux = of("test (ubuntu, 3.9)", "pytest", "platform linux\nFAILED /home/r/t.py::sums\n1 failed in 0.31s");
        let windows =
            of("test (windows, 3.12)", "pytest", "platform win32\nFAILED D:\\a\\t.py::sums\n1 failed in 2.05s");
        let other = of("test (macos, 3.9)", "pytest", "platform linux\nFAILED /home/r/t.py::sorts\n1 failed in 0.31s");
        assert!(linux.is_like(&windows));
        assert!(!linux.is_like(&other));
        assert!(of("build", "make", "a.c:1: no b").is_like(&of("test", "make test", "a.c:1: no b")));
        assert!(!of("build", "make", "no b\nError 1").is_like(&of("test", "make test", "2 is not 3\nError 1")));
        assert!(!of("format", "./format", "").is_like(&of("lint", "./lint", "")));
    }
}
