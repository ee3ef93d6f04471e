//! A tree goes in, and a verdict comes out that the rule of blame believes. Nothing is gated again where it has passed.

use anyhow::Result;
use futures_util::future::LocalBoxFuture;

use super::execution::Verdict;
use super::passes::CachePolicy;
use super::runner::{Candidate, GateRunner};
use super::slots::{GateCheckout, Visit};
use super::{Gate, GateFailure, ParentVerdict};
use crate::formats::plain_text::counted;
use crate::kernel::checkout::private::setup;
use crate::kernel::night::Notice;
use crate::kernel::night::blame::{Risk, Ruling, Stake, Try};
use crate::kernel::night::coordinator::{self, unless_called_off};
use crate::kernel::night::trials::Trial;
use crate::kernel::session::command::CommandRun;
use crate::model::event::{Event, EventScope, GateSubject};
use crate::model::ids::{CommitId, TreeId, TreeKey, Treeish};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub gates: &'a [Gate],
    pub cache: CachePolicy,
    pub subject: GateSubject,
    pub risk: Risk,
    /// If the tree is red, this commit is gated too, to learn whether the fault is the tree's own.
    pub compared_with: Option<&'a CommitId>,
}

impl<'a> Request<'a> {
    pub fn new(gates: &'a [Gate], subject: GateSubject, risk: Risk) -> Self {
        Self { gates, cache: CachePolicy::Any, subject, risk, compared_with: None }
    }
}

/// A tree that has passed its gates. Only they can make one, and a verified commit needs one.
#[derive(Clone, Debug)]
pub struct Passed {
    tree: TreeId,
    key: TreeKey,
}

impl Passed {
    pub fn tree(&self) -> &TreeId {
        &self.tree
    }

    pub fn key(&self) -> &TreeKey {
        &self.key
    }
}

impl GateRunner {
    /// Whether a tree that is no task's work passes, where little is lost if it fails by chance.
    pub async fn is_green(&self, candidate: &Candidate, gates: &[Gate]) -> Result<bool> {
        let request = Request::new(gates, GateSubject::Parent, Risk::Little);
        Ok(Gates::in_checkouts(self, EventScope::default()).judge(candidate, request).await?.failure.is_none())
    }
}

/// The user's tree while it is borrowed, where the gates run among the ignored files.
pub trait BorrowedTree {
    /// Runs the gates with `tree` in the files. The work is there again afterwards.
    fn run<'a>(
        &'a mut self,
        tree: &'a Treeish,
        gates: &'a [Gate],
        subject: GateSubject,
    ) -> LocalBoxFuture<'a, Result<Verdict>>;
}

/// The gates as one piece of work meets them.
pub struct Gates<'a> {
    pub runner: &'a GateRunner,
    pub scope: EventScope,
    /// With none, they run in gate checkouts.
    pub borrowed: Option<&'a mut dyn BorrowedTree>,
    /// The work's place in the merge queue. The gates are called off when it loses that.
    pub queued: Option<&'a coordinator::Request>,
    /// How many runs have failed on this work so far.
    pub failures: usize,
    /// Each gate that has run, for the verdicts that stand.
    pub runs: Vec<CommandRun>,
}

impl<'a> Gates<'a> {
    pub fn in_checkouts(runner: &'a GateRunner, scope: EventScope) -> Self {
        Self { runner, scope, borrowed: None, queued: None, failures: 0, runs: Vec::new() }
    }

    /// Gates work. What a formatter makes of it on the way to a pass takes its place, and is gated in turn.
    pub async fn pass(&mut self, candidate: &Candidate, request: Request<'_>) -> Result<Result<Passed, GateFailure>> {
        let mut candidate = candidate.clone();
        let mut verdict = self.judge(&candidate, request).await?;
        if let Some(tree) = verdict.rewritten {
            let text = "a gate changed files; taking its changes and gating again".into();
            self.runner.session().emit(&self.scope, Event::Info { text });
            candidate.tree = tree.into();
            verdict = self.judge(&candidate, request).await?;
            // A gate may change the files every time. What has passed is the tree that it was given.
            if verdict.rewritten.take().is_some() && verdict.runs.len() == request.gates.len() {
                self.runner.remember(request.gates, &self.runner.tonights(&candidate.tree).await?, &verdict);
            }
        }
        let tree = self.runner.checkout.git().tree_of(&candidate.tree).await?;
        let key = self.runner.checkout.key_of(&tree).await?;
        Ok(verdict.failure.map_or(Ok(Passed { tree, key }), Err))
    }

    pub async fn judge(&mut self, candidate: &Candidate, request: Request<'_>) -> Result<Verdict> {
        let runner = self.runner;
        let circumstances = runner.tonights(&candidate.tree).await?;
        let due = runner.passes.borrow().due(request.gates, &circumstances, request.cache);
        if due.is_empty() {
            return Ok(Verdict::default());
        }
        let parent = match request.compared_with {
            Some(commit) => Some((Candidate::of_commit(commit), runner.tonights(&commit.tree()).await?)),
            None => None,
        };
        let is_own_parent = parent.as_ref().is_some_and(|(_, parent)| parent.tree == circumstances.tree);
        let mut stake = Stake {
            parent: parent.as_ref().filter(|_| !is_own_parent).map(|(_, parent)| parent.tree.clone()),
            earlier_failures: self.failures,
            ..Stake::new(request.risk, circumstances.tree.clone())
        };
        let mut verdict = Verdict::default();
        let queued = self.queued;
        let run = async |slot: usize, how: Try| match (&parent, &verdict.failure) {
            (Some((parent, circumstances)), Some(failure)) if how.is_of_parent => {
                let gates = failure.gates_needed(&due);
                let (verdict, trial) = self.try_once(slot, how, parent, &gates, GateSubject::Parent).await?;
                runner.remember(&gates, circumstances, &verdict);
                Ok(trial)
            }
            _ => {
                let trial;
                (verdict, trial) = self.try_once(slot, how, candidate, &due, request.subject).await?;
                Ok(trial)
            }
        };
        let inquiry = runner.checkout.coordinator.inquire(&mut stake, queued, run).await?;
        runner.remember(&due, &circumstances, &verdict);
        if stake.has_spoilt_the_checkout() {
            runner.idle.borrow_mut().remove(&inquiry.turn.number);
        } else if let Some(checkout) = runner.idle.borrow_mut().get_mut(&inquiry.turn.number) {
            let is_whole =
                due.len() == request.gates.len() && stake.runs.last().is_some_and(|(how, _)| !how.is_of_parent);
            checkout.built_from = (is_whole && request.subject == GateSubject::Task).then_some(circumstances.tree);
        }
        inquiry.notices.into_iter().for_each(|notice| self.announce(notice));
        drop(inquiry.turn);

        self.runs.extend(verdict.runs.iter().cloned());
        if let (Some(failure), Some((_, parent))) = (&mut verdict.failure, &parent) {
            if inquiry.ruling == Ruling::RedOnGreenParent {
                self.failures += stake.telling_failures(&runner.checkout.coordinator.log());
            } else {
                let was_green = runner.passes.borrow().have_ever_passed(&failure.gates_needed(&due), parent);
                failure.parent = if was_green { ParentVerdict::TurnedRed } else { ParentVerdict::Red };
            }
        }
        Ok(verdict)
    }

    async fn try_once(
        &mut self,
        slot: usize,
        how: Try,
        candidate: &Candidate,
        gates: &[Gate],
        subject: GateSubject,
    ) -> Result<(Verdict, Trial)> {
        let runner = self.runner;
        let mut is_fresh = self.borrowed.is_some();
        let visit = Visit { checkout: how.checkout, ..Visit::new(slot, candidate, &self.scope, subject) };
        let run_gates = async |checkout: &mut GateCheckout| {
            checkout.built_from = None;
            is_fresh = checkout.is_fresh;
            let mut verdict = unless_called_off(self.queued, runner.run_gates(checkout, &visit, gates)).await??;
            if verdict.failure.is_none() && !subject.is_variant() && subject != GateSubject::Final {
                verdict.rewritten = checkout.rewritten(&runner.checkout, &visit).await?;
            }
            Ok(verdict)
        };
        let verdict = match &mut self.borrowed {
            Some(tree) => tree.run(&candidate.tree, gates, subject).await?,
            None => runner
                .visit(&visit, run_gates)
                .await?
                .unwrap_or_else(|it| Verdict { failure: Some(it), ..Verdict::default() }),
        };
        let passed = gates.iter().zip(&verdict.runs).filter(|(_, run)| run.passed);
        let set_up = verdict.span.as_ref().map(|_| (setup::NAME.to_owned(), None));
        let trial = Trial {
            tree: runner.checkout.key_of(&candidate.tree).await?,
            passed: passed.map(|(gate, _)| (gate.name.clone(), gate.entry.clone())).chain(set_up).collect(),
            failed: verdict.failure.as_ref().map(GateFailure::gate_name),
            span: verdict
                .span
                .as_ref()
                .map(|span| span.start - runner.began..span.end - runner.began)
                .unwrap_or_default(),
            is_fresh,
            ..Trial::default()
        };
        Ok((verdict, trial))
    }

    fn announce(&self, notice: Notice) {
        let session = self.runner.session();
        match notice {
            Notice::Flaky((gate, entry)) => session.emit(&self.scope, Event::GateFlaky { gate, entry }),
            Notice::FewerSlots((gate, _), most) => session.warn(format!(
                "the {gate} gate fails beside other gates and passes alone, so the loop now gates {} at a time. If they \
                 share a port or a database, choose it by `AGENTIC_SLOT`; or set `gates.slots`",
                counted(most, "tree")
            )),
        }
    }

    /// Runs each of the commands that check a task's own criteria, among what `gates` build. What they change is dropped.
    pub async fn run_commands(
        &mut self,
        candidate: &Candidate,
        gates: &[Gate],
        commands: &[Gate],
    ) -> Result<Vec<CommandRun>> {
        if commands.is_empty() {
            return Ok(Vec::new());
        }
        let (runner, session) = (self.runner, self.runner.session());
        let circumstances = runner.tonights(&candidate.tree).await?;
        let turn = runner.slot_for(&circumstances.tree, false).await;
        let visit = Visit::new(turn.number, candidate, &self.scope, GateSubject::Task);
        let run_each = async |checkout: &mut GateCheckout| {
            if checkout.built_from.take().as_ref() != Some(&circumstances.tree) {
                runner.run_gates(checkout, &visit, gates).await?;
            }
            let folder = checkout.folder(&runner.checkout, &visit);
            let mut runs = Vec::new();
            for command in commands {
                runs.push(folder.run(session, command).await?);
            }
            Ok(runs)
        };
        let mut runs = Vec::new();
        if let Some(tree) = &mut self.borrowed {
            for command in commands {
                runs.extend(tree.run(&candidate.tree, std::slice::from_ref(command), GateSubject::Task).await?.runs);
            }
        } else {
            let not_made = |failure: GateFailure| vec![CommandRun::not_made(failure.transcript()); commands.len()];
            runs = runner.visit(&visit, run_each).await?.unwrap_or_else(not_made);
        }
        let verdict = Verdict { runs, ..Verdict::default() };
        runner.remember(commands, &circumstances, &verdict);
        Ok(verdict.runs)
    }
}
