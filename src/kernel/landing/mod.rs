//! The land step: from work in hand to one commit on the branch. Under verification, that is the tree that passed.

mod commit;
mod inspection;
mod message;
mod order;
mod publishing;
pub mod queue;
mod speculation;

use std::rc::Rc;

use anyhow::Result;
use serde::Serialize;

use self::commit::{Commit, CommitOutcome, Committer};
use self::queue::MergeQueue;
use self::speculation::Front;
use super::checkout::bookkeeping::Rewrite;
use super::checkout::fast_forward::Moved;
use super::gate::Gate;
use super::gate::runner::GateRunner;
use super::judge::check::{self, Checked};
use super::judge::rejection::Rejection;
use super::workspace::{Home, Origin, Workspace, lifecycle, private, reconcile, rollback};
use crate::git::StepCommit;
use crate::model::event::Event;
use crate::model::ids::TreeKey;

pub struct Landing<'a> {
    /// What a verified commit must pass. One that completes no task and has only bookkeeping needs none of them.
    pub gates: &'a [Gate],
    /// It is asked at the last moment, since a subject may hold a running number.
    pub message: &'a dyn Fn() -> String,
    pub rewrite: Rewrite<'a>,
    /// How many tasks this completes.
    pub tasks: u64,
}

impl<'a> Landing<'a> {
    /// A landing that completes no task, and takes the bookkeeping as it stands.
    pub fn new(gates: &'a [Gate], message: &'a dyn Fn() -> String) -> Self {
        Self { gates, message, rewrite: &|_, text| text.to_owned(), tasks: 0 }
    }
}

#[must_use]
pub enum LandingOutcome {
    /// The work is on the branch, or there was nothing to commit.
    Landed,
    Rejected(Rejection),
}

/// Whether work that is done again after a conflict may meet another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Redo {
    BesideOthers,
    /// Nobody else lands anything until this work has.
    Alone,
}

enum Attempt {
    Ended(LandingOutcome),
    /// A hook changed the files, or someone else moved the branch first.
    Again,
}

pub struct Lander {
    runner: Rc<GateRunner>,
    pub queue: MergeQueue,
}

impl Lander {
    pub fn new(runner: Rc<GateRunner>) -> Self {
        Self { runner, queue: MergeQueue::default() }
    }

    /// Gates the work, commits it and moves the branch.
    ///
    /// Safe to repeat: the step's trailer shows when an earlier process got that far.
    pub async fn land(&self, workspace: &mut Workspace, landing: &Landing<'_>) -> Result<LandingOutcome> {
        if let Origin::Landed(commit) = workspace.origin.clone() {
            workspace.origin = Origin::Adopted;
            announce_earlier(workspace, landing, &commit)?;
            return Ok(LandingOutcome::Landed);
        }
        let mut committer = Committer::new(landing.message, landing.rewrite);
        loop {
            let needs_gates = landing.tasks > 0 || reconcile::has_work(workspace).await?;
            let gates = if needs_gates { landing.gates } else { &[] };
            let attempt = match workspace.home {
                Home::InPlace(_) => self.land_in_place(workspace, landing, gates, &mut committer).await?,
                Home::Private(_) => self.land_through_queue(workspace, landing, gates, &mut committer).await?,
            };
            if let Attempt::Ended(outcome) = attempt {
                return Ok(outcome);
            }
        }
    }

    async fn land_in_place(
        &self,
        workspace: &mut Workspace,
        landing: &Landing<'_>,
        gates: &[Gate],
        committer: &mut Committer<'_>,
    ) -> Result<Attempt> {
        let judged = match self.check(workspace, gates).await? {
            Checked::Passed(key) => key,
            Checked::Rejected(rejection) => return Ok(rejected(rejection)),
        };
        match committer.commit(workspace, judged).await? {
            CommitOutcome::Made(commit) => announce(workspace, landing, Some(&commit)),
            CommitOutcome::NotNeeded => announce(workspace, landing, None),
            CommitOutcome::Reformatted => Ok(Attempt::Again),
            CommitOutcome::Refused(output) => Ok(rejected(Rejection::Refused(output))),
        }
    }

    async fn land_through_queue(
        &self,
        workspace: &mut Workspace,
        landing: &Landing<'_>,
        gates: &[Gate],
        committer: &mut Committer<'_>,
    ) -> Result<Attempt> {
        let ticket = match speculation::reach_front(&self.queue, &self.runner, workspace, gates).await? {
            Front::Reached(ticket) => ticket,
            Front::Rejected(rejection) => return Ok(rejected(rejection)),
        };
        // The pass is remembered, so this runs the gates again only if they have rewritten something.
        let judged = match self.check(workspace, gates).await? {
            Checked::Passed(key) => key,
            Checked::Rejected(rejection) => return Ok(rejected(rejection)),
        };
        let commit = match committer.commit(workspace, judged).await? {
            CommitOutcome::Made(commit) => Some(commit),
            CommitOutcome::NotNeeded => None,
            CommitOutcome::Reformatted => return Ok(Attempt::Again),
            CommitOutcome::Refused(output) => return Ok(rejected(Rejection::Refused(output))),
        };
        let attempt = match publishing::publish(workspace, commit.as_ref(), landing.rewrite).await? {
            Moved::Yes => {
                ticket.landed();
                return announce(workspace, landing, commit.as_ref());
            }
            Moved::Overtaken => Attempt::Again,
            Moved::Blocked(paths) => rejected(Rejection::UserFiles(paths)),
        };
        private::point_at(workspace, &workspace.assignment.base.clone())?;
        Ok(attempt)
    }

    /// Work that is not verified passes with no key, unless it needs a file of the user's.
    async fn check(&self, workspace: &mut Workspace, gates: &[Gate]) -> Result<Checked> {
        if workspace.assignment.is_verified {
            return check::check(&self.runner, workspace, gates).await;
        }
        Ok(check::needed_user_files(workspace).map_or(Checked::Passed(TreeKey::default()), Checked::Rejected))
    }

    /// After a conflict, parks the work and moves to the tip of the branch. Returns the stage to go on with.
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
            self.queue.reserve(workspace.worker).await;
        }
        lifecycle::start_over(workspace).await?;
        Ok(stage)
    }
}

fn rejected(rejection: Rejection) -> Attempt {
    Attempt::Ended(LandingOutcome::Rejected(rejection))
}

fn announce(workspace: &mut Workspace, landing: &Landing<'_>, commit: Option<&Commit>) -> Result<Attempt> {
    if let Some(commit) = commit.filter(|commit| commit.has_work) {
        owe_closing_check(workspace, &commit.step)?;
    }
    let is_counted_now = count_tasks(workspace, landing)?;
    if let Some(commit) = commit {
        announce_commit(workspace, &commit.step);
    }
    if is_counted_now {
        announce_tasks(workspace);
    }
    Ok(Attempt::Ended(LandingOutcome::Landed))
}

/// The process that made the commit may have counted and announced it too.
fn announce_earlier(workspace: &mut Workspace, landing: &Landing<'_>, commit: &StepCommit) -> Result<()> {
    if count_tasks(workspace, landing)? {
        owe_closing_check(workspace, commit)?;
        announce_commit(workspace, commit);
        announce_tasks(workspace);
    }
    Ok(())
}

fn owe_closing_check(workspace: &Workspace, commit: &StepCommit) -> Result<()> {
    if !workspace.assignment.is_verified {
        return Ok(());
    }
    workspace.session().update(|checkpoint| checkpoint.ledger.unchecked = Some(commit.id.clone()))
}

fn count_tasks(workspace: &Workspace, landing: &Landing<'_>) -> Result<bool> {
    Ok(landing.tasks > 0 && workspace.count_once(|ledger| ledger.tasks_done += landing.tasks)?)
}

fn announce_commit(workspace: &mut Workspace, commit: &StepCommit) {
    workspace.emit(Event::Committed { commit: commit.id.to_string(), subject: commit.subject.clone() });
    workspace.assignment.base = commit.id.clone();
}

fn announce_tasks(workspace: &Workspace) {
    let tasks_done = workspace.session().ledger().tasks_done;
    workspace.emit(Event::TaskDone { tasks_done });
}
