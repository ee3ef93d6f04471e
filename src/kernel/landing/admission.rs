//! All that work must pass before it is committed: the checks, and then the proof.

use anyhow::Result;

use crate::kernel::gate::Gate;
use crate::kernel::gate::runner::GateRunner;
use crate::kernel::judge::check::{self, Checked};
use crate::kernel::judge::proof::{Doubt, Examined, ProofMemory, Prover};
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::workspace::{Workspace, lifecycle};
use crate::model::ids::TreeKey;

/// Why work may not be committed as it stands.
pub(super) enum Obstacle {
    Rejected(Rejection),
    /// A reviewer must be asked first.
    Doubted(Doubt),
}

pub(super) enum Admitted {
    /// It holds the key of the tree that passed, which is staged. Its proof is in the assignment.
    Yes(TreeKey),
    No(Obstacle),
}

pub(super) struct Admission<'a> {
    runner: &'a GateRunner,
    /// There is none for work that gets no grade.
    prover: Option<Prover<'a>>,
}

impl<'a> Admission<'a> {
    pub fn new(runner: &'a GateRunner, memory: &'a ProofMemory, workspace: &Workspace, gates: &[Gate]) -> Self {
        let is_graded = workspace.assignment.is_verified && runner.session().settings.verify.grades_commits();
        Self { runner, prover: is_graded.then(|| Prover::new(runner, memory, gates)) }
    }

    /// Work that is not verified passes with no key, unless it needs a file of the user's or adds a secret.
    pub async fn admit(&mut self, workspace: &mut Workspace, gates: &[Gate]) -> Result<Admitted> {
        workspace.assignment.proof = None;
        if !workspace.assignment.is_verified {
            return Ok(match check::unverified_violation(workspace).await? {
                Some(rejection) => Admitted::No(Obstacle::Rejected(rejection)),
                None => Admitted::Yes(TreeKey::default()),
            });
        }
        loop {
            let (tree, key) = match check::check(self.runner, workspace, gates).await? {
                Checked::Passed { tree, key } => (tree, key),
                Checked::Rejected(rejection) => return Ok(Admitted::No(Obstacle::Rejected(rejection))),
            };
            let Some(prover) = &mut self.prover else { return Ok(Admitted::Yes(key)) };
            match prover.examine(workspace, tree).await? {
                // The user may have committed meanwhile. All runs are remembered, so the next round is quick.
                Examined::Graded(_) if prover.has_gated() => {}
                Examined::Graded(proof) => {
                    workspace.assignment.proof = Some(proof);
                    return Ok(Admitted::Yes(key));
                }
                Examined::Doubted(doubt) => return Ok(Admitted::No(Obstacle::Doubted(doubt))),
                Examined::Rejected(rejection) => return Ok(Admitted::No(Obstacle::Rejected(rejection))),
            }
        }
    }

    /// Makes the proof's gate runs before the work joins the queue, where others would have to wait for them.
    pub async fn prepare(&mut self, workspace: &mut Workspace, gates: &[Gate]) -> Result<Option<Obstacle>> {
        let Some(prover) = &self.prover else { return Ok(None) };
        if !prover.takes_time(workspace).await? {
            return Ok(None);
        }
        lifecycle::rebase(workspace).await?;
        Ok(match self.admit(workspace, gates).await? {
            Admitted::Yes(_) => None,
            Admitted::No(obstacle) => Some(obstacle),
        })
    }
}
