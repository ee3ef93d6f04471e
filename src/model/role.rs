//! Who an agent is asked to be, and what that allows.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Planner,
    Executor,
    Fixer,
    Discoverer,
    Verifier,
    Reviewer,
    Repairer,
    Evaluator,
    Watcher,
}

impl Role {
    pub const ALL: [Self; 9] = [
        Self::Planner,
        Self::Executor,
        Self::Fixer,
        Self::Discoverer,
        Self::Verifier,
        Self::Reviewer,
        Self::Repairer,
        Self::Evaluator,
        Self::Watcher,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Planner => "planner",
            Self::Executor => "executor",
            Self::Fixer => "fixer",
            Self::Discoverer => "discoverer",
            Self::Verifier => "verifier",
            Self::Reviewer => "reviewer",
            Self::Repairer => "repairer",
            Self::Evaluator => "evaluator",
            Self::Watcher => "watcher",
        }
    }

    /// The role whose model and timeout this one takes when it has none of its own.
    pub fn tier(self) -> Tier {
        match self {
            Self::Planner | Self::Discoverer | Self::Reviewer | Self::Evaluator => Tier::Planner,
            Self::Executor | Self::Fixer | Self::Verifier | Self::Repairer | Self::Watcher => Tier::Executor,
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    Planner,
    Executor,
}

/// One value for the planner's tier and one for the executor's.
#[derive(Clone, Debug, Default)]
pub struct Tiered<T> {
    pub planner: T,
    pub executor: T,
}

impl<T> Tiered<T> {
    pub fn get(&self, tier: Tier) -> &T {
        match tier {
            Tier::Planner => &self.planner,
            Tier::Executor => &self.executor,
        }
    }
}

/// What the engine is asked to permit. The tree is checked afterwards, whatever it promised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Full,
    /// The agent reads anything and edits only the backlog.
    Backlog,
    /// The agent reads and runs commands, but has no editing tools.
    Inspect,
    ReadOnly,
}
