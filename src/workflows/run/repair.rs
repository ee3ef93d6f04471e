//! What happens when work is found wanting: the review, the fixer, and gates that were red already.

use anyhow::Result;

use super::task::{self, Job};
use super::{Run, Stage, State, prompts, schedule};
use crate::formats::backlog::Backlog;
use crate::formats::plain_text::{clip_start, counted, listed};
use crate::kernel::agent::Call;
use crate::kernel::gate::baseline::MENDING;
use crate::kernel::gate::{CachePolicy, Gate, GateFailure};
use crate::kernel::judge::review::review;
use crate::kernel::landing::{Landing, Rejection};
use crate::kernel::workspace::Workspace;
use crate::model::halt::Halt;
use crate::model::role::{Access, Role};
use crate::model::task::Task;

impl Run {
    pub(super) async fn baseline(&self, state: &mut State) -> Result<Stage> {
        let has_work = || {
            Ok::<_, anyhow::Error>(
                schedule::next(&Backlog::parse(&self.backlog_text()?), self.session.settings.shard, &[], &[]).is_some(),
            )
        };
        if !self.is_verified() || state.has_baseline || self.session.settings.checks.is_empty() || !has_work()? {
            return Ok(Stage::Drain);
        }
        let baseline = async |workspace: &mut Workspace| {
            if !workspace.is_adopted {
                workspace.try_detected_linter().await?;
            }
            let gates = Gate::of_project(&self.session, &self.entries_in_turn(false));
            match self.land_mending(workspace, &gates).await? {
                Ok(()) => Ok(()),
                Err(Rejection::Red(failure)) => self.mend(workspace, &gates, failure).await,
                Err(setback) => self.abandon_mending(workspace, &setback).await,
            }
        };
        self.crew.work(Task::chore(MENDING), true, baseline).await?;
        state.has_baseline = true;
        Ok(Stage::Drain)
    }

    async fn land_mending(&self, workspace: &mut Workspace, gates: &[Gate]) -> Result<Result<(), Rejection>> {
        if let Err(setback) = workspace.check(gates).await? {
            return Ok(Err(setback));
        }
        if workspace.reconcile().await?.work.is_empty() {
            return Ok(Ok(()));
        }
        let message = || self.subject("fix: make the gates pass");
        Ok(workspace.land(&Landing { gates, ..Landing::of_bookkeeping(&message) }).await?.map(drop))
    }

    /// Fixes gates that are red with no task's work in the tree, in a commit of its own.
    async fn mend(&self, workspace: &mut Workspace, gates: &[Gate], failure: GateFailure) -> Result<()> {
        workspace.warn(format!("{} fails before any task; that is the first thing to fix", failure.name()));
        if workspace.is_private() {
            // Once more, so that a flaky gate is not taken for a worktree that lacks something.
            let key = workspace.key().await?;
            if workspace.run_gates(gates, CachePolicy::Fresh(&key)).await?.is_err() {
                self.crew.blame_worktree(gates, &failure).await?;
            } else if self.land_mending(workspace, gates).await?.is_ok() {
                return Ok(());
            }
        }
        let (mut setback, mut job) = (Rejection::Red(failure), Job::default());
        while self.may_repair(workspace, &mut job, &setback.summary()).await? {
            self.call_fixer(workspace, &setback.summary(), &setback.output(), job.repairs).await?;
            match self.land_mending(workspace, gates).await? {
                Ok(()) => return Ok(()),
                Err(next) => setback = next,
            }
        }
        self.abandon_mending(workspace, &setback).await
    }

    async fn abandon_mending(&self, workspace: &mut Workspace, setback: &Rejection) -> Result<()> {
        let parked = workspace.park("the gates stayed red").await?;
        workspace.restore().await?;
        let attempt = parked.map_or(String::new(), |parked| format!("; the fixer's attempt: `{}`", parked.recover()));
        let message = format!(
            "the gates are red before any task: {}\n{}",
            setback.summary(),
            clip_start(setback.output().trim(), 1500)
        );
        Err(Halt::needs_person(message.trim_end()).hint(format!("make them pass and run again{attempt}")).into())
    }

    /// Counts a repair, unless they are used up or the last one changed nothing.
    async fn may_repair(&self, workspace: &mut Workspace, job: &mut Job, summary: &str) -> Result<bool> {
        let settings = &self.session.settings;
        let most =
            if self.is_verified() { settings.verify.max_repairs } else { settings.cadence.fixes_failures.into() };
        let failure = Some(format!("{summary} on {}", workspace.key().await?));
        let may_repair = job.repairs < most && job.last_failure != failure;
        if may_repair {
            (job.repairs, job.last_failure) = (job.repairs + 1, failure);
        }
        Ok(may_repair)
    }

    pub(super) async fn after_setback(
        &self,
        workspace: &mut Workspace,
        job: &mut Job,
        setback: Rejection,
    ) -> Result<task::Stage> {
        if let Rejection::Red(failure) = &setback {
            let mut gates = Gate::of_project(&self.session, &job.entries);
            gates.retain(|gate| gate.entry == failure.entry || gate.entry.is_none());
            if workspace
                .mend_parent(&gates, async |workspace, failure| self.mend(workspace, &gates, failure).await)
                .await?
            {
                let is_lost = workspace.stage::<Job>()?.is_none();
                return Ok(if is_lost { task::Stage::Execute } else { self.first_check() });
            }
        }
        match setback {
            Rejection::UserFiles(_) | Rejection::Conflict(_) => Ok(task::Stage::Park(Some(setback.summary()))),
            _ => match self.repair_or_park(workspace, job, setback.summary(), setback.output()).await? {
                task::Stage::Park(_) if !self.is_verified() => {
                    // The next run gets a repair of its own.
                    (job.repairs, job.last_failure) = (0, None);
                    workspace.keep_stage(job)?;
                    Err(setback.halt().into())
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
        let before = self.remember_backlog(workspace)?;
        let call = Call {
            role_prompt: Some(&self.role_prompts.0.executor),
            model_of: if is_last { Role::Planner } else { Role::Fixer },
            takes_instructions: true,
            ..workspace.call_for(
                Role::Fixer,
                Access::Full,
                prompts::fixer(&self.session, workspace.task(), summary, output)?,
            )
        };
        let called = workspace.call(&call).await;
        if self.is_verified() {
            self.undo_marks(workspace, false).await?
        } else {
            drop(self.read_report(workspace, &before, false).await?)
        }
        let outcome = called?.outcome;
        self.keep_notes(&outcome)?;
        match outcome {
            Err(failure) if failure.kind.is_outage() => Err(failure.halt(Role::Fixer).into()),
            _ => Ok(()),
        }
    }

    /// The gates go first, so that no review is spent on work that does not build.
    pub(super) async fn review(&self, workspace: &mut Workspace, job: &mut Job) -> Result<task::Stage> {
        if let Err(setback) = workspace.check(&Gate::of_project(&self.session, &job.entries)).await? {
            return self.after_setback(workspace, job, setback).await;
        }
        let (before, patch) = (self.remember_backlog(workspace)?, workspace.patch().await?);
        let call = workspace.call_for(Role::Reviewer, Access::ReadOnly, prompts::reviewer(workspace.task(), &patch));
        let reviewed = workspace.with_readers(async |session| review(session, &call).await).await;
        if super::claim::read(&workspace.git.file(self.backlog_path())).as_ref() != Some(&before) {
            self.undo_marks(workspace, false).await?;
        }
        let (review, strayed) = reviewed?;
        let summary = match strayed.is_empty() {
            true if review.is_clean() => return Ok(task::Stage::Land),
            true => review.summary(),
            false => format!("the reviewer changed {}, which voids its verdict", listed(strayed)),
        };
        self.repair_or_park(workspace, job, summary, review.lines().join("\n")).await
    }
}
