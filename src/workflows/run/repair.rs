//! What happens when a task's work is found wanting: the review, the blame and the fixer.

use anyhow::Result;

use super::task::{self, Job};
use super::{Run, prompts};
use crate::formats::plain_text::counted;
use crate::kernel::agent::call::Call;
use crate::kernel::gate::baseline::{self, Blame};
use crate::kernel::judge::assess;
use crate::kernel::judge::check::{Checked, check};
use crate::kernel::judge::implement::{FailurePolicy, implement};
use crate::kernel::judge::rejection::Rejection;
use crate::kernel::judge::repair::{RepairDecision, RepairPolicy};
use crate::kernel::judge::review::Approval;
use crate::kernel::workspace::agents::call_for;
use crate::kernel::workspace::{Workspace, snapshot};
use crate::model::role::{Access, Role};

impl Run {
    /// Counts a repair, unless they are used up or the last one changed nothing.
    pub(super) async fn may_repair(&self, workspace: &mut Workspace, job: &mut Job, summary: &str) -> Result<bool> {
        let settings = &self.session.settings;
        let most =
            if self.is_verified() { settings.verify.max_repairs } else { settings.cadence.fixes_failures.into() };
        let failure = Some(format!("{summary} on {}", snapshot::key(workspace).await?));
        let policy = RepairPolicy { most_repairs: most as usize, most_idle_repairs: Some(1) };
        if policy.decide(job.repairs as usize, u32::from(job.last_failure == failure)) != RepairDecision::Repair {
            return Ok(false);
        }
        job.repairs += 1;
        job.last_failure = failure;
        Ok(true)
    }

    pub(super) async fn after_rejection(
        &self,
        workspace: &mut Workspace,
        job: &mut Job,
        rejection: Rejection,
    ) -> Result<task::Stage> {
        if let Rejection::Red(failure) = &rejection {
            let mut gates = self.gates_for(&job.entries);
            gates.retain(|gate| gate.entry == failure.entry || gate.entry.is_none() || failure.entry.is_none());
            // Whoever mends the branch needs the queue.
            self.pool.lander.queue.release(workspace.worker);
            let fix = async |workspace: &mut Workspace, failure| self.fix_baseline(workspace, &gates, failure).await;
            if baseline::blame(&self.pool.runner, workspace, &gates, fix).await? == Blame::Parent {
                let is_lost = workspace.stage::<Job>()?.is_none();
                return Ok(if is_lost { task::Stage::Execute } else { self.first_check() });
            }
        }
        match rejection {
            Rejection::UserFiles(_) | Rejection::Conflict(_) => Ok(task::Stage::Park(Some(rejection.summary()))),
            _ => match self.repair_or_park(workspace, job, rejection.summary(), rejection.details()).await? {
                task::Stage::Park(_) if !self.is_verified() => {
                    // The next run gets a repair of its own.
                    (job.repairs, job.last_failure) = (0, None);
                    workspace.keep_stage(job)?;
                    Err(rejection.halt().into())
                }
                next => Ok(next),
            },
        }
    }

    async fn repair_or_park(
        &self,
        workspace: &mut Workspace,
        job: &mut Job,
        summary: String,
        output: String,
    ) -> Result<task::Stage> {
        if self.may_repair(workspace, job, &summary).await? {
            workspace.warn(format!("not landed: {summary}"));
            return Ok(task::Stage::Repair { summary, output });
        }
        Ok(task::Stage::Park(Some(format!("{summary}, after {}", counted(job.repairs, "repair")))))
    }

    /// Under verification the last repair gets the planner's stronger model.
    pub(super) async fn call_fixer(
        &self,
        workspace: &mut Workspace,
        summary: &str,
        output: &str,
        repair: u32,
    ) -> Result<()> {
        let is_last = self.is_verified() && repair >= self.session.settings.verify.max_repairs;
        let before = self.remember_backlog(workspace).await?;
        let call = Call {
            role_prompt: Some(&self.role_prompts.0.executor),
            model_of: if is_last { Role::Planner } else { Role::Fixer },
            takes_instructions: true,
            ..call_for(
                workspace,
                Role::Fixer,
                Access::Full,
                prompts::fixer(&self.session, workspace.task(), summary, output)?,
            )
        };
        let called = implement(workspace, &call, FailurePolicy::Outage).await;
        if self.is_verified() {
            self.undo_marks(workspace, false).await?
        } else {
            drop(self.read_report(workspace, &before, false).await?)
        }
        // The gates judge what is there, whether or not the fixer ended with a reply.
        let _outcome = called?;
        Ok(())
    }

    /// The gates go first, so that no review is spent on work that does not build.
    pub(super) async fn review(&self, workspace: &mut Workspace, job: &mut Job) -> Result<task::Stage> {
        if let Checked::Rejected(rejection) = check(&self.pool.runner, workspace, &self.gates_for(&job.entries)).await?
        {
            return self.after_rejection(workspace, job, rejection).await;
        }
        let (before, patch) = (self.remember_backlog(workspace).await?, snapshot::patch(workspace).await?);
        let call = call_for(workspace, Role::Reviewer, Access::ReadOnly, prompts::reviewer(workspace.task(), &patch));
        let reviewed = assess::review(workspace, &call, Approval::NoMajorFinding).await;
        if super::claim::read(&workspace.git.file(self.backlog_path())).as_ref() != Some(&before) {
            self.undo_marks(workspace, false).await?;
        }
        let review = reviewed?;
        if review.passes(Approval::NoMajorFinding) {
            return Ok(task::Stage::Land);
        }
        let summary = review.summary();
        self.repair_or_park(workspace, job, summary, review.lines().join("\n")).await
    }
}
