//! What the loop needs to know of an agent CLI.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::invocation::Invocation;
use super::request::Request;
use super::transcript::Decoder;
use crate::config::EngineOptions;
use crate::model::outcome::Usage;

pub trait Engine: Decoder {
    fn invocation(&self, request: &Request<'_>) -> Invocation;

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

    /// Returns the share of its context window that a conversation has in use, if only those records tell.
    fn recorded_context(&self, _records: &Path, _conversation: &str) -> Option<f64> {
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
    pub(super) fn new(args: &'static [&'static str], is_logged_in: fn(succeeded: bool, output: &str) -> bool) -> Self {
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
