//! Runs gates in a folder, on whatever files are there.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;

use super::{Gate, GateFailure, ParentVerdict, junit};
use crate::host::sandbox::Kind;
use crate::kernel::session::Session;
use crate::kernel::session::command::{self, CommandRun, Label};
use crate::model::event::{EventScope, GateSubject};
use crate::model::ids::{CommitId, TreeId};
use crate::proof::test_results::TestResults;

#[derive(Default)]
pub struct Verdict {
    /// The first binding gate that failed. None is run after it.
    pub failure: Option<GateFailure>,
    /// The gates that were run, in order.
    pub runs: Vec<CommandRun>,
    /// The tree as the gates have left it on the way to a pass, if they changed tracked files as a formatter does.
    pub rewritten: Option<TreeId>,
    /// When the gates themselves ran, without the checkout and the set-up before them.
    pub span: Option<Range<Instant>>,
}

pub struct GateFolder {
    pub directory: PathBuf,
    pub environment: Vec<(String, OsString)>,
    pub scope: EventScope,
    pub subject: GateSubject,
}

impl GateFolder {
    /// Runs the gates up to the first binding one that fails.
    pub async fn run_gates(&self, session: &Session, gates: &[Gate]) -> Result<Verdict> {
        let began = Instant::now();
        let mut verdict = Verdict::default();
        for gate in gates {
            let run = self.run(session, gate).await?;
            verdict.runs.push(run.clone());
            if !run.passed && !gate.is_advisory {
                verdict.failure = Some(failure_of(&gate.name, gate.entry.clone(), run));
                break;
            }
        }
        Ok(Verdict { span: Some(began..Instant::now()), ..verdict })
    }

    pub async fn run(&self, session: &Session, gate: &Gate) -> Result<CommandRun> {
        let verify = &session.settings.verify;
        let reads_tests = gate.runs_tests && verify.grades_commits();
        let report = verify.report.as_ref().filter(|_| reads_tests);
        let reads_output = reads_tests && report.is_none();
        let mut spec =
            if reads_output { gate.naming_its_tests().spec(&self.directory) } else { gate.spec(&self.directory) };
        spec.needs.kind = Kind::Gate;
        for (name, value) in &self.environment {
            spec.env(name, value);
        }
        let label = Label {
            name: &gate.name,
            entry: gate.entry.as_ref(),
            // The fixer runs it again in its own workspace, so it must not name this folder.
            command: gate.display(Path::new(".")),
            is_advisory: gate.is_advisory,
            subject: self.subject,
            runs_tests: reads_output,
        };
        let git = session.repository.git.in_directory(&self.directory);
        if reads_output {
            let reports = junit::unnamed::Reports::expect(git, &label.command, &mut spec).await;
            let mut run = command::run(session, &self.scope, label, spec).await?;
            let mut reported = reports.read().await;
            for case in reported.iter_mut().flat_map(|results| &mut results.cases) {
                case.name = session.secrets.mask(&case.name).into_owned();
            }
            run.tests = sum([run.tests, reported]);
            return Ok(run);
        }
        let Some(report) = report else { return command::run(session, &self.scope, label, spec).await };
        junit::clear(&git, report)?;
        let mut run = command::run(session, &self.scope, label, spec).await?;
        match junit::read(&git, report) {
            Ok(tests) => run.tests = Some(tests),
            Err(problem) if run.passed => session.warn(format!("cannot read `gates.report` ({report}): {problem:#}")),
            // A gate that fails may not get as far as its report.
            Err(_) => {}
        }
        Ok(run)
    }
}

/// Tells a gate which commit the tree builds on, so that it can test only what is affected.
pub fn base_variable(base: &CommitId) -> (String, OsString) {
    ("AGENTIC_BASE".into(), base.to_string().into())
}

pub fn failure_of(gate: &str, entry: Option<String>, run: CommandRun) -> GateFailure {
    let CommandRun { command, output, is_silent, missed_hosts, .. } = run;
    GateFailure {
        gate: gate.into(),
        entry,
        command,
        output,
        surroundings: String::new(),
        is_silent,
        missed_hosts,
        parent: ParentVerdict::NotRed,
    }
}

/// The results of several runs, as one.
pub fn sum(parts: impl IntoIterator<Item = Option<TestResults>>) -> Option<TestResults> {
    parts.into_iter().flatten().reduce(|mut all, part| {
        all.add(part);
        all
    })
}
