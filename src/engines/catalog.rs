//! Finds the adapter for an engine, and the version of its program.

use super::adapter::Engine;
use super::{claude, codex, command, gemini, named, opencode, pi, qwen};
use crate::model::engine::EngineKind;

pub fn engine(kind: EngineKind) -> &'static dyn Engine {
    match kind {
        EngineKind::Claude => &claude::Claude,
        EngineKind::Opencode => &opencode::Opencode,
        EngineKind::Codex => &codex::Codex,
        EngineKind::Pi => &pi::Pi,
        EngineKind::Command => &command::Command,
        EngineKind::Gemini => &gemini::Gemini,
        EngineKind::Qwen => &qwen::Qwen,
        EngineKind::Named(_) => &named::Named,
    }
}

/// Finds the first `x.y.z` in what `--version` printed.
pub fn version_in(output: &str) -> Option<&str> {
    let mut words = output.split(|character: char| !character.is_ascii_digit() && character != '.');
    words.find(|word| word.split('.').filter(|part| !part.is_empty()).count() >= 3)
}
