//! Gates that are red with no task's work are fixed in a commit of their own.

use anyhow::Result;

use super::task::Job;
use super::{Run, Stage, State, schedule};
use crate::formats::backlog::Backlog;
use crate::formats::plain_text::clip_start;
use crate::kernel::gate::baseline::{self, MENDING};
use crate::kernel::gate::{Gate, GateFailure};
use crate::kernel::judge::check::{Checked, check};
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::landing::{Landing, LandingOutcome};
use crate::kernel::workspace::reconcile::has_work;
use crate::kernel::workspace::{Workspace, rollback};
use crate::model::halt::Halt;
use crate::model::task::Task;

impl Run {
    pub(super) async fn baseline(&self, state: &mut State) -> Result<Stage> {
        let settings = &self.session.settings;
        if !self.is_verified() || state.has_baseline || settings.checks.is_empty() {
            return Ok(Stage::Drain);
        }
        if schedule::next(&Backlog::parse(&self.backlog_text().await?), settings.shard, &[], &[]).is_none() {
            return Ok(Stage::Drain);
        }
        self.pool.work(Task::chore(MENDING), true, async |workspace| self.make_green(workspace).await).await?;
        state.has_baseline = true;
        Ok(Stage::Drain)
    }

    async fn make_green(&self, workspace: &mut Workspace) -> Result<()> {
        let entries = self.entries_in_turn(false);
        if !has_work(workspace).await?
            && let Some(failure) = baseline::examine(&self.pool.runner, workspace, &entries).await?
        {
            return self.fix_baseline(workspace, &self.gates_for(&entries), failure).await;
        }
        // There may be a fix that an earlier process began, or files that a gate has reformatted.
        if !has_work(workspace).await? {
            return Ok(());
        }
        let gates = self.gates_for(&entries);
        match self.land_fix(workspace, &gates).await? {
            LandingOutcome::Landed => Ok(()),
            LandingOutcome::Rejected(Rejection::Red(failure)) => self.fix_baseline(workspace, &gates, failure).await,
            LandingOutcome::Rejected(rejection) => Err(give_up(workspace, &rejection).await?.into()),
        }
    }

    /// Ends the run unless the fixer makes the gates pass.
    pub(super) async fn fix_baseline(
        &self,
        workspace: &mut Workspace,
        gates: &[Gate],
        failure: GateFailure,
    ) -> Result<()> {
        workspace.warn(format!("{} fails before any task; that is the first thing to fix", failure.name()));
        match self.fix_until_landed(workspace, gates, failure).await? {
            LandingOutcome::Landed => Ok(()),
            LandingOutcome::Rejected(rejection) => Err(give_up(workspace, &rejection).await?.into()),
        }
    }

    /// Says whether the fixer has made the gates pass.
    pub(super) async fn fix_after_closing_check(&self, failure: GateFailure) -> Result<bool> {
        let fix = async |workspace: &mut Workspace| {
            let outcome = self.fix_until_landed(workspace, &Gate::all(&self.session), failure).await?;
            if let LandingOutcome::Rejected(_) = outcome {
                rollback::park(workspace, "the gates stayed red").await?;
                rollback::restore(workspace).await?;
            }
            Ok(matches!(outcome, LandingOutcome::Landed))
        };
        self.pool.make_room().await?;
        match self.pool.work(Task::chore(MENDING), true, fix).await {
            // A cap or an outage must not hide that the branch is red.
            Err(error) if self.session.host().interrupt.check().is_ok() => {
                self.session.warn(format!("that could not be fixed: {error:#}"));
                Ok(false)
            }
            fixed => fixed,
        }
    }

    async fn fix_until_landed(
        &self,
        workspace: &mut Workspace,
        gates: &[Gate],
        failure: GateFailure,
    ) -> Result<LandingOutcome> {
        let mut rejection = Rejection::Red(failure);
        let mut job = Job::default();
        while self.may_repair(workspace, &mut job, &rejection.summary()).await? {
            self.call_fixer(workspace, &rejection.summary(), &rejection.details(), job.repairs).await?;
            match self.land_fix(workspace, gates).await? {
                LandingOutcome::Landed => return Ok(LandingOutcome::Landed),
                LandingOutcome::Rejected(next) => rejection = next,
            }
        }
        Ok(LandingOutcome::Rejected(rejection))
    }

    async fn land_fix(&self, workspace: &mut Workspace, gates: &[Gate]) -> Result<LandingOutcome> {
        if let Checked::Rejected(rejection) = check(&self.pool.runner, workspace, gates).await? {
            return Ok(LandingOutcome::Rejected(rejection));
        }
        if !has_work(workspace).await? {
            return Ok(LandingOutcome::Landed);
        }
        self.pool.lander.land(workspace, &Landing::new(gates, &|| self.subject("fix: make the gates pass"))).await
    }
}

/// Parks the fixer's attempt, and returns how the run ends.
async fn give_up(workspace: &mut Workspace, rejection: &Rejection) -> Result<Halt> {
    let parked = rollback::park(workspace, "the gates stayed red").await?;
    rollback::restore(workspace).await?;
    let attempt = parked.map_or(String::new(), |parked| format!("; the fixer's attempt: `{}`", parked.recover()));
    let output = rejection.output();
    let message =
        format!("the gates are red before any task: {}\n{}", rejection.summary(), clip_start(output.trim(), 1500));
    Ok(Halt::needs_person(message.trim_end()).hint(format!("make them pass and run again{attempt}")))
}
