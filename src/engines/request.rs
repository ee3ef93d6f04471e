//! What the loop asks of an agent CLI in one call.

use std::path::Path;

use crate::config::EngineOptions;
use crate::model::engine::EngineKind;
use crate::model::outcome::Usage;
use crate::model::role::{Access, Role};

/// A request holds all that decides the command line of one call.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub role: Role,
    pub access: Access,
    pub model: Option<&'a str>,
    /// How hard the model is to think, in the engine's own words.
    pub effort: Option<&'a str>,
    pub options: &'a EngineOptions,
    pub directory: &'a Path,
    pub backlog: &'a str,
    pub role_prompt: Option<&'a str>,
    pub budget_usd: Option<f64>,
    pub conversation: Option<&'a Conversation>,
    /// The command that judges each tool call.
    pub guard: Option<&'a [String]>,
    /// The major version, for engines whose command line depends on it.
    pub major_version: Option<u32>,
    /// The folder for the files that the command line refers to.
    pub scratch: &'a Path,
}

/// An earlier conversation to continue.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Conversation {
    pub engine: EngineKind,
    pub id: String,
    /// Some engines report totals for the whole conversation.
    pub spent: Usage,
}

pub fn program(kind: EngineKind, options: &EngineOptions) -> &str {
    options.argv.first().map_or(kind.name(), String::as_str)
}
