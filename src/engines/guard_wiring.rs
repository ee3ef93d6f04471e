//! What the adapters share to make a CLI ask the guard, and to tell when it would not.

use serde_json::Value;

use crate::config::EngineOptions;
use crate::host::process::quote;

/// Writes the guard as shell text, for hooks that take a command line.
pub(super) fn guard_command(guard: &[String]) -> String {
    let command = guard.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ");
    // Engines take any other failure of a hook for consent. Windows PowerShell has no `||`.
    if cfg!(unix) { command + " || exit 2" } else { command }
}

/// Words a `guard_obstacle` if one of `flags` is among the user's extra arguments.
pub(super) fn flag_against_guard(options: &EngineOptions, flags: &[&str]) -> Option<String> {
    let is_given = |flag: &str| options.extra_args.iter().any(|argument| argument.split('=').next() == Some(flag));
    let flag = flags.iter().find(|flag| is_given(flag))?;
    Some(format!("has {flag} in its extra arguments, which turns the guard off"))
}

/// Words a `guard_obstacle` if one of these variables is switched on.
pub(super) fn variable_against_guard(names: &[&str]) -> Option<String> {
    let is_on = |value: String| !matches!(value.to_lowercase().as_str(), "" | "0" | "false" | "no" | "off");
    let name = names.iter().find(|name| std::env::var(name).is_ok_and(is_on))?;
    Some(format!("has {name} in its environment, which turns the guard off"))
}

/// Writes a JavaScript module that calls the guard. `wiring` connects it to one engine's plug-in interface.
pub(super) fn guard_module(guard: &[String], wiring: &str) -> String {
    let command = Value::from(guard);
    let shared = include_str!("../../templates/guard.js");
    format!("const GUARD = {command};\n{shared}\n{wiring}\n")
}
