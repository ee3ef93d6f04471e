//! Runs builds, tests and quality commands, and remembers which trees passed.

pub mod baseline;
pub mod check;

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::config::{Checks, GateCommand};
use crate::formats::digest::hex_digest;
use crate::formats::plain_text::{clip, clip_start, printable};
use crate::host::process::{End, Spec};
use crate::kernel::session::Session;
use crate::kernel::workspace::Workspace;
use crate::model::event::{Event, OutputKind};

#[derive(Clone, Debug)]
pub struct Gate {
    pub name: String,
    /// The matrix entry.
    pub entry: Option<String>,
    pub command: GateCommand,
    pub variable: Option<(&'static str, &'static str)>,
    /// Its failure is reported and stops nothing.
    pub is_advisory: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GateFailure {
    pub gate: String,
    pub entry: Option<String>,
    pub command: String,
    /// The last 150 lines.
    pub output: String,
}

/// Which remembered passes spare a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CachePolicy<'a> {
    Nothing,
    /// Those for the tree with this key.
    Any(&'a str),
    /// The same, from this process only.
    Fresh(&'a str),
}

impl GateFailure {
    pub fn name(&self) -> String {
        self.entry
            .as_ref()
            .map_or(format!("the {} gate", self.gate), |entry| format!("the {} gate of {entry}", self.gate))
    }
}

impl Gate {
    pub fn shell(name: &str, command: &str) -> Self {
        Self {
            name: name.into(),
            entry: None,
            command: GateCommand::Shell(command.into()),
            variable: None,
            is_advisory: false,
        }
    }

    /// Build and test of each of these matrix entries.
    pub fn of_entries(checks: &Checks, entries: &[usize]) -> Vec<Self> {
        let entries = entries.iter().filter_map(|index| checks.entries.get(*index));
        let parts = entries.flat_map(|entry| {
            [("build", entry, &entry.build, None), ("test", entry, &entry.test, entry.test_variable)]
        });
        let gate = |(name, entry, command, variable): (&str, &crate::config::MatrixEntry, &Option<GateCommand>, _)| {
            Some(Self {
                name: name.into(),
                entry: entry.name.clone(),
                command: command.clone()?,
                variable,
                is_advisory: false,
            })
        };
        parts.filter_map(gate).collect()
    }

    pub fn quality(checks: &Checks, is_advisory: bool) -> Option<Self> {
        Some(Self {
            name: "quality".into(),
            entry: None,
            command: checks.quality.clone()?,
            variable: None,
            is_advisory,
        })
    }

    /// All that a verified commit must pass when it is these entries' turn.
    pub fn of_project(session: &Session, entries: &[usize]) -> Vec<Self> {
        let quality = Self::quality(&session.settings.checks, session.ledger().quality_is_advisory);
        Self::of_entries(&session.settings.checks, entries).into_iter().chain(quality).collect()
    }

    /// The same for the whole matrix.
    pub fn all(session: &Session) -> Vec<Self> {
        Self::of_project(session, &session.settings.checks.whole_matrix())
    }

    /// Every gate that the settings name, before any run has demoted one.
    pub fn configured(checks: &Checks) -> Vec<Self> {
        Self::of_entries(checks, &checks.whole_matrix()).into_iter().chain(Self::quality(checks, false)).collect()
    }

    pub fn spec(&self, directory: &Path) -> Spec {
        let mut spec = match &self.command {
            GateCommand::Shell(text) => Spec::shell(text, directory),
            GateCommand::Script { path, preset, build_directory } => {
                let script: std::path::PathBuf = directory.join(path).components().collect();
                let mut spec = Spec::new(if cfg!(windows) { "pwsh" } else { "bash" }, directory);
                if cfg!(windows) {
                    spec.args(["-ExecutionPolicy", "Bypass", "-File"]).args([script]).args([
                        "-Configurations",
                        preset,
                        "-SkipTests",
                    ]);
                } else {
                    spec.args([script]).args(["--preset", preset, "--build-dir", build_directory]);
                }
                spec
            }
        };
        spec.env.extend(self.variable.map(|(name, value)| (name.to_owned(), Some(value.into()))));
        spec
    }

    pub fn display(&self, directory: &Path) -> String {
        let variable = self.variable.map_or(String::new(), |(name, value)| format!("{name}={value} "));
        match &self.command {
            GateCommand::Shell(text) => format!("{variable}{text}"),
            GateCommand::Script { .. } => self.spec(directory).display(),
        }
    }
}

/// How one gate ended, with its output whether or not it passed.
#[derive(Clone)]
pub struct GateRun {
    pub passed: bool,
    /// False when the shell found no such program, so the text may not be a command at all.
    pub has_run: bool,
    pub output: String,
}

impl Workspace {
    /// A worktree lacks ignored files, so a pass in the user's tree says nothing about it.
    fn pass_key(&self, gate: &Gate, tree_key: &str) -> String {
        let worktrees = &self.session().settings.parallel;
        let surroundings = self.is_private().then_some((&worktrees.setup, &worktrees.copy));
        hex_digest(
            serde_json::json!([tree_key, gate.entry, gate.display(Path::new("")), surroundings]).to_string().as_bytes(),
        )
    }

    pub(crate) fn has_passed(&self, gate: &Gate, recall: CachePolicy<'_>) -> bool {
        let (CachePolicy::Any(tree) | CachePolicy::Fresh(tree)) = recall else { return false };
        self.session()
            .memory
            .borrow()
            .passes
            .contains(&self.pass_key(gate, tree), matches!(recall, CachePolicy::Fresh(_)))
    }

    pub(crate) fn has_failed(&self, gates: &[Gate], tree: &str) -> bool {
        gates.iter().any(|gate| self.session().memory.borrow().failures.contains(&self.pass_key(gate, tree)))
    }

    /// Runs the gates on the files as they are, up to the first that fails.
    pub async fn run_gates(&mut self, gates: &[Gate], recall: CachePolicy<'_>) -> Result<Result<(), GateFailure>> {
        // A test reads what its build left, so an entry's gates are spared together or not at all.
        let is_due = |gate: &Gate| {
            gates.iter().any(|it| it.entry == gate.entry && !it.is_advisory && !self.has_passed(it, recall))
                || !self.has_passed(gate, recall)
        };
        let due: Vec<&Gate> = gates.iter().filter(|gate| is_due(gate)).collect();
        for gate in due {
            let GateRun { passed, output, .. } = self.run_gate(gate).await?;
            if let CachePolicy::Any(tree) | CachePolicy::Fresh(tree) = recall {
                self.remember(gate, tree, passed);
            }
            if !passed && !gate.is_advisory {
                let command = self.session().secrets.mask(&gate.display(&self.git.directory)).into_owned();
                return Ok(Err(GateFailure { gate: gate.name.clone(), entry: gate.entry.clone(), command, output }));
            }
        }
        Ok(Ok(()))
    }

    fn remember(&self, gate: &Gate, tree: &str, passed: bool) {
        let key = self.pass_key(gate, tree);
        let mut memory = self.session().memory.borrow_mut();
        if !passed {
            memory.passes.forget(&key);
            memory.failures.insert(key);
            return;
        }
        let is_flaky = memory.failures.remove(&key);
        memory.passes.insert(key);
        drop(memory);
        if is_flaky {
            self.emit(Event::GateFlaky { gate: gate.name.clone(), entry: gate.entry.clone() });
        }
    }

    pub async fn run_gate(&mut self, gate: &Gate) -> Result<GateRun> {
        self.before_command().await?;
        let (session, place) = (self.session(), self.place());
        let (name, entry) = (gate.name.clone(), gate.entry.clone());
        session.emit(&place, Event::GateStarted { gate: name.clone(), entry: entry.clone() });
        let spec = Spec { timeout: session.settings.checks.timeout, ..gate.spec(&self.git.directory) };
        let began = session.host().now();
        let show = |line: &str| {
            let text = clip(&session.secrets.mask(line), 8000).into_owned();
            session.emit(&place, Event::Output { kind: OutputKind::Gate, text });
        };
        let captured = session.host().capture(&spec, show).await?;
        let mut output = printable(&session.secrets.mask(&captured.output)).into_owned();
        let passed = captured.end.succeeded();
        if !matches!(captured.end, End::Exited(_)) || (!passed && output.trim().is_empty()) {
            output += &format!("\nThe command {}.", captured.end.words());
        }
        let (advisory, seconds) = (gate.is_advisory, session.host().since(began).as_secs_f64());
        let shown = (!passed).then(|| clip_start(output.trim(), 6000).into_owned());
        session.emit(
            &place,
            Event::GateFinished {
                gate: name,
                entry,
                passed,
                advisory,
                seconds,
                output: shown,
                subject: Default::default(),
                command: session.secrets.mask(&gate.display(Path::new("."))).into_owned(),
            },
        );
        let run = GateRun { passed, has_run: !matches!(captured.end, End::Exited(126 | 127)), output };
        self.gate_outputs.iter_mut().for_each(|outputs| outputs.push((gate.display(Path::new(".")), run.clone())));
        Ok(run)
    }
}
