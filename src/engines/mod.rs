//! One file for each agent CLI: its command line, its event stream, and the words that mend a login.

mod claude;
mod codex;
mod command;
pub mod opencode;
mod pi;
#[cfg(test)]
mod recorded;
mod transcript;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::transcript::{Activity, Transcript};
use crate::config::EngineOptions;
use crate::host::process::Spec;
use crate::model::engine::EngineKind;
use crate::model::outcome::Usage;
use crate::model::role::{Access, Role};

/// Set for the tools of an agent. Whole prefixes stay, since they also hold credentials and settings.
const NESTING_MARKERS: [&str; 22] = [
    "AGENT",
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_PID",
    "CLAUDE_EFFORT",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_CHILD_NOTES_DIR",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "OPENCODE",
    "OPENCODE_PID",
    "OPENCODE_SESSION_ID",
    "OPENCODE_TERMINAL",
    "CODEX_THREAD_ID",
    "CODEX_SESSION_ID",
    "CODEX_TOOL_CALL_ID",
    "CODEX_CI",
    "PI_CODING_AGENT",
];

pub struct Request<'a> {
    pub role: Role,
    pub access: Access,
    pub model: Option<&'a str>,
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
    /// Where support files are to be written.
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

/// A command line and the files that it refers to. Building one changes nothing.
pub struct Invocation {
    pub spec: Spec,
    pub files: Vec<(PathBuf, String)>,
    /// Goes before the prompt, for an engine that has no other place for the role.
    pub preamble: Option<String>,
    /// Whether stdout is JSON events.
    pub is_structured: bool,
}

impl Invocation {
    fn new(program: &str, request: &Request<'_>) -> Self {
        let mut spec = Spec::new(program, request.directory);
        spec.env.extend(NESTING_MARKERS.map(|name| (name.to_owned(), None)));
        Self { spec, files: Vec::new(), preamble: None, is_structured: true }
    }

    /// Named after its content, so that calls running at once never rewrite each other's files.
    fn file(&mut self, request: &Request<'_>, name: &str, content: &str) -> PathBuf {
        let folder = &crate::formats::digest::hex_digest(content.as_bytes())[20..];
        let path = request.scratch.join(folder).join(name);
        self.files.push((path.clone(), content.to_owned()));
        path
    }

    fn role_prompt_file(&mut self, request: &Request<'_>) -> Option<PathBuf> {
        Some(self.file(request, "role.md", request.role_prompt?))
    }
}

pub trait Engine {
    fn invocation(&self, request: &Request<'_>) -> Result<Invocation>;

    /// Takes in one event from stdout.
    fn decode(&self, event: &serde_json::Value, transcript: &mut Transcript);

    /// Takes in one line from stderr.
    fn diagnose(&self, line: &str, transcript: &mut Transcript) {
        transcript.diagnostic(line);
    }

    fn login_advice(&self) -> &'static str;

    fn install_advice(&self) -> &'static str;

    /// Arguments that show, with no model call, whether there are credentials, and how to read the answer.
    fn login_probe(&self) -> Option<LoginProbe> {
        None
    }

    fn needs_version(&self) -> bool {
        false
    }

    /// Why the guard would not run in the project at `root`, as words that follow the engine's name.
    fn guard_obstacle(&self, _options: &EngineOptions, _root: &Path) -> Option<String> {
        None
    }

    /// The name and address for a `Co-Authored-By` trailer.
    fn author(&self) -> &'static str;
}

pub struct LoginProbe {
    pub args: &'static [&'static str],
    pub is_logged_in: fn(succeeded: bool, output: &str) -> bool,
}

pub fn engine(kind: EngineKind) -> &'static dyn Engine {
    match kind {
        EngineKind::Claude => &claude::Claude,
        EngineKind::Opencode => &opencode::Opencode,
        EngineKind::Codex => &codex::Codex,
        EngineKind::Pi => &pi::Pi,
        EngineKind::Command => &command::Command,
    }
}

pub fn program(kind: EngineKind, options: &EngineOptions) -> &str {
    options.argv.first().filter(|_| kind == EngineKind::Command).map_or(kind.name(), String::as_str)
}

/// The first `x.y.z` in what `--version` printed.
pub fn version_in(output: &str) -> Option<&str> {
    let mut words = output.split(|character: char| !character.is_ascii_digit() && character != '.');
    words.find(|word| word.split('.').filter(|part| !part.is_empty()).count() >= 3)
}

/// The guard as shell text, for hooks that take a command line.
fn guard_command(guard: &[String]) -> String {
    let command = guard.iter().map(|word| crate::host::process::quote(word)).collect::<Vec<_>>().join(" ");
    // Engines take any other failure of a hook for consent. Windows PowerShell has no `||`.
    if cfg!(unix) { command + " || exit 2" } else { command }
}

/// The first of `flags` among the user's extra arguments, as a `guard_obstacle`.
fn flag_against_guard(options: &EngineOptions, flags: &[&str]) -> Option<String> {
    let flag = flags.iter().find(|flag| options.extra_args.iter().any(|arg| arg.split('=').next() == Some(flag)))?;
    Some(format!("has {flag} in its extra arguments, which turns the guard off"))
}

/// A JavaScript module that calls the guard. `wiring` connects it to one engine's plug-in interface.
fn guard_module(guard: &[String], wiring: &str) -> String {
    format!(
        "const GUARD = {};\n{}\n{wiring}\n",
        serde_json::Value::from(guard),
        include_str!("../../templates/guard.js")
    )
}

fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &serde_json::Value) -> impl Iterator<Item = &serde_json::Value> {
    value.as_array().into_iter().flatten()
}

fn sum(value: &serde_json::Value, pointers: &[&str]) -> u64 {
    pointers.iter().filter_map(|pointer| value.pointer(pointer)?.as_u64()).fold(0, u64::saturating_add)
}
