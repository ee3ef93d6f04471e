//! Grades work that has passed its gates: do the gates stand as they were, and does a new test show the change?

mod bite;
mod change;
mod findings;
mod harness;
pub mod review;
mod unrun;
mod variants;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use anyhow::Result;

use self::bite::{Bite, NewTests};
use self::change::Change;
use self::findings::{Comparison, Runs};
use self::harness::Harness;
use self::variants::Variants;
use super::rejection::Rejection;
use crate::config::ProofMode;
use crate::formats::plain_text::{clip_start, listed, one_line};
use crate::kernel::gate::Gate;
use crate::kernel::gate::judging::{Gates, Passed};
use crate::kernel::session::Session;
use crate::model::event::{Event, GateSubject};
use crate::model::ids::{CommitId, TreeId};
use crate::model::proof::{Finding, Grade, Proof};
use crate::proof::test_results::TestResults;

const MOST_FINDINGS_SHOWN: usize = 20;
const UNKNOWN_RUNNER: &str = "which tests ran: the test gate's output is of no known runner; set `gates.report`";

/// Why work may not be committed as it stands.
pub enum Obstacle {
    /// It may land only if a reviewer finds that the task calls for this.
    Doubted(Doubt),
    Rejected(Rejection),
}

pub struct Doubt {
    findings: Vec<Finding>,
    /// The findings, fit to be shown.
    lines: Vec<String>,
    /// What the gate printed that failed as it was before the work, if one did.
    output: String,
}

/// What one landing leaves for the next.
#[derive(Default)]
pub struct ProofMemory {
    /// The results of the last work that was graded, by the test commands. They stand in for a parent on which those
    /// commands have not run, such as the user's own commit.
    last_results: RefCell<HashMap<Vec<String>, Option<TestResults>>>,
    /// The new test files that no gate runs, and that have been to the fixer for it.
    unrun: RefCell<HashSet<String>>,
}

/// Examines one piece of work, as often as its landing needs.
pub struct Prover<'a> {
    memory: &'a ProofMemory,
    harness: Harness,
    variants: Variants,
    /// A merge onto a newer tip does not change this.
    bite: Option<Bite>,
}

/// Work that has passed its gates, as the proof sees it.
pub struct Subject<'a> {
    /// The commit that the work was sealed on.
    pub base: &'a CommitId,
    /// The tree that it is to land on.
    pub parent: &'a TreeId,
    pub passed: &'a Passed,
    /// The findings that a reviewer has approved, by `Finding::identity`.
    pub approved: &'a [String],
}

impl<'a> Prover<'a> {
    pub fn new(memory: &'a ProofMemory, gates: &[Gate]) -> Self {
        Self { memory, harness: Harness::of(gates), variants: Variants::default(), bite: None }
    }

    pub async fn examine(&mut self, gates: &mut Gates<'_>, subject: &Subject<'_>) -> Result<Result<Proof, Obstacle>> {
        let (checkout, session) = (&gates.runner.checkout, gates.runner.session());
        self.variants.head = subject.base.clone();
        let change =
            Change::read(checkout, subject.parent.clone(), subject.passed.tree().clone(), &self.harness).await?;
        if change.is_empty() {
            return Ok(Ok(Proof::of(Grade::NoChange)));
        }

        let earlier = self.variants.earlier_tests(gates, &change, &self.harness).await?;
        let comparable = earlier.as_ref().filter(|run| run.parent == change.parent && run.tested.failure.is_none());
        let own = self.variants.recorded(gates, &change.tree, &self.harness.tests, GateSubject::Task).await?.results;
        let runs =
            Runs { own: own.as_ref(), with_earlier_tests: comparable.and_then(|run| run.tested.results.as_ref()) };

        let mut findings = change.tests.findings.clone();
        let mut unchecked = Vec::from_iter(change.unread());
        match self.compare_with_parent(gates, &change, &runs).await? {
            Comparison::Made(losses) => findings.extend(losses.into_iter().map(Finding::general)),
            Comparison::CutShort => return Ok(Err(Obstacle::Rejected(cut_short_rejection()))),
            Comparison::Impossible => {
                findings.extend(change.tests.doubts.iter().cloned());
                unchecked.push(self.why_not_compared(gates, own.is_some()));
            }
        }
        let earlier = earlier.map(|run| run.tested);
        if let Some(failure) = earlier.as_ref().and_then(findings::of_earlier_tests) {
            if findings.iter().all(|finding| finding.line.is_none()) {
                findings.extend(change.tests.edits.iter().cloned());
            }
            findings.insert(0, failure);
        }
        let strict_failure = self.variants.failure_without_loosenings(gates, &change, &self.harness).await?;
        if let Some(failure) = &strict_failure {
            let text = format!("{} fails with its settings as they were and no new suppression", failure.name());
            findings.push(Finding::general(text));
            findings.extend(change.tests.loosenings.edits.iter().cloned());
        }

        let lines = shown(session, &findings);
        if needs_review(session, subject.approved, &findings) {
            let failure = earlier.and_then(|tested| tested.failure).or(strict_failure);
            let output = failure
                .map(|failure| clip_start(&findings::without_repeated_cases(&failure.transcript()), 4000).into_owned())
                .unwrap_or_default();
            return Ok(Err(Obstacle::Doubted(Doubt { findings, lines, output })));
        }
        let grade = if !findings.is_empty() {
            Grade::Flagged
        } else if own.is_none() && !self.harness.has_test_gate() {
            // A build gate counts only where its output shows tests.
            Grade::Unchecked
        } else {
            let bite = self.bite(gates, &change, own.as_ref()).await?;
            if let Some(rejection) = self.for_unrun_tests(session, &bite.unrun) {
                return Ok(Err(Obstacle::Rejected(rejection)));
            }
            if !bite.unrun.is_empty() {
                unchecked.push(format!("the new tests in {}: no gate runs them", listed(&bite.unrun)));
            }
            unchecked.extend(bite.unchecked.iter().map(|line| session.secrets.mask(line).into_owned()));
            if bite.is_proven { Grade::Proven } else { Grade::Green }
        };
        self.memory.last_results.borrow_mut().insert(self.harness.test_commands(), own);
        Ok(Ok(Proof { grade, findings: lines, unchecked }))
    }

    async fn bite(&mut self, gates: &mut Gates<'_>, change: &Change, own: Option<&TestResults>) -> Result<Bite> {
        if let Some(known) = &self.bite {
            return Ok(known.clone());
        }
        let new_tests = NewTests { variants: &mut self.variants, gates, change, tests: &self.harness.tests, own };
        let mut bite = new_tests.bite().await?;
        // With no results to go by, a failure on the parent has shown that the new tests run.
        if own.is_some() || !bite.is_proven {
            bite.unrun = unrun::files(&self.variants, gates, change, &self.harness.tests, own).await?;
        }
        Ok(self.bite.insert(bite).clone())
    }

    /// The fixer is asked only once, since a test may be meant for another platform or another command.
    fn for_unrun_tests(&self, session: &Session, files: &[String]) -> Option<Rejection> {
        let mut known = self.memory.unrun.borrow_mut();
        let is_news = files.iter().any(|file| !known.contains(file));
        known.extend(files.iter().cloned());
        (is_news && session.settings.verify.max_repairs > 0).then(|| unrun::rejection(files))
    }

    /// What is remembered of the parent is enough to clear the work. To accuse it takes a run of the parent, since a
    /// test may be skipped for want of something that the machine had earlier.
    async fn compare_with_parent(
        &mut self,
        gates: &mut Gates<'_>,
        change: &Change,
        runs: &Runs<'_>,
    ) -> Result<Comparison> {
        let tests = &self.harness.tests;
        let remembered = match gates.runner.recorded_tests(tests, &change.parent).await? {
            Some(run) => Some(run.results),
            None if runs.own.is_some() && !change.tests.earlier_tests.is_empty() => None,
            None => self.memory.last_results.borrow().get(&self.harness.test_commands()).cloned(),
        };
        let comparison = findings::compare(remembered.as_ref().and_then(Option::as_ref), runs, change);
        let needs_run = match remembered {
            Some(_) => comparison.is_against_the_work() && change.tests.findings.is_empty(),
            None => runs.own.is_some(),
        };
        if !needs_run {
            return Ok(comparison);
        }
        let parent = self.variants.fresh(gates, &change.parent, tests, GateSubject::Parent).await?;
        Ok(findings::compare(parent.results.as_ref(), runs, change))
    }

    fn why_not_compared(&self, gates: &Gates<'_>, is_runner_known: bool) -> String {
        if self.harness.tests.is_empty() {
            return "any test: the project has no test gate".into();
        }
        if is_runner_known {
            return "which tests ran before: the parent's run gave no summary".into();
        }
        if gates.runner.session().is_first_time(UNKNOWN_RUNNER) {
            gates.runner.session().emit(&gates.scope, Event::Info { text: format!("cannot check {UNKNOWN_RUNNER}") });
        }
        UNKNOWN_RUNNER.into()
    }
}

fn needs_review(session: &Session, approved: &[String], findings: &[Finding]) -> bool {
    let is_approved = |finding: &Finding| approved.contains(&finding.identity());
    session.settings.verify.proof == ProofMode::Enforce && !findings.iter().all(is_approved)
}

/// Findings quote the agent's code, so each is masked and kept to a line.
fn shown(session: &Session, findings: &[Finding]) -> Vec<String> {
    let show = |finding: &Finding| one_line(&session.secrets.mask(&finding.to_string()));
    let mut lines: Vec<String> = findings.iter().take(MOST_FINDINGS_SHOWN).map(show).collect();
    if findings.len() > MOST_FINDINGS_SHOWN {
        lines.push(format!("and {} more", findings.len() - MOST_FINDINGS_SHOWN));
    }
    lines
}

fn cut_short_rejection() -> Rejection {
    Rejection::Unproven {
        summary: "the test runner ends without its summary".into(),
        details: "The gate exits with 0 before all tests have run. Something in the change ends the process.".into(),
    }
}
