//! The agent CLIs that the loop can drive.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const LONGEST_NAME: usize = 64;

/// An engine is stored as its name. Any well-formed name loads, since a journal outlives the config that defined it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum EngineKind {
    Claude,
    Opencode,
    Codex,
    Pi,
    Gemini,
    Qwen,
    Command,
    /// The config file defines this engine, which speaks the Agent Client Protocol.
    Named(&'static str),
}

impl EngineKind {
    /// The engines that are looked for on PATH, in the order of preference.
    pub const DETECTED: [Self; 6] = [Self::Claude, Self::Opencode, Self::Codex, Self::Pi, Self::Gemini, Self::Qwen];
    pub const BUILT_IN: [Self; 7] =
        [Self::Claude, Self::Opencode, Self::Codex, Self::Pi, Self::Gemini, Self::Qwen, Self::Command];

    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Opencode => "opencode",
            Self::Codex => "codex",
            Self::Pi => "pi",
            Self::Gemini => "gemini",
            Self::Qwen => "qwen",
            Self::Command => "command",
            Self::Named(name) => name,
        }
    }

    pub fn speaks_acp(self) -> bool {
        matches!(self, Self::Gemini | Self::Qwen | Self::Named(_))
    }

    /// Reads a name without regard to case. Only the settings can tell whether a `Named` engine exists.
    pub fn parse(written: &str) -> Result<Self, String> {
        let name = written.trim().to_ascii_lowercase();
        if let Some(built_in) = Self::BUILT_IN.into_iter().find(|kind| kind.name() == name) {
            return Ok(built_in);
        }
        let is_well_formed = name.len() <= LONGEST_NAME
            && name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character));
        if !is_well_formed {
            return Err(format!(
                "{written:?} is not an engine's name, which has up to {LONGEST_NAME} letters, digits, `-`, `_` and `.`"
            ));
        }
        Ok(Self::Named(keep_for_good(name)))
    }
}

/// Keeps one copy of each name until the process ends, which lets `EngineKind` be `Copy`.
fn keep_for_good(name: String) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = names.get(name.as_str()) {
        return known;
    }
    let name = name.leak();
    names.insert(name);
    name
}

impl fmt::Display for EngineKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl Serialize for EngineKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for EngineKind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl JsonSchema for EngineKind {
    fn schema_name() -> Cow<'static, str> {
        "EngineKind".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "examples": Self::BUILT_IN})
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::EngineKind;

    #[test]
    fn stored_names_load_as_values_and_as_keys() {
        let stored = r#"{"claude":"qwen","my-agent":"command"}"#;
        let loaded: BTreeMap<EngineKind, EngineKind> = serde_json::from_str(stored).unwrap();
        assert_eq!(loaded[&EngineKind::Claude], EngineKind::Qwen);
        assert_eq!(loaded[&EngineKind::Named("my-agent")], EngineKind::Command);
        assert_eq!(serde_json::to_string(&loaded).unwrap(), stored);
    }

    #[test]
    fn a_name_has_no_case_and_nothing_that_a_terminal_or_a_path_would_obey() {
        assert_eq!(EngineKind::parse(" Goose "), Ok(EngineKind::Named("goose")));
        for name in ["", "a b", "../x", "-x", "a\u{1b}[2J", &"a".repeat(65)] {
            assert!(EngineKind::parse(name).is_err(), "{name:?}");
        }
    }
}
