//! A tree goes in and a verdict comes out: builds, tests and quality commands, and whether a red one repeats.

pub mod closing;
pub mod execution;
pub mod judging;
mod junit;
pub mod passes;
mod products;
pub mod runner;
pub mod seeding;
mod slots;
pub mod surroundings;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::night::trials::GateName;
use super::session::{Session, refusals};
use crate::config::{Checks, GateCommand};
use crate::ecosystems;
use crate::ecosystems::description::Selection;
use crate::git::{Layout, RUN_HOOK};
use crate::host::process::Spec;
use crate::model::halt::Halt;

const BUILD: &str = "build";
pub const TEST: &str = "test";
const COMMIT: &str = "commit";
pub const QUALITY: &str = "quality";
pub const HOOK: &str = "pre-commit";

#[derive(Clone, Debug)]
pub struct Gate {
    pub name: String,
    /// The entry of the build matrix that it belongs to.
    pub entry: Option<String>,
    pub command: GateCommand,
    pub variable: Option<(&'static str, &'static str)>,
    /// Whether its failure is only reported, and stops nothing.
    pub is_advisory: bool,
    /// This holds for a test gate, and for a build gate that has no test gate after it.
    pub runs_tests: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GateFailure {
    pub gate: String,
    pub entry: Option<String>,
    pub command: String,
    /// The last 150 lines that it printed.
    pub output: String,
    /// What the fixer should know about where it ran.
    #[serde(default)]
    pub surroundings: String,
    /// Whether the command printed nothing, so that `output` only says how it ended.
    #[serde(skip)]
    pub is_silent: bool,
    /// The hosts that the sandbox refused it, if it may have failed for that reason.
    #[serde(skip)]
    pub missed_hosts: Vec<String>,
    #[serde(skip)]
    pub parent: ParentVerdict,
}

/// What a gate that fails on some work says of the commit that the work builds on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ParentVerdict {
    /// It passes there, or was not tried.
    #[default]
    NotRed,
    /// It fails there too, and is not known to have passed at any time.
    Red,
    /// It has passed there, and fails now.
    TurnedRed,
}

impl GateFailure {
    fn is_of(&self, gate: &Gate) -> bool {
        self.gate == gate.name && self.entry == gate.entry
    }

    /// Those of the gates that must run for this failure to show: the one that failed, and those that it reads from.
    pub fn gates_needed(&self, gates: &[Gate]) -> Vec<Gate> {
        let end = gates.iter().position(|gate| self.is_of(gate)).map_or(gates.len(), |position| position + 1);
        let is_read = |gate: &&Gate| self.entry.is_none() || gate.entry == self.entry;
        gates[..end].iter().filter(is_read).cloned().collect()
    }

    /// Ends the run if the sandbox has refused it a host.
    pub fn halt_if_refused(&self) -> Result<(), Halt> {
        if self.missed_hosts.is_empty() { Ok(()) } else { Err(refusals::halt(&self.name(), &self.missed_hosts)) }
    }

    /// The command, and what it printed.
    pub fn transcript(&self) -> String {
        format!("$ {}\n{}", self.command, self.output)
    }

    pub fn gate_name(&self) -> GateName {
        (self.gate.clone(), self.entry.clone())
    }

    pub fn name(&self) -> String {
        match &self.entry {
            Some(entry) => format!("the {} gate of {entry}", self.gate),
            None => format!("the {} gate", self.gate),
        }
    }
}

impl Gate {
    fn new(name: &str, command: GateCommand) -> Self {
        Self { name: name.into(), entry: None, command, variable: None, is_advisory: false, runs_tests: false }
    }

    pub fn shell(name: &str, command: &str) -> Self {
        Self::new(name, GateCommand::Shell(command.into()))
    }

    /// The build and the test of each of these matrix entries.
    pub fn of_entries(checks: &Checks, entries: &[usize]) -> Vec<Self> {
        let mut gates = Vec::new();
        for entry in entries.iter().filter_map(|index| checks.entries.get(*index)) {
            if let Some(command) = entry.build.clone() {
                let runs_tests = entry.test.is_none();
                gates.push(Self { entry: entry.name.clone(), runs_tests, ..Self::new(BUILD, command) });
            }
            if let Some(command) = entry.test.clone() {
                gates.push(Self {
                    entry: entry.name.clone(),
                    variable: entry.test_variable,
                    runs_tests: true,
                    ..Self::new(TEST, command)
                });
            }
        }
        gates
    }

    pub fn quality(checks: &Checks, is_advisory: bool) -> Option<Self> {
        Some(Self { is_advisory, ..Self::new(QUALITY, checks.quality.clone()?) })
    }

    pub fn before_commit(checks: &Checks) -> Option<Self> {
        Some(Self::new(COMMIT, checks.before_commit.clone()?))
    }

    pub fn pre_commit_hook(layout: &Layout) -> Option<Self> {
        layout.has_hook(HOOK).then(|| Self::new(HOOK, GateCommand::Hook(layout.hooks.join(HOOK))))
    }

    /// All that a verified commit must pass when it is these entries' turn.
    pub fn of_project(session: &Session, entries: &[usize]) -> Vec<Self> {
        let mut gates = Self::of_entries(&session.settings.checks, entries);
        gates.extend(Self::before_commit(&session.settings.checks));
        gates.extend(Self::quality(&session.settings.checks, session.ledger().quality_is_advisory));
        gates
    }

    /// All that a verified commit must pass, with every entry of the matrix.
    pub fn all(session: &Session) -> Vec<Self> {
        Self::of_project(session, &session.settings.checks.whole_matrix())
    }

    /// Every gate that the settings name, before any run has demoted one.
    pub fn configured(checks: &Checks) -> Vec<Self> {
        let mut gates = Self::of_entries(checks, &checks.whole_matrix());
        gates.extend(Self::before_commit(checks));
        gates.extend(Self::quality(checks, false));
        gates
    }

    /// Whether the project's tests cannot run without it.
    pub fn builds_or_tests(&self) -> bool {
        self.runs_tests || self.name == BUILD
    }

    /// Whether it comes from the settings, and not from one task.
    pub fn is_the_projects(&self) -> bool {
        self.builds_or_tests() || [COMMIT, QUALITY].contains(&self.name.as_str())
    }

    /// This gate, made to say which tests it runs.
    fn naming_its_tests(&self) -> Self {
        let GateCommand::Shell(text) = &self.command else { return self.clone() };
        Self { command: GateCommand::Shell(ecosystems::naming_its_tests(text)), ..self.clone() }
    }

    /// This gate, made to run only the selected tests, if its runner is known.
    pub fn narrowed(&self, selection: &Selection<'_>) -> Option<Self> {
        let GateCommand::Shell(text) = &self.command else { return None };
        Some(Self { command: GateCommand::Shell(ecosystems::narrowed(text, selection)?), ..self.clone() })
    }

    pub fn spec(&self, directory: &Path) -> Spec {
        let mut spec = match &self.command {
            GateCommand::Shell(text) => Spec::shell(text, directory),
            GateCommand::Script { path, preset, build_directory, is_for_windows } => {
                script_spec(directory, path, preset, build_directory, *is_for_windows)
            }
            GateCommand::Hook(path) => {
                let mut spec = Spec::new("git", directory);
                spec.args(["-c", RUN_HOOK, "agentic-hook"]).args([path]);
                spec
            }
        };
        if let Some((name, value)) = self.variable {
            spec.env(name, value);
        }
        spec
    }

    /// The command as a person would type it in `directory`.
    pub fn display(&self, directory: &Path) -> String {
        let variable = self.variable.map_or(String::new(), |(name, value)| format!("{name}={value} "));
        match &self.command {
            GateCommand::Shell(text) => format!("{variable}{text}"),
            GateCommand::Script { .. } => self.spec(directory).display(),
            GateCommand::Hook(path) => path.display().to_string(),
        }
    }
}

/// The project's build script, with the arguments that the original module gave it.
fn script_spec(directory: &Path, path: &str, preset: &str, build_directory: &str, is_for_windows: bool) -> Spec {
    let script: PathBuf = directory.join(path).components().collect();
    let mut spec = Spec::new(if is_for_windows { "pwsh" } else { "bash" }, directory);
    if is_for_windows {
        spec.args(["-ExecutionPolicy", "Bypass", "-File"]).args([script]);
        spec.args(["-Configurations", preset, "-SkipTests"]);
    } else {
        spec.args([script]).args(["--preset", preset, "--build-dir", build_directory]);
    }
    spec
}
