//! Whether the programs that the gates call are there. The gates themselves are not run.

use anyhow::Result;

use super::{Check, probe};
use crate::config::{GateCommand, Settings, detect};
use crate::formats::pattern;
use crate::host::Host;
use crate::host::process::Spec;
use crate::kernel::gate::Gate;

/// After these, a name may mean something else than it does here.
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

pub(super) async fn examine(host: &Host, settings: &Settings) -> Result<Vec<Check>> {
    let mut checks: Vec<Check> = Vec::new();
    for gate in Gate::configured(&settings.checks) {
        let name = format!("{} gate", gate.name);
        let (detail, lack) = match &gate.command {
            GateCommand::Shell(text) => (text, shell_lack(host, settings, text, checks.is_empty()).await?),
            GateCommand::Script { path, .. } => (path, script_lack(settings, &gate, path)),
        };
        let check = match lack {
            Some((lack, fix)) => Check::failed(&name, format!("{detail}: {lack}"), fix),
            None => Check::passed(&name, detail),
        };
        if checks.iter().all(|other| (&other.name, &other.detail) != (&check.name, &check.detail)) {
            checks.push(check);
        }
    }
    if checks.is_empty() {
        checks.push(Check::noted(
            "gates",
            "none, so nothing checks the agents' work",
            "set `gates.build` and `gates.test` in the config",
        ));
    }
    Ok(checks)
}

/// What is missing, and the fix.
type Lack = Option<(String, String)>;

fn not_installed(program: &str) -> Lack {
    Some((format!("`{program}` was not found"), format!("install {program} and put it on PATH, or correct the gate")))
}

fn script_lack(settings: &Settings, gate: &Gate, path: &str) -> Lack {
    if !settings.root.join(path).is_file() {
        let key = if cfg!(windows) { "build.windowsScript" } else { "build.linuxScript" };
        return Some(("there is no such script".into(), format!("add it, or correct `{key}`")));
    }
    let spec = gate.spec(&settings.root);
    spec.locate().err().and_then(|_| not_installed(&spec.program.to_string_lossy()))
}

async fn shell_lack(host: &Host, settings: &Settings, text: &str, is_first_gate: bool) -> Result<Lack> {
    let root = &settings.root;
    let answers = async |question: String| anyhow::Ok(probe(host, Spec::shell(&question, root)).await?.end.succeeded());
    let lookup = if cfg!(windows) { "Get-Command" } else { "command -v" };
    for (position, words) in plain_commands(text).iter().enumerate() {
        let program = words[0];
        if !answers(format!("{lookup} {program}")).await? {
            let may_be_built = program.contains(['/', '\\']) && !(is_first_gate && position == 0);
            if may_be_built {
                continue;
            }
            return Ok(not_installed(program));
        }
        match words[..] {
            ["cargo", tool @ ("clippy" | "fmt" | "nextest"), ..]
                if !answers(format!("cargo {tool} --version")).await? =>
            {
                return Ok(not_installed(&format!("cargo-{tool}")));
            }
            ["npm" | "pnpm" | "yarn", ..]
                if !["node_modules", ".pnp.cjs"].iter().any(|name| root.join(name).exists()) =>
            {
                let install = detect::node_setup(root).filter(|_| !matches!(words.get(1), Some(&("ci" | "install"))));
                return Ok(install.map(|install| ("the dependencies are not installed".into(), install)));
            }
            [_, "-m", module, ..] | [_, _, "-m", module, ..]
                if program.contains("python")
                    && !answers(format!(
                        "{program} -c \"import importlib.util as u, sys; sys.exit(not u.find_spec('{module}'))\""
                    ))
                    .await? =>
            {
                return Ok(Some((
                    format!("Python has no module {module}"),
                    format!("{program} -m pip install {module}"),
                )));
            }
            _ => {}
        }
    }
    Ok(None)
}

/// The opening words of each command, as far as they can be known without running anything.
fn plain_commands(text: &str) -> Vec<Vec<&str>> {
    // What follows `||` is there for a command that fails, perhaps because it is missing.
    if text.contains("||") {
        return Vec::new();
    }
    let plain = &text[..text.find(['\'', '"', '`', '$', '(', '{', '<', '#']).unwrap_or(text.len())];
    let plain = if plain.len() < text.len() { plain.trim_end_matches(|it: char| !it.is_whitespace()) } else { plain };
    let commands = pattern!(r"&&|[;|\n]").split(plain).map(|command| {
        let words = command.split_whitespace().skip_while(|word| *word == "!" || word.contains('='));
        words.take_while(|word| pattern!(r"^[\w./\\:+-]+$").is_match(word)).collect::<Vec<_>>()
    });
    commands
        .take_while(|words| words.first().is_some_and(|word| !OPAQUE.contains(word) && !word.starts_with('-')))
        .collect()
}
