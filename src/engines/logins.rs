//! Where each agent CLI keeps its login and its state. The sandbox shows an agent its own, and a gate none of them.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};

use super::fields::json_in;
use crate::config::EngineOptions;
use crate::formats::pattern;
use crate::model::engine::EngineKind;

/// The files in which a project configures opencode.
pub(super) const OPENCODE_CONFIGS: [&str; 4] =
    ["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"];
const CLAUDE_VARIABLES: [&str; 2] = ["ANTHROPIC_*", "CLAUDE_CODE_OAUTH_*"];
/// The other variables with which a CLI that serves many providers may log in.
const VARIABLES: [&str; 4] = ["CODEX_*TOKEN", "OPENCODE_AUTH*", "AZURE_OPENAI_*", "GOOGLE_GENERATIVE_AI_API_KEY"];
/// Each of these providers of models and makers of agents has its key in `NAME_API_KEY`.
const PROVIDERS: &str = "AI_GATEWAY AMP AZURE BAILIAN_CODING_PLAN CEREBRAS CODEX COHERE CURSOR DASHSCOPE DEEPINFRA DEEPSEEK \
                         FIREWORKS GEMINI GOOGLE GROQ KIMI LLM MINIMAX MISTRAL MOONSHOT NVIDIA OLLAMA OPENAI OPENCODE \
                         OPENROUTER PERPLEXITY QWEN TOGETHER XAI ZAI ZHIPU";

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
    /// The files of its settings. A relative path starts at the project's root.
    pub(super) settings: Vec<PathBuf>,
    /// If it can work with the rest of its folder read-only: the entries that it must write, and that may start empty.
    pub state: Option<&'static [&'static str]>,
}

pub fn all() -> Vec<Login> {
    logins(&path_in)
}

/// The path that a variable names. An empty one names none.
pub(super) fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// `moved_to` gives the folder that a variable names.
fn logins(moved_to: &dyn Fn(&str) -> Option<PathBuf>) -> Vec<Login> {
    let Some(home) = std::env::home_dir() else { return Vec::new() };
    let place = |variable: &str, usual: &str| moved_to(variable).unwrap_or_else(|| home.join(usual));
    let within = |folder: &Path, names: &[&str]| names.iter().map(|name| folder.join(name)).collect::<Vec<_>>();
    let login = |engine, folder: PathBuf, tokens: &str, keys: &[&str], settings: &[&str], of_project: &[&str]| Login {
        engine,
        tokens: folder.join(tokens),
        keys: within(&folder, keys),
        settings: [within(&folder, settings), within(Path::new(""), of_project)].concat(),
        folders: vec![folder],
        state: None,
    };

    let of_project = [".mcp.json", ".claude/settings.json", ".claude/settings.local.json"];
    let folder = place("CLAUDE_CONFIG_DIR", ".claude");
    let mut claude = login("claude", folder, ".credentials.json", &[], &["settings.json"], &of_project);
    let state = place("CLAUDE_CONFIG_DIR", "").join(".claude.json");
    claude.keys.push(state.clone());
    claude.settings.push(state);
    claude.state = Some(&["projects", "sessions", "session-env", "shell-snapshots", "tasks", "todos"]);

    let folder = place("XDG_DATA_HOME", ".local/share").join("opencode");
    let mut opencode =
        login("opencode", folder, "auth.json", &["opencode.db", "opencode.db-wal"], &[], &OPENCODE_CONFIGS);
    let others = [("XDG_STATE_HOME", ".local/state"), ("XDG_CACHE_HOME", ".cache"), ("XDG_CONFIG_HOME", ".config")];
    opencode.folders.extend(others.map(|(variable, usual)| place(variable, usual).join("opencode")));
    opencode.settings.extend(within(&place("XDG_CONFIG_HOME", ".config").join("opencode"), &OPENCODE_CONFIGS[..2]));
    opencode.settings.extend(moved_to("OPENCODE_CONFIG"));

    let keys = [".env", "gemini-credentials.json", "mcp-oauth-tokens.json"];
    let folder = place("GEMINI_CLI_HOME", "").join(".gemini");
    let mut gemini = login("gemini", folder, "oauth_creds.json", &keys, &["settings.json"], &[".gemini/settings.json"]);
    gemini.keys.push(home.join(".env"));

    let keys = [".env", "settings.json", "mcp-oauth-tokens.json"];
    let folder = place("QWEN_HOME", ".qwen");
    let mut qwen = login("qwen", folder, "oauth_creds.json", &keys, &["settings.json"], &[".qwen/settings.json"]);
    qwen.keys.push(home.join(".env"));

    let codex =
        login("codex", place("CODEX_HOME", ".codex"), "auth.json", &[], &["config.toml"], &[".codex/config.toml"]);
    let folder = place("PI_CODING_AGENT_DIR", ".pi/agent");
    let pi = login("pi", folder, "auth.json", &[], &["models.json", "auth.json", "mcp.json"], &[".pi/mcp.json"]);
    vec![claude, opencode, codex, pi, gemini, qwen]
}

/// The file in which claude keeps what it knows of each project.
pub(super) fn claude_state() -> Option<PathBuf> {
    of(EngineKind::Claude)?.settings.into_iter().find(|file| file.ends_with(".claude.json"))
}

/// The login of this engine. An engine that the config defines may be any CLI, so it has none that is known.
pub fn of(engine: EngineKind) -> Option<Login> {
    all().into_iter().find(|login| login.engine == engine.name())
}

/// The folder that holds this engine's login, such as `~/.claude`.
pub(super) fn folder_of(engine: EngineKind) -> Option<PathBuf> {
    of(engine)?.folders.into_iter().next()
}

pub(super) fn opencode_database() -> Option<PathBuf> {
    Some(folder_of(EngineKind::Opencode)?.join(path_in("OPENCODE_DB").unwrap_or("opencode.db".into())))
}

/// The folder to which this engine must write for good, to stay logged in.
///
/// opencode 2 renews its tokens in its database, of which every worker must therefore have the same one.
pub fn lasting_folder(engine: EngineKind) -> Option<PathBuf> {
    let database = opencode_database().filter(|_| engine == EngineKind::Opencode)?;
    let connection = Connection::open_with_flags(&database, OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
    let renewed_login = "SELECT 1 FROM credential WHERE json_extract(value, '$.type') = 'oauth'";
    connection.query_row(renewed_login, [], |_| Ok(())).ok()?;
    database.parent().map(PathBuf::from)
}

/// The logins that an agent of this engine may use.
pub(super) fn usable_by(engine: EngineKind) -> Vec<Login> {
    of(engine).map_or_else(all, |own| vec![own])
}

fn files_of(logins: Vec<Login>) -> Vec<PathBuf> {
    logins.into_iter().flat_map(|login| [vec![login.tokens], login.keys].concat()).collect()
}

/// The files with credentials that an agent of this engine sees.
pub fn files_for(engine: EngineKind) -> Vec<PathBuf> {
    files_of(usable_by(engine))
}

/// The files with any engine's credentials. Where a variable moves a login, another may be left in the usual place.
pub fn every_file() -> Vec<PathBuf> {
    [files_of(all()), files_of(logins(&|_| None))].concat()
}

/// The variables with which this engine logs in. In a name, `*` is any text.
pub fn variables_for(engine: EngineKind, model: Option<&str>) -> Vec<String> {
    let mut variables = Vec::from(CLAUDE_VARIABLES.map(String::from));
    if engine != EngineKind::Claude {
        let of_model = model.and_then(|model| Some(model.split_once('/')?.0.to_uppercase().replace('-', "_")));
        let providers = PROVIDERS.split(' ').chain(of_model.as_deref());
        variables.extend(providers.map(|provider| format!("{provider}_API_KEY")).chain(VARIABLES.map(String::from)));
    }
    variables
}

/// The variables that this engine's settings and arguments name, such as the key of a provider or of an MCP server.
pub fn variables_named(engine: EngineKind, options: &EngineOptions, root: &Path) -> Vec<String> {
    let files = usable_by(engine).into_iter().flat_map(|login| login.settings);
    let mut texts: Vec<String> = files.filter_map(|file| std::fs::read_to_string(root.join(file)).ok()).collect();
    texts.extend(options.argv.iter().chain(&options.extra_args).cloned());
    texts.extend(std::env::var("OPENCODE_CONFIG_CONTENT").ok().filter(|_| engine == EngineKind::Opencode));
    // `{env:NAME}`, `$NAME`, `${NAME}`, or a value that is just the name.
    let reference = pattern!(r#"(?-u)\{env:(\w+)|\$\{?(\w+)|(?:^|["'=])([A-Z][A-Z0-9_]*)(?:$|["'])"#);
    let names = texts.iter().flat_map(|text| reference.captures_iter(text)).map(|groups| groups.extract::<1>().1[0]);
    names.filter(|name| std::env::var_os(name).is_some()).map(str::to_owned).collect()
}

/// Tells by the CLI's own switches, which may also stand in its settings file, or by the provider in the model's name.
pub fn cloud_of(engine: EngineKind, model: Option<&str>) -> Option<Cloud> {
    let clouds = [
        (Cloud::Amazon, "amazon-bedrock", "CLAUDE_CODE_USE_BEDROCK"),
        (Cloud::Google, "google-vertex", "CLAUDE_CODE_USE_VERTEX"),
        (Cloud::Google, "google-vertex", "GOOGLE_GENAI_USE_VERTEXAI"),
        (Cloud::Azure, "azure", "CLAUDE_CODE_USE_FOUNDRY"),
    ];
    let settings = folder_of(engine).map(|folder| json_in(&folder.join("settings.json"))).unwrap_or_default();
    let is_on = |switch: &str| {
        let value = std::env::var(switch).ok().or_else(|| settings["env"][switch].as_str().map(str::to_owned));
        value.is_some_and(|value| !matches!(value.as_str(), "" | "0" | "false"))
    };
    let is_used =
        |provider: &str, switch: &str| model.is_some_and(|model| model.starts_with(provider)) || is_on(switch);
    clouds.into_iter().find(|(_, provider, switch)| is_used(provider, switch)).map(|(cloud, ..)| cloud)
}
