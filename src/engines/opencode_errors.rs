//! Reads opencode's errors, which come in its events, in its log and over the Agent Client Protocol.

use jiff::{Timestamp, ZonedDateTime};
use serde_json::Value;

use super::fields::text;
use super::transcript::{Activity, Transcript};
use crate::formats::{error_text, pattern, reset_time};
use crate::model::outcome::FailureKind;

/// A line on stderr holds one of these when it is about a request to the model's provider.
const PROVIDER_ERRORS: [&str; 5] = ["stream error", "service=llm", "AI_", "LimitError", "ModelNotFound"];

/// Returns the error that a line of the log reports, if it is one that matters.
fn logged_error(line: &str) -> Option<&str> {
    // The small model only does side jobs, so its errors do not end the call.
    if !line.contains("ERROR") || line.contains("small=true") {
        return None;
    }
    // A long line can quote the request, so only its error field is read.
    match pattern!(r#"(?: error(?:\.error|\.message)?=|"message":)"((?:[^"\\]|\\.)*)"#).captures(line) {
        Some(found) => Some(found.get(1)?.as_str()),
        None => (line.len() < 1000).then_some(line),
    }
}

fn kind_of_error(name: &str) -> Option<FailureKind> {
    match name {
        "provider.auth" | "ProviderAuthError" => Some(FailureKind::Auth),
        "provider.rate-limit" => Some(FailureKind::RateLimit),
        "provider.internal" => Some(FailureKind::Overloaded),
        "provider.transport" => Some(FailureKind::Unreachable),
        "provider.no-route" | "ProviderModelNotFoundError" => Some(FailureKind::Misconfigured),
        "ContextOverflowError" => Some(FailureKind::Context),
        "output-limit" => Some(FailureKind::Truncated),
        _ => None,
    }
}

/// Takes the time of the next try from the error's fields and headers, or else from the body of the response.
fn retry_time(error: &Value, details: &Value, now: &ZonedDateTime) -> Option<Timestamp> {
    let header = |name: &str| text(&details["responseHeaders"][name]).parse::<f64>().ok();
    let seconds = match error["retryAfterMs"].as_f64().or(header("retry-after-ms")) {
        Some(milliseconds) => Some(milliseconds / 1000.0),
        None => header("retry-after"),
    };
    let body = details["responseBody"].as_str().unwrap_or(text(&error["response"]["body"]));
    seconds.and_then(|seconds| reset_time::after_seconds(now, seconds)).or_else(|| reset_time::find(body, now))
}

/// The two versions shape an error differently, so each fact is looked for in two places.
pub(super) fn read_error(error: &Value, transcript: &mut Transcript) {
    let details = if error["data"].is_object() { &error["data"] } else { error };
    let name = error["name"].as_str().unwrap_or(text(&error["type"]));
    let message = details["message"].as_str().or(error.as_str()).unwrap_or(name);
    let status = details["statusCode"].as_u64().or(error["status"].as_u64());

    transcript.stated_kind = kind_of_error(name);
    transcript.resets_at = retry_time(error, details, &transcript.now);
    let mut failure = transcript.explain(message, status);
    transcript.forget_stated_error();
    if name == "provider.quota" && failure.kind != FailureKind::Credit {
        failure.kind = FailureKind::UsageLimit;
    }
    match failure.kind {
        // Version 1 compacts the conversation and carries on, which can take a while.
        FailureKind::Context if name == "ContextOverflowError" => transcript.troubled(failure),
        // Version 1 reports an unknown model as "Unexpected server error". Only its log says more.
        FailureKind::Unknown => {
            let logged = transcript.trouble().cloned();
            transcript.failed(logged.unwrap_or(failure));
        }
        _ => transcript.failed(failure),
    }
}

/// Takes in one line from stderr.
pub(super) fn diagnose(line: &str, transcript: &mut Transcript) {
    let is_log = line.starts_with("timestamp=") || pattern!(r"^(?:ERROR|WARN|INFO|DEBUG) ").is_match(line);
    let message = if is_log {
        let Some(error) = logged_error(line) else { return };
        transcript.show(Activity::Diagnostic(error.to_owned()));
        error
    } else {
        transcript.diagnostic(line);
        line
    };
    let is_provider_error = PROVIDER_ERRORS.iter().any(|sign| line.contains(sign));
    let failure = transcript.explain(message, None);
    match failure.kind {
        FailureKind::UsageLimit | FailureKind::Credit if is_provider_error || error_text::is_banner(message) => {
            transcript.gave_up(failure);
        }
        FailureKind::Unknown | FailureKind::Context => {}
        _ if is_provider_error => transcript.troubled(failure),
        _ => {}
    }
}
