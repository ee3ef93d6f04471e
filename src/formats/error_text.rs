//! Reads an engine's own error message. Never give this what a model or a tool wrote.

use jiff::ZonedDateTime;

use super::plain_text::{clip, one_line};
use super::{pattern, reset_time};
use crate::model::outcome::{Failure, FailureKind};

pub fn classify(message: &str, now: &ZonedDateTime) -> Failure {
    let message = one_line(&clip(message, 4000));
    let wording = message.to_ascii_lowercase().replace('’', "'").replace('_', " ");
    let resets_at = reset_time::find(&message, now);
    let kind = kind_of(&wording, resets_at.is_some());
    Failure { kind, resets_at: resets_at.filter(|_| kind.is_outage()), message }
}

/// The order matters: a spent account is often reported with the status of a rate limit.
fn kind_of(wording: &str, names_a_reset: bool) -> FailureKind {
    let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| wording.contains(phrase));
    let status = pattern!(r"(?-u)(?:^|status:? |error:? \(?|http |\()([45][0-9][0-9])\b")
        .captures(wording)
        .and_then(|found| found[1].parse::<u16>().ok());
    // Money that comes back at a stated time is a limit to wait for.
    let out_of_money = if names_a_reset { FailureKind::UsageLimit } else { FailureKind::Credit };
    if has_any(SPEND_LIMIT) {
        out_of_money
    } else if has_any(CONTEXT) {
        FailureKind::Context
    } else if is_usage_limit(wording) {
        FailureKind::UsageLimit
    } else if wording.contains("quota") && has_any(SHORT_PERIOD) {
        FailureKind::RateLimit
    } else if has_any(CREDIT) || status == Some(402) {
        out_of_money
    } else if has_any(AUTH) || status == Some(401) {
        FailureKind::Auth
    } else if has_any(RATE_LIMIT) || status == Some(429) {
        FailureKind::RateLimit
    } else if has_any(OVERLOADED) || status.is_some_and(|status| status >= 500) {
        FailureKind::Overloaded
    } else if has_any(UNREACHABLE) {
        FailureKind::Unreachable
    } else if has_any(MISCONFIGURED) || (wording.contains("model") && has_any(&["does not exist", "may not exist"])) {
        FailureKind::Misconfigured
    } else if has_any(TRUNCATED) {
        FailureKind::Truncated
    } else {
        FailureKind::Unknown
    }
}

fn is_usage_limit(wording: &str) -> bool {
    let limit = pattern!(
        r"(?x) (?:hit|reached|exceeded)\ your\ (?:[^\ ]+\ ){0,3}limit
        | (?:usage|session|weekly|daily|monthly|hour|opus|sonnet)\ limit\ (?:has\ been\ |was\ |is\ )?(?:reached|exceeded)
        | ^limit\ reached | out\ of\ (?:extra\ )?usage | usage\ exceeded
        | exhausted\ your\ (?:daily\ quota|capacity) | quota\ (?:has\ been\ )?exhausted.*\ will\ reset"
    );
    let Some(found) = limit.find(wording) else { return false };
    // "Now using" means that the engine has moved to another model or allowance, and carries on.
    !found.as_str().ends_with("rate limit") && !wording.contains("now using")
}

/// Tells whether an output is nothing but a limit or login banner, which some versions print before exiting 0.
pub fn is_banner(output: &str) -> bool {
    let wording = one_line(&clip(output, 1000)).to_ascii_lowercase().replace('’', "'");
    let opening = pattern!(
        r"(?x) ^[^a-z0-9]*(?:[a-z_]*error:\ )*(?:
          you(?:'ve|\ have)?\ (?:hit|reached)\ your | you're\ out\ of
        | (?:(?:claude|ai|max|pro|opus|sonnet|usage|session|weekly|daily|monthly|spend|[0-9]+-hour)\ )*limit\ reached
        | free\ usage\ exceeded | api\ error: | not\ logged\ in | invalid\ api\ key | failed\ to\ authenticate
        | (?:your\ )?credit\ balance\ is\ too\ low | prompt\ is\ too\ long)"
    );
    output.trim().lines().count() <= 3 && wording.len() < 400 && opening.is_match(&wording)
}

const SPEND_LIMIT: &[&str] = &["spend limit", "spend cap", "spending limit", "spending cap", "shared budget"];
/// A quota for such a period is a rate limit, and has nothing to do with money.
const SHORT_PERIOD: &[&str] = &["per minute", "perminute", "per second", "per min."];
const RATE_LIMIT: &[&str] = &["rate limit", "rate-limit", "too many requests", "limiting requests"];
const TRUNCATED: &[&str] = &["max output tokens", "output token maximum", "output token limit"];
const CONTEXT: &[&str] = &[
    "prompt is too long",
    "conversation too long",
    "context window",
    "context length",
    "contextoverflow",
    "prompt token count",
    "input is too long",
];
const CREDIT: &[&str] = &[
    "credit balance",
    "credits required",
    "insufficient credit",
    "insufficient balance",
    "insufficient quota",
    "out of credit",
    "quota exceeded",
    "exceeded your current quota",
    "billing error",
    "payment required",
];
const AUTH: &[&str] = &[
    "not logged in",
    "run /login",
    "invalid api key",
    "incorrect api key",
    "invalid x-api-key",
    "no api key",
    "api key is missing",
    "no auth credentials",
    "failed to authenticate",
    "authentication failed",
    "authentication error",
    "providerautherror",
    "unauthorized",
    "sign in again",
    "token has expired",
    "sso session",
    "expiredtoken",
    "token included in the request is",
    "could not load credentials",
    "could not load the default credentials",
    "invalid grant",
    "could not be refreshed",
    "missing environment variable",
];
const OVERLOADED: &[&str] = &[
    "overloaded",
    "at capacity",
    "high demand",
    "temporarily unavailable",
    "service unavailable",
    "internal server error",
    "bad gateway",
];
const UNREACHABLE: &[&str] = &[
    "econnrefused",
    "econnreset",
    "enotfound",
    "etimedout",
    "connection error",
    "connection failed",
    "connection refused",
    "cannot connect",
    "unable to connect",
    "fetch failed",
    "stream disconnected",
    "waiting for network",
];
const MISCONFIGURED: &[&str] = &[
    "model not found",
    "model unavailable",
    "unknown model",
    "agent not found",
    "cannot be used with root",
    "unknown option",
    "unexpected argument",
];
