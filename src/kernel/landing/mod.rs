//! The land step: from work in hand to one commit on the branch. Under verification, that is the tree that passed.

mod announcing;
mod borrowed;
mod commit;
mod conflict;
pub mod joining;
pub mod message;
mod project_style;
mod publishing;
mod queued;
mod recording;
pub mod rewording;
mod sealed;

use std::rc::Rc;

use anyhow::Result;
use serde::Serialize;

pub use self::commit::Landing;
use self::commit::{Committer, Landed};
use self::conflict::LandedTasks;
pub use self::conflict::Resolution;
use self::message::Message;
use self::queued::{Passage, Progress};
use super::gate::runner::GateRunner;
use super::judge::proof::{self, Obstacle, ProofMemory, Prover};
use super::judge::rejection::Rejection;
use super::workspace::{Origin, Workspace, lifecycle, ready_made, rollback, sealing};
use crate::git::signing::CommitRules;

#[must_use]
pub enum LandingOutcome {
    /// The work is on the branch, or there was nothing to commit.
    Landed,
    Rejected(Rejection),
}

/// Whether work that is resolved or done again after a conflict may meet another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Redo {
    BesideOthers,
    /// Nobody else lands anything until this work has.
    Alone,
}

pub struct Lander {
    runner: Rc<GateRunner>,
    rules: CommitRules,
    /// The name and address to sign off with, if the settings ask for that.
    signer: Option<String>,
    landed: LandedTasks,
    proof_memory: ProofMemory,
}

impl Lander {
    pub async fn new(runner: Rc<GateRunner>) -> Result<Self> {
        let git = runner.checkout.git();
        let (rules, signer) =
            tokio::try_join!(CommitRules::read(git), rewording::signer(git, &runner.session().settings))?;
        Ok(Self { runner, rules, signer, landed: LandedTasks::default(), proof_memory: ProofMemory::default() })
    }

    /// Gates the work, commits it and moves the branch.
    ///
    /// Safe to repeat: the step's trailer shows when an earlier process got that far.
    pub async fn land(&self, workspace: &mut Workspace, landing: &Landing<'_>) -> Result<LandingOutcome> {
        let outcome = if let Origin::Landed(commit) = workspace.origin.clone() {
            workspace.origin = Origin::Adopted;
            let task = Some(workspace.task()).filter(|_| landing.tasks > 0);
            recording::landed(workspace, task, Some(&commit.id), landing.rewrite).await?;
            announcing::announce_earlier(workspace, landing.tasks, &commit)?;
            lifecycle::note_landed(workspace, &commit.id).await?;
            LandingOutcome::Landed
        } else {
            self.land_anew(workspace, landing).await?
        };
        workspace.record.resolution = None;
        if landing.tasks > 0 && matches!(outcome, LandingOutcome::Landed) {
            self.landed.note(workspace);
            ready_made::discard_drafts(workspace).await?;
        }
        Ok(outcome)
    }

    async fn land_anew(&self, workspace: &mut Workspace, landing: &Landing<'_>) -> Result<LandingOutcome> {
        let settings = &self.runner.session().settings;
        let is_graded = workspace.assignment.is_verified && settings.verify.grades_commits();
        let mut prover = is_graded.then(|| Prover::new(&self.proof_memory, landing.gates));
        let message = || Message { signer: self.signer.clone(), ..(landing.message)().inert(&settings.commits.prefix) };
        let mut committer = Committer::new(&message, landing.rewrite);
        loop {
            let (prover, committer) = (prover.as_mut(), &mut committer);
            let ending = if workspace.is_private() {
                let (runner, rules, progress) =
                    (&*self.runner, self.rules, Progress::of(sealing::seal(workspace).await?.tree));
                Passage { runner, rules, landing, workspace, prover, committer, progress }.go().await?
            } else {
                borrowed::land(&self.runner, workspace, landing, prover, committer).await?
            };
            let rejection = match ending {
                Ok(Landed { commit, tip }) => {
                    announcing::announce(workspace, landing.tasks, commit.as_ref())?;
                    lifecycle::note_landed(workspace, &tip).await?;
                    return Ok(LandingOutcome::Landed);
                }
                Err(Obstacle::Rejected(rejection)) => Some(rejection),
                Err(Obstacle::Doubted(doubt)) => proof::review::ask(workspace, &doubt).await?,
            };
            if let Some(rejection) = rejection {
                return Ok(LandingOutcome::Rejected(rejection));
            }
        }
    }

    /// After a conflict, has the fixer merge the work onto the tip of the branch. If that fails, the task begins again.
    ///
    /// `restart` changes the task's `stage` for that, given a sentence on where the work went.
    pub async fn resolve<S: Serialize>(
        &self,
        workspace: &mut Workspace,
        redo: Redo,
        role_prompt: Option<&str>,
        stage: &mut S,
        restart: impl FnOnce(&mut S, &str),
    ) -> Result<Resolution> {
        workspace.info("the work conflicts with what landed first; the fixer is to resolve that");
        conflict::take_turn(workspace, redo == Redo::Alone).await?;
        if let Some(resolution) = conflict::resolve(&self.landed, workspace, role_prompt).await? {
            return Ok(resolution);
        }
        let parked = rollback::park(workspace, "conflict").await?;
        restart(stage, &parked.map_or(String::new(), |it| format!("You can read it with `git show {}`.", it.commit())));
        // This is recorded first, so that a crash cannot land an empty tree.
        workspace.keep_stage(stage)?;
        lifecycle::start_over(workspace).await?;
        Ok(Resolution::BegunAgain)
    }
}
