//! The spellings that users of the PowerShell module type.

use std::ffi::OsString;

/// Turns `-DryRun`, `-MaxIterations:3` and `-SkipBuild:$false` into the flags that clap knows.
pub fn respell_flags(arguments: Vec<OsString>) -> Vec<OsString> {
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
    let respell = |argument: OsString| {
        let written = argument.to_str().and_then(|text| text.strip_prefix('-')).unwrap_or_default();
        let (name, value) = written.split_once(':').map_or((written, None), |(name, value)| (name, Some(value)));
        let name = name.to_ascii_lowercase().replace("buildconfigs", "buildconfig");
        let Some(flag) = FLAGS.iter().find(|flag| flag.replace('-', "") == name) else { return Some(argument) };
        match value.map(|value| (value, value.trim_start_matches('$').to_ascii_lowercase())) {
            Some((_, switch)) if switch == "false" => None,
            Some((value, switch)) if switch != "true" => Some(format!("--{flag}={value}").into()),
            _ => Some(format!("--{flag}").into()),
        }
    };
    if arguments.iter().any(|argument| argument == "run") {
        arguments.into_iter().filter_map(respell).collect()
    } else {
        arguments
    }
}
