//! The spellings that users of the PowerShell module type.

use std::ffi::OsString;

/// These flags of `run` were parameters of the PowerShell module.
const FLAGS: [&str; 10] = [
    "engine",
    "config",
    "max-iterations",
    "build-config",
    "dry-run",
    "skip-build",
    "skip-tests",
    "skip-quality",
    "planner-only",
    "executor-only",
];

/// Turns `-DryRun`, `-MaxIterations:3` and `-SkipBuild:$false` into the flags that clap knows.
pub fn respell_flags(arguments: Vec<OsString>) -> Vec<OsString> {
    if !arguments.iter().any(|argument| argument == "run") {
        return arguments;
    }
    arguments.into_iter().filter_map(respell).collect()
}

/// Returns `None` for a switch that is turned off. An argument that is not one of `FLAGS` stays as it is.
fn respell(argument: OsString) -> Option<OsString> {
    let written = argument.to_str().and_then(|text| text.strip_prefix('-')).unwrap_or_default();
    let (name, value) = match written.split_once(':') {
        Some((name, value)) => (name, Some(value)),
        None => (written, None),
    };
    let name = name.to_ascii_lowercase().replace("buildconfigs", "buildconfig");
    let Some(flag) = FLAGS.iter().find(|flag| flag.replace('-', "") == name) else { return Some(argument) };
    let value = value.unwrap_or("$true");
    match value.trim_start_matches('$').to_ascii_lowercase().as_str() {
        "false" => None,
        "true" => Some(format!("--{flag}").into()),
        _ => Some(format!("--{flag}={value}").into()),
    }
}
