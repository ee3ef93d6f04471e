//! Does the steps that the merge queue orders for one piece of sealed work. No step needs a workspace.

use anyhow::{Context, Result, bail};

use super::commit::{Committer, Landed, Landing};
use super::publishing::{self, Published};
use super::recording;
use super::sealed::{Attempt, Outcome};
use crate::formats::plain_text::listed;
use crate::git::Replayed;
use crate::git::signing::CommitRules;
use crate::kernel::checkout::fast_forward::{FastForward, Moved};
use crate::kernel::gate::Gate;
use crate::kernel::gate::judging::{Gates, Passed, Request};
use crate::kernel::gate::runner::{Candidate, GateRunner};
use crate::kernel::judge::check::{self, Checked};
use crate::kernel::judge::proof::{Obstacle, Prover, Subject};
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::night::blame::Risk;
use crate::kernel::night::coordinator::{self, CalledOff};
use crate::kernel::night::{Arrival, Report, Step};
use crate::kernel::workspace::sealing::seal;
use crate::kernel::workspace::{Workspace, lifecycle, private};
use crate::model::event::GateSubject;
use crate::model::ids::{TreeId, Treeish};

/// `git gc --prune=now` deletes a merged tree, which no ref holds. It is merged again this many times.
const MOST_LOSSES: u32 = 20;

pub(super) struct Passage<'a, 'l> {
    pub runner: &'a GateRunner,
    pub rules: CommitRules,
    pub landing: &'a Landing<'l>,
    pub workspace: &'a mut Workspace,
    pub prover: Option<&'a mut Prover<'l>>,
    pub committer: &'a mut Committer<'l>,
    pub progress: Progress,
}

pub(super) struct Progress {
    /// The tree that the work was last merged onto, the result, and what has been made of that since.
    onto: TreeId,
    merged: TreeId,
    tree: TreeId,
    joined: Vec<String>,
    passed: Option<Passed>,
    losses: u32,
    /// How the passage ends, unless the queue has another step.
    ending: Option<Result<Landed, Obstacle>>,
}

impl Progress {
    pub fn of(tree: TreeId) -> Self {
        let (onto, merged) = (tree.clone(), tree.clone());
        Self { onto, merged, tree, joined: Vec::new(), passed: None, losses: 0, ending: None }
    }
}

impl Passage<'_, '_> {
    pub async fn go(mut self) -> Result<Result<Landed, Obstacle>> {
        if let Some(rejection) = check::policy_violation(self.workspace).await? {
            return Ok(Err(Obstacle::Rejected(rejection)));
        }
        private::release(self.workspace).await?;
        let arrival = Arrival {
            has_gates: !self.gates().await?.is_empty(),
            is_repaired: self.workspace.record.failures > 0,
            is_resolution: self.workspace.record.resolution.is_some(),
        };
        let coordinator = &self.runner.checkout.coordinator;
        coordinator.land(arrival, async |step, queued| self.perform_unless_lost(step, queued).await).await?;
        self.progress.ending.context("the work left the queue for no reason")
    }

    /// A landing that completes no task and has only bookkeeping needs none.
    async fn gates(&mut self) -> Result<Vec<Gate>> {
        let is_rewritten = self.progress.tree != self.progress.merged;
        let needs_gates = self.landing.tasks > 0 || is_rewritten || !seal(self.workspace).await?.is_empty();
        Ok(if needs_gates { self.landing.gates.to_vec() } else { Vec::new() })
    }

    async fn perform_unless_lost(&mut self, step: Step, queued: &coordinator::Request) -> Result<Report> {
        self.runner.session().host().interrupt.check()?;
        let is_in_line = !matches!(step, Step::Check { .. });
        let error = match self.perform(step, queued).await {
            Err(error) if is_in_line && !error.is::<CalledOff>() && self.progress.losses < MOST_LOSSES => error,
            report => return report,
        };
        self.progress.losses += 1;
        let git = self.runner.checkout.git();
        let is_lost =
            !git.has_whole_tree(&self.progress.onto).await? || !git.has_whole_tree(&self.progress.tree).await?;
        if is_lost { Ok(Report::Overtaken) } else { Err(error) }
    }

    async fn perform(&mut self, step: Step, queued: &coordinator::Request) -> Result<Report> {
        let mut gates = Gates { queued: Some(queued), ..Gates::in_checkouts(self.runner, self.workspace.scope()) };
        match step {
            Step::Merge(ahead) => self.merge(ahead).await,
            Step::Gate => self.gate(&mut gates).await,
            Step::Prove => self.prove(&mut gates).await,
            Step::Commit => self.commit().await,
            Step::Check { on_tip } => self.check(on_tip).await,
            Step::Wait | Step::Leave => bail!("{step:?} is no step to perform"),
        }
    }

    fn reject(&mut self, rejection: Rejection, report: Report) -> Result<Report> {
        self.progress.ending = Some(Err(Obstacle::Rejected(rejection)));
        Ok(report)
    }

    fn go_on_with(&mut self, tree: TreeId) -> Result<Report> {
        self.progress.tree = tree.clone();
        Ok(Report::Merged(tree))
    }

    async fn merge(&mut self, ahead: Option<TreeId>) -> Result<Report> {
        let checkout = &self.runner.checkout;
        let work = seal(self.workspace).await?;
        let tip = checkout.branch.tip().await?;
        if !self.landing.may_be_merged && (ahead.is_some() || tip != work.base) {
            return self.reject(Rejection::Conflict("the branch has moved".into()), Report::Conflicted);
        }
        self.progress.onto = if let Some(ahead) = ahead { ahead } else { checkout.git().tree_of(&tip).await? };
        self.progress.tree = work.tree.clone();
        match work.merge_onto(checkout, &self.progress.onto).await? {
            Replayed::Clean { tree, joined } => {
                (self.progress.merged, self.progress.joined) = (tree.clone(), joined);
                self.go_on_with(tree)
            }
            Replayed::Conflicted(paths) => {
                self.reject(Rejection::Conflict(format!("Both have changed {}.", listed(paths))), Report::Conflicted)
            }
        }
    }

    async fn gate(&mut self, gates: &mut Gates<'_>) -> Result<Report> {
        let due = self.gates().await?;
        let candidate =
            Candidate { parent: self.workspace.assignment.base.clone(), tree: self.progress.tree.clone().into() };
        self.progress.passed = gates.pass(&candidate, Request::new(&due, GateSubject::Task, Risk::Little)).await?.ok();
        match &self.progress.passed {
            Some(passed) if *passed.tree() != self.progress.tree => self.go_on_with(passed.tree().clone()),
            passed => Ok(Report::Verdict { passed: passed.is_some() }),
        }
    }

    async fn check(&mut self, on_tip: bool) -> Result<Report> {
        if on_tip {
            lifecycle::rebase(self.workspace).await?;
        }
        // A hook's changes are part of the work from here on, or they would be made and found red again and again.
        let Progress { merged, tree, .. } = &self.progress;
        if on_tip && tree != merged {
            let (work, git) = (seal(self.workspace).await?, self.runner.checkout.git());
            if let Replayed::Clean { tree, .. } = git.replay(merged, tree, &work.tree, &[]).await? {
                lifecycle::replace_work(self.workspace, &work.base, &tree).await?;
            }
        }
        let gates = self.gates().await?;
        match check::check(self.runner, self.workspace, &gates).await? {
            Checked::Passed(_) => Ok(Report::Verdict { passed: true }),
            Checked::Rejected(rejection) => self.reject(rejection, Report::Verdict { passed: false }),
        }
    }

    async fn prove(&mut self, gates: &mut Gates<'_>) -> Result<Report> {
        let Progress { onto, merged, tree, passed, .. } = &self.progress;
        if tree != merged
            && let Some(rejection) = check::violation_in(&self.runner.checkout, merged, tree).await?
        {
            return self.reject(rejection, Report::Stopped);
        }
        let assignment = &mut self.workspace.assignment;
        assignment.proof = None;
        let Some((prover, passed)) = self.prover.as_mut().zip(passed.as_ref()) else { return Ok(Report::Proved) };
        let subject = Subject { base: &assignment.base, parent: onto, passed, approved: &assignment.approved };
        match prover.examine(gates, &subject).await? {
            Ok(proof) => assignment.proof = Some(proof),
            Err(obstacle) => self.progress.ending = Some(Err(obstacle)),
        }
        Ok(if assignment.proof.is_some() { Report::Proved } else { Report::Stopped })
    }

    async fn commit(&mut self) -> Result<Report> {
        let checkout = &self.runner.checkout;
        // The user or another machine may have committed meanwhile.
        let tip = checkout.branch.tip().await?;
        let tips_key = checkout.key_of(&tip.tree()).await?;
        let is_as_merged = tips_key == checkout.key_of(&self.progress.onto).await?;
        if !is_as_merged || (!self.landing.may_be_merged && tip != self.workspace.assignment.base) {
            return Ok(Report::Overtaken);
        }
        let passed = self.progress.passed.clone().context("the work has not passed")?;
        self.workspace.assignment.judged = Some(passed.key().clone());
        self.workspace.save()?;
        let was_checked_out = checkout.branch.is_checked_out().await?;
        let task = Some(self.workspace.task().clone()).filter(|_| self.landing.tasks > 0);
        let has_work = tips_key != *passed.key();
        let closing = recording::closing(self.workspace, task.as_ref(), has_work).await?;
        let edits = self.committer.edits(self.workspace, &tip, closing).await?;
        let Self { runner, rules, .. } = *self;
        let attempt = Attempt { runner, rules, workspace: self.workspace, parent: &tip, edits: &edits, has_work };
        let commit = match attempt.commit(self.committer, &passed).await? {
            Outcome::Done(commit) => commit,
            Outcome::Rejected(rejection) => return self.reject(rejection, Report::Stopped),
            Outcome::Reformatted(tree) if checkout.key_of(&tree).await? == *passed.key() => {
                return Box::pin(self.commit()).await;
            }
            Outcome::Reformatted(tree) => return self.go_on_with(self.without_bookkeeping(&tree).await?),
        };
        let rewrite = |path: &str, text: &str| self.committer.rewrite(path, text);
        let landed = Landed::new(commit, &tip);
        if landed.commit.is_none() {
            // Git may ignore the backlog, and then only the user's copy changes.
            for path in checkout.bookkeeping.paths.iter().filter(|it| checkout.bookkeeping.recorded(it).is_none()) {
                checkout.bookkeeping.edit(path, |text| rewrite(path, text)).await?;
            }
        } else {
            let plan = FastForward { from: &tip, to: &landed.tip, edits: &edits, rewrite: &rewrite, was_checked_out };
            match publishing::publish(self.runner, &plan, self.landing.on_refused_push).await? {
                Published::Moved(Moved::Yes) => {}
                Published::Moved(Moved::Overtaken) => return Ok(Report::Overtaken),
                Published::Moved(Moved::Blocked(paths)) => {
                    return self.reject(Rejection::UserFiles(paths), Report::Stopped);
                }
                Published::Refused(output) => return self.reject(Rejection::Unpushed(output), Report::Stopped),
            }
        }
        recording::landed(self.workspace, task.as_ref(), has_work.then_some(&landed.tip), &rewrite).await?;
        lifecycle::tell_of_joined(self.workspace, &self.progress.joined);
        self.progress.ending = Some(Ok(landed));
        Ok(Report::Landed)
    }

    /// `tree` with the bookkeeping that the merged work had.
    async fn without_bookkeeping(&self, tree: &Treeish) -> Result<TreeId> {
        let checkout = &self.runner.checkout;
        let mut entries = Vec::new();
        for path in &checkout.bookkeeping.committed {
            entries.push((path.clone(), checkout.git().version_in(&self.progress.merged, path).await?));
        }
        checkout.git().tree_with_entries(tree, &entries).await
    }
}
