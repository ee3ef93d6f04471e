//! Tests that replay every recorded run and every known limit message, and check how each is classified.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::{Timestamp, ZonedDateTime};

use super::catalog::engine;
use super::transcript::Transcript;
use crate::host::process::{End, Progress, Stream};
use crate::model::engine::EngineKind;
use crate::model::outcome::{FailureKind, Outcome, Usage};

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

fn replay(
    name: &str,
    is_structured: bool,
    now: ZonedDateTime,
    [stdout, stderr]: [&str; 2],
    end: End,
) -> (Outcome, Usage) {
    let kind = EngineKind::parse(name.trim_end_matches("-v2")).unwrap();
    let mut transcript = Transcript::new(engine(kind), is_structured, now, None);
    for line in stderr.lines() {
        transcript.read(Stream::Stderr, line);
    }
    for line in stdout.lines() {
        transcript.read(Stream::Stdout, line);
    }
    let end = if transcript.progress == Progress::Hopeless { End::Dismissed } else { end };
    let usage = transcript.usage;
    (transcript.outcome(end), usage)
}

fn recorded(name: &str, case: &str) -> (Outcome, Usage) {
    let read = |extension| {
        fs::read_to_string(fixtures().join(format!("transcripts/{name}/{case}.{extension}"))).unwrap_or_default()
    };
    let end = match read("exit").trim().parse().unwrap() {
        124 => End::TimedOut(std::time::Duration::from_secs(45)),
        code => End::Exited(code),
    };
    let now = "2026-12-25T05:13:00Z[UTC]".parse().unwrap();
    replay(name, !case.ends_with("-text"), now, [&read("stdout"), &read("stderr")], end)
}

fn expected(name: &str, case: &str) -> Option<FailureKind> {
    Some(match (name, case) {
        (_, "success" | "hook-denied" | "permission-denied" | "usage-warning" | "overloaded-529-fallback") => {
            return None;
        }
        ("opencode", "context-too-long") | ("opencode-v2", "permission-ask") => return None,
        ("opencode", "permission-ask") => FailureKind::Denied,
        // These runs were recorded without the log and the extension that reveal the limit.
        ("opencode" | "pi", "usage-limit") => FailureKind::TimedOut,
        ("opencode", "unknown-model") => FailureKind::Unknown,
        ("opencode-v2", "sigterm") => FailureKind::Unreachable,
        (_, "sigterm") => FailureKind::Unknown,
        (_, "auth-401" | "auth-401-text" | "not-logged-in") => FailureKind::Auth,
        (_, "context-too-long") => FailureKind::Context,
        (_, "credit-exhausted") => FailureKind::Credit,
        (_, "max-budget" | "max-turns") => FailureKind::EngineCap,
        (_, "overloaded-529") => FailureKind::Overloaded,
        (_, "rate-limit-429") => FailureKind::RateLimit,
        (_, "root-refused" | "unknown-model" | "unknown-agent") => FailureKind::Misconfigured,
        (_, "truncated") => FailureKind::Truncated,
        (_, "unreachable" | "unreachable-bounded") => FailureKind::Unreachable,
        (_, "usage-limit" | "usage-limit-text" | "usage-limit-weekly") => FailureKind::UsageLimit,
        _ => panic!("no expectation for {name}/{case}"),
    })
}

#[test]
fn every_transcript_is_classified() {
    let mut cases = 0;
    for name in ["claude", "opencode", "opencode-v2", "codex", "pi"] {
        for file in crate::store::files::children(&fixtures().join("transcripts").join(name)) {
            if let Some(case) = file.file_name().unwrap().to_str().unwrap().strip_suffix(".exit") {
                let failure = recorded(name, case).0.err();
                assert_eq!(
                    failure.as_ref().map(|failure| failure.kind),
                    expected(name, case),
                    "{name}/{case}: {failure:?}"
                );
                cases += 1;
            }
        }
    }
    assert_eq!(cases, 79);
}

#[test]
fn a_success_gives_its_reply_and_its_usage() {
    for (name, cost_usd) in [
        ("claude", Some(0.0075)),
        ("opencode", Some(0.01125)),
        ("opencode-v2", Some(0.01125)),
        ("codex", None),
        ("pi", Some(0.01125)),
    ] {
        let (outcome, usage) = recorded(name, "success");
        let reply = outcome.unwrap();
        assert_eq!(reply.text, "Greeted world.", "{name}");
        assert_eq!(usage, Usage { tokens: 3150, cost_usd }, "{name}");
        assert!(reply.conversation.is_some(), "{name}");
    }
}

#[test]
fn structured_reset_times_beat_the_wording() {
    let reset = |name, case| recorded(name, case).0.unwrap_err().resets_at.unwrap().to_string();
    assert_eq!(reset("claude", "usage-limit-weekly"), "2026-12-28T16:33:01Z");
    assert_eq!(reset("opencode-v2", "usage-limit"), "2026-12-25T07:13:00Z");
    assert_eq!(reset("codex", "usage-limit"), "2026-12-25T07:12:00Z");
}

#[test]
fn every_limit_message_is_read_right() {
    for line in fs::read_to_string(fixtures().join("limit-messages.jsonl")).unwrap().lines() {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        let field = |name: &str| case[name].as_str().unwrap_or_default();
        let now = field("now").parse::<Timestamp>().unwrap().in_tz(field("local_zone")).unwrap();
        let kind: Option<FailureKind> = serde_json::from_value(field("kind").replace('_', "-").into()).ok();
        // An event only ever comes on stdout. Plain text may come on either stream.
        let mut outputs = vec![[field("text"), ""]];
        if !field("text").starts_with("{\"type\"") {
            outputs.push(["", field("text")]);
        }
        for output in outputs {
            let failure = replay(field("engine"), true, now.clone(), output, End::Exited(1)).0.err();
            let failure = failure.filter(|failure| failure.kind != FailureKind::Unknown);
            assert_eq!(failure.as_ref().map(|failure| failure.kind), kind, "{line}");
            assert_eq!(failure.and_then(|failure| failure.resets_at), field("reset").parse().ok(), "{line}");
        }
        // Older versions print the banner and exit 0.
        let failure = replay(field("engine"), true, now, [field("text"), ""], End::Exited(0)).0.err();
        assert_eq!(
            failure.map(|failure| failure.kind).filter(|kind| *kind != FailureKind::Unknown),
            kind,
            "exit 0: {line}"
        );
    }
}

#[test]
fn the_errors_of_cloud_providers_are_read_right() {
    let now: ZonedDateTime = "2026-12-25T05:13:00Z[UTC]".parse().unwrap();
    for (message, kind) in [
        (
            "API Error: 429 Quota exceeded for aiplatform.googleapis.com/input_tokens_per_minute_per_model",
            FailureKind::RateLimit,
        ),
        ("API Error: The SSO session associated with this profile has expired.", FailureKind::Auth),
        ("API Error: 403 The security token included in the request is expired", FailureKind::Auth),
    ] {
        let result = serde_json::json!({"type": "result", "is_error": true, "result": message}).to_string();
        assert_eq!(replay("claude", true, now.clone(), [&result, ""], End::Exited(1)).0.unwrap_err().kind, kind);
    }
}

#[test]
fn a_step_that_is_read_after_its_limit_does_not_hide_it() {
    let now = "2026-12-25T05:13:00Z[UTC]".parse().unwrap();
    let output = [r#"{"type":"step_start"}"#, "AI_APICallError: Usage limit reached. It will reset in 2 hours."];
    assert_eq!(replay("opencode", true, now, output, End::Signalled).0.unwrap_err().kind, FailureKind::UsageLimit);
}

#[test]
fn only_evidence_of_the_end_shortens_the_wait() {
    let result = r#"{"type":"result","result":"Waiting."}"#;
    let stop = r#"{"type":"step_finish","part":{"reason":"stop"}}"#;
    let background = |tasks| format!(r#"{{"type":"system","subtype":"background_tasks_changed","tasks":[{tasks}]}}"#);
    let retry = r#"{"type":"error","message":"Reconnecting... 1/5 (high demand)"}"#;
    let cases: [(EngineKind, &[&str], Progress); 7] = [
        (EngineKind::Claude, &[&background("{}"), result], Progress::Working),
        (EngineKind::Claude, &[&background("{}"), result, &background("")], Progress::Finished),
        (EngineKind::Claude, &[result, r#"{"type":"system","subtype":"init"}"#], Progress::Working),
        (EngineKind::Opencode, &[r#"{"type":"tool_use"}"#, stop], Progress::Working),
        (EngineKind::Opencode, &[r#"{"type":"tool_use"}"#, r#"{"type":"step_start"}"#, stop], Progress::Finished),
        (EngineKind::Codex, &[retry], Progress::Working),
        (EngineKind::Codex, &[retry, r#"{"type":"turn.completed"}"#], Progress::Finished),
    ];
    for (kind, lines, progress) in cases {
        let mut transcript = Transcript::new(engine(kind), true, "2026-12-25T05:13:00Z[UTC]".parse().unwrap(), None);
        lines.iter().for_each(|line| transcript.read(Stream::Stdout, line));
        assert_eq!(transcript.progress, progress, "{lines:?}");
    }
}
