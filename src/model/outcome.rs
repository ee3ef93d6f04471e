//! How an agent call ended, and what it used.

use std::ops::AddAssign;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::halt::Halt;
use super::role::Role;

/// A reply says that the engine finished, not that the task is done.
pub type Outcome = Result<Reply, Failure>;

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub text: String,
    pub conversation: Option<String>,
    pub denied_tools: Vec<String>,
    /// The share of the model's context window in use, where the engine tells.
    pub context_used: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    pub resets_at: Option<Timestamp>,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), resets_at: None }
    }

    /// Ends the run, for a caller that cannot go on without a reply.
    pub fn halt(&self, role: Role) -> Halt {
        let halt = Halt::failed(format!("the {role} cannot work ({}): {}", self.kind.words(), self.message));
        match self.kind {
            FailureKind::Denied => {
                halt.hint("allow that tool in the agent's own settings; the loop never widens permissions")
            }
            _ => halt.hint("the work is kept; run the same command again once this is mended"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    UsageLimit,
    RateLimit,
    Overloaded,
    Unreachable,
    /// The agent never got as far as the prompt.
    #[schemars(skip)]
    NotStarted,
    Auth,
    Credit,
    Context,
    /// An unknown model or agent, or a flag that the engine refuses.
    Misconfigured,
    /// The cap on money or turns that the engine itself enforces.
    EngineCap,
    Truncated,
    Denied,
    TimedOut,
    Unknown,
}

impl FailureKind {
    /// The provider or the agent's program is at fault, so no task may be blamed.
    pub fn is_outage(self) -> bool {
        matches!(self, Self::UsageLimit | Self::RateLimit | Self::Overloaded | Self::Unreachable | Self::NotStarted)
    }

    /// It is an outage that may end at any moment, unlike a usage limit.
    pub fn is_transient(self) -> bool {
        self.is_outage() && self != Self::UsageLimit
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::UsageLimit => "usage limit",
            Self::RateLimit => "rate limit",
            Self::Overloaded => "provider overloaded",
            Self::Unreachable => "provider unreachable",
            Self::NotStarted => "agent did not start",
            Self::Auth => "not logged in",
            Self::Credit => "out of credit",
            Self::Context => "context too long",
            Self::Misconfigured => "misconfigured",
            Self::EngineCap => "engine's cap reached",
            Self::Truncated => "output cut off",
            Self::Denied => "permission denied",
            Self::TimedOut => "timed out",
            Self::Unknown => "failed",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub tokens: u64,
    /// This is `None` when no cost was reported, which is not the same as free.
    pub cost_usd: Option<f64>,
}

impl Usage {
    /// Of two counts of the same thing, each of which may be incomplete, this takes the higher figures.
    pub fn larger(self, other: Self) -> Self {
        let cost_usd = self.cost_usd.into_iter().chain(other.cost_usd).reduce(f64::max);
        Self { tokens: self.tokens.max(other.tokens), cost_usd }
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_sub(earlier.tokens),
            cost_usd: self.cost_usd.map(|cost| (cost - earlier.cost_usd.unwrap_or(0.0)).max(0.0)),
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.tokens = self.tokens.saturating_add(more.tokens);
        if let Some(cost) = more.cost_usd {
            // The sum is rounded so that ten calls of $0.10 reach a cap of $1.
            self.cost_usd = Some(((self.cost_usd.unwrap_or(0.0) + cost) * 1e9).round() / 1e9);
        }
    }
}
