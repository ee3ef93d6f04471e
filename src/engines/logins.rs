//! Where each agent CLI keeps its login and its state. The sandbox shows an agent its own, and a gate none of them.

use std::path::PathBuf;

use rusqlite::{Connection, OpenFlags};

use crate::model::engine::EngineKind;

/// The variables with which any CLI that serves many providers may log in.
pub const VARIABLES: [&str; 6] =
    ["*_API_KEY", "ANTHROPIC_*", "CLAUDE_CODE_OAUTH_*", "CODEX_*TOKEN", "OPENCODE_AUTH*", "AZURE_OPENAI_*"];
const CLAUDE_VARIABLES: [&str; 2] = ["ANTHROPIC_*", "CLAUDE_CODE_OAUTH_*"];

/// A cloud whose own credentials pay for the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cloud {
    Amazon,
    Google,
    Azure,
}

pub struct Login {
    /// The name of the engine.
    engine: &'static str,
    /// What it writes to as it works.
    pub folders: Vec<PathBuf>,
    /// The JSON file with its tokens.
    pub tokens: PathBuf,
    /// Other files that may hold its key.
    pub keys: Vec<PathBuf>,
    /// Whether it fails when it cannot write to its folders.
    pub must_write: bool,
}

pub fn all() -> Vec<Login> {
    let Some(home) = std::env::home_dir() else { return Vec::new() };
    let place = |variable: &str, usual: &str| {
        std::env::var_os(variable).filter(|value| !value.is_empty()).map_or(home.join(usual), PathBuf::from)
    };
    let in_one_folder = |engine, folder: PathBuf, tokens: &str| Login {
        engine,
        tokens: folder.join(tokens),
        folders: vec![folder],
        keys: Vec::new(),
        must_write: true,
    };
    let mut claude = in_one_folder("claude", place("CLAUDE_CONFIG_DIR", ".claude"), ".credentials.json");
    claude.keys.push(home.join(".claude.json"));
    claude.must_write = false;
    let mut opencode = in_one_folder("opencode", place("XDG_DATA_HOME", ".local/share").join("opencode"), "auth.json");
    opencode.keys.extend(["opencode.db", "opencode.db-wal"].map(|name| opencode.folders[0].join(name)));
    let others = [("XDG_STATE_HOME", ".local/state"), ("XDG_CACHE_HOME", ".cache"), ("XDG_CONFIG_HOME", ".config")];
    opencode.folders.extend(others.map(|(variable, usual)| place(variable, usual).join("opencode")));
    let mut gemini = in_one_folder("gemini", home.join(".gemini"), "oauth_creds.json");
    gemini.keys.push(home.join(".gemini/.env"));
    let mut qwen = in_one_folder("qwen", home.join(".qwen"), "oauth_creds.json");
    qwen.keys.extend([home.join(".qwen/.env"), home.join(".qwen/settings.json")]);
    vec![
        claude,
        opencode,
        in_one_folder("codex", place("CODEX_HOME", ".codex"), "auth.json"),
        in_one_folder("pi", place("PI_CODING_AGENT_DIR", ".pi/agent"), "auth.json"),
        gemini,
        qwen,
    ]
}

/// The login of this engine. An engine that the config defines may be any CLI, so it has none that is known.
pub fn of(engine: EngineKind) -> Option<Login> {
    all().into_iter().find(|login| login.engine == engine.name())
}

/// The folder to which this engine must write for good, to stay logged in.
///
/// opencode 2 renews its tokens in its database, of which every worker must therefore have the same one.
pub fn lasting_folder(engine: EngineKind) -> Option<PathBuf> {
    let database = super::engine(engine).records().filter(|_| engine == EngineKind::Opencode)?;
    let connection = Connection::open_with_flags(&database, OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
    let renewed_login = "SELECT 1 FROM credential WHERE json_extract(value, '$.type') = 'oauth'";
    connection.query_row(renewed_login, [], |_| Ok(())).ok()?;
    database.parent().map(PathBuf::from)
}

/// The files with credentials that an agent of this engine sees.
pub fn files_for(engine: EngineKind) -> Vec<PathBuf> {
    let logins = of(engine).map_or_else(all, |own| vec![own]);
    logins.into_iter().flat_map(|login| [vec![login.tokens], login.keys].concat()).collect()
}

pub fn variables_for(engine: EngineKind) -> &'static [&'static str] {
    if engine == EngineKind::Claude { &CLAUDE_VARIABLES } else { &VARIABLES }
}

/// Tells by the CLI's own switches, which may also stand in its settings file, or by the provider in the model's name.
pub fn cloud_of(engine: EngineKind, model: Option<&str>) -> Option<Cloud> {
    let clouds = [
        (Cloud::Amazon, "amazon-bedrock", "CLAUDE_CODE_USE_BEDROCK"),
        (Cloud::Google, "google-vertex", "CLAUDE_CODE_USE_VERTEX"),
        (Cloud::Google, "google-vertex", "GOOGLE_GENAI_USE_VERTEXAI"),
        (Cloud::Azure, "azure", "CLAUDE_CODE_USE_FOUNDRY"),
    ];
    let settings = of(engine).and_then(|login| std::fs::read(login.folders.first()?.join("settings.json")).ok());
    let settings: serde_json::Value = serde_json::from_slice(&settings.unwrap_or_default()).unwrap_or_default();
    let is_on = |switch: &str| {
        let value = std::env::var(switch).ok().or_else(|| settings["env"][switch].as_str().map(str::to_owned));
        value.is_some_and(|value| !matches!(value.as_str(), "" | "0" | "false"))
    };
    let is_used =
        |provider: &str, switch: &str| model.is_some_and(|model| model.starts_with(provider)) || is_on(switch);
    clouds.into_iter().find(|(_, provider, switch)| is_used(provider, switch)).map(|(cloud, ..)| cloud)
}
