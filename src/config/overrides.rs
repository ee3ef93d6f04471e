//! The settings that flags and environment variables give. A flag beats the environment, which beats the file.

use std::path::PathBuf;
use std::time::Duration;

use crate::model::command_line::CommandLine;
use crate::model::engine::EngineKind;
use crate::model::role::Tiered;

#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// The flags as they were typed, for the commands that are printed.
    pub flags: CommandLine,
    pub config: Option<PathBuf>,
    pub engine: Option<EngineKind>,
    pub models: Tiered<Option<String>>,
    pub budget: Budget,
    /// A workflow's own caps. Each applies where neither a flag nor the file states one.
    pub default_budget: Budget,
    pub reserve_percent: Option<u8>,
    pub max_iterations: Option<u32>,
    pub verify: Option<bool>,
    pub sandbox: Option<bool>,
    pub branch: Option<String>,
    pub base: Option<String>,
    pub pull_request: bool,
    pub focus: Option<String>,
    pub jobs: Option<u32>,
    pub shard: Option<Shard>,
    pub build_configs: Vec<String>,
    /// Whether the `windows` keys of the config apply, if that is not left to the system.
    pub on_windows: Option<bool>,
    pub messages: Messages,
    pub skip_build: bool,
    pub skip_tests: bool,
    pub skip_quality: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// The shard's number, counted from 1 up to `count`.
    pub number: u32,
    pub count: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
    pub duration: Option<Duration>,
    pub tasks: Option<u64>,
}

/// Replacements for the task messages of `run`.
#[derive(Clone, Debug, Default)]
pub struct Messages {
    pub planner: Option<String>,
    pub refactor_planner: Option<String>,
    pub executor: Option<String>,
}
