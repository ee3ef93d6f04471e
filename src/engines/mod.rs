//! Adapters for the agent CLIs, one in each file.
//!
//! An adapter implements `Engine`. It turns a `Request` into a command line, and reports each event that the CLI
//! prints to a `Transcript`, which decides how the call ended. No adapter starts a process.

pub mod acp;
mod claude;
mod codex;
mod command;
mod gemini;
pub mod logins;
mod named;
mod opencode;
mod pi;
mod qwen;
#[cfg(test)]
mod recorded;
mod records;
mod transcript;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

pub use self::transcript::{Activity, Transcript};
use crate::config::EngineOptions;
use crate::formats::digest::hex_digest;
use crate::formats::reset_time;
use crate::host::process::{Spec, quote};
use crate::model::engine::EngineKind;
use crate::model::outcome::Usage;
use crate::model::role::{Access, Role};

/// An agent sets these variables for its tools. They are removed, so that an agent that we start does not take itself
/// for another's child. They are listed one by one, because others with the same prefixes hold credentials and settings.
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

/// A command line and the files that it refers to. Building one changes nothing.
pub struct Invocation {
    pub spec: Spec,
    pub files: Vec<(PathBuf, String)>,
    /// This text goes before the prompt, for an engine that has no other place for the role.
    pub preamble: Option<String>,
    /// Whether stdout is JSON events.
    pub is_structured: bool,
    /// Text that the CLI itself will add to a file of the project's, and that is taken out again after the call.
    pub own_insertions: Vec<(PathBuf, &'static str)>,
    /// It hands over the prompt and reads the output, if the agent speaks the Agent Client Protocol.
    pub client: Option<acp::Client>,
}

impl Invocation {
    fn new(program: &str, request: &Request<'_>) -> Self {
        let mut spec = Spec::new(program, request.directory);
        spec.env.extend(NESTING_MARKERS.map(|name| (name.to_owned(), None)));
        Self { spec, files: Vec::new(), preamble: None, is_structured: true, own_insertions: Vec::new(), client: None }
    }

    /// Adds a support file and returns its path.
    ///
    /// Its folder is named after its content, so that calls running at once never rewrite each other's files.
    fn file(&mut self, request: &Request<'_>, name: &str, content: &str) -> PathBuf {
        let folder = &hex_digest(content.as_bytes())[20..];
        let path = request.scratch.join(folder).join(name);
        self.files.push((path.clone(), content.to_owned()));
        path
    }

    fn role_prompt_file(&mut self, request: &Request<'_>) -> Option<PathBuf> {
        Some(self.file(request, "role.md", request.role_prompt?))
    }
}

pub trait Engine: Sync {
    fn invocation(&self, request: &Request<'_>) -> Result<Invocation>;

    /// Takes in one event from stdout. It is not called for plain output, or where the invocation has a `client`.
    fn decode(&self, _event: &Value, _transcript: &mut Transcript) {}

    /// Takes in one line from stderr.
    fn diagnose(&self, line: &str, transcript: &mut Transcript) {
        transcript.diagnostic(line);
    }

    /// Tells whether only the user knows if the program prints as it works. An idle timeout then applies if stated.
    fn may_work_in_silence(&self) -> bool {
        false
    }

    /// The folder or the database in which the CLI records its conversations.
    fn records(&self) -> Option<PathBuf> {
        None
    }

    /// Returns all that a conversation has spent, by those records. It reads files, so it may be slow.
    fn recorded_usage(&self, _records: &Path, _conversation: &str) -> Option<Usage> {
        None
    }

    fn login_advice(&self) -> &'static str;

    fn install_advice(&self) -> &'static str;

    /// Returns a way to find out, with no model call, whether there are credentials.
    fn login_probe(&self, _major_version: Option<u32>) -> Option<LoginProbe> {
        None
    }

    /// Tells whether the program is known to answer `--version`. An unknown one might take that for a prompt.
    fn has_version_flag(&self, _options: &EngineOptions) -> bool {
        true
    }

    /// Says why the program would refuse to work for the user who runs the loop.
    fn refusal_of_user(&self, _options: &EngineOptions) -> Option<Refusal> {
        None
    }

    fn reports_cost(&self, _options: &EngineOptions) -> bool {
        true
    }

    /// Returns what the user should know about the bill before a run starts.
    fn billing_warning(&self) -> Option<&'static str> {
        None
    }

    /// Returns what `init` writes into the engine's section.
    fn starter_section(&self) -> Option<StarterSection> {
        None
    }

    /// Returns how the command line of a dry run, which asks for no version, may differ from the real one.
    fn preview_note(&self) -> Option<&'static str> {
        None
    }

    /// Names the key of our own config that decides which tools the planner has.
    fn planner_tools_key(&self) -> Option<&'static str> {
        None
    }

    /// Returns how the engine keeps role prompts in the project, if it does.
    fn role_files(&self) -> Option<RoleFiles> {
        None
    }

    /// Tells whether `invocation` and `login_probe` need the major version.
    fn needs_version(&self) -> bool {
        false
    }

    /// Says why the guard would not run in the project at `root`, as words that follow the engine's name.
    fn guard_obstacle(&self, _options: &EngineOptions, _root: &Path) -> Option<String> {
        None
    }

    /// Returns the name and address for a `Co-Authored-By` trailer.
    fn author(&self) -> &'static str;
}

pub struct LoginProbe {
    pub args: &'static [&'static str],
    pub is_logged_in: fn(succeeded: bool, output: &str) -> bool,
    /// Whether the output is a list of models, one on each line, in which the chosen ones must be.
    pub lists_models: bool,
    /// Whether a first answer of "no" may be wrong.
    pub needs_second_try: bool,
}

impl LoginProbe {
    fn new(args: &'static [&'static str], is_logged_in: fn(succeeded: bool, output: &str) -> bool) -> Self {
        Self { args, is_logged_in, lists_models: false, needs_second_try: false }
    }
}

pub struct Refusal {
    pub reason: &'static str,
    pub fix: &'static str,
}

pub struct StarterSection {
    pub settings: Value,
    /// What the user has yet to fill in.
    pub to_do: Option<&'static str>,
}

/// Each role prompt is the file `NAME.md` in `folder`.
pub struct RoleFiles {
    pub folder: &'static str,
    pub content: fn(role_prompt: &str) -> String,
    pub is_hand_written: fn(file: &Path) -> bool,
}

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

pub fn program(kind: EngineKind, options: &EngineOptions) -> &str {
    options.argv.first().map_or(kind.name(), String::as_str)
}

/// Finds the first `x.y.z` in what `--version` printed.
pub fn version_in(output: &str) -> Option<&str> {
    let mut words = output.split(|character: char| !character.is_ascii_digit() && character != '.');
    words.find(|word| word.split('.').filter(|part| !part.is_empty()).count() >= 3)
}

/// Reads the line with which one of our scripts inside a CLI says that the CLI is about to wait for long.
/// It says whether `line` was one.
fn read_announced_wait(line: &str, transcript: &mut Transcript) -> bool {
    let announced = line.strip_prefix("agentic-loop-wait: ").and_then(|rest| rest.split_once(' '));
    let Some((seconds, error)) = announced else { return false };
    transcript.resets_at = seconds.parse().ok().and_then(|seconds| reset_time::after_seconds(&transcript.now, seconds));
    transcript.gave_up(transcript.explain(error, None));
    true
}

/// Writes the guard as shell text, for hooks that take a command line.
fn guard_command(guard: &[String]) -> String {
    let command = guard.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ");
    // Engines take any other failure of a hook for consent. Windows PowerShell has no `||`.
    if cfg!(unix) { command + " || exit 2" } else { command }
}

/// Words a `guard_obstacle` if one of `flags` is among the user's extra arguments.
fn flag_against_guard(options: &EngineOptions, flags: &[&str]) -> Option<String> {
    let is_given = |flag: &str| options.extra_args.iter().any(|argument| argument.split('=').next() == Some(flag));
    let flag = flags.iter().find(|flag| is_given(flag))?;
    Some(format!("has {flag} in its extra arguments, which turns the guard off"))
}

/// Words a `guard_obstacle` if one of these variables is switched on.
fn variable_against_guard(names: &[&str]) -> Option<String> {
    let is_on = |value: String| !matches!(value.to_lowercase().as_str(), "" | "0" | "false" | "no" | "off");
    let name = names.iter().find(|name| std::env::var(name).is_ok_and(is_on))?;
    Some(format!("has {name} in its environment, which turns the guard off"))
}

/// Writes a JavaScript module that calls the guard. `wiring` connects it to one engine's plug-in interface.
fn guard_module(guard: &[String], wiring: &str) -> String {
    let command = Value::from(guard);
    let shared = include_str!("../../templates/guard.js");
    format!("const GUARD = {command};\n{shared}\n{wiring}\n")
}

/// Events change between versions, so a field that is missing or of another type reads as empty.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Adds up the numbers at these JSON pointers. A missing one counts as zero.
fn sum(value: &Value, pointers: &[&str]) -> u64 {
    pointers.iter().filter_map(|pointer| value.pointer(pointer)?.as_u64()).fold(0, u64::saturating_add)
}
