//! Whether the programs that the gates call are there. The gates themselves are not run.

use std::path::Path;

use anyhow::Result;

use super::check::{Check, probe};
use super::reach::Reach;
use crate::config::{GateCommand, Settings};
use crate::ecosystems;
use crate::ecosystems::description::{Missing, Requirement};
use crate::ecosystems::project::Project;
use crate::formats::pattern;
use crate::host::Host;
use crate::host::process::Spec;
use crate::kernel::gate::Gate;

/// The name of the check that stands in for the gates when there is none.
pub(super) const NONE: &str = "gates";

/// A command that starts with one of these can change what later names mean, so the check stops there.
const OPAQUE: [&str; 14] = [
    "cd",
    "pushd",
    "Set-Location",
    "source",
    ".",
    "export",
    "eval",
    "if",
    "for",
    "foreach",
    "while",
    "case",
    "try",
    "function",
];

pub(super) async fn examine(host: &Host, settings: &Settings, reach: &Reach) -> Result<Vec<Check>> {
    let mut checks: Vec<Check> = Vec::new();
    for gate in Gate::configured(&settings.checks) {
        let name = format!("{} gate", gate.name);
        let is_first_gate = checks.is_empty();
        let (detail, missing) = match &gate.command {
            GateCommand::Shell(text) => {
                (text, missing_for_shell(host, &settings.root, reach, text, is_first_gate).await?)
            }
            GateCommand::Hook(_) => continue,
            GateCommand::Script { path, is_for_windows, .. } => {
                (path, missing_for_script(&settings.root, &gate, path, *is_for_windows))
            }
        };
        let check = match missing {
            Some(Missing { problem, fix }) => Check::failed(&name, format!("{detail}: {problem}"), fix),
            None => Check::passed(&name, detail),
        };
        // The entries of a build matrix often share one command.
        let is_repeat = checks.iter().any(|other| other.name == check.name && other.detail == check.detail);
        if !is_repeat {
            checks.push(check);
        }
    }
    if checks.is_empty() {
        checks.push(Check::noted(
            NONE,
            "none, so nothing checks the agents' work",
            "set `gates.build` and `gates.test` in the config",
        ));
    }
    Ok(checks)
}

fn missing_for_script(root: &Path, gate: &Gate, path: &str, is_for_windows: bool) -> Option<Missing> {
    if !root.join(path).is_file() {
        let key = if is_for_windows { "build.windowsScript" } else { "build.linuxScript" };
        return Some(Missing { problem: "there is no such script".into(), fix: format!("add it, or correct `{key}`") });
    }
    let spec = gate.spec(root);
    match spec.locate() {
        Ok(_) => None,
        Err(_) => Some(Missing::program(&spec.program.to_string_lossy())),
    }
}

async fn missing_for_shell(
    host: &Host,
    root: &Path,
    reach: &Reach,
    text: &str,
    is_first_gate: bool,
) -> Result<Option<Missing>> {
    let lookup = if cfg!(windows) { "Get-Command" } else { "command -v" };
    for (position, words) in plain_commands(text).iter().enumerate() {
        let program = words[0];
        if !succeeds(host, root, &format!("{lookup} {program}")).await? {
            // A program that is named by its path may be built by an earlier command.
            let is_first_command = is_first_gate && position == 0;
            if program.contains(['/', '\\']) && !is_first_command {
                continue;
            }
            return Ok(Some(Missing::program(program)));
        }
        let mut commands = ecosystems::ALL.iter().map(|it| &it.commands);
        match commands.find_map(|it| (it.requirement)(&Project(root), words, reach.is_trusted())) {
            Some(Requirement::Probed { probe, otherwise }) if !succeeds(host, reach.folder(root), &probe).await? => {
                return Ok(Some(otherwise));
            }
            Some(Requirement::Packages(missing)) => return Ok(missing),
            Some(Requirement::Probed { .. }) | None => {}
        }
    }
    Ok(None)
}

async fn succeeds(host: &Host, root: &Path, command: &str) -> Result<bool> {
    Ok(probe(host, Spec::shell(command, root)).await?.end.succeeded())
}

/// Returns the opening words of each command, as far as they can be known without running anything.
fn plain_commands(text: &str) -> Vec<Vec<&str>> {
    // What follows `||` is there for a command that fails, perhaps because it is missing.
    if text.contains("||") {
        return Vec::new();
    }
    let mut commands = Vec::new();
    for command in pattern!(r"&&|[;|\n]").split(before_shell_syntax(text)) {
        let words = opening_words(command);
        let is_plain = words.first().is_some_and(|word| !OPAQUE.contains(word) && !word.starts_with('-'));
        if !is_plain {
            break;
        }
        commands.push(words);
    }
    commands
}

/// Cuts the text before the first word that has a quote, a substitution, a group, an input or a comment in it.
fn before_shell_syntax(text: &str) -> &str {
    match text.find(['\'', '"', '`', '$', '(', '{', '<', '#']) {
        Some(at) => text[..at].trim_end_matches(|character: char| !character.is_whitespace()),
        None => text,
    }
}

/// Returns the program and its first plain arguments, without a `!` or assignments before them.
fn opening_words(command: &str) -> Vec<&str> {
    let words = command.split_whitespace().skip_while(|word| *word == "!" || word.contains('='));
    words.take_while(|word| pattern!(r"^[\w./\\:+-]+$").is_match(word)).collect()
}
