//! The spellings that users of the PowerShell module type.

use std::ffi::OsString;

/// The module's parameters, in lower case, and the flags of `run` that they stand for.
const PARAMETERS: [(&str, &str); 13] = [
    ("engine", "engine"),
    ("config", "config"),
    ("configpath", "config"),
    ("reporoot", "repo-root"),
    ("maxiterations", "max-iterations"),
    ("buildconfig", "build-config"),
    ("buildconfigs", "build-config"),
    ("dryrun", "dry-run"),
    ("skipbuild", "skip-build"),
    ("skiptests", "skip-tests"),
    ("skipquality", "skip-quality"),
    ("planneronly", "planner-only"),
    ("executoronly", "executor-only"),
];
/// Wrapper scripts pass these on even when they have no value for them, and an empty value means "not given".
const MAY_BE_EMPTY: [&str; 4] = ["--engine", "--config", "--repo-root", "--build-config"];

/// Turns `-DryRun`, `-MaxIterations:3` and `-SkipBuild:$false` into the flags that clap knows.
pub fn respell_flags(arguments: Vec<OsString>) -> Vec<OsString> {
    if !arguments.iter().any(|argument| argument == "run") {
        return arguments;
    }
    let mut respelt: Vec<OsString> = Vec::new();
    for argument in arguments.into_iter().filter_map(respell) {
        if argument.is_empty() && respelt.last().is_some_and(|flag| MAY_BE_EMPTY.iter().any(|known| flag == known)) {
            respelt.pop();
        } else {
            respelt.push(argument);
        }
    }
    respelt
}

/// Returns `None` for a switch that is turned off or a value that is empty. Other arguments stay as they are.
fn respell(argument: OsString) -> Option<OsString> {
    let written = argument.to_str().and_then(|text| text.strip_prefix('-')).unwrap_or_default();
    let (name, value) = written.split_once(':').unwrap_or((written, "$true"));
    let Some((_, flag)) = PARAMETERS.iter().find(|(parameter, _)| parameter.eq_ignore_ascii_case(name)) else {
        return Some(argument);
    };
    match value.trim_start_matches('$').to_ascii_lowercase().as_str() {
        "false" | "" => None,
        "true" => Some(format!("--{flag}").into()),
        _ => Some(format!("--{flag}={value}").into()),
    }
}
