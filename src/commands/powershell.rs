//! The spellings that users of the PowerShell module type.

use std::ffi::OsString;

use clap::builder::BoolishValueParser;

use crate::config::Messages;

/// The parameters that only the module's wrapper scripts pass. The help leaves them out, since the config has keys
/// for the same.
#[derive(clap::Args)]
pub struct ModuleParameters {
    #[arg(long, hide = true, allow_hyphen_values = true)]
    planner_prompt: Option<String>,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    refactor_planner_prompt: Option<String>,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    executor_prompt: Option<String>,
    #[arg(long, hide = true, num_args = 0..=1, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    pub on_windows: Option<bool>,
}

impl ModuleParameters {
    pub fn messages(&self) -> Messages {
        Messages {
            planner: self.planner_prompt.clone(),
            refactor_planner: self.refactor_planner_prompt.clone(),
            executor: self.executor_prompt.clone(),
        }
    }
}

/// The module's switches, in lower case, and the flags of `run` that they stand for.
const SWITCHES: [(&str, &str); 6] = [
    ("dryrun", "--dry-run"),
    ("skipbuild", "--skip-build"),
    ("skiptests", "--skip-tests"),
    ("skipquality", "--skip-quality"),
    ("planneronly", "--planner-only"),
    ("executoronly", "--executor-only"),
];
/// The module's parameters that take a value. Wrapper scripts pass these on even when they have no value for them,
/// and an empty value means "not given".
const WITH_VALUE: [(&str, &str); 11] = [
    ("engine", "--engine"),
    ("config", "--config"),
    ("configpath", "--config"),
    ("reporoot", "--repo-root"),
    ("maxiterations", "--max-iterations"),
    ("buildconfig", "--build-config"),
    ("buildconfigs", "--build-config"),
    ("plannerprompt", "--planner-prompt"),
    ("refactorplannerprompt", "--refactor-planner-prompt"),
    ("executorprompt", "--executor-prompt"),
    ("onwindows", "--on-windows"),
];

/// Turns `-DryRun`, `-MaxIterations:3` and `-SkipBuild:$false` into the flags that clap knows.
pub fn respell_flags(arguments: Vec<OsString>) -> Vec<OsString> {
    if !arguments.iter().any(|argument| argument == "run") {
        return arguments;
    }
    let mut respelt: Vec<OsString> = Vec::new();
    for argument in arguments.into_iter().filter_map(respell) {
        if argument.is_empty() && respelt.last().is_some_and(|last| WITH_VALUE.iter().any(|(_, flag)| last == flag)) {
            respelt.pop();
        } else {
            respelt.push(argument);
        }
    }
    respelt
}

/// Returns `None` for a switch that is turned off or a value that is empty. Other arguments stay as they are.
fn respell(argument: OsString) -> Option<OsString> {
    let Some(text) = argument.to_str() else { return Some(argument) };
    let Some(written) = text.strip_prefix('-') else { return Some(plain_boolean(text).into()) };
    let (name, value) = written.split_once(':').map_or((written, None), |(name, value)| (name, Some(value)));
    let flag_in = |table: &[(&str, &'static str)]| {
        table.iter().find(|(parameter, _)| parameter.eq_ignore_ascii_case(name)).map(|(_, flag)| *flag)
    };
    let Some(flag) = flag_in(&SWITCHES).or(flag_in(&WITH_VALUE)) else { return Some(argument) };
    let is_switch = flag_in(&SWITCHES).is_some();
    match value.map(plain_boolean) {
        None => Some(flag.into()),
        Some("") => None,
        Some(value) if is_switch && value.eq_ignore_ascii_case("false") => None,
        Some(value) if is_switch && value.eq_ignore_ascii_case("true") => Some(flag.into()),
        Some(value) => Some(format!("{flag}={value}").into()),
    }
}

/// `$true` and `$false` arrive as they are written when the caller is not PowerShell.
fn plain_boolean(value: &str) -> &str {
    let is_boolean = |word: &&str| word.eq_ignore_ascii_case("true") || word.eq_ignore_ascii_case("false");
    value.strip_prefix('$').filter(is_boolean).unwrap_or(value)
}
