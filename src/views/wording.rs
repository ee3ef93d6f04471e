//! The words that all views share, for times, costs, gates and agents.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::formats::plain_text::{clip, counted, one_line};
use crate::model::engine::EngineKind;
use crate::model::event::{Event, EventScope, GateSubject, Record};

pub(super) const LONGEST_MESSAGE: usize = 400;
/// This is as wide as the time at the start of a line, so that further lines of an event stand under the first.
pub(super) const TIME_MARGIN: &str = "         ";

pub(super) const LOWER_BOUND: &str = "a lower bound: the engine did not tell all that it spent";

static ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Heading,
    Plain,
    /// The line is shown only in the log and with `--verbose`.
    Detail,
    Good,
    Warning,
    Bad,
}

/// Makes one line of bounded length out of text that may come from an agent.
pub(super) fn brief(text: &str) -> String {
    clip(&one_line(text), LONGEST_MESSAGE).into_owned()
}

/// Returns why a task is blocked, without the label that a note in the backlog tends to start with.
pub(super) fn blocker(reason: &str) -> String {
    brief(reason.strip_prefix("Blocked:").unwrap_or(reason))
}

pub(super) fn agent(engine: EngineKind, model: Option<&str>) -> String {
    match model {
        Some(model) => format!("{engine}, {}", one_line(model)),
        None => engine.to_string(),
    }
}

/// `entry` is the entry of the build matrix, if there is one.
pub(super) fn gate_name(gate: &str, entry: &Option<String>) -> String {
    let name = match entry {
        Some(entry) => format!("{gate} gate [{entry}]"),
        None => format!("{gate} gate"),
    };
    one_line(&name)
}

/// Returns the words that follow "passed" or "failed" when a gate ran on something other than the work in hand.
pub(super) fn gate_subject(subject: GateSubject) -> &'static str {
    match subject {
        GateSubject::Task => "",
        GateSubject::Parent => " on the parent",
        GateSubject::Final => " in the closing check",
        GateSubject::EarlierTests => " with the earlier tests or settings",
        GateSubject::NewTests => " with the new tests and without the change",
    }
}

/// Whether workers need telling apart from here on.
pub(super) fn shows_several_workers(record: &Record) -> bool {
    let starts_several = matches!(record.event, Event::RunStarted { jobs: 2.., .. });
    starts_several || record.place.worker.is_some_and(|worker| worker > 1)
}

pub(super) fn worker_tag(scope: &EventScope, has_several_workers: bool) -> String {
    match scope.worker {
        Some(worker) if has_several_workers => format!("[w{worker}] "),
        _ => String::new(),
    }
}

/// Formats a time in the user's zone.
pub(super) fn local(time: Timestamp, format: &str) -> String {
    time.to_zoned_datetime(ZONE.clone()).strftime(format).to_string()
}

pub(super) fn clock(time: Timestamp) -> String {
    local(time, "%H:%M:%S")
}

/// Gives the date too, unless `time` is on the same day as `now`.
pub fn moment(time: Timestamp, now: Timestamp) -> String {
    if local(time, "%F") == local(now, "%F") { clock(time) } else { local(time, "%F %H:%M") }
}

pub fn size(bytes: u64) -> String {
    let megabytes = bytes as f64 / 1e6;
    if megabytes < 1000.0 { format!("{megabytes:.1} MB") } else { format!("{:.1} GB", megabytes / 1000.0) }
}

pub fn dollars(cost: f64) -> String {
    if cost > 0.0 && cost < 0.01 { format!("${cost:.4}") } else { format!("${cost:.2}") }
}

/// Words a cost so that one which was not reported does not read as zero. Returns `None` when no agent was called.
pub fn spend(cost_usd: Option<f64>, calls_without_cost: u64) -> Option<String> {
    match (cost_usd, calls_without_cost) {
        (None, 0) => None,
        (None, _) => Some("cost not reported by the engine".into()),
        (Some(cost), 0) => Some(dollars(cost)),
        (Some(cost), calls) => Some(format!("{} plus {} with no reported cost", dollars(cost), counted(calls, "call"))),
    }
}

pub fn tokens(count: u64) -> String {
    format!("{} tokens", rounded(count))
}

pub(super) fn rounded(count: u64) -> String {
    match count {
        0..10_000 => count.to_string(),
        10_000..1_000_000 => format!("{}k", count / 1000),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

/// Whether an agent did work for which its engine named no price.
pub(super) fn is_unpriced(event: &Event) -> bool {
    let Event::AgentFinished { cost_usd, failure, tokens, .. } = event else { return false };
    let did_work = failure.is_none() || *tokens > 0;
    did_work && cost_usd.is_none()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::Tone;
    use crate::views::sentences::Sentence;
    use crate::views::sentences::sentence;

    fn sentence_of(mut event: Value) -> Sentence {
        event["time"] = json!("2030-01-01T00:00:00Z");
        event["run"] = json!("r");
        sentence(&serde_json::from_value(event).unwrap()).unwrap()
    }

    fn commit(proof: &Value) -> Sentence {
        sentence_of(json!({"event": "committed", "commit": "abc", "subject": "Greet", "proof": proof}))
    }

    fn gate_result(subject: &str, passed: bool, advisory: bool) -> String {
        let event = json!({"event": "gate-finished", "gate": "test", "passed": passed, "advisory": advisory,
            "seconds": 0.1, "subject": subject});
        sentence_of(event).text
    }

    #[test]
    fn a_gate_that_ran_for_evidence_is_no_trouble_and_shows_no_output() {
        let cases = [
            ("earlier-tests", true, "Evidence: the test gate passes with the earlier tests or settings (0.1s)"),
            ("earlier-tests", false, "Evidence: the test gate fails with the earlier tests or settings (0.1s)"),
            ("new-tests", true, "Evidence: the test gate passes with the new tests and without the change (0.1s)"),
            (
                "new-tests",
                false,
                "Evidence: the test gate fails with the new tests and without the change, as hoped (0.1s)",
            ),
        ];
        for (subject, passed, expected) in cases {
            let sentence = sentence_of(json!({"event": "gate-finished", "gate": "test", "passed": passed,
                "advisory": false, "seconds": 0.1, "subject": subject, "output": "expected hello"}));
            assert_eq!(sentence.with_details(), expected);
            assert_eq!(sentence.tone, Tone::Plain);
        }
    }

    #[test]
    fn a_commit_names_its_grade_if_it_has_one() {
        assert_eq!(commit(&Value::Null).with_details(), "Committed abc Greet");
        let green = commit(&json!({"grade": "green", "findings": [], "unchecked": ["which tests ran"]}));
        assert_eq!(green.with_details(), "Committed abc Greet (green)");
    }

    #[test]
    fn a_flagged_commit_is_a_warning_with_its_first_findings_on_one_line_each() {
        let findings = vec!["a.py:3: \u{1b}[2Jskips\na test"; 12];
        let sentence = commit(&json!({"grade": "flagged", "findings": findings}));
        assert_eq!(sentence.tone, Tone::Warning);
        assert_eq!(sentence.details[..10], ["a.py:3: skips a test"; 10]);
        assert_eq!(sentence.details[10..], ["and 2 more"]);
    }

    #[test]
    fn a_gate_on_the_task_names_no_subject() {
        assert_eq!(gate_result("task", true, false), "test gate passed in 0.1s");
        assert_eq!(gate_result("task", false, false), "test gate failed in 0.1s");
        assert_eq!(gate_result("task", false, true), "test gate failed in 0.1s (advisory)");
    }

    #[test]
    fn a_gate_on_the_parent_says_so() {
        assert_eq!(gate_result("parent", true, false), "test gate passed on the parent in 0.1s");
        assert_eq!(gate_result("parent", false, true), "test gate failed on the parent in 0.1s (advisory)");
    }

    #[test]
    fn a_gate_in_the_closing_check_says_so() {
        assert_eq!(gate_result("final", true, false), "test gate passed in the closing check in 0.1s");
        assert_eq!(gate_result("final", false, false), "test gate failed in the closing check in 0.1s");
    }
}
