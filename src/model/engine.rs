//! The agent CLIs that the loop can drive.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EngineKind {
    Claude,
    Opencode,
    Codex,
    Pi,
    Command,
}

impl EngineKind {
    pub const ALL: [Self; 5] = [Self::Claude, Self::Opencode, Self::Codex, Self::Pi, Self::Command];

    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Opencode => "opencode",
            Self::Codex => "codex",
            Self::Pi => "pi",
            Self::Command => "command",
        }
    }

    pub fn parse(name: &str) -> Result<Self, String> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.name().eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| format!("`{name}` is not an engine; use one of {}", Self::ALL.map(Self::name).join(", ")))
    }
}

impl fmt::Display for EngineKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
