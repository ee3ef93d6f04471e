//! The land step: from work in hand to one commit on the branch. Under verification, that is the tree that passed.

mod admission;
mod announcing;
mod commit;
mod conflict;
mod inert;
mod inspection;
pub mod message;
mod order;
mod project_style;
mod publishing;
mod queue;
pub mod rewording;
mod spacing;
mod speculation;
mod window;

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use anyhow::Result;
use serde::Serialize;

use self::admission::{Admission, Admitted, Obstacle};
use self::commit::{Commit, CommitOutcome, Committer};
use self::conflict::Conflicts;
use self::message::Message;
use self::publishing::Published;
use self::queue::MergeQueue;
use self::speculation::{Front, Speculation};
use self::window::WorkKind;
use super::checkout::bookkeeping::Rewrite;
use super::checkout::fast_forward::Moved;
use super::checkout::remote::OnRefusal;
use super::gate::Gate;
use super::gate::runner::GateRunner;
use super::judge::proof::{self, ProofMemory};
use super::judge::rejection::Rejection;
use super::workspace::{Home, Origin, Workspace, lifecycle, private, reconcile, rollback};
use crate::kernel::workspace::draft;

pub struct Landing<'a> {
    /// What a verified commit must pass. One that completes no task and has only bookkeeping needs none of them.
    pub gates: &'a [Gate],
    /// It is asked at the last moment, since a subject may hold a running number.
    pub message: &'a dyn Fn() -> Message,
    pub rewrite: Rewrite<'a>,
    /// How many tasks this completes.
    pub tasks: u64,
    /// Whether the work is still wanted once the branch has moved. If not, that counts as a conflict.
    pub may_be_merged: bool,
    pub on_refused_push: OnRefusal,
}

impl<'a> Landing<'a> {
    /// A landing that completes no task, and takes the bookkeeping as it stands.
    pub fn new(gates: &'a [Gate], message: &'a dyn Fn() -> Message) -> Self {
        let rewrite = &|_: &str, text: &str| text.to_owned();
        Self { gates, message, rewrite, tasks: 0, may_be_merged: true, on_refused_push: OnRefusal::WaitOut }
    }
}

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

enum Attempt {
    Landed,
    Stopped(Obstacle),
    /// A hook changed the files, or someone else moved the branch first.
    Again,
}

pub struct Lander {
    runner: Rc<GateRunner>,
    queue: MergeQueue,
    conflicts: Conflicts,
    proof_memory: ProofMemory,
    /// The steps of the work that the gates have sent back.
    were_red: RefCell<HashSet<String>>,
}

impl Lander {
    pub fn new(runner: Rc<GateRunner>) -> Self {
        let queue = MergeQueue::new(runner.session().settings.parallel.slots);
        Self {
            runner,
            queue,
            conflicts: Conflicts::default(),
            proof_memory: ProofMemory::default(),
            were_red: RefCell::default(),
        }
    }

    /// How many tasks may be in hand at once, by how often their conflicts have needed a fixer.
    pub fn most_in_hand(&self) -> usize {
        self.conflicts.spacing.borrow().limit()
    }

    /// Gives up whatever this workspace has to itself after a conflict.
    pub fn release(&self, workspace: &Workspace) {
        self.queue.release(&workspace.git.directory);
        self.conflicts.release(&workspace.git.directory);
    }

    /// Gates the work, commits it and moves the branch.
    ///
    /// Safe to repeat: the step's trailer shows when an earlier process got that far.
    pub async fn land(&self, workspace: &mut Workspace, landing: &Landing<'_>) -> Result<LandingOutcome> {
        if let Origin::Landed(commit) = workspace.origin.clone() {
            workspace.origin = Origin::Adopted;
            announcing::announce_earlier(workspace, landing.tasks, &commit)?;
            if landing.tasks > 0 {
                draft::discard(workspace).await?;
            }
            return Ok(LandingOutcome::Landed);
        }
        let mut admission = Admission::new(&self.runner, &self.proof_memory, workspace, landing.gates);
        let session = workspace.checkout.session.clone();
        let signer = rewording::signer(&session.repository.git, &session.settings).await?;
        let message =
            || Message { signer: signer.clone(), ..(landing.message)().inert(&session.settings.commits.prefix) };
        let mut committer = Committer::new(&message, landing.rewrite);
        loop {
            let needs_gates = landing.tasks > 0 || reconcile::has_work(workspace).await?;
            let gates = if needs_gates { landing.gates } else { &[] };
            let attempt = match workspace.home {
                Home::InPlace(_) => {
                    self.land_in_place(workspace, landing, gates, &mut admission, &mut committer).await?
                }
                Home::Private(_) => {
                    self.land_through_queue(workspace, landing, gates, &mut admission, &mut committer).await?
                }
            };
            let outcome = match attempt {
                Attempt::Again => continue,
                Attempt::Landed => LandingOutcome::Landed,
                Attempt::Stopped(Obstacle::Rejected(rejection)) => LandingOutcome::Rejected(rejection),
                Attempt::Stopped(Obstacle::Doubted(doubt)) => match proof::review::ask(workspace, &doubt).await? {
                    Some(rejection) => LandingOutcome::Rejected(rejection),
                    None => continue,
                },
            };
            if landing.tasks > 0 && matches!(outcome, LandingOutcome::Landed) {
                self.conflicts.note_landing(workspace);
                draft::discard(workspace).await?;
            }
            self.release(workspace);
            return Ok(outcome);
        }
    }

    async fn land_in_place(
        &self,
        workspace: &mut Workspace,
        landing: &Landing<'_>,
        gates: &[Gate],
        admission: &mut Admission<'_>,
        committer: &mut Committer<'_>,
    ) -> Result<Attempt> {
        let judged = match admission.admit(workspace, gates).await? {
            Admitted::Yes(key) => key,
            Admitted::No(obstacle) => return Ok(Attempt::Stopped(obstacle)),
        };
        match committer.commit(workspace, judged).await? {
            CommitOutcome::Made(commit) => landed(workspace, landing, Some(&commit)),
            CommitOutcome::NotNeeded => landed(workspace, landing, None),
            CommitOutcome::Reformatted => Ok(Attempt::Again),
            CommitOutcome::Refused(output) => Ok(rejected(Rejection::Refused(output))),
        }
    }

    async fn land_through_queue(
        &self,
        workspace: &mut Workspace,
        landing: &Landing<'_>,
        gates: &[Gate],
        admission: &mut Admission<'_>,
        committer: &mut Committer<'_>,
    ) -> Result<Attempt> {
        if !landing.may_be_merged && workspace.checkout.branch.tip().await? != workspace.assignment.base {
            return Ok(rejected(Rejection::Conflict("the branch has moved".into())));
        }
        workspace.seat.leave();
        if let Some(obstacle) = admission.prepare(workspace, gates).await? {
            return Ok(Attempt::Stopped(obstacle));
        }
        let step = workspace.assignment.step.clone();
        let kind = if self.were_red.borrow_mut().remove(&step) { WorkKind::Repaired } else { WorkKind::New };
        let ticket = match Speculation::new(&self.queue, &self.runner, workspace, gates, kind).reach_front().await? {
            Front::Reached(ticket) => ticket,
            Front::Rejected(rejection) => {
                if let Rejection::Red(_) = rejection {
                    self.were_red.borrow_mut().insert(step);
                }
                return Ok(rejected(rejection));
            }
        };
        // The pass is remembered, so this runs the gates again only if they have rewritten something.
        let judged = match admission.admit(workspace, gates).await? {
            Admitted::Yes(key) => key,
            Admitted::No(obstacle) => return Ok(Attempt::Stopped(obstacle)),
        };
        let commit = match committer.commit(workspace, judged).await? {
            CommitOutcome::Made(commit) => Some(commit),
            CommitOutcome::NotNeeded => None,
            CommitOutcome::Reformatted => return Ok(Attempt::Again),
            CommitOutcome::Refused(output) => return Ok(rejected(Rejection::Refused(output))),
        };
        let published =
            publishing::publish(workspace, commit.as_ref(), landing.rewrite, landing.on_refused_push).await?;
        let attempt = match published {
            Published::Moved(Moved::Yes) => {
                ticket.landed();
                return landed(workspace, landing, commit.as_ref());
            }
            Published::Moved(Moved::Overtaken) => Attempt::Again,
            Published::Moved(Moved::Blocked(paths)) => rejected(Rejection::UserFiles(paths)),
            Published::Refused(output) => rejected(Rejection::Unpushed(output)),
        };
        private::point_at(workspace, &workspace.assignment.base.clone())?;
        Ok(attempt)
    }

    /// After a conflict, has the fixer merge the work onto the tip of the branch. Says whether it has.
    ///
    /// The result is new work, which the caller must have judged again. If the fixer has a question instead, that is
    /// among the assignment's remarks.
    pub async fn resolve(&self, workspace: &mut Workspace, redo: Redo, role_prompt: Option<&str>) -> Result<bool> {
        workspace.info("the work conflicts with what landed first; the fixer is to resolve that");
        if self.conflicts.spacing.borrow_mut().note_conflict() {
            workspace.session().warn("conflicts keep needing a fixer, so for now tasks start one after another");
        }
        workspace.seat.leave();
        let paths = conflict::shared_paths(workspace).await?;
        self.conflicts.claim(&workspace.git.directory, paths).await;
        if redo == Redo::Alone {
            self.queue.reserve(&workspace.git.directory).await;
        }
        conflict::resolve(&self.conflicts, workspace, role_prompt).await
    }

    /// After a conflict that was not resolved, parks the work and moves to the tip of the branch. Returns the stage to go on with.
    ///
    /// `restart` makes that stage from a sentence on where the work went. It is recorded first, so that a crash
    /// cannot land an empty tree.
    pub async fn begin_again<S: Serialize>(
        &self,
        workspace: &mut Workspace,
        redo: Redo,
        restart: impl FnOnce(&str) -> S,
    ) -> Result<S> {
        let parked = rollback::park(workspace, "conflict").await?;
        let whereabouts = parked.map(|parked| format!("You can read it with `git show {}`.", parked.reference));
        let stage = restart(&whereabouts.unwrap_or_default());
        workspace.keep_stage(&stage)?;
        if redo == Redo::Alone {
            rollback::restore(workspace).await?;
            workspace.seat.leave();
            self.queue.reserve(&workspace.git.directory).await;
        }
        lifecycle::start_over(workspace).await?;
        Ok(stage)
    }
}

fn rejected(rejection: Rejection) -> Attempt {
    Attempt::Stopped(Obstacle::Rejected(rejection))
}

fn landed(workspace: &mut Workspace, landing: &Landing<'_>, commit: Option<&Commit>) -> Result<Attempt> {
    announcing::announce(workspace, landing.tasks, commit)?;
    Ok(Attempt::Landed)
}
